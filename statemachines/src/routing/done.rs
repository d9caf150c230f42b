//! What the workflows for networks and their routes share.

use stepback_ec2::ids::SubnetId;
use stepback_model::tags;
use stepback_rehearsal::paths::{DEFAULT, NAT64, is_dead};
use stepback_rehearsal::{Harm, RouteOfSubnet};
use stepback_sandbox::resources::{Resources, Tags};

/// The topic of every request that builds or routes a network.
pub const NETWORKS: &str = "networks";

pub fn is_named(tags: &Tags, name: &str) -> bool {
    tags.get(tags::NAME).is_some_and(|own| own == name)
}

pub fn vpcs_named<'a>(all: &'a Resources, name: &str) -> Vec<&'a String> {
    all.vpcs.iter().filter(|(_, vpc)| is_named(&vpc.tags, name)).map(|(id, _)| id).collect()
}

/// The NAT gateway that a subnet's route to `destination` leads to, dead or alive.
pub fn gateway_for<'a>(all: &'a Resources, subnet: &str, destination: &str) -> Option<&'a String> {
    all.table_of(subnet)?.1.routes.get(destination).filter(|target| target.starts_with("nat-"))
}

pub fn uses_dns64(all: &Resources, subnet: &str) -> bool {
    all.subnets.get(subnet).is_some_and(|subnet| subnet.dns64)
}

fn is_among(subnet: &str, subnets: &[SubnetId]) -> bool {
    subnets.iter().any(|own| own.as_str() == subnet)
}

/// Whether the harm is to the route by which one of these subnets reaches the internet.
pub fn is_to_egress(harm: &Harm, subnets: &[SubnetId]) -> bool {
    harm.changed_route()
        .is_some_and(|(subnet, destination)| is_among(subnet, subnets) && [DEFAULT, NAT64].contains(&destination))
}

/// A subnet whose egress changes keeps every other route, unless the route is dead or its loss is accepted.
pub fn may_change_with_egress(route: &RouteOfSubnet<'_>, subnets: &[SubnetId]) -> bool {
    let is_egress = [DEFAULT, NAT64].contains(&&*route.entry.destination);
    is_among(route.subnet, subnets) && (is_egress || route.is_accepted || is_dead(route.all, route.entry))
}
