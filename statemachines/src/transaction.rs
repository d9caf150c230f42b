//! `transaction`. It plans the steps that it can with their workflows' own functions, and then has each run as a change of its own.

use serde_json::{Value, json};
use stepback_action::{Action, Spec};
use stepback_cloudwatch::InspectAlarms;
use stepback_ec2::InspectQuotas;
use stepback_lifecycle::{AdvanceTransaction, Lock, Plan, PlanTransaction, PrepareTransaction};
use stepback_model::request::Workflow;

use crate::frame::{self, planning_task, switch, unclosed, with_change};
use crate::machine::Reads;
use crate::retry::{self, Pace};
use crate::task::{States, assign_from_payload, catcher, choice, expression, task, with};
use crate::{approval, rounds};

const ADVANCE: &str = "AdvanceTransaction";

pub fn definition() -> Value {
    let mut states = States::new();
    frame::add_open(&mut states, Workflow::Transaction, rounds::variables());
    let going_on = [("forward", ADVANCE), ("undo", ADVANCE)];
    states.insert(
        "AfterOpen".into(),
        switch(
            &[&going_on[..], &[("resolve", "PrepareTransaction"), ("recover", "WaitForLastWrite"), ("close", "Close")]]
                .concat(),
            "Publish",
        ),
    );

    let mut add = |name: &str, state: Value, exit: Value| drop(states.insert(name.into(), with(state, exit)));
    let plain =
        |function: &Spec, payload| planning_task(function.name, function, payload, retry::not_ready(Pace::Read));
    let result = |next: &str| json!({ "Output": expression("$states.result.Payload"), "Next": next });
    let prepared = json!({ "Assign": assign_from_payload(&["keys", "quotas"]), "Output": expression("$states.result.Payload.steps"), "Next": "EachResolve" });
    add("PrepareTransaction", plain(&PrepareTransaction::SPEC, json!({})), prepared);
    add(
        "EachResolve",
        each_step("Resolve", resolving()),
        json!({ "Assign": { "steps": expression("$states.result") }, "Next": "Lock" }),
    );
    let lock = planning_task(
        "Lock",
        &Lock::SPEC,
        json!({ "keys": expression("[$append($keys, $steps.keys)]") }),
        retry::locked(),
    );
    add("Lock", lock, json!({ "Output": expression("$steps"), "Next": "EachPreflight" }));
    add(
        "EachPreflight",
        each_step("Preflight", planning()),
        json!({ "Assign": { "steps": expression("$states.result") }, "Output": {}, "Next": "InspectQuotas" }),
    );
    add(
        "InspectQuotas",
        plain(&InspectQuotas::SPEC, json!({ "quotas": expression("$quotas") })),
        result("InspectAlarms"),
    );
    add(
        "InspectAlarms",
        plain(&InspectAlarms::SPEC, json!({ "facts": expression("$states.input") })),
        result("PlanTransaction"),
    );
    let plan = plain(
        &PlanTransaction::SPEC,
        json!({ "facts": expression("$states.input"), "preflights": expression("$steps") }),
    );
    add(
        "PlanTransaction",
        plan,
        json!({ "Assign": assign_from_payload(&["next", "verdict", "seconds"]), "Output": {}, "Next": "AfterPlan" }),
    );
    states.insert("AfterPlan".into(), switch(&[&going_on[..], &[("approval", approval::STATE)]].concat(), "Close"));
    approval::add(&mut states, "PrepareTransaction");

    frame::add_wait_for_last_write(&mut states, ADVANCE);
    let payload = with(rounds::payload(), json!({ "is_recovery": expression("$next = 'recover'") }));
    rounds::add(
        &mut states,
        ADVANCE,
        with(task(&AdvanceTransaction::SPEC, "", with_change(payload), retry::persistently()), unclosed()),
        "Close",
    );
    frame::add_closing_or_waiting(&mut states);
    frame::machine("Runs several changes as one: if a step fails, the earlier ones are undone in reverse.", states)
}

/// Nothing has been written yet, so any error in it closes the change as refused.
fn each_step(name: &str, inner: States) -> Value {
    let refuse =
        |error| catcher(&[error], json!({ "Assign": { "failures": [crate::task::failure(name)] }, "Next": "Close" }));
    json!({
        "Type": "Map",
        "Items": expression("$states.input"),
        "MaxConcurrency": 4,
        "ItemProcessor": { "ProcessorConfig": { "Mode": "INLINE" }, "StartAt": inner.keys().next(), "States": inner },
        "Catch": [refuse("States.DataLimitExceeded"), refuse("States.ALL")],
    })
}

/// Each way of reading, with the workflows that read so.
fn kinds() -> Vec<(Reads, String)> {
    let mut kinds: Vec<(Reads, Vec<String>)> = Vec::new();
    for (workflow, machine) in
        Workflow::ALL.iter().filter_map(|workflow| Some((workflow, crate::description(*workflow)?)))
    {
        match kinds.iter_mut().find(|(reads, _)| *reads == machine.reads) {
            Some((_, workflows)) => workflows.push(format!("'{workflow}'")),
            None => kinds.push((machine.reads, vec![format!("'{workflow}'")])),
        }
    }
    kinds.into_iter().map(|(reads, workflows)| (reads, format!("in [{}]", workflows.join(", ")))).collect()
}

/// Sends each step to the first state of its kind. The last kind needs no test.
fn by_kind(subject: &str, first: impl Fn(Reads) -> String) -> Value {
    let mut ways: Vec<(String, String)> =
        kinds().into_iter().map(|(reads, test)| (format!("{subject}.workflow {test}"), first(reads))).collect();
    let default = ways.pop().map(|(_, state)| state).unwrap_or_default();
    choice(&ways.iter().map(|(test, state)| (test.clone(), state.as_str())).collect::<Vec<_>>(), &default)
}

fn reading(function: &Spec, pace: Pace, payload: Value) -> Value {
    task(function, "", payload, vec![retry::not_ready(pace), retry::crowded(), retry::unanswered()])
}

fn resolving() -> States {
    let name = |reads: Reads| format!("{}OfStep", reads.functions()[0].name);
    let mut states = States::from_iter([("WhichResolve".to_owned(), by_kind("$states.input", name))]);
    for (reads, _) in kinds() {
        let resolve =
            reading(&reads.functions()[0], Pace::Read, json!({ "change": expression("$states.input.change") }));
        states.insert(name(reads), with(resolve, json!({ "Output": expression("$merge([$states.input, {'keys': $states.result.Payload}])"), "End": true })));
    }
    states
}

fn planning() -> States {
    let payload = |name: &str, value: &str| json!({ "change": expression("$step.change"), name: expression(value) });
    let on_to = |next: &str| json!({ "Output": expression("$states.result.Payload"), "Next": next });
    let name = |reads: Reads, function: &Spec| format!("{}For{reads:?}", function.name);
    let witnesses = reading(
        &Lock::SPEC,
        Pace::Read,
        json!({ "change": expression("$states.input.change"), "keys": expression("$states.input.keys") }),
    );
    let mut states = States::from_iter([
        (
            "FindWitnesses".to_owned(),
            with(witnesses, with(json!({ "Assign": { "step": expression("$states.input") } }), on_to("WhichInspect"))),
        ),
        ("WhichInspect".to_owned(), by_kind("$step", |reads| name(reads, &reads.functions()[1]))),
    ]);
    for (reads, _) in kinds() {
        let chain: Vec<Spec> = [reads.functions()[1]].into_iter().chain(reads.further().iter().copied()).collect();
        for (index, function) in chain.iter().enumerate() {
            let next = chain.get(index + 1).map_or("PlanStep".to_owned(), |next| name(reads, next));
            let input = payload(if index == 0 { "witnesses" } else { "facts" }, "$states.input");
            let (state, read) = (name(reads, function), reading(function, reads.pace(), input));
            if frame::is_paged(function) {
                let after = format!("After{state}");
                states.insert(state.clone(), with(read, on_to(&after)));
                let has_more = "$exists($states.input.dns_search.resume_at)".to_owned();
                states.insert(after, choice(&[(has_more, &state)], &next));
            } else {
                states.insert(state, with(read, on_to(&next)));
            }
        }
    }
    let output = json!({ "name": expression("$step.name"), "keys": expression("$step.keys"), "report": expression("$states.result.Payload.verdict") });
    states.insert(
        "PlanStep".into(),
        with(
            reading(&Plan::SPEC, Pace::Read, payload("facts", "$states.input")),
            json!({ "Output": output, "End": true }),
        ),
    );
    states
}
