//! A VPC's NAT gateways, subnets and routes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::{AllocationId, InterfaceId, NatGatewayId, RouteTableId, SubnetId, VpcId, Zone};
use crate::tags::Marks;

pub const DEFAULT_ROUTE: &str = "0.0.0.0/0";
/// DNS64 gives IPv4 hosts addresses in this block, and a NAT gateway translates them.
pub const NAT64_ROUTE: &str = "64:ff9b::/96";
/// The target of the routes within a VPC.
pub const LOCAL: &str = "local";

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

    /// Whether it is only still listed.
    pub fn is_gone(&self) -> bool {
        matches!(self.state, GatewayState::Failed | GatewayState::Deleted)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subnet {
    pub id: SubnetId,
    pub vpc: VpcId,
    pub zone: Zone,
    pub has_free_ip: bool,
    pub cidr: Option<ipnet::Ipv4Net>,
    pub is_pending: bool,
    pub has_dns64: bool,
    /// What the VPC's Automated Internet Firewall does for it.
    pub firewall: FirewallMode,
    pub marks: Marks,
}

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
    pub fn new(vpc: VpcId, subnets: Vec<Subnet>, tables: Vec<RouteTable>) -> Self {
        Self { vpc, subnets, tables, endpoints: Vec::new(), appliances: Vec::new() }
    }

    pub(crate) fn endpoint(&self, id: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.id == id)
    }

    pub(crate) fn appliance(&self, id: &str) -> Option<&Appliance> {
        self.appliances.iter().find(|appliance| appliance.interface.as_str() == id)
    }

    pub(crate) fn default_route(&self, subnet: &SubnetId) -> Option<&Route> {
        self.table_of(subnet)?.route(DEFAULT_ROUTE)
    }

    pub fn subnet(&self, id: &SubnetId) -> Option<&Subnet> {
        self.subnets.iter().find(|subnet| subnet.id == *id)
    }

    pub(crate) fn explicit_table(&self, subnet: &SubnetId) -> Option<&RouteTable> {
        self.tables.iter().find(|table| table.association(subnet).is_some())
    }

    /// The table that routes `subnet`: its own, or else the main one.
    pub fn table_of(&self, subnet: &SubnetId) -> Option<&RouteTable> {
        self.explicit_table(subnet).or_else(|| self.tables.iter().find(|table| table.main))
    }

    pub(crate) fn is_public(&self, subnet: &SubnetId) -> bool {
        self.default_route(subnet).is_some_and(|route| route.target.is_internet_gateway() && !route.blackhole)
    }

    /// Every route to `gateway`, with its table.
    pub(crate) fn routes_to<'a>(&'a self, gateway: &'a str) -> impl Iterator<Item = (&'a RouteTable, &'a Route)> {
        self.tables.iter().flat_map(move |table| {
            table.routes.iter().filter(move |route| route.target.as_str() == gateway).map(move |route| (table, route))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteTable {
    pub id: RouteTableId,
    pub main: bool,
    /// Subnets with an explicit association, and its id.
    pub subnets: Vec<(SubnetId, String)>,
    /// Whether a gateway uses the table for traffic that enters the VPC.
    pub serves_gateway: bool,
    /// The virtual private gateways that add routes to it.
    pub propagating: Vec<String>,
    pub routes: Vec<Route>,
    pub marks: Marks,
}

impl RouteTable {
    /// A static route wins over a learned one.
    pub fn route(&self, destination: &str) -> Option<&Route> {
        self.routes
            .iter()
            .filter(|route| route.destination == destination)
            .min_by_key(|route| route.origin == RouteOrigin::Learned)
    }

    /// CloudFormation's id for one of its routes.
    pub fn route_id(&self, destination: &str) -> String {
        format!("{}|{destination}", self.id)
    }

    /// The most specific route that covers all of `destination`.
    pub(crate) fn route_covering(&self, destination: &str) -> Option<&Route> {
        let Ok(block) = destination.parse::<ipnet::IpNet>() else {
            return self.route(destination).or_else(|| self.route(DEFAULT_ROUTE));
        };
        let covering =
            self.routes.iter().filter_map(|route| Some((route.block().filter(|own| own.contains(&block))?, route)));
        covering
            .max_by_key(|(own, route)| (own.prefix_len(), route.origin != RouteOrigin::Learned))
            .map(|(_, route)| route)
    }

    pub fn association(&self, subnet: &SubnetId) -> Option<&str> {
        self.subnets.iter().find(|(id, _)| id == subnet).map(|(_, association)| association.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RouteOrigin {
    /// Came with the table.
    Table,
    Created,
    /// Propagated or advertised.
    Learned,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// An IPv4 or IPv6 block, or a prefix list's id.
    pub destination: String,
    pub target: RouteTarget,
    pub origin: RouteOrigin,
    pub blackhole: bool,
}

impl Route {
    /// Absent for a prefix list.
    pub(crate) fn block(&self) -> Option<ipnet::IpNet> {
        self.destination.parse().ok()
    }

    /// Whether it sends an IPv4 block to a NAT gateway or a firewall, whose own subnet routes it on.
    pub fn is_relayed(&self) -> bool {
        matches!(self.block(), Some(ipnet::IpNet::V4(_)))
            && matches!(self.target.kind(), Some(TargetKind::Nat | TargetKind::Endpoint))
    }

    /// Such a route belongs to its endpoint, and the calls for routes cannot write it.
    pub(crate) fn is_gateway_endpoints(&self) -> bool {
        self.destination.starts_with("pl-") && self.target.kind() == Some(TargetKind::Endpoint)
    }
}

/// Where a route leads: `local`, an id or an ARN.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RouteTarget(pub String);

/// Which parameter of `CreateRoute` takes a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Carrier,
    CoreNetwork,
    EgressOnly,
    Endpoint,
    Gateway,
    Instance,
    Interface,
    LocalGateway,
    Nat,
    Peering,
    Transit,
}

impl RouteTarget {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Absent for a target that `CreateRoute` cannot be given.
    pub fn kind(&self) -> Option<TargetKind> {
        if self.0.contains(":core-network/") {
            return Some(TargetKind::CoreNetwork);
        }
        Some(match self.0.split_once('-')?.0 {
            "cagw" => TargetKind::Carrier,
            "eigw" => TargetKind::EgressOnly,
            "vpce" => TargetKind::Endpoint,
            "igw" | "vgw" => TargetKind::Gateway,
            "i" => TargetKind::Instance,
            "eni" => TargetKind::Interface,
            "lgw" => TargetKind::LocalGateway,
            "nat" => TargetKind::Nat,
            "pcx" => TargetKind::Peering,
            "tgw" => TargetKind::Transit,
            _ => return None,
        })
    }

    pub fn nat_gateway(&self) -> Option<&str> {
        (self.kind() == Some(TargetKind::Nat)).then_some(&self.0)
    }

    pub fn is_internet_gateway(&self) -> bool {
        self.0.starts_with("igw-")
    }
}

impl From<&str> for RouteTarget {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for RouteTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
