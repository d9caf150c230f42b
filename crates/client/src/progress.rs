//! Tells a person what an execution is doing, from its history.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use stepback_engine::Event;
use stepback_model::change::Failure;
use stepback_model::error::{Error, Kind};
use stepback_model::plan::Job;
use stepback_model::time::Seconds;

/// Where one line of work stands.
#[derive(Default)]
struct Position {
    state: String,
    job: Option<Job>,
}

#[derive(Default)]
pub struct Progress {
    started_at: Option<Timestamp>,
    /// By the id of each line's last event. Iterations of a Map interleave, and this keeps them apart.
    positions: BTreeMap<u64, Rc<Position>>,
    said: BTreeSet<String>,
}

/// The error that Step Functions reports under this name and cause.
pub fn error_of(name: &str, cause: &str) -> Error {
    Failure { step: String::new(), key: None, caught: json!({ "Error": name, "Cause": cause }), at: None, hint: None }
        .cause()
        .error
}

impl Progress {
    /// The line for this event, if it is news.
    pub fn line(&mut self, event: &Event) -> Option<String> {
        let text = |field: &str| event.details[field].as_str().unwrap_or_default();
        let parsed = |field: &str| serde_json::from_str::<Value>(text(field)).unwrap_or_default();
        let before = self.positions.remove(&event.previous_id).unwrap_or_default();
        let position = match event.kind.as_str() {
            kind if kind.ends_with("StateEntered") => Rc::new(Position { state: text("name").to_owned(), job: None }),
            "TaskScheduled" => {
                let job = Job::deserialize(&parsed("parameters")["Payload"]["job"]).ok();
                Rc::new(Position { state: before.state.clone(), job })
            }
            _ => before,
        };
        self.positions.insert(event.id, position.clone());
        let elapsed = event.at.duration_since(*self.started_at.get_or_insert(event.at)).as_secs();

        let (word, what) = match (event.kind.as_str(), position.state.as_str()) {
            ("TaskSucceeded", _) => finished(&position, &parsed("output")["Payload"])?,
            ("TaskFailed" | "TaskTimedOut", state) => setback(state, &error_of(text("error"), text("cause"))),
            ("ChoiceStateEntered", "Undo") => {
                ("going back", "Each step that wrote is undone, the last one first".to_owned())
            }
            ("TaskStateEntered", "RequestApproval") => {
                ("waiting", "For somebody to approve or reject the plan".to_owned())
            }
            ("WaitStateEntered", "WaitForLastWrite") => {
                ("waiting", "A write of the interrupted execution may still be on its way".to_owned())
            }
            ("WaitStateEntered", _) => ("waiting", parsed("input")["note"].as_str()?.to_owned()),
            _ => return None,
        };
        let elapsed = Seconds(u32::try_from(elapsed).unwrap_or(0));
        self.said.insert(format!("{word} {what}")).then(|| format!("{elapsed:>7}  {word:10}  {what}"))
    }
}

fn finished(position: &Position, answer: &Value) -> Option<(&'static str, String)> {
    let job = position.job.as_ref().filter(|job| job.task.key.state() == position.state)?;
    let word = match answer.as_str()? {
        "done" if job.undoes.is_some() => "undo",
        "done" => "did",
        "blocked" => "held back",
        _ => return None,
    };
    Some((word, job.task.summary.clone()))
}

/// Whether nothing is wrong, and something merely takes its time.
pub fn is_wait(error: &Error) -> bool {
    matches!(error.kind, Kind::NotReady | Kind::Busy)
        && matches!(error.code.as_str(), "NotReady" | "Locked" | "StillRunning")
}

fn setback(state: &str, error: &Error) -> (&'static str, String) {
    match error.kind {
        _ if is_wait(error) => ("waiting", error.message.clone()),
        Kind::NotReady | Kind::Busy | Kind::NotFound | Kind::Throttled | Kind::OutcomeUnknown => {
            ("retrying", format!("{state}: {error}"))
        }
        _ => ("failed", format!("{state}: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_that_is_no_object_has_no_job() {
        let details = json!({ "parameters": r#"{"Payload": "text"}"# });
        let event = Event { id: 2, previous_id: 1, at: Timestamp::UNIX_EPOCH, kind: "TaskScheduled".into(), details };
        assert_eq!(Progress::default().line(&event), None);
    }
}
