//! How journals and results name the value of a record.

use serde::Serialize;
use stepback_model::effect::{AttributeName, Property};
use stepback_model::ids::ResourceType;

use crate::ids::{DnsName, HostedZoneId};

/// A type of resource in Route 53.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::AsRefStr, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Resource {
    /// Its id is its name.
    Record,
}

impl From<Resource> for ResourceType {
    fn from(resource: Resource) -> Self {
        Self::from(resource.as_ref())
    }
}

#[derive(Serialize)]
#[serde(tag = "attribute", rename_all = "kebab-case")]
enum Attribute<'a> {
    Value { hosted_zone: &'a HostedZoneId },
}

/// The values and the TTL of the `A` record `name` in `zone`.
pub fn record_property(zone: &HostedZoneId, name: &DnsName) -> Property {
    Property::new(Resource::Record, name, AttributeName::of(&Attribute::Value { hosted_zone: zone }))
}

/// The zone and the name in a [`record_property`].
pub fn record_of(property: &Property) -> Option<(HostedZoneId, DnsName)> {
    let zone = property.attribute.keys.get("hosted_zone").filter(|_| property.resource == Resource::Record)?;
    Some((zone.as_str().into(), property.id.as_str().into()))
}

/// Words for a property, if it is one of Route 53's.
pub fn phrase(property: &Property) -> Option<String> {
    (property.resource == Resource::Record).then(|| format!("record `{}`", property.id))
}
