//! What each subnet could reach before, and can no longer.

use stepback_sandbox::resources::{Resources, RouteEntry};

use super::Harm;
use crate::paths::{Destination, INTERNET, Path, holds_firewall, is_dead, path, route_for, routes};

pub fn harms(before: &Resources, after: &Resources) -> Vec<Harm> {
    let mut found = Vec::new();
    for subnet in before.subnets.keys().filter(|subnet| after.subnets.contains_key(*subnet)) {
        for route in routes(before, subnet) {
            found.extend(to_route(before, after, subnet, &route));
        }
        if skips_firewall(before, after, subnet) {
            found.push(Harm::Uninspected { subnet: subnet.clone() });
        }
    }
    found
}

/// Whether a subnet's new way out goes round the firewall that all other egress of its VPC passes.
fn skips_firewall(before: &Resources, after: &Resources, subnet: &str) -> bool {
    let egress = |all: &Resources, subnet: &str| path(all, subnet, INTERNET).filter(|path| path.is_translated);
    if egress(after, subnet).is_none_or(|new| new.is_inspected) || path(before, subnet, INTERNET).is_some() {
        return false;
    }
    let neighbours = before.subnets.iter().filter(|(_, other)| Some(&other.vpc) == before.vpc_of(subnet));
    let others: Vec<Path> =
        neighbours.filter(|(id, _)| !holds_firewall(before, id)).filter_map(|(id, _)| egress(before, id)).collect();
    !others.is_empty() && others.iter().all(|other| other.is_inspected)
}

fn to_route(before: &Resources, after: &Resources, subnet: &str, route: &RouteEntry) -> Vec<Harm> {
    let Some(to) = Destination::served_by(before, subnet, &route.destination) else { return Vec::new() };
    let (old, new, taken) = (path(before, subnet, to), path(after, subnet, to), route_for(after, subnet, to));
    // A route to a stopped appliance carries nothing now, and is needed again when that starts.
    let is_dormant = route.is_blackhole && !is_dead(before, route);
    let is_kept = taken.as_ref().is_some_and(|taken| taken.target == route.target);
    if old.is_none() && !is_dormant {
        return Vec::new();
    }
    let needs_public_ip = !route.destination.contains(':') && old.as_ref().is_none_or(|old| !old.is_direct());
    let new = new.filter(|new| !(needs_public_ip && new.is_direct() && has_private_hosts(after, subnet)));
    let (subnet, destination) = (subnet.to_owned(), route.destination.clone());
    let Some(taken) = taken.filter(|_| new.is_some() || (is_dormant && is_kept)) else {
        return vec![Harm::RouteLost { subnet, destination }];
    };
    let both = old.zip(new);
    let is_unguarded = both.as_ref().is_some_and(|(old, new)| old.is_inspected && !new.is_inspected);
    let mut found = Vec::from_iter(is_unguarded.then(|| Harm::Uninspected { subnet: subnet.clone() }));
    if is_kept && both.is_some_and(|(old, new)| old.hops == new.hops && !old.uses_auto_ip && new.uses_auto_ip) {
        found.push(Harm::SourceLost { subnet, destination });
    } else if is_kept {
        found.extend(is_frozen(before, after, &subnet, route).then_some(Harm::RouteFrozen { subnet, destination }));
    } else if to.matched_by(&taken.destination) >= to.matched_by(&destination) {
        found.push(Harm::RouteRetargeted { subnet, destination });
    } else {
        found.push(Harm::RouteLost { subnet, destination });
    }
    found
}

/// Whether a server or a function in the subnet has no public IP.
fn has_private_hosts(all: &Resources, subnet: &str) -> bool {
    all.interfaces.iter().filter(|(_, own)| own.subnet == subnet).any(|(id, own)| {
        let is_host = (own.instance.is_some() && own.device_index == 0) || own.managed_as.as_deref() == Some("lambda");
        is_host && own.auto_public_ip.is_none() && all.address_on(id).is_none()
    })
}

/// Failover agents and Route Server move a route between interfaces, in the tables that they were told of.
fn is_frozen(before: &Resources, after: &Resources, subnet: &str, route: &RouteEntry) -> bool {
    let Some(((_, old), (new, _))) = before.table_of(subnet).zip(after.table_of(subnet)) else { return false };
    let is_floating_ip = ["/32", "/128"].iter().any(|length| route.destination.ends_with(length));
    let has_agent = old.tags.keys().any(|key| key == "AmazonFSx" || key.contains("failover"))
        || old.advertised.contains_key(&route.destination);
    !before.route_tables.contains_key(new)
        && ["eni-", "i-"].iter().any(|kind| route.target.starts_with(kind))
        && (is_floating_ip || has_agent)
}
