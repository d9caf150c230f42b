//! Turns stages into the forward chain of states, and the chain of undos that mirrors it.

use serde_json::{Value, json};
use stepback_action::{Action, Spec};
use stepback_cloudwatch::AwaitAlarms;
use stepback_ec2::ExplainQuota;
use stepback_model::plan::State;

use crate::machine::{Machine, Stage, Step, one};
use crate::retry::{self, Pace};
use crate::task::{States, catcher, choice, expression, failure, task, with};

/// Keeps a Map within EC2's burst allowance for gateways, and covers the zones of any region.
const MAX_CONCURRENCY: u32 = 8;
const FAILED_ITERATIONS: &str = "[$states.result[$exists(step)]]";

/// Where a step stands, which decides what becomes of its errors.
#[derive(Clone, Copy)]
enum Place<'a> {
    Forward,
    /// An undo notes its error and goes on to this state.
    Undo(&'a str),
    /// An iteration returns its error, so that no write is in flight when the undo begins.
    Iteration(&'a str),
}

impl Step {
    /// The name of its first state.
    fn entry(&self) -> String {
        if self.is_map { format!("Each{}", self.state) } else { self.state.to_string() }
    }
}

impl Stage {
    fn step(&self) -> Option<&Step> {
        match self {
            Self::Undone(step, _) | Self::CoveredBy(step, _) | Self::Irreversible(step) | Self::Waiting(step) => {
                Some(step)
            }
            Self::Verify => None,
        }
    }

    pub fn entry(&self) -> String {
        self.step().map_or("Verify".to_owned(), Step::entry)
    }

    fn mark(&self) -> String {
        match self {
            Self::Undone(_, undos) => {
                format!("Undo: {}", undos.iter().map(|undo| undo.state.to_string()).collect::<Vec<_>>().join(", "))
            }
            Self::CoveredBy(_, undo) => format!("Undo: {undo}"),
            Self::Irreversible(_) => "Irreversible".to_owned(),
            Self::Waiting(_) | Self::Verify => String::new(),
        }
    }
}

pub fn forward(states: &mut States, machine: &Machine) {
    let (stages, [.., verify]) = (&machine.stages, machine.reads.functions());
    for (index, stage) in stages.iter().enumerate() {
        let next = stages.get(index + 1).map_or("Close".to_owned(), Stage::entry);
        match stage.step() {
            Some(step) => add_step(states, step, &stage.mark(), Place::Forward, &next),
            None => {
                add_verify(states, &verify, "Verify", Place::Forward, "AfterVerify");
                let watch = one::<AwaitAlarms>(State::AwaitAlarms).timing();
                states.insert(
                    "AfterVerify".into(),
                    choice(&[(format!("$exists($jobs.{})", watch.state), &watch.entry())], &next),
                );
                add_step(states, &watch, "", Place::Forward, &next);
            }
        }
    }
    if stages.iter().filter_map(Stage::step).any(|step| step.uses_quota && !step.is_map) {
        let exit = json!({ "Assign": { "failures": [expression("$states.result.Payload")] }, "Next": "RecordFailure" });
        states.insert("ExplainQuota".into(), explain_quota("$failures[0]", json!({ "Next": "RecordFailure" }), exit));
    }
}

pub fn backward(states: &mut States, machine: &Machine) {
    let (stages, [.., verify]) = (&machine.stages, machine.reads.functions());
    let undone = stages
        .iter()
        .rev()
        .filter_map(|stage| if let Stage::Undone(step, undos) = stage { Some((step, undos)) } else { None });
    let entries: Vec<(String, String)> =
        undone.clone().map(|(step, undos)| (format!("'{}' in $touched", step.state), undos[0].entry())).collect();
    let rules: Vec<(String, &str)> =
        entries.iter().map(|(condition, entry)| (condition.clone(), entry.as_str())).collect();
    let comment = json!({ "Comment": "Enters the undos at the last step that wrote, or may have. Each undo passes if its step did not." });
    states.insert("Undo".into(), with(comment, choice(&rules, "Close")));
    let chain: Vec<(&Step, &Step)> =
        undone.flat_map(|(step, undos)| undos.iter().map(move |undo| (step, undo))).collect();
    for (index, (step, undo)) in chain.iter().enumerate() {
        let next = chain.get(index + 1).map_or("VerifyUndo".to_owned(), |(_, undo)| undo.entry());
        add_step(states, undo, &format!("Undoes {}", step.state), Place::Undo(&next), &next);
    }
    add_verify(states, &verify, "VerifyUndo", Place::Undo("Close"), "Close");
}

fn retriers(first: impl IntoIterator<Item = Value>, pace: Pace) -> Vec<Value> {
    first.into_iter().chain([retry::not_ready(pace), retry::crowded(), retry::unanswered()]).collect()
}

fn on_error(name: &str, place: Place<'_>, next_instead: Option<&str>) -> Value {
    match place {
        Place::Forward => {
            json!({ "Assign": { "failures": [failure(name)] }, "Next": next_instead.unwrap_or("RecordFailure") })
        }
        Place::Undo(next) => on_undo_error(&format!("'step': '{name}'"), next),
        Place::Iteration(end) => {
            json!({ "Output": with(failure(name), json!({ "key": expression("$states.input.key") })), "Next": next_instead.unwrap_or(end) })
        }
    }
}

fn on_undo_error(fields: &str, next: &str) -> Value {
    let noted = format!("$append($undoFailures, [{{{fields}, 'caught': $states.errorOutput}}])");
    json!({ "Assign": { "undoFailures": expression(noted) }, "Next": next })
}

fn add_verify(states: &mut States, function: &Spec, name: &str, place: Place<'_>, next: &str) {
    let verify = task(function, "", json!({ "change": expression("$change") }), retriers([], Pace::Read));
    states.insert(
        name.into(),
        with(verify, json!({ "Catch": [catcher(&["States.ALL"], on_error(name, place, None))], "Next": next })),
    );
}

fn explain_quota(failure: &str, unexplained: Value, exit: Value) -> Value {
    let explain = task(
        &ExplainQuota::SPEC,
        "",
        json!({ "change": expression("$change"), "failure": expression(failure) }),
        vec![retry::crowded()],
    );
    with(with(explain, json!({ "Catch": [catcher(&["States.ALL"], unexplained)] })), exit)
}

fn add_step(states: &mut States, step: &Step, mark: &str, place: Place<'_>, next: &str) {
    let state = step.state;
    if !step.is_map {
        let job = format!("$exists($jobs.{state}) ? $jobs.{state}[0] : null");
        return add_tasks(states, step, mark, &job, place, json!({ "Next": next }));
    }
    let (mut inner, end) = (States::new(), format!("{state}Failed"));
    add_tasks(&mut inner, step, mark, "$states.input", Place::Iteration(&end), json!({ "Output": {}, "End": true }));
    if step.uses_quota {
        let unexplained = json!({ "Output": expression("$states.input"), "Next": end });
        let exit = json!({ "Output": expression("$states.result.Payload"), "End": true });
        inner.insert(format!("Explain{state}Quota"), explain_quota("$states.input", unexplained, exit));
    }
    inner.insert(end, json!({ "Type": "Pass", "End": true }));
    let map = json!({
        "Type": "Map",
        "Items": expression(format!("[$jobs.{state}]")),
        "MaxConcurrency": MAX_CONCURRENCY,
        "ItemProcessor": { "ProcessorConfig": { "Mode": "INLINE" }, "StartAt": state.to_string(), "States": inner },
        "Catch": [catcher(&["States.ALL"], on_error(&state.to_string(), place, None))],
        "Output": {},
    });
    if let Place::Undo(_) = place {
        let noted = json!({ "undoFailures": expression(format!("$append($undoFailures, {FAILED_ITERATIONS})")) });
        states.insert(step.entry(), with(map, json!({ "Assign": noted, "Next": next })));
    } else {
        let after = format!("After{state}");
        states.insert(
            step.entry(),
            with(map, json!({ "Assign": { "failures": expression(FAILED_ITERATIONS) }, "Next": after })),
        );
        states.insert(after, choice(&[("$count($failures) > 0".to_owned(), "RecordFailure")], next));
    }
}

/// Adds a step's Task, and the states that wait for it. The last of them leaves by `exit`.
fn add_tasks(states: &mut States, step: &Step, mark: &str, job: &str, place: Place<'_>, exit: Value) {
    let name = step.state.to_string();
    let with_job = |function: &Spec, comment, retry| {
        task(function, comment, json!({ "change": expression("$change"), "job": expression(job) }), retry)
    };
    // In an iteration the job is the input, so each state hands it on.
    let on_to = |next: &str| match place {
        Place::Iteration(_) => json!({ "Output": expression("$states.input"), "Next": next }),
        _ => json!({ "Next": next }),
    };
    let mut catch = vec![catcher(&["States.ALL"], on_error(&name, place, None))];
    if step.uses_quota {
        let explain = if step.is_map { format!("Explain{name}Quota") } else { "ExplainQuota".to_owned() };
        catch.insert(0, catcher(&["QuotaExceeded"], on_error(&name, place, Some(&explain))));
    }
    let pace = match step.check.as_ref().map(|check| check.pace) {
        // Such a write waits for the one before it to be carried out.
        Some(pace @ (Pace::Batch | Pace::Stack)) => pace,
        _ if step.is_timer => Pace::Dns,
        _ => Pace::Read,
    };
    let first = [retry::not_found()].into_iter().chain(step.uses_quota.then(retry::quota));
    let main = with(with_job(&step.function, mark, retriers(first, pace)), json!({ "Catch": catch }));
    if step.is_timer {
        let (after, wait) = (format!("After{name}"), name.replacen("Await", "WaitFor", 1));
        states
            .insert(name.clone(), with(main, json!({ "Output": expression("$states.result.Payload"), "Next": after })));
        states.insert(
            after,
            choice(&[("$states.input.wait > 0".to_owned(), &wait)], exit["Next"].as_str().unwrap_or_default()),
        );
        states.insert(wait, json!({ "Type": "Wait", "Seconds": expression("$states.input.wait"), "Next": name }));
    } else if let Some(check) = &step.check {
        states.insert(name.clone(), with(main, on_to(check.name)));
        let again = check.may_repeat_step.then(|| catcher(&["NotFound"], on_to(&name)));
        let failed = match place {
            // Close must know which write it was that never read back.
            Place::Undo(next) => on_undo_error(&format!("'step': '{}', 'key': $jobs.{name}[0].key", check.name), next),
            _ => on_error(check.name, place, None),
        };
        let catch: Vec<Value> = again.into_iter().chain([catcher(&["States.ALL"], failed)]).collect();
        states.insert(
            check.name.into(),
            with(with(with_job(&check.function, "", retriers([], check.pace)), json!({ "Catch": catch })), exit),
        );
    } else {
        states.insert(name, with(main, exit));
    }
}
