//! The state and the status that every environment and queue has.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use stepback_model::effect::{Effect, Property};
use stepback_model::error::{Error, Result};

use crate::resource::{Attribute, Resource};

/// The `state` of an environment or a queue, which its owner sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum State {
    Enabled,
    Disabled,
}

impl State {
    /// The effect of switching a resource from the other state to this one.
    pub(crate) fn effect_on(self, resource: Resource, name: impl Display) -> Effect {
        let from = if self == Self::Enabled { Self::Disabled } else { Self::Enabled };
        Property::new(resource, name, Attribute::State).set(Some(from.to_string()), Some(self.to_string()))
    }
}

/// The `status` of an environment or a queue, which AWS sets. A `DELETED` resource counts as absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Status {
    Creating,
    Updating,
    Valid,
    Invalid,
    Deleting,
}

/// Whether an environment or a queue is ready for jobs, and for another write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readiness {
    pub state: State,
    pub status: Status,
    /// AWS's explanation of the status.
    pub reason: String,
}

impl Readiness {
    /// Fails with `NotReady` while Batch is still carrying out a write, since it would reject another.
    pub(crate) fn check_settled(&self, name: impl Display) -> Result<()> {
        match self.status {
            Status::Valid | Status::Invalid => Ok(()),
            status => Err(Error::not_ready(format!("Waiting for Batch to finish with `{name}`, which is {status}"))),
        }
    }
}
