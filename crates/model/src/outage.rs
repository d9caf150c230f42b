//! Which errors are transient, and how long a change waits for them to end.

use serde::{Deserialize, Serialize};

use crate::error::{Cause, Error, Kind};
use crate::report::{Outcome, Report};
use crate::time::{Seconds, Timestamp};

/// How long an execution keeps trying. Recovery takes up a change that is stuck after that.
pub const PATIENCE: Seconds = Seconds::minutes(20);

/// The tries that an execution has made since an outage first stopped it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    pub since: Timestamp,
    /// When the latest try began. A try may take long, so its end says nothing about the outage.
    pub tried_at: Timestamp,
}

impl Outage {
    pub fn has_lasted_too_long(self) -> bool {
        self.tried_at >= PATIENCE.after(self.since)
    }
}

impl Error {
    /// Whether the same call is likely to succeed later, with nobody doing anything.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, Kind::Throttled | Kind::OutcomeUnknown | Kind::Busy)
    }
}

impl Report {
    /// Whether it is stuck, and only on errors that pass.
    pub fn is_stuck_on_outage(&self) -> bool {
        let obstacles = self.obstacles();
        self.outcome == Outcome::Stuck
            && !obstacles.is_empty()
            && obstacles.iter().all(|cause| cause.error.is_transient())
    }

    /// What keeps a change from ending: the undos that failed, or else its cause.
    pub fn obstacles(&self) -> Vec<&Cause> {
        // Reading back cannot succeed while an undo is unfinished, so its error adds nothing then.
        let undos: Vec<&Cause> = self.undo_errors.iter().filter(|cause| cause.step != "VerifyUndo").collect();
        if undos.is_empty() { self.undo_errors.first().or(self.cause.as_ref()).into_iter().collect() } else { undos }
    }
}
