//! Resources of any type in one shape: enough to tell what each belongs to, and what stands in its way.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::effect::Resource;
use crate::ids::{LockKey, VpcId, Zone};
use crate::tags::{Marks, Tags};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Presence {
    Coming,
    #[default]
    Ready,
    /// AWS is removing it by itself.
    Going,
    /// It is only still listed.
    Gone,
}

fn is_usual<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    #[serde(rename = "type")]
    pub resource: Resource,
    pub id: String,
    /// A peering has two.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub vpcs: Vec<VpcId>,
    #[serde(default, skip_serializing_if = "is_usual")]
    pub marks: Marks,
    /// Only the function that has read them has them.
    #[serde(skip)]
    pub tags: Tags,
    #[serde(default, skip_serializing_if = "is_usual")]
    pub presence: Presence,
    /// The default VPC, or a part that comes and goes with its VPC.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub is_default: bool,
    /// The account that owns it, or the service that owns an address.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub owner: Option<String>,
    /// A VPC's block, or an address's IP.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub cidr: Option<String>,
    /// In words: who has an interface or an address, or what runs in Batch.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub user: Option<String>,
    /// The ids of what it keeps in use, such as a table's NAT gateways.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub uses: Vec<String>,
    /// Itself or what goes with it, where only CloudFormation can say whether a stack owns it: each physical id and type.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub untagged_parts: Vec<(String, String)>,
}

impl Item {
    pub fn new(resource: Resource, id: impl fmt::Display) -> Self {
        Self {
            resource,
            id: id.to_string(),
            vpcs: Vec::new(),
            marks: Marks::default(),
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

    /// Whether it is set up to run in the subnets that it `uses`.
    pub fn is_subnet_user(&self) -> bool {
        self.resource == Resource::ComputeEnvironment || Resource::SUBNET_USERS.contains(&self.resource)
    }

    /// The account that owns it, if that is not `account`. In a shared VPC, only that account can delete it.
    pub fn other_owner(&self, account: &str) -> Option<&str> {
        self.owner.as_deref().filter(|owner| *owner != account)
    }

    /// An interface goes by whoever has it.
    pub fn as_obstacle(&self) -> String {
        self.user.clone().filter(|_| self.resource == Resource::Interface).unwrap_or_else(|| self.to_string())
    }

    /// A change that works on it holds at least one of these.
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
        let vpcs = self.vpcs.iter().cloned().chain(self.marks.egress_vpc()).map(|vpc| LockKey::of("vpc", vpc));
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    /// The types that were read.
    pub covers: Vec<Resource>,
    pub items: Vec<Item>,
    /// Whether each VPC that was asked has DNS resolution and host names on.
    pub dns: BTreeMap<String, bool>,
    pub rules: Vec<GroupRule>,
    /// How many obstacles were left out of `items`, for its size.
    pub more_obstacles: usize,
    /// The stack of each part that belongs to one without a tag to say so, by the part's physical id.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub stack_parts: BTreeMap<String, String>,
    /// The zones that reach the internet only through a carrier gateway.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub wavelength_zones: Vec<Zone>,
}

impl Inventory {
    pub fn add(&mut self, resource: Resource, items: Vec<Item>) {
        self.covers.push(resource);
        self.items.extend(items);
    }

    /// In the order of their ids.
    pub fn of(&self, resource: Resource) -> Vec<&Item> {
        let mut items: Vec<&Item> = self.items.iter().filter(|item| item.resource == resource).collect();
        items.sort_by_key(|item| &item.id);
        items
    }

    pub fn item(&self, id: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.id == id)
    }
}
