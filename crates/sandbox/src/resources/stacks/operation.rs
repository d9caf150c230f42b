//! How far the create, update or delete of a stack has come.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Output, Settings, StackResource};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operation {
    pub token: Option<String>,
    /// The next resource to be created or updated is going to fail.
    pub is_doomed: bool,
    /// A nested stack's cleanup waits for its parent's, since the parent may yet roll back.
    pub is_held: bool,
    pub wake_at: Option<Timestamp>,
    pub before: Option<Snapshot>,
    /// The work in progress, by logical id.
    pub tasks: BTreeMap<String, Task>,
    /// The logical ids that this status has dealt with.
    pub settled: BTreeSet<String>,
    pub failures: BTreeMap<String, Verb>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub settings: Settings,
    pub outputs: BTreeMap<String, Output>,
    pub resources: BTreeMap<String, StackResource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Verb {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub verb: Verb,
    pub wait: Wait,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    Until(Timestamp),
    Failure { at: Timestamp, reason: String },
    Answer { request: String, deadline: Timestamp },
    NestedStack(String),
}

impl Operation {
    pub fn due(&self) -> Option<Timestamp> {
        let ends = self.tasks.values().filter_map(|task| match task.wait {
            Wait::Until(at) | Wait::Failure { at, .. } | Wait::Answer { deadline: at, .. } => Some(at),
            Wait::NestedStack(_) => None,
        });
        ends.chain(self.wake_at).min()
    }
}
