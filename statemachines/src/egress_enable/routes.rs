//! The routes from the private subnets to their gateways.

use stepback_core::Draft;
use stepback_ec2::facts::{DEFAULT_ROUTE, End, Facts, Gateway, NAT64_ROUTE, Network, RouteTarget, Subnet};
use stepback_ec2::losses::{self, Rerouted};
use stepback_model::op::Ref;

use super::fields::EgressEnable;
use super::firewall;
use super::stages::Stages;
use crate::nat_gateways;
use crate::routing::{Edits, Exit, RouteInPlace, exit_name};

/// An existing gateway, as the target of a route.
pub fn exit_through(gateway: &Gateway) -> Ref<RouteTarget> {
    Ref::Existing(gateway.id.as_str().into())
}

/// Whether the default route of `subnet` leads to `gateway`.
pub fn leads_to(network: &Network, subnet: &Subnet, gateway: &Gateway) -> bool {
    network.default_route(&subnet.id).is_some_and(|route| route.target.as_str() == gateway.id.as_str())
}

/// The routes that `subnet` still needs in order to go out through `exit`.
pub fn lacking(facts: &Facts, network: &Network, subnet: &Subnet, exit: &Ref<RouteTarget>) -> Edits {
    let is_exit = |target: &RouteTarget| *exit == Ref::Existing(target.clone());
    let default = network.default_route(&subnet.id).map(|route| &route.target);
    // The NAT64 route is added for a subnet with DNS64, repaired if it is dead, and moved along with the default route.
    let lacks_nat64 = match network.table_of(&subnet.id).and_then(|table| table.route(NAT64_ROUTE)) {
        None => subnet.has_dns64,
        Some(route) => {
            let follows_default = route.target.nat_gateway().is_some() && default == Some(&route.target);
            !is_exit(&route.target) && (follows_default || facts.is_dead_end(route))
        }
    };
    let destinations = [(!default.is_some_and(is_exit)).then_some(DEFAULT_ROUTE), lacks_nat64.then_some(NAT64_ROUTE)];
    destinations.into_iter().flatten().map(|destination| (destination, Some(exit.clone()))).collect()
}

/// Refuses to give `subnet` a new default route if that would be useless, or would replace one that works.
pub fn check_replaceable(draft: &mut Draft<'_, Facts>, request: &EgressEnable, network: &Network, subnet: &Subnet) {
    let (facts, id) = (draft.facts, &subnet.id);
    if let Some(gateway) = nat_gateways::hosted_by(facts, id).next() {
        nat_gateways::refuse_to_cut_off(draft, gateway, id, "Name private subnets only");
    }
    let working = |destination| network.table_of(id)?.route(destination).filter(|route| !facts.is_dead_end(route));
    if let (Some(route), Some(_)) = (working("0.0.0.0/1"), working("128.0.0.0/1")) {
        let message = format!(
            "`{id}` routes `0.0.0.0/1` and `128.0.0.0/1` to `{}`, so nothing would use a default route",
            route.target
        );
        draft.refuse("RouteAlreadyExists", message, "Remove those two routes first");
    }
    match working(DEFAULT_ROUTE) {
        Some(route) if !request.replace_route => draft.refuse(
            "RouteAlreadyExists",
            format!("`{id}` has a default route already, to `{}`", route.target),
            "To send its traffic through the requested gateway instead, set `replace_route: true`",
        ),
        None if firewall::inspects_before_nat(network) && !network.is_firewalls(id) => {
            draft.refuse_with(losses::of_inspection(id));
        }
        _ => {}
    }
}

/// Adds the step that creates or replaces a route in an existing table.
pub fn set_in_place(draft: &mut Draft<'_, Facts>, stages: &Stages, route: &RouteInPlace<'_>, exit: &Exit) {
    let (RouteInPlace { table, destination, old, .. }, Some(new)) = (route, exit) else { return };
    let (stage, instead) = match old {
        Some(old) => (stages.routing.replace_route, format!(" instead of {}", exit_name(old))),
        None => (stages.routing.create_route, String::new()),
    };
    let summary = format!("Route `{destination}` in `{table}` to {}{instead}", exit_name(new));
    let step = stage.step(Some(&route.item()), summary, route.write(old, exit)).needing(new.maker());
    draft.add(if old.is_some() && !route.is_dead {
        step.undone_by(stage.undo, route.restore_summary(), route.write(exit, old))
    } else {
        let undo = if route.is_dead { stages.drop_replaced_route } else { stage.undo };
        step.undone_by(undo, format!("Delete the {} of `{table}`", route.name()), route.write(exit, &None))
    });
}

/// Refuses a gateway whose own way out leads through one of the subnets that it is to serve.
pub fn check_no_loop(draft: &mut Draft<'_, Facts>, network: &Network, subnets: &[&Subnet]) {
    let Some(after) = Rerouted::by_plan(draft.facts, &draft.plan) else { return };
    for Subnet { id, .. } in subnets {
        if after.network.default_route(id) != network.default_route(id) && after.way_out(id).end == End::Nowhere {
            draft.refuse(
                "RoutingLoop",
                format!(
                    "The gateway for `{id}` would have no way out, because its own leads through the named subnets"
                ),
                "Leave the firewall's subnet out, or name another in `public_subnet_ids`",
            );
        }
    }
}
