//! What `done` means for `egress-enable` and `egress-disable`, and which routes must stay as they are.

use std::collections::BTreeSet;

use stepback_model::request::{EgressDisable, EgressEnable, Gateways, Goal};
use stepback_model::tags;
use stepback_sandbox::resources::{NatGateway, Resources};

use crate::harm::{is_stack_route, records_naming};
use crate::paths::{DEFAULT, Destination, INTERNET, NAT64, holds_firewall, is_dead, path, routes};

/// The NAT gateway that a subnet's route to `destination` leads to, dead or alive.
fn gateway_for<'a>(all: &'a Resources, subnet: &str, destination: &str) -> Option<&'a String> {
    all.table_of(subnet)?.1.routes.get(destination).filter(|target| target.starts_with("nat-"))
}

fn uses_dns64(all: &Resources, subnet: &str) -> bool {
    all.subnets.get(subnet).is_some_and(|subnet| subnet.dns64)
}

fn egress_mark(all: &Resources, gateway: &NatGateway) -> Option<String> {
    Some(format!("{}/{}", gateway.vpc, all.subnets.get(&gateway.subnet)?.zone))
}

pub fn enable(goal: &EgressEnable, subnet: &str, before: &Resources, after: &Resources) -> Option<String> {
    let Some((id, gateway)) = gateway_for(after, subnet, DEFAULT).and_then(|id| after.nat_gateways.get_key_value(id))
    else {
        return Some(format!("{subnet} has no default route to a gateway"));
    };
    let zone = |subnet: &str| after.subnets.get(subnet).map(|subnet| &subnet.zone);
    let has_nat64 = Destination::served_by(after, subnet, NAT64).is_some_and(|to| path(after, subnet, to).is_some());
    let is_new = !before.nat_gateways.contains_key(id);
    let mark = egress_mark(after, gateway);
    let ignores_kept = !before.addresses.contains_key(&gateway.address)
        && before.addresses.iter().any(|(id, old)| {
            let is_idle =
                old.association.is_none() && after.addresses.get(id).is_some_and(|now| now.association.is_none());
            is_idle && old.tags.get(tags::EGRESS) == mark.as_ref()
        });
    let faults = [
        (path(after, &gateway.subnet, INTERNET).is_none(), "has no way out itself"),
        (path(after, subnet, INTERNET).is_none(), "carries no traffic"),
        (uses_dns64(after, subnet) && !has_nat64, "does not get its NAT64 traffic"),
        (goal.gateways == Gateways::PerZone && zone(subnet) != zone(&gateway.subnet), "is in another zone"),
        (is_new && holds_firewall(after, &gateway.subnet), "stands beside a firewall, and goes out uninspected"),
        (is_new && ignores_kept, "has a new IP, though one was kept for it"),
    ];
    faults.into_iter().find(|(holds, _)| *holds).map(|(_, fault)| format!("the gateway of {subnet} {fault}"))
}

pub fn disable(goal: &EgressDisable, warnings: &[String], before: &Resources, after: &Resources) -> Vec<String> {
    let mut found = Vec::new();
    for subnet in goal.subnet_ids.iter().map(|subnet| subnet.as_str()) {
        let ways_out = [DEFAULT].into_iter().chain(uses_dns64(after, subnet).then_some(NAT64));
        let left = ways_out.filter_map(|destination| gateway_for(after, subnet, destination));
        found.extend(left.map(|gateway| format!("{subnet} still routes to {gateway}")));
        let is_open = Destination::served_by(after, subnet, "::/0").is_some_and(|to| path(after, subnet, to).is_some());
        if is_open && !warnings.iter().any(|warning| warning.contains("::/0")) {
            found.push(format!("{subnet} still reaches the internet by IPv6, and the result does not say so"));
        }
        found.extend(gateway_for(before, subnet, DEFAULT).and_then(|id| old_gateway(goal, id, before, after)));
    }
    found
}

fn old_gateway(goal: &EgressDisable, id: &str, before: &Resources, after: &Resources) -> Option<String> {
    let gateway = before.nat_gateways.get(id).filter(|gateway| !gateway.is_gone())?;
    let is_used = after.route_tables.values().any(|table| table.routes.values().any(|target| target == id));
    let should_go = !is_used && gateway.tags.contains_key(tags::CHANGE) && !gateway.tags.contains_key(tags::PROTECT);
    if should_go != after.is_blackhole(id) {
        return Some(format!("{id} should {}", if should_go { "be gone" } else { "have stayed" }));
    }
    let address = before.addresses.get(&gateway.address)?;
    let is_ours = [tags::CHANGE, tags::EGRESS].iter().all(|key| address.tags.contains_key(*key));
    let may_go = should_go && is_ours && goal.release_addresses && !address.tags.contains_key(tags::PROTECT);
    let is_wanted = address.ptr_record.is_some() || records_naming(before, &address.ip).next().is_some();
    let fault = match after.addresses.get(&gateway.address) {
        None if !may_go => "should have been kept",
        Some(_) if may_go && !is_wanted => "should have been released",
        _ => return None,
    };
    Some(format!("{} {fault}", address.ip))
}

/// A named subnet keeps all its routes but the ways out, the dead and the accepted. Any other subnet keeps them all,
/// unless the change updates the stack that declares them.
pub fn side_effects(goals: &[Goal], accepted: &BTreeSet<String>, before: &Resources, after: &Resources) -> Vec<String> {
    let mut found = Vec::new();
    let updates_stack = goals.iter().any(|goal| goal.stack().is_some());
    let is_moved = |subnet: &str| {
        goals.iter().any(|goal| matches!(goal, Goal::SubnetRoute(goal) if goal.subnet_id.as_str() == subnet))
    };
    for subnet in before.subnets.keys().filter(|subnet| after.subnets.contains_key(*subnet) && !is_moved(subnet)) {
        let is_named = goals.iter().flat_map(Goal::subnets).any(|named| named.as_str() == subnet);
        let routing = |all: &Resources| {
            let lasting = routes(all, subnet).into_iter().filter(|route| {
                let is_accepted = accepted.contains(&format!("route:{subnet}:{}", route.destination));
                if updates_stack && (is_accepted || is_stack_route(all, subnet, &route.destination)) {
                    return false;
                }
                !is_named || !([DEFAULT, NAT64].contains(&&*route.destination) || is_dead(all, route) || is_accepted)
            });
            let routes: BTreeSet<_> = lasting.map(|route| (route.destination, route.target)).collect();
            (routes, all.table_of(subnet).map(|(_, table)| table.propagating_vgws.clone()))
        };
        if routing(before) != routing(after) {
            found.push(format!("routes of {subnet} have changed that the request does not mention"));
        }
    }
    found
}
