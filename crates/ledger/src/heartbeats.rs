//! Signs of life from executions that run in somebody's process, where AWS cannot see them.

use serde::{Deserialize, Serialize};
use stepback_model::error::Result;
use stepback_model::time::{Seconds, Timestamp};

use crate::Ledger;
use crate::item::Key;

/// An execution that has been silent for this long counts as dead.
const LONGEST_SILENCE: Seconds = Seconds(30);

#[derive(Serialize, Deserialize)]
struct Heartbeat {
    at: Timestamp,
}

pub(crate) fn key(execution: &str) -> Key {
    Key::new("heartbeats", execution)
}

impl Ledger {
    pub async fn beat(&self, execution: &str, at: Timestamp) -> Result<()> {
        self.put(key(execution), &Heartbeat { at }, None).await
    }

    /// An execution beats before it opens a change, so one without a heartbeat has ended.
    pub async fn has_fallen_silent(&self, execution: &str, now: Timestamp) -> Result<bool> {
        Ok(self.get::<Heartbeat>(key(execution)).await?.is_none_or(|beat| now >= LONGEST_SILENCE.after(beat.at)))
    }
}
