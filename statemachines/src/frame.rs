//! The states that every workflow begins and ends with.

use serde_json::{Value, json};
use stepback_action::{Action, Spec};
use stepback_events::Publish;
use stepback_lifecycle::{Close, Lock, Open, Plan, RecordFailure, TryAgain};
use stepback_model::report::Outcome;
use stepback_model::request::Workflow;

use stepback_cloudwatch::InspectAlarms;

use crate::machine::{Machine, Stage};
use crate::retry;
use crate::task::{States, assign_from_payload, catcher, choice, expression, failure, task, with};
use crate::{approval, chain};

const OUTAGE_PAUSE_SECONDS: u32 = 30;

pub fn definition(workflow: Workflow, machine: &Machine) -> Value {
    let mut states = States::new();
    let first = machine.stages[0].entry();
    add_open(&mut states, workflow, json!({}));
    add_reopen(&mut states);
    let ways = [
        ("resolve", "Resolve"),
        ("forward", &first),
        ("undo", "Undo"),
        ("recover", "WaitForLastWrite"),
        ("close", "Close"),
    ];
    states.insert("AfterOpen".into(), switch(&ways, "Publish"));
    add_planning(&mut states, machine, &first);
    chain::forward(&mut states, machine);
    add_turning(&mut states, &first);
    chain::backward(&mut states, machine);
    add_closing_or_waiting(&mut states);
    self::machine(machine.comment, states)
}

pub fn machine(comment: &str, states: States) -> Value {
    json!({ "Comment": comment, "QueryLanguage": "JSONata", "StartAt": "Open", "States": states })
}

/// Goes where the function's `next` says.
pub fn switch(ways: &[(&str, &str)], default: &str) -> Value {
    choice(&ways.iter().map(|(word, state)| (format!("$next = '{word}'"), *state)).collect::<Vec<_>>(), default)
}

pub fn with_change(more: Value) -> Value {
    with(json!({ "change": expression("$change") }), more)
}

/// A change that cannot be closed is left to recovery.
pub fn unclosed() -> Value {
    json!({ "Catch": [catcher(&["Fenced"], json!({ "Next": "Fenced" })), catcher(&["States.ALL"], json!({ "Next": "Interrupted" }))] })
}

/// It goes on to `AfterOpen`, with `variables` assigned besides the usual ones.
pub fn add_open(states: &mut States, workflow: Workflow, variables: Value) {
    let payload = json!({
        "workflow": workflow,
        "input": expression("$states.input"),
        "execution": expression("$states.context.Execution.Id"),
        "execution_name": expression("$states.context.Execution.Name"),
        "started_at": expression("$states.context.Execution.StartTime"),
    });
    let assign = with(
        assign_from_payload(&["next", "change", "jobs", "touched", "verdict", "report", "event"]),
        with(json!({ "failures": [], "undoFailures": [] }), variables),
    );
    let catch = [
        catcher(&["States.DataLimitExceeded"], json!({ "Next": "Interrupted" })),
        catcher(&["States.ALL"], json!({ "Next": "Interrupted" })),
    ];
    let open = task(&Open::SPEC, "", payload, [vec![retry::first_result()], retry::through_outage()].concat());
    states.insert(
        "Open".into(),
        with(open, json!({ "Catch": catch, "Assign": assign, "Output": {}, "Next": "AfterOpen" })),
    );
}

/// Open once more, for the undo of a held change that has passed its inspection.
fn add_reopen(states: &mut States) {
    let mut reopen = states["Open"].clone();
    let payload = &mut reopen["Arguments"]["Payload"];
    (payload["input"], payload["is_checked"]) = (expression("$states.context.Execution.Input"), true.into());
    states.insert("Reopen".into(), reopen);
}

/// Nothing has been written yet, so a failure of such a task closes the change as refused.
pub fn planning_task(name: &str, function: &Spec, payload: Value, own_retrier: Value) -> Value {
    let refuse = |error| catcher(&[error], json!({ "Assign": { "failures": [failure(name)] }, "Next": "Close" }));
    let state = task(function, "", with_change(payload), vec![own_retrier, retry::crowded(), retry::unanswered()]);
    with(state, json!({ "Catch": [refuse("States.DataLimitExceeded"), refuse("States.ALL")] }))
}

/// Whether it may need several calls. A search of every hosted zone can take longer than a function may run.
pub fn is_paged(function: &Spec) -> bool {
    function.name == stepback_route53::InspectDns::SPEC.name
}

fn add_planning(states: &mut States, machine: &Machine, first: &str) {
    let input = || expression("$states.input");
    let mut add = |name: &str, function: &Spec, payload: Value, own_retrier: Value, exit: Value| {
        states.insert(name.into(), with(planning_task(name, function, payload, own_retrier), exit));
    };
    let on_to = |next: &str| json!({ "Output": expression("$states.result.Payload"), "Next": next });
    let patient = || retry::not_ready(machine.reads.pace());
    let ([resolve, inspect, _], further) = (machine.reads.functions(), machine.reads.further());
    let after = |count: usize| on_to(further.get(count).map_or("Plan", |function| function.name));
    add("Resolve", &resolve, json!({}), patient(), on_to("Lock"));
    add("Lock", &Lock::SPEC, json!({ "keys": input() }), retry::locked(), on_to("Inspect"));
    add("Inspect", &inspect, json!({ "witnesses": input() }), patient(), after(0));
    for (index, function) in further.iter().enumerate() {
        add(function.name, function, json!({ "facts": input() }), patient(), after(index + 1));
    }
    let assign = assign_from_payload(&["next", "jobs", "touched", "verdict", "seconds"]);
    add("InspectAlarms", &InspectAlarms::SPEC, json!({ "facts": input() }), patient(), on_to("Plan"));
    add(
        "Plan",
        &Plan::SPEC,
        json!({ "facts": input() }),
        patient(),
        json!({ "Assign": assign, "Output": expression("$states.result.Payload.next in ['alarms', 'dns'] ? $states.input : $states.result.Payload.keys"), "Next": "AfterPlan" }),
    );
    let mut ways = vec![
        ("forward", first),
        ("undo", "Undo"),
        ("reopen", "Reopen"),
        ("lock", "Lock"),
        ("alarms", "InspectAlarms"),
        ("approval", approval::STATE),
    ];
    ways.extend(further.iter().filter(|function| is_paged(function)).map(|function| ("dns", function.name)));
    let mut after_plan = switch(&ways, "Close");
    // Each state is billed, so a first check that the plan does not need is passed over.
    if let ([Stage::Waiting(check), second, ..], Some(rules)) =
        (&machine.stages[..], after_plan["Choices"].as_array_mut())
    {
        let is_needless = format!("$next = 'forward' and $not($exists($jobs.{}))", check.state);
        rules.insert(0, json!({ "Condition": expression(is_needless), "Next": second.entry() }));
    }
    states.insert("AfterPlan".into(), after_plan);
    approval::add(states, "Resolve");
}

pub fn add_wait_for_last_write(states: &mut States, next: &str) {
    let wait = json!({ "Type": "Wait", "Comment": "The dead execution's last function may still be running.", "Seconds": Spec::LONGEST_TIMEOUT.0, "Next": next });
    states.insert("WaitForLastWrite".into(), wait);
}

fn add_turning(states: &mut States, first: &str) {
    add_wait_for_last_write(states, "RecordFailure");
    let record = task(
        &RecordFailure::SPEC,
        "",
        with_change(json!({ "failures": expression("$failures") })),
        retry::persistently(),
    );
    let exit = json!({ "Assign": assign_from_payload(&["next", "jobs", "touched"]), "Output": {}, "Next": "AfterRecordFailure" });
    states.insert("RecordFailure".into(), with(with(record, unclosed()), exit));
    states.insert("AfterRecordFailure".into(), switch(&[("undo", "Undo"), ("forward", first)], "Close"));
}

/// Close answers `NotReady` for a change that only an outage has stopped. It is then tried again, from `AfterOpen`.
pub fn add_closing_or_waiting(states: &mut States) {
    add_closing(states, &Close::SPEC);
    let waiting =
        [("Retry", retry::never("NotReady")), ("Catch", catcher(&["NotReady"], json!({ "Next": "WaitForOutage" })))];
    for (list, first) in waiting {
        if let Some(rules) = states.get_mut("Close").and_then(|close| close[list].as_array_mut()) {
            rules.insert(0, first);
        }
    }
    let wait = json!({ "Type": "Wait", "Comment": "Gives errors that pass time to pass.", "Seconds": OUTAGE_PAUSE_SECONDS, "Next": "TryAgain" });
    states.insert("WaitForOutage".into(), wait);
    let payload = with_change(json!({ "execution": expression("$states.context.Execution.Id") }));
    let assign = with(
        assign_from_payload(&["next", "change", "jobs", "touched", "verdict"]),
        json!({ "failures": [], "undoFailures": [] }),
    );
    let again = with(task(&TryAgain::SPEC, "", payload, retry::persistently()), unclosed());
    states.insert("TryAgain".into(), with(again, json!({ "Assign": assign, "Output": {}, "Next": "AfterOpen" })));
}

pub fn add_closing(states: &mut States, close: &Spec) {
    let payload = with_change(
        json!({ "verdict": expression("$verdict"), "failures": expression("$failures"), "undo_failures": expression("$undoFailures") }),
    );
    let exit = json!({ "Assign": assign_from_payload(&["report", "event"]), "Output": {}, "Next": "Publish" });
    states.insert("Close".into(), with(with(task(close, "", payload, retry::persistently()), unclosed()), exit));

    let publish = task(
        &Publish::SPEC,
        "If that fails, the change stands as it is.",
        json!({ "event": expression("$event"), "state_machine": expression("$states.context.StateMachine.Id") }),
        vec![retry::crowded(), retry::briefly()],
    );
    let exit = json!({ "Output": expression("$report"), "Next": "Outcome" });
    states.insert(
        "Publish".into(),
        with(with(publish, json!({ "Catch": [catcher(&["States.ALL"], exit.clone())] })), exit),
    );

    let failures: Vec<(String, &str)> = Outcome::FAILURES
        .iter()
        .filter_map(|outcome| Some((format!("$report.outcome = '{outcome}'"), outcome.execution_error()?)))
        .collect();
    states.insert("Outcome".into(), choice(&failures, "Succeeded"));
    states.insert("Succeeded".into(), json!({ "Type": "Succeed" }));
    for (_, error) in failures {
        states.insert(error.into(), json!({ "Type": "Fail", "Error": error, "Cause": expression("$string($report)") }));
    }
    for (error, comment) in [
        ("Fenced", "The change has passed to another execution."),
        ("Interrupted", "The ledger could not be reached. Recovery ends the change."),
    ] {
        states.insert(error.into(), json!({ "Type": "Fail", "Comment": comment, "Error": error, "Cause": expression("$string($states.input)") }));
    }
}
