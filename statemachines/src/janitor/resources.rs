//! The resources that the janitor looks at.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use stepback_ec2::Resource::{self, *};
use stepback_ec2::facts::Item;

use super::fields::Janitor;
use super::label::Label;
use super::selector::DELETABLE;

/// The types that the janitor lists, in that order. Gateway endpoints come with the other endpoints.
///
/// Whatever uses a resource is listed after it. So if both are created during a run, the resource is not seen
/// without its user.
pub fn surveyed() -> Vec<Resource> {
    [
        &[Vpc, Subnet, InternetGateway, SecurityGroup, NetworkAcl, Address, NatGateway, RouteTable][..],
        &[Interface, Endpoint, Peering, VpnGateway, EgressOnlyGateway],
        &[CarrierGateway, LocalGatewayAssociation, SecurityGroupAssociation],
        &Resource::SUBNET_USERS,
        &[ComputeEnvironment, JobQueue],
    ]
    .concat()
}

/// Identifies a resource among those of all types. Its id would not, since an environment and a queue may share a name.
pub fn key(resource: impl Display, id: &str) -> String {
    format!("{resource} {id}")
}

pub fn key_of(item: &Item) -> String {
    key(item.resource, &item.id)
}

/// One resource, and what the request's `include` and `exclude` say of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    #[serde(flatten)]
    pub item: Item,
    /// Set for the types that get rows in the report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    pub is_included: bool,
    pub is_excluded: bool,
    /// A reason to keep it that no listing shows. It completes "It …".
    #[serde(skip)]
    pub objection: Option<String>,
}

impl Found {
    /// Applies the request's selectors, and reads the label. That cannot be left for later, because the item's tags are not stored.
    pub fn new(request: &Janitor, item: Item) -> Self {
        Self {
            is_included: request.include.is_empty() || request.include.iter().any(|selector| selector.includes(&item)),
            is_excluded: request.exclude.iter().any(|selector| selector.excludes(&item)),
            label: DELETABLE.contains(&item.resource).then(|| Label::of(&item.tags)),
            item,
            objection: None,
        }
    }

    /// Whether the request allows deleting it.
    pub fn is_selected(&self) -> bool {
        self.is_included && !self.is_excluded
    }
}
