//! Hosted zones and their records.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::is_default;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostedZone {
    /// The zone's name. It ends with a dot, as the names of its records do.
    pub name: String,
    pub private: bool,
    pub records: BTreeSet<RecordSet>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecordSet {
    pub name: String,
    pub r#type: String,
    pub ttl: u32,
    pub values: BTreeSet<String>,
    /// Set for a record that has a routing policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_identifier: Option<String>,
    /// An alias has no values, and its `ttl` is 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alias: Option<Alias>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub weight: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub multi_value: bool,
    /// The id of its health check.
    #[serde(default, skip_serializing_if = "is_default")]
    pub health_check: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Alias {
    /// The id of the hosted zone that has the target.
    pub zone: String,
    pub name: String,
}
