//! How one run of a target stands.

use aws_sdk_sfn::primitives::DateTime;
use serde_json::Value;
use stepback_model::time::{Seconds, Timestamp};

/// A function that an execution has called goes on when the execution is stopped, for up to 15 minutes.
const LONGEST_TASK: Seconds = Seconds::minutes(16);

pub enum Run {
    /// It has the execution's id.
    Running(String),
    Succeeded(Value),
    Failed {
        why: String,
        /// Nothing that it has begun can be running after this time.
        quiet_at: Timestamp,
    },
}

impl Run {
    /// An execution that has failed. `unfinished` is when it can last have begun a task, if any has not ended.
    pub(super) fn failed(why: String, unfinished: Option<&DateTime>, now: Timestamp) -> Self {
        let began = unfinished.map(|time| Timestamp::from_second(time.secs()).unwrap_or(now));
        Self::Failed { why, quiet_at: began.map_or(now, |began| LONGEST_TASK.after(began).max(now)) }
    }
}
