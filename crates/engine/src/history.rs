//! History events, in the shapes of `GetExecutionHistory`.

use jiff::Timestamp;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub id: u64,
    /// The event before it in the same branch, or 0.
    pub previous_id: u64,
    pub at: Timestamp,
    /// Such as `TaskStateEntered`.
    pub kind: String,
    /// Null for events that have none. Inputs and outputs in here are JSON text, as in the API.
    pub details: Value,
}

impl Event {
    pub fn to_json(&self) -> Value {
        let seconds = self.at.as_millisecond() as f64 / 1000.0;
        let mut event =
            json!({ "id": self.id, "previousEventId": self.previous_id, "timestamp": seconds, "type": self.kind });
        if !self.details.is_null() {
            event[self.details_field()] = self.details.clone();
        }
        event
    }

    fn details_field(&self) -> String {
        let kind = ["StateEntered", "StateExited"]
            .into_iter()
            .find(|suffix| self.kind.ends_with(suffix))
            .unwrap_or(&self.kind);
        let (first, rest) = kind.split_at_checked(1).unwrap_or_default();
        format!("{}{rest}EventDetails", first.to_lowercase())
    }
}
