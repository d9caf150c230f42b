//! The names by which journals and results refer to Batch's resources and their attributes.

use serde::{Deserialize, Serialize};
use stepback_model::effect::{AttributeName, Property};
use stepback_model::ids::ResourceType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::AsRefStr, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Resource {
    ComputeEnvironment,
    JobQueue,
}

impl Resource {
    /// The type and attribute of `property`, if it is one of Batch's.
    pub fn parse(property: &Property) -> Option<(Self, Attribute)> {
        Some((property.resource.as_str().parse().ok()?, property.attribute.parse()?))
    }

    /// CloudFormation's name for this type.
    pub fn in_cloudformation(self) -> &'static str {
        match self {
            Self::ComputeEnvironment => "AWS::Batch::ComputeEnvironment",
            Self::JobQueue => "AWS::Batch::JobQueue",
        }
    }
}

impl From<Resource> for ResourceType {
    fn from(resource: Resource) -> Self {
        resource.as_ref().into()
    }
}

/// The part of an environment or a queue that a write sets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "attribute", rename_all = "kebab-case")]
pub enum Attribute {
    Existence,
    /// `ENABLED` or `DISABLED`.
    State,
    /// The tag `ExpiresBy`.
    Expiry,
    /// A queue's environments, with their order numbers.
    Environments,
    /// One of an environment's settings, by the name that Batch's API gives it.
    Setting {
        field: String,
    },
}

impl From<Attribute> for AttributeName {
    fn from(attribute: Attribute) -> Self {
        Self::of(&attribute)
    }
}
