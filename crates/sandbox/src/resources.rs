//! The resources of an account, by id. They are stored, so a field may be added but never changed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use crate::batch::resources as batch;

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub vpcs: BTreeMap<String, Vpc>,
    pub subnets: BTreeMap<String, Subnet>,
    pub route_tables: BTreeMap<String, RouteTable>,
    pub nat_gateways: BTreeMap<String, NatGateway>,
    pub addresses: BTreeMap<String, Address>,
    pub instances: BTreeMap<String, Instance>,
    pub interfaces: BTreeMap<String, Interface>,
    pub hosted_zones: BTreeMap<String, HostedZone>,
    #[serde(skip_serializing_if = "batch::Batch::is_empty")]
    pub batch: batch::Batch,
}

impl Resources {
    pub fn tags(&self, id: &str) -> Option<&Tags> {
        (self.addresses.get(id).map(|address| &address.tags))
            .or(self.nat_gateways.get(id).map(|gateway| &gateway.tags))
            .or(self.route_tables.get(id).map(|table| &table.tags))
            .or(self.subnets.get(id).map(|subnet| &subnet.tags))
            .or(self.instances.get(id).map(|instance| &instance.tags))
            .or(self.vpcs.get(id).map(|vpc| &vpc.tags))
    }

    pub fn tags_mut(&mut self, id: &str) -> Option<&mut Tags> {
        (self.addresses.get_mut(id).map(|address| &mut address.tags))
            .or(self.nat_gateways.get_mut(id).map(|gateway| &mut gateway.tags))
            .or(self.route_tables.get_mut(id).map(|table| &mut table.tags))
            .or(self.subnets.get_mut(id).map(|subnet| &mut subnet.tags))
            .or(self.instances.get_mut(id).map(|instance| &mut instance.tags))
            .or(self.vpcs.get_mut(id).map(|vpc| &mut vpc.tags))
    }

    pub fn contains(&self, id: &str) -> bool {
        self.tags(id).is_some()
            || self.interfaces.contains_key(id)
            || self.batch.environments.contains_key(id)
            || self.batch.queues.contains_key(id)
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

    pub fn address_on(&self, interface: &str) -> Option<(&String, &Address)> {
        self.addresses.iter().find(|(_, address)| address.interface() == Some(interface))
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

    pub fn is_blackhole(&self, target: &str) -> bool {
        target.starts_with("nat-") && self.nat_gateways.get(target).is_none_or(NatGateway::is_gone)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vpc {
    pub cidr: String,
    pub is_default: bool,
    pub internet_gateway: Option<String>,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subnet {
    pub vpc: String,
    pub zone: String,
    pub cidr: String,
    pub free_ips: u32,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteTable {
    pub vpc: String,
    pub main: bool,
    /// Association ids by subnet.
    pub associations: BTreeMap<String, String>,
    /// Targets by destination.
    pub routes: BTreeMap<String, String>,
    pub tags: Tags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum GatewayState {
    Pending,
    Available,
    Failed,
    Deleting,
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NatGateway {
    pub vpc: String,
    pub subnet: String,
    pub address: String,
    pub interface: String,
    pub state: GatewayState,
    /// When it leaves this state by itself.
    pub until: Option<Timestamp>,
    /// The code with which it has failed, or is going to.
    pub failure: Option<String>,
    pub tags: Tags,
}

impl NatGateway {
    /// Whether it is only still listed.
    pub fn is_gone(&self) -> bool {
        matches!(self.state, GatewayState::Failed | GatewayState::Deleted)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Association {
    pub id: String,
    pub interface: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub ip: String,
    pub association: Option<Association>,
    /// The AWS service that owns it, such as `alb`.
    pub service: Option<String>,
    /// Set for an address in a Local Zone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub border_group: Option<String>,
    /// Until when a deleted gateway keeps it from being released or used again.
    pub held_until: Option<Timestamp>,
    pub tags: Tags,
}

impl Address {
    pub fn interface(&self) -> Option<&str> {
        self.association.as_ref().map(|association| association.interface.as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    pub pending_until: Option<Timestamp>,
    pub terminated: bool,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interface {
    pub subnet: String,
    pub private_ip: String,
    pub instance: Option<String>,
    /// Whether it gets a public IP from AWS while it has no Elastic IP.
    pub auto_assigns: bool,
    pub auto_public_ip: Option<String>,
    /// Its type, if AWS manages it: `nat_gateway`, `network_load_balancer`.
    pub managed_as: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostedZone {
    /// With its final dot, as are the names of its records.
    pub name: String,
    pub private: bool,
    pub records: BTreeSet<RecordSet>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecordSet {
    pub name: String,
    pub r#type: String,
    pub ttl: u32,
    pub values: BTreeSet<String>,
}
