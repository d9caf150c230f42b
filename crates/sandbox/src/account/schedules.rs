//! The schedules of EventBridge Scheduler.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A schedule that starts a state machine once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub at: Timestamp,
    /// The ARN of its target.
    pub state_machine: String,
    pub input: Value,
}
