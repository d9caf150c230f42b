//! What becomes of a change that has `revert_after`.

use serde::{Deserialize, Serialize};

use crate::ids::ChangeId;
use crate::time::Timestamp;

/// The revert of a change that is done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revert {
    /// When it is due.
    pub at: Timestamp,
    pub status: RevertStatus,
    /// The later change that gave it this status: the keep, the revert itself, or an undo.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<ChangeId>,
    /// Whether a try has been refused for a cause that passes, such as an outage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_delayed: bool,
}

/// Where a revert stands. Only one that is pending can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RevertStatus {
    Pending,
    /// `keep` has called it off.
    Kept,
    /// Somebody has undone the change first, or it had nothing to take back.
    Needless,
    /// It is a change of its own now, whose result tells the rest.
    Started,
    /// It has changed nothing, and is not tried again.
    Refused,
}

impl Revert {
    pub fn pending(at: Timestamp) -> Self {
        Self { at, status: RevertStatus::Pending, by: None, is_delayed: false }
    }
}
