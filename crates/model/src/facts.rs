//! What has been read of the account, on its way from the functions that read it to the one that plans.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::names::Names;
use crate::quota::Usage;

/// The alarms that exist, each with its reason if it is firing.
pub type Alarms = BTreeMap<String, Option<String>>;

/// The facts of any workflow, as one JSON object. A service's own type of facts is a view of the same object,
/// and has the fields below under the same names where it needs them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AnyFacts {
    pub quotas: Vec<Usage>,
    /// Absent until the request's alarms have been read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alarms: Option<Alarms>,
    /// Set by a read that needs another call to finish.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unfinished: bool,
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub names: Names,
    #[serde(flatten)]
    parts: Map<String, Value>,
}

impl AnyFacts {
    /// All of the facts, as a service's own type.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(json!(self)).map_err(|error| Error::unreadable("The facts", error))
    }

    /// One field of the facts, for a function that adds to what another service has read.
    pub fn part<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let read = self.parts.get(name).map(T::deserialize).transpose();
        Ok(read.map_err(|error| Error::unreadable("The facts", error))?.unwrap_or_default())
    }

    pub fn set_part(&mut self, name: &str, part: &impl Serialize) {
        self.parts.insert(name.to_owned(), json!(part));
    }
}
