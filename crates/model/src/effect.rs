//! One difference that a write makes, and how to tell whether a read shows it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::batch::{BatchFacts, Switch, setting_text};
use crate::facts::{Facts, RouteOrigin};
use crate::inventory::{Inventory, Presence};
use crate::stack::Membership;
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Resource {
    Address,
    NatGateway,
    RouteTable,
    Subnet,
    Record,
    ComputeEnvironment,
    JobQueue,
    Vpc,
    InternetGateway,
    SecurityGroup,
    NetworkAcl,
    Interface,
    Endpoint,
    Peering,
    VpnGateway,
    EgressOnlyGateway,
    /// Its id is `stack/workload`.
    Workload,
    /// Its id is `stack/LogicalId`.
    StackResource,
    /// One for S3 or DynamoDB, which has no interface.
    GatewayEndpoint,
    CarrierGateway,
    LocalGatewayAssociation,
    /// Lets a VPC use a security group of another. Its id is `group/vpc`.
    SecurityGroupAssociation,
    LambdaFunction,
    AutoScalingGroup,
    /// Its id is `cluster/service`.
    EcsService,
    DbSubnetGroup,
}

impl Resource {
    /// What the janitor deletes, each type after those that may use it.
    pub(crate) const SWEPT: [Self; 6] =
        [Self::JobQueue, Self::ComputeEnvironment, Self::Vpc, Self::NatGateway, Self::InternetGateway, Self::Address];
    /// What names subnets, and has no interface in them while it is idle. Batch's environments are read apart.
    pub const SUBNET_USERS: [Self; 4] =
        [Self::LambdaFunction, Self::AutoScalingGroup, Self::EcsService, Self::DbSubnetGroup];
    /// What keeps a VPC from being deleted, and is not stepback's to delete.
    pub const OBSTACLES: [Self; 7] = [
        Self::Interface,
        Self::Endpoint,
        Self::Peering,
        Self::VpnGateway,
        Self::CarrierGateway,
        Self::LocalGatewayAssociation,
        Self::SecurityGroupAssociation,
    ];
}

/// Which part of a resource a write sets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "attribute", rename_all = "kebab-case")]
pub enum Attribute {
    /// Its value is an address's IP, or [`AVAILABLE`].
    Existence,
    Holder,
    Expiry,
    Route {
        destination: String,
    },
    /// Whether a gateway endpoint or a virtual private gateway keeps routes in a table. Its value is [`ON`].
    RoutesFrom {
        source: String,
    },
    RouteTable,
    Value {
        hosted_zone: String,
    },
    /// `ENABLED` or `DISABLED`.
    State,
    Environments,
    Setting {
        field: String,
    },
    /// A VPC's DNS resolution and host names. Its value is [`ON`].
    Dns,
    /// The VPC of an internet gateway.
    Attachment,
    /// One rule of a security group.
    Rule {
        rule: String,
    },
    /// A workload's entry in one of a stack's parameters. Its value is [`LISTED`].
    Listing {
        parameter: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        alias: Option<String>,
    },
}

/// The [`Attribute::Existence`] of a gateway or table that is ready for use.
pub const AVAILABLE: &str = "available";

const PENDING: &str = "pending";
pub const ON: &str = "on";
pub(crate) const LISTED: &str = "listed";
/// The id of something whose create call never answered.
pub const UNKNOWN_ID: &str = "unknown";

/// One value in the account.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    #[serde(rename = "type")]
    pub resource: Resource,
    pub id: String,
    #[serde(flatten)]
    pub attribute: Attribute,
}

impl Slot {
    pub fn new(resource: Resource, id: impl fmt::Display, attribute: Attribute) -> Self {
        Self { resource, id: id.to_string(), attribute }
    }

    pub fn set(self, before: Option<String>, after: Option<String>) -> Effect {
        Effect { slot: self, before, after, implied: false, uncertain: false }
    }

    /// What `facts` hold here. The outer `None` means that they do not cover this slot.
    pub fn read(&self, facts: &Facts) -> Option<Option<String>> {
        let id = self.id.as_str();
        Some(match (self.resource, &self.attribute) {
            (Resource::Address, Attribute::Existence) => {
                facts.address(id).map(|address| address.ip.map(|ip| ip.to_string()).unwrap_or_default())
            }
            (Resource::Address, Attribute::Holder) => {
                facts.address(id).and_then(|address| Some(address.seat()?.to_string()))
            }
            (Resource::Address, Attribute::Expiry) => facts.address(id)?.marks.expires.clone(),
            (Resource::NatGateway, Attribute::Existence) => {
                facts.gateway(id).filter(|gateway| !gateway.is_gone()).map(|gateway| gateway.state.to_string())
            }
            (Resource::NatGateway, Attribute::Expiry) => facts.gateway(id)?.marks.expires.clone(),
            (Resource::RouteTable, Attribute::Existence) => {
                facts.network.as_ref().map(|_| facts.table(id).map(|_| AVAILABLE.to_owned()))?
            }
            (Resource::RouteTable, Attribute::Expiry) => facts.table(id)?.marks.expires.clone(),
            (Resource::RouteTable, Attribute::Route { destination }) => facts
                .table(id)?
                .route(destination)
                .filter(|route| route.origin != RouteOrigin::Learned)
                .map(|route| route.target.to_string()),
            (Resource::RouteTable, Attribute::RoutesFrom { source }) => {
                let (table, endpoint) = (facts.table(id)?, facts.network.as_ref()?.endpoint(source));
                let has_joined = endpoint.is_some_and(|endpoint| endpoint.tables.contains(&table.id));
                (has_joined || table.propagating.contains(source)).then(|| ON.to_owned())
            }
            (Resource::Subnet, Attribute::RouteTable) => {
                facts.network.as_ref()?.explicit_table(&id.into()).map(|table| table.id.to_string())
            }
            (Resource::Subnet, Attribute::Existence) => facts
                .network
                .as_ref()?
                .subnet(&id.into())
                .map(|subnet| if subnet.is_pending { PENDING } else { AVAILABLE }.to_owned()),
            (Resource::Subnet, Attribute::Expiry) => facts.network.as_ref()?.subnet(&id.into())?.marks.expires.clone(),
            (Resource::Record, Attribute::Value { hosted_zone }) => {
                let slot =
                    facts.records.iter().find(|slot| slot.name.as_str() == id && slot.zone.as_str() == hosted_zone)?;
                slot.record.as_ref().map(ToString::to_string)
            }
            (Resource::Workload, Attribute::Listing { parameter, alias }) => {
                let entry = Membership {
                    parameter: parameter.clone(),
                    workload: id.split_once('/')?.1.into(),
                    alias: alias.clone(),
                };
                facts.stack.as_ref()?.parameters.has(&entry).then(|| LISTED.to_owned())
            }
            (Resource::ComputeEnvironment | Resource::JobQueue, _) => return self.read_batch(facts.batch.as_ref()?),
            _ => return self.read_inventory(facts.inventory.as_ref()?),
        })
    }

    fn read_inventory(&self, inventory: &Inventory) -> Option<Option<String>> {
        let item = inventory.covers.contains(&self.resource).then(|| inventory.item(&self.id))?;
        Some(match self.attribute {
            Attribute::Existence => {
                item.map(|item| if item.presence == Presence::Coming { PENDING } else { AVAILABLE }.to_owned())
            }
            Attribute::Expiry => item?.marks.expires.clone(),
            Attribute::Attachment => item.and_then(|item| item.vpcs.first()).map(ToString::to_string),
            Attribute::Dns => inventory.dns.get(&self.id)?.then(|| ON.to_owned()),
            _ => return None,
        })
    }

    fn read_batch(&self, batch: &BatchFacts) -> Option<Option<String>> {
        let standing = batch.standing(self.resource, &self.id);
        Some(match &self.attribute {
            Attribute::Existence => standing.map(|_| AVAILABLE.to_owned()),
            Attribute::State => Some(standing?.state.to_string()),
            Attribute::Expiry => standing?.marks.expires.clone(),
            Attribute::Environments => Some(batch.queue(&self.id)?.order.to_string()),
            Attribute::Setting { field } => setting_text(field, batch.environment(&self.id)?.setting(field)),
            _ => return None,
        })
    }

    /// Whether `facts` hold `value` here, if they cover this slot.
    pub fn holds(&self, value: Option<&str>, facts: &Facts) -> Option<bool> {
        // A holder has two names, its instance's and its interface's.
        let seat = facts.address(&self.id).and_then(|address| address.seat());
        if let (Attribute::Holder, Some(seat), Some(name)) = (&self.attribute, seat, value) {
            return Some(seat.goes_by(name));
        }
        Some(self.read(facts)?.as_deref() == value)
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { resource, id, attribute } = self;
        match attribute {
            Attribute::Existence | Attribute::Value { .. } => write!(f, "{resource} `{id}`"),
            Attribute::Holder => write!(f, "holder of {resource} `{id}`"),
            Attribute::Expiry => write!(f, "expiry of {resource} `{id}`"),
            Attribute::Route { destination } => write!(f, "route to `{destination}` in `{id}`"),
            Attribute::RoutesFrom { source } => write!(f, "link of `{id}` to `{source}`"),
            Attribute::State => write!(f, "state of {resource} `{id}`"),
            Attribute::Environments => write!(f, "order of {resource} `{id}`"),
            Attribute::Setting { field } => write!(f, "`{}` of {resource} `{id}`", crate::request::written_name(field)),
            Attribute::RouteTable => write!(f, "route table of `{id}`"),
            Attribute::Listing { alias: Some(alias), .. } => write!(f, "alias `{alias}` of `{id}`"),
            Attribute::Listing { parameter, .. } => write!(f, "entry of `{id}` in `{parameter}`"),
            Attribute::Dns => write!(f, "DNS of `{id}`"),
            Attribute::Attachment => write!(f, "VPC of {resource} `{id}`"),
            Attribute::Rule { rule } => write!(f, "rule `{rule}` of `{id}`"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    #[serde(flatten)]
    pub slot: Slot,
    pub before: Option<String>,
    pub after: Option<String>,
    /// AWS does this by itself along with the write, so nobody waits to see it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub implied: bool,
    /// The write never answered, and may not have happened.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
}

impl Effect {
    pub fn created(resource: Resource, id: impl fmt::Display, value: impl fmt::Display) -> Self {
        Slot::new(resource, id, Attribute::Existence).set(None, Some(value.to_string()))
    }

    pub fn deleted(resource: Resource, id: impl fmt::Display, value: impl fmt::Display) -> Self {
        Slot::new(resource, id, Attribute::Existence).set(Some(value.to_string()), None)
    }

    pub fn switched(resource: Resource, id: impl fmt::Display, to: Switch) -> Self {
        let from = if to == Switch::Enabled { Switch::Disabled } else { Switch::Enabled };
        Slot::new(resource, id, Attribute::State).set(Some(from.to_string()), Some(to.to_string()))
    }

    pub fn creates(&self) -> bool {
        self.slot.attribute == Attribute::Existence && self.before.is_none()
    }

    pub fn deletes(&self) -> bool {
        self.slot.attribute == Attribute::Existence && self.after.is_none()
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |value: &Option<String>| value.as_ref().map_or("none".to_owned(), |value| format!("`{value}`"));
        write!(f, "{}", self.slot)?;
        if self.slot.attribute != Attribute::Existence {
            write!(f, ": {} -> {}", shown(&self.before), shown(&self.after))?;
        } else if let Some(ip) = self.after.iter().chain(&self.before).find(|value| *value != AVAILABLE) {
            write!(f, " (`{ip}`)")?;
        }
        if self.uncertain { write!(f, ", perhaps: the call never answered") } else { Ok(()) }
    }
}

/// A value that a recent change wrote, by which a read from before that write is recognised.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    pub slot: Slot,
    pub value: Option<String>,
    /// What the slot held on the way there.
    pub earlier: Vec<Option<String>>,
    /// After this time no read can be older than the write.
    pub until: Timestamp,
}

impl Witness {
    /// Whether `facts` may date from before the write. A value that nobody has seen before is
    /// somebody else's later work, and no reason to wait.
    pub fn finds_stale(&self, facts: &Facts, now: Timestamp) -> bool {
        let holds = |value: &Option<String>| self.slot.holds(value.as_deref(), facts);
        now < self.until
            && holds(&self.value) == Some(false)
            && (self.slot.attribute == Attribute::Existence
                || self.earlier.iter().any(|value| holds(value) == Some(true)))
    }

    /// Whether `facts` may mix pages from before and after the write. A subnet's table is the one that lists it,
    /// so such a read shows it on two, or on none, which looks like the main table.
    pub fn finds_torn(&self, facts: &Facts, now: Timestamp) -> bool {
        let (Attribute::RouteTable, Some(network)) = (&self.slot.attribute, &facts.network) else { return false };
        let subnet = self.slot.id.as_str().into();
        let listings = network.tables.iter().filter(|table| table.association(&subnet).is_some()).count();
        now < self.until && self.value.is_some() && network.subnet(&subnet).is_some() && listings != 1
    }
}
