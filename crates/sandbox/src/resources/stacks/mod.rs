//! Stacks, and what is kept about them. All of it is stored, so a field may be added but never changed.

mod data;
pub(crate) mod operation;
pub(crate) mod template;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::data::DataStore;
use self::operation::Operation;
pub use self::template::Template;
use crate::resources::{Tags, is_default};

/// How deep stacks may be nested. The limit also ends a template that nests itself.
pub(crate) const DEEPEST: usize = 5;
pub const NESTED_STACK: &str = "AWS::CloudFormation::Stack";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum StackStatus {
    CreateInProgress,
    CreateFailed,
    #[default]
    CreateComplete,
    RollbackInProgress,
    RollbackFailed,
    RollbackComplete,
    UpdateInProgress,
    UpdateCompleteCleanupInProgress,
    UpdateComplete,
    UpdateRollbackInProgress,
    UpdateRollbackFailed,
    UpdateRollbackCompleteCleanupInProgress,
    UpdateRollbackComplete,
    DeleteInProgress,
    DeleteFailed,
    DeleteComplete,
}

impl StackStatus {
    pub fn is_in_progress(self) -> bool {
        <&str>::from(self).ends_with("_IN_PROGRESS")
    }

    pub fn is_updatable(self) -> bool {
        matches!(self, Self::CreateComplete | Self::UpdateComplete | Self::UpdateRollbackComplete)
    }

    pub(crate) fn is_cleanup(self) -> bool {
        matches!(self, Self::UpdateCompleteCleanupInProgress | Self::UpdateRollbackCompleteCleanupInProgress)
    }
}

/// What a create or an update asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub template: Arc<Template>,
    /// Every parameter of the template, defaults included.
    pub parameters: BTreeMap<String, String>,
    pub capabilities: BTreeSet<String>,
    pub role: Option<String>,
    pub tags: Tags,
    /// What Parameter Store held for each SSM-typed parameter when these settings were asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resolved: BTreeMap<String, String>,
    /// Whether the stack was copied from another account, where the providers of its custom resources stayed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_copy: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    pub name: String,
    pub status: StackStatus,
    pub reason: Option<String>,
    /// During an update these are the new ones.
    pub settings: Settings,
    pub outputs: BTreeMap<String, Output>,
    /// The resources, by logical id.
    pub resources: BTreeMap<String, StackResource>,
    /// The resources that are still to be deleted, each with its logical id.
    pub leftovers: Vec<(String, StackResource)>,
    /// Those that it has retained or snapshotted, and all that it had when it was deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former: Vec<(String, StackResource)>,
    /// The id of the stack that it is nested in.
    pub parent: Option<String>,
    /// The id of the change set that its last update executed.
    pub change_set: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Option<Timestamp>,
    pub(crate) operation: Option<Operation>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub value: String,
    pub description: Option<String>,
    pub export: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackResource {
    pub r#type: String,
    /// Empty if its creation failed before anything was made.
    pub physical_id: String,
    /// With every function resolved, and every scalar as text.
    pub properties: Value,
    pub metadata: Value,
    /// A custom resource's `Data`, a nested stack's outputs, or an address's `AllocationId`.
    pub attributes: BTreeMap<String, Value>,
    /// The logical ids of those that it depends on.
    pub needs: BTreeSet<String>,
    pub is_retained: bool,
    pub is_retained_when_replaced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_snapshotted: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_snapshotted_when_replaced: bool,
    /// For a custom resource whose provider cannot run here. The sandbox answers if nobody else does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_stand_in: bool,
    /// Such as `UPDATE_COMPLETE`.
    pub status: String,
    pub reason: Option<String>,
    pub updated_at: Timestamp,
}

impl StackResource {
    pub fn is_custom(&self) -> bool {
        self.r#type.starts_with("Custom::") || self.r#type == "AWS::CloudFormation::CustomResource"
    }

    pub fn is_stack(&self) -> bool {
        self.r#type == NESTED_STACK
    }

    /// What is left over when `new` takes its place.
    pub(crate) fn replaced_by(&self, new: &Self) -> Self {
        Self {
            is_retained: new.is_retained_when_replaced,
            is_snapshotted: new.is_snapshotted_when_replaced,
            ..self.clone()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackEvent {
    /// Counts the stack's events.
    pub number: u64,
    pub at: Timestamp,
    pub logical_id: String,
    pub physical_id: String,
    pub r#type: String,
    pub status: String,
    pub reason: Option<String>,
    pub token: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Execution {
    Unavailable,
    Available,
    ExecuteInProgress,
    ExecuteComplete,
    ExecuteFailed,
    Obsolete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeSet {
    pub name: String,
    /// The stack's id.
    pub stack: String,
    pub description: Option<String>,
    pub settings: Settings,
    pub changes: Vec<Change>,
    /// Why it is `FAILED`, or is going to be.
    pub failure: Option<String>,
    /// Its execution status from `ready_at` on.
    pub execution: Execution,
    pub created_at: Timestamp,
    pub ready_at: Timestamp,
    pub includes_nested: bool,
    /// For the change set of a nested stack: the ids of its parent and of its root.
    pub parent_and_root: Option<(String, String)>,
    pub token: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    Add,
    Modify,
    Remove,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Replacement {
    False,
    Conditional,
    True,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub action: Action,
    pub logical_id: String,
    pub physical_id: Option<String>,
    pub r#type: String,
    pub replacement: Option<Replacement>,
    /// Whether the resource that goes, if one does, is kept.
    pub retains: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub snapshots: bool,
    /// The properties that change, each with whether that replaces the resource.
    pub properties: BTreeMap<String, Replacement>,
    /// The id of a nested stack's change set.
    pub nested: Option<String>,
}

/// A request to a custom resource's provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CustomRequest {
    /// What the function is invoked with.
    pub event: Value,
    pub sent_at: Timestamp,
    /// Whether it has left the outbox.
    pub is_taken: bool,
    /// When each answer came, and its body. Only the first counts.
    pub answers: Vec<(Timestamp, String)>,
}
