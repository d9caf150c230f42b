//! The account's own functions, state machines and Automation documents. None has code: each follows a script.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// How the function, state machine or Automation document of one name answers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Script {
    pub reply: Value,
    /// If this is set, it fails with this message when its time is up.
    pub error: Option<String>,
    pub takes_seconds: u32,
    /// A function's time-out. Without one, it has a minute, or what it takes, up to Lambda's limit.
    pub timeout_seconds: Option<u32>,
    /// The code with which Lambda says that it cannot start a function.
    pub start_error: Option<String>,
    /// Whether a state machine or an Automation has a child do its work, so that its own history shows no tasks.
    pub has_child: bool,
    /// A state machine's definition. It is only shown, and never run.
    pub definition: String,
    /// Whether a state machine is an Express workflow.
    pub is_express: bool,
    /// The content of an Automation document. Without one, there is no document of this name.
    pub document: Option<Value>,
}

impl Default for Script {
    fn default() -> Self {
        let reply = json!({ "ok": true });
        Self {
            reply,
            error: None,
            takes_seconds: 1,
            timeout_seconds: None,
            start_error: None,
            has_child: false,
            definition: String::new(),
            is_express: false,
            document: None,
        }
    }
}

/// One run of a [`Script`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TargetRun {
    pub id: String,
    /// The script's name.
    pub target: String,
    /// Its event, input or parameters.
    pub payload: Value,
    /// The client token of an Automation.
    pub token: Option<String>,
    pub started_at: Timestamp,
    /// When its last work ends. That may be after it has been stopped.
    pub ends_at: Timestamp,
    pub stopped_at: Option<Timestamp>,
    pub reply: Value,
    pub error: Option<String>,
}

impl TargetRun {
    /// Whether it succeeds at its end, unless it is stopped later.
    pub fn has_succeeded(&self) -> bool {
        self.error.is_none() && self.stopped_at.is_none()
    }
}
