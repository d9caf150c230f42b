//! Plans `subnet-route`.

use serde_json::json;

use super::draft::Draft;
use super::routing::{find_network, move_subnet};
use crate::facts::{DEFAULT_ROUTE, GatewayState, Network, RouteTable, Subnet};
use crate::op::Ref;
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
        draft.alters(id, &subnet.marks);
        check_routes(draft, network, subnet, current, table);
        let step = move_subnet(network, id, current, Ref::Existing(wanted.clone()), &format!("`{wanted}`"));
        draft.add(step);
    }
}

fn check_routes(draft: &mut Draft<'_>, network: &Network, subnet: &Subnet, current: &RouteTable, table: &RouteTable) {
    let (facts, id) = (draft.facts, &subnet.id);
    let is_lost = |destination: &str| table.route(destination).is_none();
    for route in current.routes.iter().filter(|route| is_lost(&route.destination) && !facts.is_dead_end(route)) {
        draft.warn(format!("`{id}` loses its route to `{}` by `{}`", route.destination, route.target));
    }
    for route in &table.routes {
        let is_pending =
            facts.gateway(route.target.as_str()).is_some_and(|gateway| gateway.state == GatewayState::Pending);
        if is_pending || facts.is_dead_end(route) {
            let message = format!(
                "In `{}`, the route to `{}` leads to `{}`, which carries no traffic",
                table.id, route.destination, route.target
            );
            draft.refuse("DeadRoute", message, "Repair or delete that route first");
        }
    }
    let stays_public = table.route(DEFAULT_ROUTE).is_some_and(|route| route.target.is_internet_gateway());
    let hosted = facts.gateways.iter().filter(|gateway| gateway.is_live() && !gateway.addresses.is_empty());
    for gateway in
        hosted.filter(|gateway| gateway.subnet.as_ref() == Some(id) && network.is_public(id) && !stays_public)
    {
        let message = format!("NAT gateway `{}` stands in `{id}`, and would lose its way out", gateway.id);
        draft.refuse("HostsGateway", message, "Choose a table with a default route to the internet gateway");
    }
}
