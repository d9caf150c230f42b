//! The names under which journals and results record what an update has altered.

use serde::{Deserialize, Serialize};
use stepback_model::effect::Property;
use stepback_model::ids::ResourceType;

/// The value of [`Attribute::Listing`] while the entry is in its list.
pub const LISTED: &str = "listed";

/// The types of resource that an update of a shared stack alters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::AsRefStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Resource {
    /// Its id is `stack/workload`.
    Workload,
    /// Its id is `stack/LogicalId`.
    StackResource,
}

impl From<Resource> for ResourceType {
    fn from(resource: Resource) -> Self {
        resource.as_ref().into()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "attribute", rename_all = "kebab-case")]
pub enum Attribute {
    /// A workload's entry in one of the stack's parameters.
    Listing { parameter: String, alias: Option<String> },
}

pub fn phrase(Property { id, attribute, .. }: &Property) -> Option<String> {
    Some(match attribute.parse()? {
        Attribute::Listing { alias: Some(alias), .. } => format!("alias `{alias}` of `{id}`"),
        Attribute::Listing { parameter, .. } => format!("entry of `{id}` in `{parameter}`"),
    })
}
