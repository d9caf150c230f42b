//! Decides what the janitor deletes, and why it keeps the rest.

mod evidence;
mod expires_by;
mod judge;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

pub use expires_by::ExpiresBy;
pub use judge::judge;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use summary::summary;

use crate::effect::Resource;
use crate::ids::{ChangeId, LockKey, StepKey};
use crate::inventory::Item;
use crate::place::Place;
use crate::request::{Janitor, Workflow};
use crate::tags::Origin;
use crate::time::Timestamp;

/// The name of the ledger's list that holds a run's whole report.
pub const REPORT: &str = "report";

/// One resource, and what the request's `include` and `exclude` say of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    #[serde(flatten)]
    pub item: Item,
    pub is_included: bool,
    pub is_excluded: bool,
    /// A reason to keep it that no listing shows. It completes "It …".
    #[serde(skip)]
    pub objection: Option<String>,
}

impl Found {
    pub fn new(request: &Janitor, item: Item) -> Self {
        Self {
            is_included: request.include.is_empty() || request.include.iter().any(|selector| selector.includes(&item)),
            is_excluded: request.exclude.iter().any(|selector| selector.excludes(&item)),
            item,
            objection: None,
        }
    }
}

/// What the janitor remembers of one resource from run to run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sighting {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untagged_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub announced_at: Option<Timestamp>,
    /// The tag's text when it was announced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub announced_with: Option<String>,
    /// When its deletion last failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_at: Option<Timestamp>,
}

/// By [`key`].
pub type Sightings = BTreeMap<String, Sighting>;

/// An environment and a queue may have one name.
pub fn key(resource: Resource, id: &str) -> String {
    format!("{resource} {id}")
}

/// A create that was sent without an answer, in a change that has been closed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    pub change: ChangeId,
    pub step: StepKey,
    /// What the step went on with. Anything else that has its step and origin is a twin.
    pub kept: Option<String>,
    /// The `ExpiresBy` that the change gave its creations.
    pub expires_by: Option<String>,
    pub at: Timestamp,
}

/// Everything that a judgement rests on.
pub struct Survey<'a> {
    pub place: &'a Place,
    pub now: Timestamp,
    pub found: &'a [Found],
    /// The types that could not be listed, and why.
    pub unread: &'a [(Resource, String)],
    pub sightings: &'a Sightings,
    /// Each with the origin of its change.
    pub doubts: &'a [(Origin, Doubt)],
    pub locks: &'a BTreeMap<LockKey, ChangeId>,
    pub open_changes: &'a BTreeSet<ChangeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Deleted,
    /// Its deletion was tried.
    Failed,
    WouldDelete,
    /// Its grace has not passed.
    Announced,
    /// It is due, and left for a later run.
    Remaining,
    Kept,
}

/// One line of the report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(rename = "type")]
    pub resource: Resource,
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub verdict: Verdict,
    pub reason: String,
    pub monthly_cost_usd: f64,
    /// The change that was to delete it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<ChangeId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deletion {
    pub resource: Resource,
    pub id: String,
    pub workflow: Workflow,
    pub request: Value,
    /// The positions of the earlier deletions that free it.
    pub after: Vec<usize>,
    /// Its change will take these, and does not wait for them.
    pub locks: Vec<LockKey>,
}

#[derive(Debug)]
pub struct Judgement {
    /// Those of `deletions` say `Remaining`, until it is known how each has ended.
    pub rows: Vec<Row>,
    pub deletions: Vec<Deletion>,
    pub sightings: Sightings,
    pub warnings: Vec<String>,
}
