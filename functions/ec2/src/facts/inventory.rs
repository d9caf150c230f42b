//! Resources of any type in one shape: enough to tell what each belongs to, and what stands in its way.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use stepback_model::ids::LockKey;
use stepback_model::tags::{Marks, Tags};

use crate::ids::{EgressMark, VpcId, Zone};
use crate::property::Resource;

/// Where a resource is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Presence {
    /// AWS is still creating it.
    Coming,
    #[default]
    Ready,
    /// AWS is removing it by itself.
    Going,
    /// It has been deleted, and AWS merely still lists it.
    Gone,
}

fn is_default_value<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A resource of any type, with what tells whose it is and what it keeps in use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    #[serde(rename = "type")]
    pub resource: Resource,
    pub id: String,
    /// The VPC that it is in or attached to. A peering has two.
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub vpcs: Vec<VpcId>,
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub marks: Marks,
    /// Set on an address that serves, or is kept for, the egress of a VPC.
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub egress: Option<EgressMark>,
    /// All its tags. They are not passed on from the function that has read them.
    #[serde(skip)]
    pub tags: Tags,
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub presence: Presence,
    /// Set for the default VPC, and for a part that comes and goes with its VPC.
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub is_default: bool,
    /// The account that owns it, or the service that owns an address.
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub owner: Option<String>,
    /// A VPC's block, or an address's IP.
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub cidr: Option<String>,
    /// Who has an interface or an address, or what runs in Batch, in words for a message.
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub user: Option<String>,
    /// The ids of what it keeps in use, such as a table's NAT gateways.
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub uses: Vec<String>,
    /// The physical id and the type of each part that carries no tags, which may be the item itself.
    /// Only CloudFormation can say whether a stack owns such a part.
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub untagged_parts: Vec<(String, String)>,
}

impl Item {
    pub fn new(resource: Resource, id: impl fmt::Display) -> Self {
        Self {
            resource,
            id: id.to_string(),
            vpcs: Vec::new(),
            marks: Marks::default(),
            egress: None,
            tags: Tags::new(),
            presence: Presence::Ready,
            is_default: false,
            owner: None,
            cidr: None,
            user: None,
            uses: Vec::new(),
            untagged_parts: Vec::new(),
        }
    }

    /// Whether it keeps its VPC from being deleted, and is no part that would go with it.
    pub fn is_obstacle(&self) -> bool {
        Resource::OBSTACLES.contains(&self.resource) && self.presence != Presence::Gone
    }

    /// The VPC whose egress an address belongs to.
    pub fn egress_vpc(&self) -> Option<VpcId> {
        self.egress.as_ref()?.vpc()
    }

    /// Whether it is set up to run in the subnets that it `uses`.
    pub fn is_subnet_user(&self) -> bool {
        self.resource == Resource::ComputeEnvironment || Resource::SUBNET_USERS.contains(&self.resource)
    }

    /// The account that owns it, if that is not `account`. In a shared VPC, only that account can delete it.
    pub fn other_owner(&self, account: &str) -> Option<&str> {
        self.owner.as_deref().filter(|owner| *owner != account)
    }

    /// How a refusal names it. An interface is named after whoever has it.
    pub fn as_obstacle(&self) -> String {
        self.user.clone().filter(|_| self.resource == Resource::Interface).unwrap_or_else(|| self.to_string())
    }

    /// The locks of which a change that works on this resource holds at least one.
    pub fn lock_keys(&self) -> Vec<LockKey> {
        let (by_id, by_name) = match self.resource {
            Resource::Address => ("address", Some("name")),
            Resource::Vpc => ("vpc", Some("network")),
            Resource::InternetGateway => ("gateway", Some("network")),
            Resource::ComputeEnvironment => ("environment", Some("environment")),
            Resource::JobQueue => ("queue", None),
            _ => ("gateway", None),
        };
        let named = by_name.zip(self.marks.name.as_ref()).map(|(kind, name)| LockKey::of(kind, name));
        let vpcs = self.vpcs.iter().cloned().chain(self.egress_vpc()).map(|vpc| LockKey::of("vpc", vpc));
        [LockKey::of(by_id, &self.id)].into_iter().chain(named).chain(vpcs).collect()
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.resource, self.id)
    }
}

/// Some resources, and the token for the next page if there is one.
pub type Page = (Vec<Item>, Option<String>);

/// A rule that names another security group, and so keeps that one from being deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupRule {
    pub id: String,
    pub group: String,
    pub is_egress: bool,
}

/// The resources that have been read as items, and what else tells whether a VPC can be built or deleted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    /// The types that were read.
    pub covers: Vec<Resource>,
    pub items: Vec<Item>,
    /// Whether each VPC that was asked has DNS resolution and host names on.
    pub dns: BTreeMap<String, bool>,
    pub rules: Vec<GroupRule>,
    /// How many obstacles were left out of `items`, to keep the facts small.
    pub more_obstacles: usize,
    /// The stacks that own untagged parts. The keys are the parts' physical ids.
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub stack_parts: BTreeMap<String, String>,
    /// The zones that reach the internet only through a carrier gateway.
    #[serde(default, skip_serializing_if = "is_default_value")]
    pub wavelength_zones: Vec<Zone>,
}

impl Inventory {
    /// Adds all the items of one type that matter, so that a missing one counts as not there.
    pub fn add(&mut self, resource: Resource, items: Vec<Item>) {
        self.covers.push(resource);
        self.items.extend(items);
    }

    /// The items of one type, in the order of their ids.
    pub fn of(&self, resource: Resource) -> Vec<&Item> {
        let mut items: Vec<&Item> = self.items.iter().filter(|item| item.resource == resource).collect();
        items.sort_by_key(|item| &item.id);
        items
    }

    pub fn item(&self, id: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.id == id)
    }

    /// The item with this id, if there is one. The outer `None` means that its type was not read.
    pub(crate) fn lookup(&self, resource: Resource, id: &str) -> Option<Option<&Item>> {
        self.covers.contains(&resource).then(|| self.item(id))
    }
}
