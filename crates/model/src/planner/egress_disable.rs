//! Plans `egress-disable`.

use std::collections::BTreeMap;

use serde_json::json;

use super::draft::{ADDRESS_CENTS, Draft, in_order};
use super::losses;
use super::routing::{Edits, find_network, reroute};
use crate::facts::{DEFAULT_ROUTE, Facts, Gateway, Holder, NAT64_ROUTE, Network, RouteTable, Subnet};
use crate::ids::{NatGatewayId, RouteTableId};
use crate::op::{Ref, ReleaseAddress};
use crate::plan::{State, Step};
use crate::request::EgressDisable;
use crate::tags;
use crate::text::listed;

pub fn plan(draft: &mut Draft<'_>, goal: &EgressDisable) {
    let Some((network, subnets)) = find_network(draft, &goal.subnet_ids, &[]) else { return };
    let mut all_edits = BTreeMap::new();
    let mut left_gateways = Vec::new();
    for subnet in &subnets {
        let Some(table) = network.table_of(&subnet.id) else { continue };
        let edits: &mut Edits = all_edits.entry(subnet.id.clone()).or_default();
        for destination in [DEFAULT_ROUTE, NAT64_ROUTE] {
            if let Some(gateway) = table.route(destination).and_then(|route| route.target.nat_gateway()) {
                edits.insert(destination, None);
                left_gateways.push(gateway);
            }
        }
        name_open_routes(draft, subnet, table);
    }
    let tables = reroute(draft, network, &all_edits);
    let edited: Vec<&Ref<RouteTableId>> = tables.values().collect();

    // A gateway in a named zone counts too: an earlier change may have left it without routes.
    let is_in_named_zone = |gateway: &Gateway| {
        let home = gateway.subnet.as_ref().and_then(|id| network.subnet(id));
        home.is_some_and(|home| subnets.iter().any(|subnet| subnet.zone == home.zone))
    };
    let mut deleted = Vec::new();
    for gateway in in_order(&draft.facts.gateways, |gateway| &gateway.id).filter(|gateway| gateway.is_live()) {
        let was_used = left_gateways.contains(&gateway.id.as_str());
        if !was_used && !is_in_named_zone(gateway) {
            continue;
        }
        match reason_to_keep(draft.facts, gateway, network, &edited) {
            Some(reason) if was_used => draft.warn(format!("NAT gateway `{}` stays, because {reason}", gateway.id)),
            Some(_) => {}
            None => {
                draft.delete_nat_gateway(&network.vpc, gateway);
                deleted.push(gateway.id.clone());
            }
        }
    }
    let kept = settle_addresses(draft, goal, network, &subnets, &deleted);
    draft.plan.outputs = json!({ "vpc_id": network.vpc, "kept_ips": kept });
}

/// The ways out that are not a NAT gateway's, and so stay open.
fn name_open_routes(draft: &mut Draft<'_>, subnet: &Subnet, table: &RouteTable) {
    let (facts, id) = (draft.facts, &subnet.id);
    for route in in_order(&table.routes, |route| &route.destination).filter(|route| !facts.is_dead_end(route)) {
        let target = &route.target;
        match route.destination.as_str() {
            DEFAULT_ROUTE if target.nat_gateway().is_none() => draft
                .warn(format!("The default route of `{id}` leads to `{target}`, which is no NAT gateway, and stays")),
            "::/0" => draft.warn(format!("`{id}` can still go out over IPv6, by its route `::/0` to `{target}`")),
            _ => {}
        }
    }
}

fn reason_to_keep(
    facts: &Facts,
    gateway: &Gateway,
    network: &Network,
    edited: &[&Ref<RouteTableId>],
) -> Option<String> {
    let remaining = network.routes_to(gateway.id.as_str());
    let remaining = remaining.filter(|(table, route)| {
        ![DEFAULT_ROUTE, NAT64_ROUTE].contains(&route.destination.as_str())
            || !edited.contains(&&Ref::Existing(table.id.clone()))
    });
    let mut tables: Vec<_> = remaining.map(|(table, _)| &table.id).collect();
    tables.dedup();
    if !gateway.marks.made_by_stepback() {
        Some("stepback did not create it".to_owned())
    } else if !facts.made_here(gateway.id.as_str(), &gateway.marks) {
        Some("another installation of stepback created it".to_owned())
    } else if gateway.marks.protected {
        Some("it is tagged `stepback:protect`".to_owned())
    } else {
        (!tables.is_empty()).then(|| format!("routes in {} still use it", listed(tables)))
    }
}

/// Releases or keeps each address that is without a gateway afterwards, and returns the IPs kept.
fn settle_addresses(
    draft: &mut Draft<'_>,
    goal: &EgressDisable,
    network: &Network,
    subnets: &[&Subnet],
    deleted: &[NatGatewayId],
) -> Vec<String> {
    let marks: Vec<String> = subnets.iter().map(|subnet| tags::egress_value(&network.vpc, &subnet.zone)).collect();
    let mut kept = Vec::new();
    for address in in_order(&draft.facts.addresses, |address| &address.id) {
        let is_concerned = match &address.holder {
            Some(Holder::Gateway(id)) => deleted.contains(id),
            None => address.marks.egress.as_ref().is_some_and(|mark| marks.contains(mark)),
            Some(_) => false,
        };
        if !is_concerned {
            if let Some(mark) =
                address.marks.egress.as_ref().filter(|_| goal.release_addresses && address.holder.is_none())
            {
                draft.warn(format!(
                    "Address {} stays, because it is kept for `{mark}`, and no subnet there is named",
                    address.label()
                ));
            }
            continue;
        }
        let label = address.label();
        if goal.release_addresses {
            if !address.marks.made_by_stepback() || address.marks.egress.is_none() {
                draft.warn(format!("Address {label} stays, because stepback did not allocate it for egress"));
            } else if !draft.facts.made_here(address.id.as_str(), &address.marks) {
                draft.warn(format!("Address {label} stays, because another installation of stepback allocated it"));
            } else if address.marks.protected {
                draft.warn(format!("Address {label} stays, because it is tagged `stepback:protect`"));
            } else {
                draft.alters(&address.id, &address.marks);
                draft.refuse_with_all(losses::of_release(draft.facts, address, |_| false));
                let op = ReleaseAddress::Address(Ref::Existing(address.id.clone()));
                draft.add(
                    Step::new(State::ReleaseAddress, Some(address.id.as_str()), format!("Release {label}"), op)
                        .irreversible(),
                );
                draft.plan.monthly_cost_cents -= ADDRESS_CENTS;
                continue;
            }
        }
        kept.extend(address.ip.map(|ip| ip.to_string()));
    }
    kept.sort();
    kept
}
