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

use crate::client::Client;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::progress::{Progress, error_of};

const LEDGER_POLL: Duration = Duration::from_secs(2);

/// Prints progress until the execution ends.
pub async fn execution(client: &Client, arn: &str) -> Result<Ending> {
    let (mut progress, mut seen) = (Progress::default(), 0);
    loop {
        let events = client.events_after(arn, seen).await?;
        events.iter().filter_map(|event| progress.line(event)).for_each(|line| client.notify(Event::Progress(line)));
        // Nobody could answer while this process has the sandbox, and the simulated deadline would come at once.
        if client.engine() == Engine::Sandbox && events.iter().any(|event| event.kind == "TaskSubmitted") {
            let (approve, reject) = (client.command("approve ID"), client.command("reject ID"));
            return Err(Error::new("The change awaits approval", format!("Go on with `{approve}` or `{reject}`")));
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

pub fn without_result(client: &Client, thrown: &Thrown) -> Error {
    let caught: Value = serde_json::from_str(&thrown.cause).unwrap_or_default();
    let error =
        error_of(caught["Error"].as_str().unwrap_or(&thrown.error), caught["Cause"].as_str().unwrap_or(&thrown.cause));
    if error.code == NO_TABLE && client.engine() == Engine::StepFunctions {
        return client.not_installed("The ledger");
    }
    let hint = format!("{}. If the change is open, `{}` ends it", error.hint, client.command("recover"));
    Error::new("The execution ended without a result", hint).detail(error)
}

/// Runs an input that ends by itself and owns no change: a plan, a stop, an abandonment.
pub async fn ask(client: &Client, workflow: Workflow, stem: &str, input: &Input) -> Result<Report> {
    let arn = client.start(StateMachine::Workflow(workflow), &client.new_name(stem), json!(input)).await?;
    report_in(execution(client, &arn).await?).map_err(|thrown| without_result(client, &thrown))
}

/// The result of an execution that works on a change. If it is cut off, that of the recovery.
pub async fn result(client: &Client, arn: &str, id: &ChangeId) -> Result<Report> {
    let thrown = match report_in(execution(client, arn).await?) {
        Ok(report) => return Ok(report),
        Err(thrown) => thrown,
    };
    let is_in_other_hands = client.engine() == Engine::StepFunctions || thrown.error == "Fenced";
    match client.find(id).await {
        Ok(Some(head)) if is_in_other_hands && !is_repeat(&thrown, &head, arn) => change(client, id, Some(arn)).await,
        _ => Err(without_result(client, &thrown)),
    }
}

/// An execution that failed before it took the change has nothing to do with how that change ends.
fn is_repeat(thrown: &Thrown, head: &Head, arn: &str) -> bool {
    thrown.error == "Interrupted" && head.owner != arn
}

/// Waits for a change to end, whoever works on it. `followed` is an execution that is known to have ended.
pub async fn change(client: &Client, id: &ChangeId, followed: Option<&str>) -> Result<Report> {
    let (mut followed, mut said) = (followed.map(str::to_owned), String::new());
    loop {
        let head = client.find(id).await?.ok_or_else(|| no_such_change(client, id))?;
        if !head.is_active() {
            return Ok(client.ledger.result(id).await?);
        }
        let has_history = client.step_functions_for(&head).is_some();
        if has_history && followed.as_ref() != Some(&head.owner) {
            client.console_url(&head.owner).into_iter().for_each(|url| client.notify(Event::Progress(url)));
            drop(execution(client, &head.owner).await?);
            followed = Some(head.owner);
            continue;
        }
        let recover = client.command("recover");
        if is_dead(client, &head).await? {
            return Err(Error::new(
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
            client.notify(Event::Progress(said.clone()));
        }
        tokio::time::sleep(LEDGER_POLL).await;
    }
}

/// Whether the process that ran an open change is gone.
pub async fn is_dead(client: &Client, head: &Head) -> Result<bool> {
    Ok(match head.engine {
        // Closing a change removes its heartbeat, so silence counts only if the change is still open afterwards.
        Engine::Direct => {
            client.ledger.has_fallen_silent(&head.owner, client.now()).await?
                && client.find(&head.id).await?.is_some_and(|now| now.is_active() && now.owner == head.owner)
        }
        Engine::Sandbox | Engine::StepFunctions => client.engine() == Engine::Sandbox,
    })
}

pub fn no_such_change(client: &Client, id: &ChangeId) -> Error {
    Error::refused(
        format!("There is no change `{id}` in {}", client.whereabouts()),
        format!("`{}` shows the changes", client.command("list")),
    )
    .of_kind(crate::error::ErrorKind::NoSuchChange)
}

#[cfg(test)]
mod tests {
    use stepback_ledger::Phase;
    use stepback_local::{Pace, block_on};

    use super::*;
    use crate::settings::Settings;

    #[test]
    fn a_change_that_closed_after_its_head_was_read_is_not_taken_for_dead() {
        let test = async {
            let simulation = stepback_local::Simulation::new(
                stepback_sandbox::sample::account(jiff::Timestamp::now()),
                Default::default(),
            );
            let client = Client::simulated(Settings::new(Engine::Sandbox), &simulation);
            let request = json!({ "id": "gone", "name": "absent" });
            let arn = client.start(StateMachine::Workflow(Workflow::EipRelease), "run", request).await.unwrap();
            execution(&client, &arn).await.unwrap().unwrap();

            let mut earlier = client.ledger.head(&"gone".into()).await.unwrap().unwrap();
            (earlier.phase, earlier.engine) = (Phase::Running, Engine::Direct);
            assert!(!is_dead(&client, &earlier).await.unwrap());
            client.ledger.save_head(&earlier).await.unwrap();
            assert!(is_dead(&client, &earlier).await.unwrap());
        };
        block_on(Pace::Simulated, Box::pin(test)).unwrap();
    }
}
