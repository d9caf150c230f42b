//! The resources of services that other crates add to the sandbox.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Tags, is_default};

/// A resource of an added [`SimulatedService`](crate::SimulatedService). It is plain data, so that a program without
/// that service can still save it and compare it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AddedResource {
    /// Such as `AWS::Lambda::Alias`.
    pub r#type: String,
    /// What a rollback must restore. The checker compares each attribute.
    pub attributes: Map<String, Value>,
    /// What no caller can restore, such as a revision id. The checker ignores it.
    #[serde(skip_serializing_if = "is_default")]
    pub bookkeeping: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Tags,
}
