//! DynamoDB's tables, as the account stores them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub partition_key: String,
    pub sort_key: String,
    pub partitions: BTreeMap<String, BTreeMap<String, Value>>,
}

impl Table {
    pub fn new(partition_key: &str, sort_key: &str) -> Self {
        Self { partition_key: partition_key.into(), sort_key: sort_key.into(), partitions: BTreeMap::new() }
    }

    pub fn items(&self) -> impl Iterator<Item = &Value> {
        self.partitions.values().flat_map(BTreeMap::values)
    }
}
