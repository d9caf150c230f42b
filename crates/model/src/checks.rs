//! Checks as a job: the input of the action that runs them, and what it keeps in the journal.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::journal::{Entry, Note};
use crate::op::Operation;
use crate::request::{Check, Probe};
use crate::time::Timestamp;

/// The code of the error of a check that has not passed.
pub const CHECK_FAILED: &str = "CheckFailed";

/// Checks that run side by side. Their placeholders stand for the outputs of the change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks {
    pub checks: Vec<Check>,
    /// Present if the checks come before the first write. Their placeholders have then been filled in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_writes: Option<Lookups>,
}

/// The targets that must exist before anything is written, so that a mistyped name refuses the change.
pub type Lookups = BTreeSet<Probe>;

impl Operation for Checks {
    const NAME: &str = "Checks";
}

impl Checks {
    /// Checks that come after some writes.
    pub fn after_writes(checks: &[Check]) -> Self {
        Self { checks: checks.to_vec(), before_writes: None }
    }

    /// Their line in a plan.
    pub fn summary(&self) -> String {
        let claims = Vec::from_iter(self.checks.iter().map(ToString::to_string)).join("; and that ");
        match self.before_writes {
            Some(_) if self.checks.is_empty() => "Look up what the checks name".to_owned(),
            Some(_) => format!("Require that {claims}"),
            None => format!("Verify that {claims}"),
        }
    }
}

/// How far the checks of one job have come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckRun {
    /// Another execution of the change begins the checks afresh.
    pub epoch: u32,
    pub since: Timestamp,
    /// One for each check, in their order.
    pub states: Vec<CheckState>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckState {
    /// It has not passed yet.
    Pending,
    /// It has passed every time since then, and must keep passing.
    Passing(Timestamp),
    Passed,
    Failed(Error),
}

impl CheckRun {
    pub const NOTE: Note<Self> = Note::named("checks");

    /// The run that a job's journal entry has, if it belongs to this epoch.
    pub fn of(entry: Option<&Entry>, epoch: u32) -> Option<Self> {
        Self::NOTE.get(&entry?.receipt).filter(|run| run.epoch == epoch)
    }

    pub fn has_passed(&self) -> bool {
        self.states.iter().all(|state| *state == CheckState::Passed)
    }
}
