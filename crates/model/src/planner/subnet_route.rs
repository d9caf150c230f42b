//! Plans `subnet-route`.

use serde_json::json;

use super::draft::{Draft, in_order};
use super::losses;
use super::routing::{Edits, check_movable, check_paths, find_network, move_subnet, name_dead_routes};
use crate::facts::{DEFAULT_ROUTE, End, GatewayState, Network, Reach, RouteTable};
use crate::ids::SubnetId;
use crate::journal::Journal;
use crate::op::Ref;
use crate::plan::Difference;
use crate::request::SubnetRoute;

pub fn plan(draft: &mut Draft<'_>, goal: &SubnetRoute) {
    let SubnetRoute { subnet_id: id, route_table_id: wanted } = goal;
    let Some((network, subnets)) = find_network(draft, std::slice::from_ref(id), &[]) else { return };
    let (Some(subnet), Some(current)) = (subnets.first(), network.table_of(id)) else { return };
    let Some(table) = draft.facts.table(wanted.as_str()) else {
        return draft.missing(
            "InvalidRouteTableID.NotFound",
            format!("In `{}`, where `{id}` is, route table `{wanted}`", network.vpc),
        );
    };
    draft.uses(id);
    draft.uses(wanted);
    draft.plan.outputs = json!({ "vpc_id": network.vpc, "subnet_id": id, "route_table_id": wanted, "previous_route_table_id": current.id });
    if current.id != *wanted {
        check_movable(draft, subnet, current);
        let going_back = losses::changed_routes(draft.facts, table, current);
        let gains = going_back.iter().filter(|change| change.loss(id, current).is_some());
        let gains = gains.map(|change| change.destination.to_owned()).collect();
        draft.add(move_subnet(network, id, current, Ref::Existing(wanted.clone()), gains));
        compare_routes(draft, id, current, table);
        name_dead_routes(draft, table, &Edits::new());
        check_gateways(draft, network, id, table);
        check_paths(draft, std::slice::from_ref(id));
    }
}

/// Shows each route whose target changes, and refuses the loss of one that works.
fn compare_routes(draft: &mut Draft<'_>, id: &SubnetId, current: &RouteTable, table: &RouteTable) {
    for change in losses::changed_routes(draft.facts, current, table) {
        let [before, after] = [change.before, change.after].map(|route| route.map(|route| route.target.to_string()));
        let (field, note) = (format!("route to {}", change.destination), format!("for {id}"));
        draft.plan.differences.push(Difference { field, before, after, note });
        draft.refuse_with_all(change.loss(id, table));
    }
}

/// Follows the new table's routes past their first hop.
fn check_gateways(draft: &mut Draft<'_>, network: &Network, id: &SubnetId, table: &RouteTable) {
    let facts = draft.facts;
    for route in in_order(&table.routes, |route| &route.destination) {
        if facts.gateway(route.target.as_str()).is_some_and(|gateway| gateway.state == GatewayState::Pending) {
            let message = format!(
                "In `{}`, the route to `{}` leads to `{}`, which is still pending",
                table.id, route.destination, route.target
            );
            draft.refuse("DeadRoute", message, "Try again when the gateway is available");
        }
    }
    let tasks = draft.plan.steps.iter().map(|step| &step.task);
    let (after, _) = losses::rerouted(network, &facts.gateways, tasks, &Journal::default());
    let (old, new) = (network.way_out(id, &facts.gateways), after.way_out(id, &facts.gateways));
    let has_default = table.route(DEFAULT_ROUTE).is_some_and(|route| !route.blackhole && !facts.is_dead_end(route));
    if old.end != End::Nowhere && new.end == End::Nowhere && has_default {
        let message =
            format!("`{id}` would lose its way out: from there, the default route of `{}` leads nowhere", table.id);
        draft.loses(format!("route:{id}:{DEFAULT_ROUTE}"), message, "Choose another table");
    }
    let goes_private = network.way_in(id) == Reach::Everybody && after.way_in(id) != Reach::Everybody;
    let hosted = facts.gateways.iter().filter(|gateway| gateway.is_live() && !gateway.addresses.is_empty());
    for gateway in hosted.filter(|gateway| gateway.subnet.as_ref() == Some(id) && goes_private) {
        let message = format!("NAT gateway `{}` stands in `{id}`, and would lose its way out", gateway.id);
        draft.refuse("HostsGateway", message, "Choose a table with a default route to the internet gateway");
    }
}
