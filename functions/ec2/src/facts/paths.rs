//! Follows routes hop by hop, through firewalls, appliances and NAT gateways.

use serde::{Deserialize, Serialize};

use super::network::{FirewallMode, Gateway, Network};
use super::route_table::{DEFAULT_ROUTE, Route, TargetKind};
use crate::ids::{InterfaceId, SubnetId};

/// A longer path is taken for a loop.
const MOST_HOPS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Nowhere,
    Internet,
    /// It leaves the VPC some other way, such as through a transit gateway.
    Elsewhere,
}

/// Where a subnet's routes take the traffic for one destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    pub end: End,
    /// Whether it passes a firewall.
    pub is_inspected: bool,
    /// Whether a NAT gateway or a NAT instance replaces its source address.
    pub is_translated: bool,
}

/// Who on the internet can reach a public IP in a subnet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    #[default]
    Nobody,
    /// Only the blocks that have a route of their own to the internet gateway.
    SomeBlocks,
    Everybody,
}

impl Network {
    /// Where the subnet's default route leads in the end.
    pub fn way_out(&self, subnet: &SubnetId, gateways: &[Gateway]) -> Path {
        self.way_to(DEFAULT_ROUTE, subnet, gateways)
    }

    /// Where traffic from `subnet` for `destination` ends up. `gateways` are the NAT gateways that it may pass.
    pub fn way_to(&self, destination: &str, subnet: &SubnetId, gateways: &[Gateway]) -> Path {
        let mut path = Path { end: End::Nowhere, is_inspected: false, is_translated: false };
        // The internet gateway drops what a NAT device without a public IP sends it.
        let (mut here, mut has_public_source) = (subnet, true);
        for _ in 0..MOST_HOPS {
            let route = self.table_of(here).and_then(|table| table.route_covering(destination));
            let Some(route) = route.filter(|route| !route.blackhole) else { break };
            let target = route.target.as_str();
            let next = match route.target.kind() {
                _ if route.target.is_internet_gateway() && !has_public_source => break,
                _ if route.target.is_internet_gateway() => {
                    path.is_inspected |= self.subnet(here).is_some_and(|subnet| subnet.firewall != FirewallMode::Off);
                    return Path { end: End::Internet, ..path };
                }
                Some(TargetKind::Nat) => {
                    path.is_translated = true;
                    match gateways.iter().find(|gateway| gateway.id.as_str() == target && gateway.is_live()) {
                        Some(Gateway { subnet: Some(home), addresses, .. }) => {
                            has_public_source = !addresses.is_empty();
                            Some(home)
                        }
                        // A regional gateway has a table of its own, which leads to the internet.
                        Some(_) => return Path { end: End::Internet, ..path },
                        None => break,
                    }
                }
                Some(TargetKind::Endpoint) => {
                    path.is_inspected = true;
                    self.endpoint(target).and_then(|endpoint| endpoint.subnet.as_ref())
                }
                Some(TargetKind::Interface) => {
                    let appliance = self.appliance(target);
                    if self.is_inline(target) {
                        path.is_inspected = true;
                    } else {
                        (path.is_translated, has_public_source) =
                            (true, appliance.is_some_and(|own| own.has_public_ip));
                    }
                    appliance.map(|own| &own.subnet)
                }
                _ => None,
            };
            let Some(next) = next else { return Path { end: End::Elsewhere, ..path } };
            here = next;
        }
        path
    }

    /// Who on the internet can reach a public IPv4 address in `subnet`.
    pub fn way_in(&self, subnet: &SubnetId) -> Reach {
        let path = self.way_out(subnet, &[]);
        let mut routes = self.table_of(subnet).into_iter().flat_map(|table| &table.routes);
        if self.subnet(subnet).is_some_and(|subnet| subnet.firewall == FirewallMode::OutboundOnly) {
            Reach::Nobody
        } else if path.end == End::Internet && !path.is_translated && self.returns_through_firewall(subnet) {
            Reach::Everybody
        } else if routes
            .any(|route| route.target.is_internet_gateway() && !route.blackhole && !route.destination.contains(':'))
        {
            Reach::SomeBlocks
        } else {
            Reach::Nobody
        }
    }

    /// Whether inbound traffic passes the firewall that outbound traffic does. A firewall drops a connection of which
    /// it sees only one direction. If no gateway's table leads to a firewall, this cannot be told, and is assumed.
    fn returns_through_firewall(&self, subnet: &SubnetId) -> bool {
        let is_to_firewall = |route: &Route| route.target.kind() == Some(TargetKind::Endpoint);
        let mut edges = self
            .tables
            .iter()
            .filter(|table| table.serves_gateway && table.routes.iter().any(is_to_firewall))
            .peekable();
        match self.subnet(subnet).and_then(|subnet| subnet.cidr) {
            Some(block) if self.default_route(subnet).is_some_and(is_to_firewall) && edges.peek().is_some() => {
                edges.any(|table| table.route_covering(&block.to_string()).is_some_and(is_to_firewall))
            }
            _ => true,
        }
    }

    /// Whether the internet can reach an IPv6 address in `subnet`. An egress-only gateway lets no connection in.
    pub fn has_ipv6_way_in(&self, subnet: &SubnetId) -> bool {
        let route = self.table_of(subnet).and_then(|table| table.route("::/0")).filter(|route| !route.blackhole);
        route.is_some_and(|route| {
            route.target.is_internet_gateway() || route.target.kind() == Some(TargetKind::Endpoint)
        })
    }

    /// The subnets that use this interface as a NAT instance.
    pub fn relayed_by(&self, interface: &InterfaceId) -> Vec<SubnetId> {
        let translates = |id: &SubnetId| {
            let is_first_hop = self
                .default_route(id)
                .is_some_and(|route| route.target.as_str() == interface.as_str() && !route.blackhole);
            let has_way_out =
                self.appliance(interface.as_str()).is_some_and(|own| self.way_in(&own.subnet) == Reach::Everybody);
            is_first_hop && has_way_out && !self.is_inline(interface.as_str())
        };
        self.subnets.iter().map(|subnet| subnet.id.clone()).filter(translates).collect()
    }

    /// Whether a firewall stands in `subnet`. The traffic of anything else in that subnet is not inspected.
    pub fn holds_firewall(&self, subnet: &SubnetId) -> bool {
        self.endpoints.iter().any(|endpoint| endpoint.subnet.as_ref() == Some(subnet))
            || self.appliances.iter().any(|one| one.subnet == *subnet && self.is_inline(one.interface.as_str()))
    }

    /// Whether a gateway sends inbound traffic through this interface, as it does for a firewall appliance.
    fn is_inline(&self, interface: &str) -> bool {
        self.routes_to(interface).any(|(table, _)| table.serves_gateway)
    }
}
