//! The inputs of the actions, as planners fill them in. They are stored with the plan, so a field
//! may be added but never changed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::batch_op::{
    AdmitEnvironment, AwaitJobs, CheckSuccessor, CreateEnvironment, CreateQueue, DeleteEnvironment, DeleteQueue,
    ExpireEnvironment, SetOrder, SubmitCanary, SwitchEnvironment, SwitchQueue, UpdateEnvironment,
};
use crate::effect::Resource;
use crate::facts::{Record, RouteTarget, Seat};
use crate::ids::{AllocationId, DnsName, HostedZoneId, NatGatewayId, RouteTableId, StepKey, SubnetId, VpcId, Zone};
use crate::journal::Journal;
use crate::network_op::{
    Attachment, AwaitVacancy, CreateInternetGateway, CreateSubnet, CreateVpc, DeletePart, EnableDns, RevokeRules,
};
use crate::request::{Holders, RollbackAlarms};
use crate::stack::UpdateStack;
use crate::tags::Tags;
use crate::time::{Expiry, Timestamp};

/// Something that exists, or that an earlier step will create.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Ref<T> {
    Existing(T),
    Made { made_by: StepKey },
}

impl<T: Clone + for<'a> From<&'a str>> Ref<T> {
    pub fn resolve(&self, journal: &Journal) -> Option<T> {
        match self {
            Self::Existing(id) => Some(id.clone()),
            Self::Made { made_by } => journal.done(made_by)?.receipt.id.as_deref().map(T::from),
        }
    }
}

impl<T> Ref<T> {
    pub fn made_by(step: &StepKey) -> Self {
        Self::Made { made_by: step.clone() }
    }

    pub fn maker(&self) -> Option<&StepKey> {
        match self {
            Self::Existing(_) => None,
            Self::Made { made_by } => Some(made_by),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllocateAddress {
    /// The tags by which a later change finds the address.
    pub identity: Tags,
    /// Set for a Local Zone, where only an address of that zone's group can be used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub border_group: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReleaseAddress {
    /// An address that exists, or all that a step has allocated.
    Address(Ref<AllocationId>),
    /// What these steps allocated besides the address that each went on with.
    TwinsOf(Vec<StepKey>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AssociateAddress {
    pub address: Ref<AllocationId>,
    /// Where the address must be now, unless it is idle.
    pub from: Option<Seat>,
    pub to: Seat,
    /// If this step took the address from somewhere else than `to`, it goes back there.
    pub taken_by: Option<StepKey>,
    /// The only addresses that the new place may lose.
    pub displaces: Vec<AllocationId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DisassociateAddress {
    pub address: Ref<AllocationId>,
    pub from: Holders,
    /// In an undo: the records that named the address while it was idle. Absent if they are not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_by: Option<Vec<DnsName>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateNatGateway {
    pub subnet: SubnetId,
    pub zone: Zone,
    pub address: Ref<AllocationId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeleteNatGateway {
    pub vpc: VpcId,
    pub gateway: Ref<NatGatewayId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateRouteTable {
    pub vpc: Ref<VpcId>,
    /// Its subnet's, in a network that stepback builds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeleteRouteTable {
    pub vpc: Ref<VpcId>,
    pub made_by: StepKey,
}

/// Creates, replaces or deletes one route, provided that it is still `from`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetRoute {
    pub vpc: Ref<VpcId>,
    pub table: Ref<RouteTableId>,
    pub destination: String,
    pub from: Option<Ref<RouteTarget>>,
    pub to: Option<Ref<RouteTarget>>,
}

/// What keeps routes in a table by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RouteSource {
    /// The id of a gateway endpoint.
    Endpoint(String),
    /// The id of a virtual private gateway.
    Propagation(String),
}

/// Lets a source keep its routes in a table, or ends that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkTable {
    pub table: Ref<RouteTableId>,
    pub source: RouteSource,
    pub is_linked: bool,
}

/// Moves a subnet between route tables, provided that it is still on `from`. Absent means the main one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MoveSubnet {
    pub vpc: Ref<VpcId>,
    pub subnet: Ref<SubnetId>,
    pub from: Option<Ref<RouteTableId>>,
    pub to: Option<Ref<RouteTableId>>,
    /// In an undo: the destinations that the move gave the subnet, and that it may lose again. Absent if they are not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gains: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExpiryTag {
    /// Left as the request wrote it, so that the plan's digest does not depend on the time.
    Requested(Expiry),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetExpiry {
    pub resource: Resource,
    pub id: String,
    pub from: Option<ExpiryTag>,
    pub to: Option<ExpiryTag>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedRecord {
    pub ttl: u32,
    /// IPs, or the step that allocates one.
    pub values: Vec<Ref<String>>,
}

impl PlannedRecord {
    pub fn resolve(&self, journal: &Journal) -> Option<Record> {
        let ip = |value: &Ref<String>| match value {
            Ref::Existing(ip) => Some(ip.clone()),
            Ref::Made { made_by } => journal.done(made_by)?.receipt.ip.clone(),
        };
        Some(Record { ttl: self.ttl, values: self.values.iter().map(ip).collect::<Option<BTreeSet<_>>>()? })
    }
}

impl From<&Record> for PlannedRecord {
    fn from(record: &Record) -> Self {
        Self { ttl: record.ttl, values: record.values.iter().cloned().map(Ref::Existing).collect() }
    }
}

/// Sets or deletes an `A` record, provided that it is still `from`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetRecord {
    pub zone: HostedZoneId,
    pub name: DnsName,
    pub from: Option<PlannedRecord>,
    pub to: Option<PlannedRecord>,
    /// Those of the IPs in `to` that were this account's. An undo must not point the name at one that has been released.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub elastic_ips: Vec<std::net::Ipv4Addr>,
    /// Those that led to something in this account. An undo must not point the name at one that no longer does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub live_ips: Vec<std::net::Ipv4Addr>,
}

/// Waits until no resolver can still give out an old value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AwaitCaches {
    /// The record writes that must be in sync before the TTL starts to count.
    pub writes: Vec<StepKey>,
    pub ttl: u32,
    /// For values that an earlier change took out of a record.
    pub not_before: Option<Timestamp>,
}

/// One step of a transaction, whose request has the rest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunStep {
    pub name: String,
    /// Set if this step and all before it could be planned in advance.
    pub plan_digest: Option<String>,
}

impl Op {
    /// Drops what an undo notes of the account as the plan found it. That serves its checks, and alters nothing that it does.
    pub(crate) fn forget_surroundings(&mut self) {
        match self {
            Self::DisassociateAddress(op) => op.named_by = None,
            Self::MoveSubnet(op) => op.gains = None,
            Self::SetRecord(op) => (op.elastic_ips, op.live_ips) = Default::default(),
            _ => {}
        }
    }

    /// Whether it only tidies up after a lost reply. Plans do not show such steps.
    pub(crate) fn removes_twins(&self) -> bool {
        matches!(self, Self::ReleaseAddress(ReleaseAddress::TwinsOf(_)) | Self::DeletePart(DeletePart::TwinsOf(_)))
    }
}

macro_rules! ops {
    ($($name:ident),*) => {
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Op {
            $($name($name)),*
        }

        $(impl From<$name> for Op {
            fn from(op: $name) -> Self {
                Self::$name(op)
            }
        }

        impl TryFrom<Op> for $name {
            type Error = ();

            fn try_from(op: Op) -> Result<Self, ()> {
                if let Op::$name(op) = op { Ok(op) } else { Err(()) }
            }
        })*
    };
}

ops!(
    AllocateAddress,
    ReleaseAddress,
    AssociateAddress,
    DisassociateAddress,
    CreateNatGateway,
    DeleteNatGateway,
    CreateRouteTable,
    DeleteRouteTable,
    SetRoute,
    LinkTable,
    MoveSubnet,
    SetExpiry,
    SetRecord,
    AwaitCaches,
    CreateEnvironment,
    UpdateEnvironment,
    SwitchEnvironment,
    DeleteEnvironment,
    AdmitEnvironment,
    CheckSuccessor,
    ExpireEnvironment,
    SetOrder,
    CreateQueue,
    SwitchQueue,
    DeleteQueue,
    SubmitCanary,
    AwaitJobs,
    CreateVpc,
    EnableDns,
    CreateSubnet,
    CreateInternetGateway,
    Attachment,
    DeletePart,
    RevokeRules,
    AwaitVacancy,
    UpdateStack,
    RollbackAlarms,
    RunStep
);
