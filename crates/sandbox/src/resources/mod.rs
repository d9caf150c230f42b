//! The resources of an account, by id. They are stored, so a field may be added but never changed.

mod added;
pub mod batch;
mod dns;
mod holders;
mod instance_types;
mod machines;
mod network;
mod routing;
mod servers;
pub mod stacks;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::added::*;
pub use self::dns::*;
pub use self::holders::*;
pub use self::instance_types::InstanceType;
pub use self::machines::*;
pub use self::network::*;
pub use self::routing::*;
pub use self::servers::*;
pub use crate::shared_map::{MapEntry, SharedMap};

pub type Tags = BTreeMap<String, String>;

pub(crate) static NO_TAGS: Tags = Tags::new();

/// A field that is left out while it is unused keeps older files as they were.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub vpcs: SharedMap<Vpc>,
    pub subnets: SharedMap<Subnet>,
    pub route_tables: SharedMap<RouteTable>,
    pub nat_gateways: SharedMap<NatGateway>,
    pub addresses: SharedMap<Address>,
    pub instances: SharedMap<Instance>,
    pub interfaces: SharedMap<Interface>,
    pub hosted_zones: SharedMap<HostedZone>,
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub distributions: SharedMap<CloudFrontDistribution>,
    #[serde(skip_serializing_if = "batch::Batch::is_empty")]
    pub batch: batch::Batch,
    /// An attached gateway without tags need not be listed here: see [`Self::internet_gateway_attachments`].
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub internet_gateways: SharedMap<InternetGateway>,
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub security_groups: SharedMap<SecurityGroup>,
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub network_acls: SharedMap<NetworkAcl>,
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub endpoints: SharedMap<Endpoint>,
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub peerings: SharedMap<Peering>,
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub vpn_gateways: SharedMap<VpnGateway>,
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub egress_only_gateways: SharedMap<EgressOnlyGateway>,
    /// Deleted ones stay, as `DELETE_COMPLETE`.
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub stacks: SharedMap<stacks::Stack>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub carrier_gateways: SharedMap<VpcPart>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub local_gateway_associations: SharedMap<VpcPart>,
    /// By name: see [`SubnetUser::name`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub subnet_users: SharedMap<SubnetUser>,
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub volumes: SharedMap<Volume>,
    #[serde(skip_serializing_if = "is_default")]
    pub capacity: Capacity,
    /// By ARN.
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub load_balancers: SharedMap<LoadBalancer>,
    /// By ARN.
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub databases: SharedMap<Database>,
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub mount_targets: SharedMap<MountTarget>,
    /// By name.
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub launch_templates: SharedMap<LaunchTemplate>,
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub prefix_lists: SharedMap<PrefixList>,
    /// By ARN, what only the tagging API lists: the resources of other services, and deleted ones that it remembers.
    #[serde(skip_serializing_if = "SharedMap::is_empty")]
    pub tagged_elsewhere: SharedMap<Tags>,
    /// The resources of added services, by the id under which plans and results name them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub added: BTreeMap<String, AddedResource>,
}

/// The tags of `$id`, in whichever of EC2's maps has it.
macro_rules! find_tags {
    ($all:ident.$get:ident($id:ident), $($borrow:tt)+) => {
        None
            .or_else(|| Some($($borrow)+ $all.addresses.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.nat_gateways.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.route_tables.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.subnets.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.instances.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.capacity.reservations.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.vpcs.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.interfaces.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.internet_gateways.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.security_groups.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.network_acls.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.endpoints.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.peerings.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.vpn_gateways.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.egress_only_gateways.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.carrier_gateways.$get($id)?.tags))
            .or_else(|| Some($($borrow)+ $all.local_gateway_associations.$get($id)?.tags))
    };
}

impl Resources {
    pub fn tags(&self, id: &str) -> Option<&Tags> {
        find_tags!(self.get(id), &).or_else(|| self.attached_to(id).map(|_| &NO_TAGS))
    }

    pub fn tags_mut(&mut self, id: &str) -> Option<&mut Tags> {
        if self.attached_to(id).is_some() {
            self.internet_gateways.entry(id.to_owned()).or_default();
        }
        find_tags!(self.get_mut(id), &mut)
    }

    /// The VPC of an internet gateway.
    fn attached_to(&self, id: &str) -> Option<&String> {
        let mut vpcs = id.starts_with("igw-").then(|| self.vpcs.iter())?;
        vpcs.find(|(_, vpc)| vpc.internet_gateway.as_deref() == Some(id)).map(|(vpc, _)| vpc)
    }

    /// Every internet gateway, with the VPC that it is attached to.
    pub fn internet_gateway_attachments(&self) -> BTreeMap<&String, Option<&String>> {
        let attached = self.vpcs.iter().filter_map(|(id, vpc)| Some((vpc.internet_gateway.as_ref()?, Some(id))));
        let mut all: BTreeMap<_, _> = self.internet_gateways.keys().map(|id| (id, None)).collect();
        all.extend(attached);
        all
    }

    /// The VPC that a resource is, is in, or is attached to.
    pub fn vpc_of(&self, id: &str) -> Option<&String> {
        (self.vpcs.get_key_value(id).map(|(id, _)| id))
            .or_else(|| Some(&self.subnets.get(id)?.vpc))
            .or_else(|| Some(&self.route_tables.get(id)?.vpc))
            .or_else(|| Some(&self.nat_gateways.get(id)?.vpc))
            .or_else(|| Some(&self.security_groups.get(id)?.vpc))
            .or_else(|| Some(&self.network_acls.get(id)?.vpc))
            .or_else(|| Some(&self.endpoints.get(id)?.vpc))
            .or_else(|| Some(&self.egress_only_gateways.get(id)?.vpc))
            .or_else(|| Some(&self.carrier_gateways.get(id)?.vpc))
            .or_else(|| Some(&self.local_gateway_associations.get(id)?.vpc))
            .or_else(|| self.vpn_gateways.get(id)?.vpc.as_ref())
            .or_else(|| Some(self.vpc_of_interface(id)?.0))
            .or_else(|| self.attached_to(id))
    }

    /// The other account that owns a resource. In a shared VPC, interfaces and added groups are this account's.
    pub fn sharer_of(&self, id: &str) -> Option<&String> {
        let participant = self.interfaces.get(id).and_then(|interface| interface.owner.as_ref());
        if let Some(owner) = participant.or_else(|| self.security_groups.get(id)?.owner.as_ref()) {
            return Some(owner);
        }
        let owner = self.vpcs.get(self.vpc_of(id)?)?.owner.as_ref()?;
        let is_ours =
            self.interfaces.contains_key(id) || self.security_groups.get(id).is_some_and(|group| !group.is_default());
        (!is_ours).then_some(owner)
    }

    /// Whether the resource exists. What Batch still lists as deleted does not, and its name is free again.
    pub fn contains(&self, id: &str) -> bool {
        self.tags(id).is_some()
            || self.batch.environments.get(id).is_some_and(|own| own.life.is_there())
            || self.batch.queues.get(id).is_some_and(|own| own.life.is_there())
            || self.added.contains_key(id)
    }

    /// A stack and its id, by its id or its name. A deleted one is found only by its id.
    pub fn stack(&self, name: &str) -> Option<(&String, &stacks::Stack)> {
        let mut live = self.stacks.iter().filter(|(_, stack)| stack.status != stacks::StackStatus::DeleteComplete);
        self.stacks.get_key_value(name).or_else(|| live.find(|(_, stack)| stack.name == name))
    }

    /// The table that routes a subnet: its own, or else its VPC's main one.
    pub fn table_of(&self, subnet: &str) -> Option<(&String, &RouteTable)> {
        let vpc = &self.subnets.get(subnet)?.vpc;
        let own = self.route_tables.iter().find(|(_, table)| table.associations.contains_key(subnet));
        own.or_else(|| self.route_tables.iter().find(|(_, table)| table.main && table.vpc == *vpc))
    }

    pub fn vpc_of_interface(&self, interface: &str) -> Option<(&String, &Vpc)> {
        self.vpcs.get_key_value(&self.subnets.get(&self.interfaces.get(interface)?.subnet)?.vpc)
    }

    /// The address on an interface's primary private IP.
    pub fn address_on(&self, interface: &str) -> Option<(&String, &Address)> {
        self.addresses_on(interface).find(|(_, address)| address.secondary_ip().is_none())
    }

    pub fn addresses_on(&self, interface: &str) -> impl Iterator<Item = (&String, &Address)> {
        self.addresses.iter().filter(move |(_, address)| address.interface() == Some(interface))
    }

    pub fn interfaces_of<'a>(&'a self, instance: &'a str) -> impl Iterator<Item = (&'a String, &'a Interface)> {
        self.interfaces.iter().filter(move |(_, interface)| interface.instance.as_deref() == Some(instance))
    }

    /// The instance, gateway or interface that has an address.
    pub fn holder<'a>(&'a self, address: &'a Address) -> Option<&'a str> {
        let id = address.interface()?;
        let gateway = self.nat_gateways.iter().find(|(_, gateway)| gateway.interface == id).map(|(id, _)| id.as_str());
        gateway.or_else(|| self.interfaces.get(id)?.instance.as_deref()).or(Some(id))
    }
}
