//! Follows an execution, or a change through all its executions, to a result. It is the same for
//! every engine.

use std::time::Duration;

use serde_json::{Value, json};
use stepback_engine::Thrown;
use stepback_ledger::{Head, NO_TABLE};
use stepback_local::{Ending, Run};
use stepback_model::ids::ChangeId;
use stepback_model::report::{Engine, Outcome, Report};
use stepback_model::request::{Input, Workflow};
use stepback_statemachines::StateMachine;

use crate::failure::{Failure, Result};
use crate::progress::{Progress, error_of};
use crate::session::Session;
use crate::terminal;

const LEDGER_POLL: Duration = Duration::from_secs(2);

/// Prints progress until the execution ends.
pub async fn execution(session: &Session, arn: &str) -> Result<Ending> {
    let (mut progress, mut seen) = (Progress::default(), 0);
    loop {
        let events = session.events_after(arn, seen).await?;
        terminal::note(events.iter().filter_map(|event| progress.line(event)));
        // Nobody could answer while this process has the sandbox, and the simulated deadline would come at once.
        if session.engine() == Engine::Sandbox && events.iter().any(|event| event.kind == "TaskSubmitted") {
            let (approve, reject) = (session.command("approve ID"), session.command("reject ID"));
            return Err(Failure::new("The change awaits approval", format!("Go on with `{approve}` or `{reject}`")));
        }
        // Only the latest status counts: a redriven execution has an ending in its middle, and an
        // emulator may record a task that outlived a stop.
        let status = events.iter().rfind(|event| event.kind.starts_with("Execution"));
        if let Some(ending) = status.and_then(Run::ending_in) {
            return Ok(ending);
        }
        seen = events.last().map_or(seen, |last| last.id);
    }
}

/// The result that an execution ended with, or the error that it had instead.
pub fn report_in(ending: Ending) -> Result<Report, Thrown> {
    let document = match ending {
        Ok(output) => output,
        Err(thrown) if Outcome::FAILURES.iter().any(|outcome| outcome.execution_error() == Some(&thrown.error)) => {
            serde_json::from_str(&thrown.cause).unwrap_or_default()
        }
        Err(thrown) => return Err(thrown),
    };
    serde_json::from_value(document).map_err(|error| Thrown::new("UnreadableResult", error.to_string()))
}

pub fn without_result(session: &Session, thrown: &Thrown) -> Failure {
    let caught: Value = serde_json::from_str(&thrown.cause).unwrap_or_default();
    let error =
        error_of(caught["Error"].as_str().unwrap_or(&thrown.error), caught["Cause"].as_str().unwrap_or(&thrown.cause));
    if error.code == NO_TABLE && session.engine() == Engine::StepFunctions {
        return session.not_installed("The ledger");
    }
    let hint = format!("{}. If the change is open, `{}` ends it", error.hint, session.command("recover"));
    Failure::new("The execution ended without a result", hint).detail(error)
}

/// Runs an input that ends by itself and owns no change: a plan, a stop, an abandonment.
pub async fn ask(session: &Session, workflow: Workflow, stem: &str, input: &Input) -> Result<Report> {
    let arn = session.start(StateMachine::Workflow(workflow), &session.new_name(stem), json!(input)).await?;
    report_in(execution(session, &arn).await?).map_err(|thrown| without_result(session, &thrown))
}

/// The result of an execution that works on a change. If it is cut off, that of the recovery.
pub async fn result(session: &Session, arn: &str, id: &ChangeId) -> Result<Report> {
    let thrown = match report_in(execution(session, arn).await?) {
        Ok(report) => return Ok(report),
        Err(thrown) => thrown,
    };
    let is_in_other_hands = session.engine() == Engine::StepFunctions || thrown.error == "Fenced";
    match session.find(id).await {
        Ok(Some(head)) if is_in_other_hands && !is_repeat(&thrown, &head, arn) => change(session, id, Some(arn)).await,
        _ => Err(without_result(session, &thrown)),
    }
}

/// An execution that failed before it took the change has nothing to do with how that change ends.
fn is_repeat(thrown: &Thrown, head: &Head, arn: &str) -> bool {
    thrown.error == "Interrupted" && head.owner != arn
}

/// Waits for a change to end, whoever works on it. `followed` is an execution that is known to have ended.
pub async fn change(session: &Session, id: &ChangeId, followed: Option<&str>) -> Result<Report> {
    let (mut followed, mut said) = (followed.map(str::to_owned), String::new());
    loop {
        let head = session.find(id).await?.ok_or_else(|| no_such_change(session, id))?;
        if !head.is_active() {
            return Ok(session.ledger.result(id).await?);
        }
        let has_history = session.step_functions_for(&head).is_some();
        if has_history && followed.as_ref() != Some(&head.owner) {
            terminal::note(session.console_url(&head.owner));
            drop(execution(session, &head.owner).await?);
            followed = Some(head.owner);
            continue;
        }
        let recover = session.command("recover");
        if is_dead(session, &head).await? {
            return Err(Failure::new(
                format!("Change `{id}` was interrupted, and nothing works on it"),
                format!("`{recover}` ends it"),
            ));
        }
        let news = match has_history {
            true => format!(
                "The execution has ended, but change `{id}` has not. Waiting for recovery, which `{recover}` starts at once"
            ),
            false => format!("Change `{id}` is {}, on engine {}", head.status(), head.engine),
        };
        if std::mem::replace(&mut said, news) != said {
            terminal::note([&said]);
        }
        tokio::time::sleep(LEDGER_POLL).await;
    }
}

/// Whether the process that ran an open change is gone.
pub async fn is_dead(session: &Session, head: &Head) -> Result<bool> {
    Ok(match head.engine {
        // Closing a change removes its heartbeat, so silence counts only if the change is still open afterwards.
        Engine::Direct => {
            session.ledger.has_fallen_silent(&head.owner, session.now()).await?
                && session.find(&head.id).await?.is_some_and(|now| now.is_active() && now.owner == head.owner)
        }
        Engine::Sandbox | Engine::StepFunctions => session.engine() == Engine::Sandbox,
    })
}

pub fn no_such_change(session: &Session, id: &ChangeId) -> Failure {
    Failure::refused(
        format!("There is no change `{id}` in {}", session.whereabouts()),
        format!("`{}` shows the changes", session.command("list")),
    )
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use stepback_ledger::Phase;
    use stepback_local::{Pace, block_on};

    use super::*;
    use crate::args::Cli;
    use crate::session::simulate;

    #[test]
    fn a_change_that_closed_after_its_head_was_read_is_not_taken_for_dead() {
        let test = async {
            let options = Cli::parse_from(["stepback", "list"]).global;
            let simulation = simulate(stepback_sandbox::sample::account(jiff::Timestamp::now()), &options.weather);
            let session = Session::simulated(&options, &simulation);
            let request = json!({ "id": "gone", "name": "absent" });
            let arn = session.start(StateMachine::Workflow(Workflow::EipRelease), "run", request).await.unwrap();
            execution(&session, &arn).await.unwrap().unwrap();

            let mut earlier = session.ledger.head(&"gone".into()).await.unwrap().unwrap();
            (earlier.phase, earlier.engine) = (Phase::Running, Engine::Direct);
            assert!(!is_dead(&session, &earlier).await.unwrap());
            session.ledger.save_head(&earlier).await.unwrap();
            assert!(is_dead(&session, &earlier).await.unwrap());
        };
        block_on(Pace::Simulated, Box::pin(test)).unwrap();
    }
}
