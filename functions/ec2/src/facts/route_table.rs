//! Route tables and their routes.

use serde::{Deserialize, Serialize};
use stepback_model::tags::Marks;
use stepback_model::text_id;

use crate::ids::{RouteTableId, SubnetId};

pub const DEFAULT_ROUTE: &str = "0.0.0.0/0";
/// DNS64 gives IPv4 hosts addresses in this block, and a NAT gateway translates them.
pub const NAT64_ROUTE: &str = "64:ff9b::/96";
/// The target of the routes within a VPC.
pub const LOCAL: &str = "local";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteTable {
    pub id: RouteTableId,
    pub main: bool,
    /// The subnets that are associated with it, each with the association's id.
    pub subnets: Vec<(SubnetId, String)>,
    /// Whether a gateway uses the table for traffic that enters the VPC.
    pub serves_gateway: bool,
    /// The virtual private gateways that add routes to it.
    pub propagating: Vec<String>,
    pub routes: Vec<Route>,
    /// The product that rewrites its routes when that fails over.
    pub failover_agent: Option<String>,
    pub marks: Marks,
}

impl RouteTable {
    /// A table without routes, which nothing uses.
    pub fn empty(id: RouteTableId) -> Self {
        Self {
            id,
            main: false,
            subnets: Vec::new(),
            serves_gateway: false,
            propagating: Vec::new(),
            routes: Vec::new(),
            failover_agent: None,
            marks: Marks::default(),
        }
    }

    /// The route to exactly this destination. A static route wins over a learned one.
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
    pub fn route_covering(&self, destination: &str) -> Option<&Route> {
        let Ok(block) = destination.parse::<ipnet::IpNet>() else {
            return self.route(destination).or_else(|| self.route(DEFAULT_ROUTE));
        };
        let covering =
            self.routes.iter().filter_map(|route| Some((route.block().filter(|own| own.contains(&block))?, route)));
        covering
            .max_by_key(|(own, route)| (own.prefix_len(), route.origin != RouteOrigin::Learned))
            .map(|(_, route)| route)
    }

    /// The id of its association with `subnet`, if it has one.
    pub fn association(&self, subnet: &SubnetId) -> Option<&str> {
        self.subnets.iter().find(|(id, _)| id == subnet).map(|(_, association)| association.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RouteOrigin {
    /// It came with the table.
    Table,
    Created,
    /// A gateway has propagated or advertised it.
    Learned,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// An IPv4 or IPv6 block, or a prefix list's id.
    pub destination: String,
    pub target: RouteTarget,
    pub origin: RouteOrigin,
    /// Whether EC2 says that its target carries no traffic.
    pub blackhole: bool,
}

impl Route {
    /// Its destination as a block. Absent for a prefix list.
    pub fn block(&self) -> Option<ipnet::IpNet> {
        self.destination.parse().ok()
    }

    /// Whether it sends an IPv4 block to a NAT gateway or a firewall, whose own subnet routes it on.
    pub fn is_relayed(&self) -> bool {
        matches!(self.block(), Some(ipnet::IpNet::V4(_)))
            && matches!(self.target.kind(), Some(TargetKind::Nat | TargetKind::Endpoint))
    }

    /// Whether it leads to an internet gateway or a NAT gateway.
    pub fn is_way_out(&self) -> bool {
        self.target.is_internet_gateway() || self.target.nat_gateway().is_some()
    }

    /// Whether it belongs to a gateway endpoint. The calls for routes cannot write such a route.
    pub fn is_for_gateway_endpoint(&self) -> bool {
        self.destination.starts_with("pl-") && self.target.kind() == Some(TargetKind::Endpoint)
    }
}

text_id!(
    /// Where a route leads: `local`, an id or an ARN.
    RouteTarget
);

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
    /// The kind of target. Absent for one that `CreateRoute` cannot be given.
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

    /// Its id, if it is a NAT gateway.
    pub fn nat_gateway(&self) -> Option<&str> {
        (self.kind() == Some(TargetKind::Nat)).then_some(&self.0)
    }

    pub fn is_internet_gateway(&self) -> bool {
        self.0.starts_with("igw-")
    }
}
