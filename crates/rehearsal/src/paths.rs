//! Follows a packet through an account, hop by hop.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use stepback_sandbox::resources::{GatewayState, Resources, RouteEntry};

pub const DEFAULT: &str = "0.0.0.0/0";
pub const NAT64: &str = "64:ff9b::/96";

/// Hosts on the internet. There are several, since a narrower route may cover one.
const PUBLIC_HOSTS: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(93, 184, 216, 34)),
    IpAddr::V4(Ipv4Addr::new(151, 101, 1, 1)),
    IpAddr::V6(Ipv6Addr::new(0x2001, 0x500, 0, 0, 0, 0, 0, 1)),
    IpAddr::V6(Ipv6Addr::new(0x2a00, 0x1450, 0, 0, 0, 0, 0, 1)),
];
pub const INTERNET: Destination<'static> = Destination::Host(PUBLIC_HOSTS[0]);

/// A packet that has passed this many subnets is going round in a circle.
const MOST_HOPS: usize = 6;

#[derive(Clone, Copy, Debug)]
pub enum Destination<'a> {
    Host(IpAddr),
    /// A prefix list. Without a route of its own it counts as public, as those of S3 and DynamoDB are.
    List(&'a str),
}

impl<'a> Destination<'a> {
    /// Finds a destination for which the subnet uses its route to `block`. There is none if narrower routes cover it.
    pub fn served_by(all: &Resources, subnet: &str, block: &'a str) -> Option<Self> {
        let Ok(net) = block.parse::<IpNet>() else { return Some(Self::List(block)) };
        let public = PUBLIC_HOSTS.into_iter().filter(|host| net.contains(host));
        let mut hosts = public.chain([net.broadcast(), net.network()]).map(Self::Host);
        hosts.find(|host| route_for(all, subnet, *host).is_some_and(|route| route.destination == block))
    }

    fn is_public(self) -> bool {
        match self {
            Self::Host(IpAddr::V4(ip)) => !ip.is_private() && !matches!(ip.octets(), [100, 64..128, ..]),
            Self::Host(IpAddr::V6(ip)) => !ip.is_unique_local() && !self.needs_nat64(),
            Self::List(_) => true,
        }
    }

    fn needs_nat64(self) -> bool {
        matches!(self, Self::Host(IpAddr::V6(ip)) if ip.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0])
    }

    /// The prefix length of a route to `block`, if that route covers it.
    pub fn matched_by(self, block: &str) -> Option<u8> {
        match self {
            Self::Host(ip) => block.parse::<IpNet>().ok().filter(|net| net.contains(&ip)).map(|net| net.prefix_len()),
            Self::List(id) if id == block => Some(u8::MAX),
            Self::List(_) => (block == DEFAULT).then_some(0),
        }
    }
}

/// How a packet gets to its destination.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path {
    /// The target of each route that it takes.
    pub hops: Vec<String>,
    pub is_inspected: bool,
    /// Whether a NAT gateway or an appliance forwards it.
    pub is_translated: bool,
    /// Whether an appliance sends it on from an auto-assigned IP, which may change at any time.
    pub uses_auto_ip: bool,
}

impl Path {
    /// Whether it ends at an internet gateway, which needs a public IP on the sender itself.
    pub fn is_direct(&self) -> bool {
        !self.is_translated && self.hops.last().is_some_and(|hop| hop.starts_with("igw-"))
    }
}

pub fn routes(all: &Resources, subnet: &str) -> Vec<RouteEntry> {
    all.table_of(subnet).map(|(id, _)| all.routes_of(id)).unwrap_or_default()
}

/// Whether a subnet has another route table than it had before.
pub(crate) fn has_moved(before: &Resources, after: &Resources, subnet: &str) -> bool {
    before.table_of(subnet).map(|(id, _)| id) != after.table_of(subnet).map(|(id, _)| id)
}

/// Whether a route's target is gone for good. An interface that is only stopped or detached may come back.
pub fn is_dead(all: &Resources, route: &RouteEntry) -> bool {
    route.is_blackhole && !all.interfaces.contains_key(&route.target)
}

/// The route that a subnet uses for a destination: the one with the longest matching prefix.
pub fn route_for(all: &Resources, subnet: &str, to: Destination<'_>) -> Option<RouteEntry> {
    let ranked = routes(all, subnet).into_iter().filter_map(|route| Some((to.matched_by(&route.destination)?, route)));
    ranked.max_by_key(|(length, _)| *length).map(|(_, route)| route)
}

/// The path of a packet, if it arrives. A sender that uses an internet gateway is assumed to have a public IP.
pub fn path(all: &Resources, subnet: &str, to: Destination<'_>) -> Option<Path> {
    walk(all, subnet, to, true, Path::default())
}

fn walk(all: &Resources, subnet: &str, to: Destination<'_>, has_public_ip: bool, mut path: Path) -> Option<Path> {
    let route = route_for(all, subnet, to).filter(|route| !route.is_blackhole && path.hops.len() < MOST_HOPS)?;
    let target = route.target.as_str();
    path.hops.push(route.target.clone());
    match target.split('-').next()? {
        "igw" | "eigw" => {
            let mode = all.subnets.get(subnet)?.firewall_connectivity.as_deref();
            path.is_inspected |= mode.is_some_and(|mode| !["exclude", "az-unsupported"].contains(&mode));
            (to.is_public() && has_public_ip).then_some(path)
        }
        "nat" => {
            let gateway = all.nat_gateways.get(target).filter(|gateway| gateway.state == GatewayState::Available)?;
            let to = if to.needs_nat64() { INTERNET } else { to };
            path.is_translated = true;
            // A regional gateway is in no subnet, and has its own way out.
            if gateway.subnet.is_empty() {
                return to.is_public().then_some(path);
            }
            walk(all, &gateway.subnet, to, !gateway.address.is_empty(), path)
        }
        "vpce" => match all.endpoints.get(target).filter(|endpoint| endpoint.is_load_balancer) {
            Some(firewall) => {
                let home = &all.interfaces.get(firewall.interfaces.first()?)?.subnet;
                walk(all, home, to, has_public_ip, Path { is_inspected: true, ..path })
            }
            None => Some(path),
        },
        // An appliance sends public traffic on by any of its interfaces. Other traffic ends there, or enters a tunnel.
        "eni" | "i" if to.is_public() && !route.destination.ends_with("/32") => {
            let instance = all.interfaces.get(target).map_or(Some(target), |interface| interface.instance.as_deref());
            path.is_translated = true;
            // One that the account does not show may belong to a service, and is taken to work.
            if !instance.is_some_and(|id| all.instances.contains_key(id)) {
                return Some(path);
            }
            all.interfaces_of(instance?).find_map(|(id, interface)| {
                let uses_auto_ip = interface.auto_public_ip.is_some();
                let has_public_ip = uses_auto_ip || all.address_on(id).is_some();
                walk(all, &interface.subnet, to, has_public_ip, Path { uses_auto_ip, ..path.clone() })
            })
        }
        _ => Some(path),
    }
}

/// Whether connections from the internet to the public IPs in a subnet can be answered.
pub fn is_public(all: &Resources, subnet: &str) -> bool {
    let mode = all.subnets.get(subnet).and_then(|subnet| subnet.firewall_connectivity.as_deref());
    let is_answered = |path: Path| path.is_direct() && !is_one_sided(all, subnet, &path);
    mode != Some("outbound-only") && path(all, subnet, INTERNET).is_some_and(is_answered)
}

/// A firewall drops the answers to connections that came in past it. The gateway's own table decides how they come in.
fn is_one_sided(all: &Resources, subnet: &str, way_out: &Path) -> bool {
    let ([_firewall, .., gateway], Some(own)) = (&way_out.hops[..], all.subnets.get(subnet)) else { return false };
    let edge = all.route_tables.values().find(|table| table.edge_associations.contains_key(gateway));
    let routes = edge.into_iter().flat_map(|table| &table.routes).filter(|(_, target)| target.starts_with("vpce-"));
    let steered: Vec<IpNet> = routes.filter_map(|(block, _)| block.parse().ok()).collect();
    let is_steered = own.cidr.parse::<IpNet>().is_ok_and(|own| steered.iter().any(|block| block.contains(&own)));
    !steered.is_empty() && !is_steered
}

/// Whether a connection from the internet to a public IP of this interface gets its answer.
pub fn has_way_in(all: &Resources, interface: &str) -> bool {
    !all.is_blackhole(interface) && all.interfaces.get(interface).is_some_and(|own| is_public(all, &own.subnet))
}

/// Whether a firewall's endpoint is in the subnet. Traffic from anything else there goes out uninspected.
pub fn holds_firewall(all: &Resources, subnet: &str) -> bool {
    let mut interfaces = all.endpoints.values().filter(|own| own.is_load_balancer).flat_map(|own| &own.interfaces);
    interfaces.any(|id| all.interfaces.get(id).is_some_and(|interface| interface.subnet == subnet))
}
