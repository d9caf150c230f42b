//! A VPC with its subnets and NAT gateways, and the endpoints and interfaces that its routes lead through.

use serde::{Deserialize, Serialize};
use stepback_model::tags::Marks;

use super::route_table::{DEFAULT_ROUTE, Route, RouteTable};
use crate::ids::{AllocationId, InterfaceId, NatGatewayId, RouteTableId, SubnetId, VpcId, Zone};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subnet {
    pub id: SubnetId,
    pub vpc: VpcId,
    pub zone: Zone,
    pub has_free_ip: bool,
    pub cidr: Option<ipnet::Ipv4Net>,
    pub is_pending: bool,
    pub has_dns64: bool,
    pub firewall: FirewallMode,
    pub marks: Marks,
}

/// What a VPC's Automated Internet Firewall does for a subnet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FirewallMode {
    #[default]
    Off,
    Inspects,
    /// It inspects outbound traffic, and drops inbound connections.
    OutboundOnly,
}

/// A gateway endpoint, or the endpoint of a firewall.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub id: String,
    /// The tables in which a gateway endpoint keeps a route.
    pub tables: Vec<RouteTableId>,
    /// Where a firewall's endpoint stands.
    pub subnet: Option<SubnetId>,
    pub marks: Marks,
}

/// An interface that routes lead to, such as that of a NAT instance or a VPN server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Appliance {
    pub interface: InterfaceId,
    pub subnet: SubnetId,
    pub has_public_ip: bool,
}

/// One VPC with all its subnets and route tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    pub vpc: VpcId,
    pub subnets: Vec<Subnet>,
    pub tables: Vec<RouteTable>,
    #[serde(default)]
    pub endpoints: Vec<Endpoint>,
    #[serde(default)]
    pub appliances: Vec<Appliance>,
}

impl Network {
    /// A network whose endpoints and appliances have not been read.
    pub fn new(vpc: VpcId, subnets: Vec<Subnet>, tables: Vec<RouteTable>) -> Self {
        Self { vpc, subnets, tables, endpoints: Vec::new(), appliances: Vec::new() }
    }

    pub fn endpoint(&self, id: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.id == id)
    }

    pub fn appliance(&self, id: &str) -> Option<&Appliance> {
        self.appliances.iter().find(|appliance| appliance.interface.as_str() == id)
    }

    pub fn default_route(&self, subnet: &SubnetId) -> Option<&Route> {
        self.table_of(subnet)?.route(DEFAULT_ROUTE)
    }

    pub fn subnet(&self, id: &SubnetId) -> Option<&Subnet> {
        self.subnets.iter().find(|subnet| subnet.id == *id)
    }

    /// The table with which `subnet` is associated. Absent for a subnet that uses the main table by default.
    pub fn explicit_table(&self, subnet: &SubnetId) -> Option<&RouteTable> {
        self.tables.iter().find(|table| table.association(subnet).is_some())
    }

    /// The table that routes `subnet`: its own, or else the main one.
    pub fn table_of(&self, subnet: &SubnetId) -> Option<&RouteTable> {
        self.explicit_table(subnet).or_else(|| self.main_table())
    }

    pub fn main_table(&self) -> Option<&RouteTable> {
        self.tables.iter().find(|table| table.main)
    }

    /// Whether the subnet's default route leads straight to an internet gateway.
    pub fn is_public(&self, subnet: &SubnetId) -> bool {
        self.default_route(subnet).is_some_and(|route| route.target.is_internet_gateway() && !route.blackhole)
    }

    /// Every route to `gateway`, with its table.
    pub fn routes_to<'a>(&'a self, gateway: &'a str) -> impl Iterator<Item = (&'a RouteTable, &'a Route)> {
        self.tables.iter().flat_map(move |table| {
            table.routes.iter().filter(move |route| route.target.as_str() == gateway).map(move |route| (table, route))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum GatewayState {
    Pending,
    Available,
    Failed,
    Deleting,
    Deleted,
}

/// A NAT gateway. EC2 lists one for about an hour after it has failed or been deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gateway {
    pub id: NatGatewayId,
    pub vpc: Option<VpcId>,
    /// A regional gateway has none.
    pub subnet: Option<SubnetId>,
    pub state: GatewayState,
    pub addresses: Vec<AllocationId>,
    pub interfaces: Vec<InterfaceId>,
    /// AWS's code and message, for a gateway that has failed.
    pub failure: Option<(String, String)>,
    pub marks: Marks,
}

impl Gateway {
    /// Whether it works, or is about to.
    pub fn is_live(&self) -> bool {
        matches!(self.state, GatewayState::Pending | GatewayState::Available)
    }

    /// Whether it has failed or been deleted, and EC2 merely still lists it.
    pub fn is_gone(&self) -> bool {
        matches!(self.state, GatewayState::Failed | GatewayState::Deleted)
    }
}
