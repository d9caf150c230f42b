//! Gives named subnets another default route, and leaves every other subnet's routing as it is.

use std::collections::BTreeMap;

use super::draft::{Draft, in_order};
use crate::facts::{DEFAULT_ROUTE, Network, Route, RouteOrigin, RouteTable, RouteTarget, Subnet, TargetKind};
use crate::ids::{RouteTableId, StepKey, SubnetId};
use crate::op::{CreateRouteTable, DeleteRouteTable, MoveSubnet, Ref, SetRoute};
use crate::plan::{State, Step};
use crate::quota::Quota;
use crate::text::listed;

/// Where a subnet's default route is to lead, if anywhere.
pub type Exit = Option<Ref<RouteTarget>>;

/// The VPC that holds all the named subnets, with those of them that exist.
pub fn find_network<'a>(
    draft: &mut Draft<'a>,
    named: &[SubnetId],
    others: &[SubnetId],
) -> Option<(&'a Network, Vec<&'a Subnet>)> {
    let facts = draft.facts;
    for id in named.iter().chain(others) {
        match (facts.named_subnets.iter().find(|subnet| subnet.id == *id), &facts.network) {
            (Some(subnet), Some(network)) if subnet.vpc != network.vpc => draft.refuse(
                "SeveralVpcs",
                format!("Subnet `{id}` is in `{}`, while others are in `{}`", subnet.vpc, network.vpc),
                "Send one request for each VPC",
            ),
            (Some(_), Some(network)) if network.table_of(id).is_some() && network.subnet(id).is_some() => {}
            _ => draft.missing("InvalidSubnetID.NotFound", format!("Subnet `{id}`")),
        }
    }
    let network = facts.network.as_ref()?;
    Some((network, named.iter().filter_map(|id| network.subnet(id)).collect()))
}

pub fn default_route<'a>(network: &'a Network, subnet: &SubnetId) -> Option<&'a Route> {
    network.table_of(subnet)?.route(DEFAULT_ROUTE)
}

/// Plans the moves, and returns the table that each of these subnets ends up on.
pub fn reroute(
    draft: &mut Draft<'_>,
    network: &Network,
    moves: &BTreeMap<SubnetId, Exit>,
) -> BTreeMap<SubnetId, Ref<RouteTableId>> {
    let mut tables = BTreeMap::new();
    for (id, exit) in moves {
        let (Some(subnet), Some(table)) = (network.subnet(id), network.table_of(id)) else { continue };
        draft.uses(id);
        // A subnet made later would use the main table too, so that one is never ours alone.
        let is_ours_alone = !table.main
            && !table.serves_gateway
            && table.subnets.iter().all(|(other, _)| moves.get(other) == Some(exit));
        let planned = if is_ours_alone {
            Ref::Existing(table.id.clone())
        } else {
            own_table(draft, network, subnet, table, exit)
        };
        if is_ours_alone && !tables.values().any(|other| *other == planned) {
            edit_table(draft, network, table, exit);
        }
        tables.insert(id.clone(), planned);
    }
    tables
}

fn exit_name(exit: &Ref<RouteTarget>) -> String {
    match exit {
        Ref::Existing(target) => format!("`{target}`"),
        Ref::Made { made_by } => format!("the new gateway in {}", made_by.item().unwrap_or_default()),
    }
}

fn edit_table(draft: &mut Draft<'_>, network: &Network, table: &RouteTable, exit: &Exit) {
    draft.alters(&table.id, &table.marks);
    let id = &table.id;
    let set = |from: &Exit, to: &Exit| SetRoute {
        vpc: Ref::Existing(network.vpc.clone()),
        table: Ref::Existing(id.clone()),
        destination: DEFAULT_ROUTE.to_owned(),
        from: from.clone(),
        to: to.clone(),
    };
    // A learned route gives way to a static one, and cannot be replaced.
    let current = table.route(DEFAULT_ROUTE).filter(|route| route.origin != RouteOrigin::Learned);
    let old = current.map(|route| Ref::Existing(route.target.clone()));
    let is_lost = current.is_some_and(|route| route.target.nat_gateway().is_some() && draft.facts.is_dead_end(route));
    if let Some(route) = current {
        draft.uses(&route.target);
        if is_lost {
            draft.warn(format!(
                "The route from `{id}` to the dead gateway `{}` is lost for good: no undo brings it back",
                route.target
            ));
        } else if route.target.kind().is_none() {
            let message =
                format!("The default route of `{id}` leads to `{}`, and an undo could not put that back", route.target);
            draft.refuse("UnknownRouteTarget", message, "Remove that route by hand first");
        }
    }
    let (state, summary) = match (&old, exit) {
        (None, None) => return,
        (None, Some(new)) => (State::CreateRoute, format!("Route `{DEFAULT_ROUTE}` in `{id}` to {}", exit_name(new))),
        (Some(old), Some(new)) => (
            State::ReplaceRoute,
            format!("Route `{DEFAULT_ROUTE}` in `{id}` to {} instead of {}", exit_name(new), exit_name(old)),
        ),
        (Some(old), None) => (State::DeleteRoute, format!("Delete the route from `{id}` to {}", exit_name(old))),
    };
    let step =
        Step::new(state, Some(id.as_str()), summary, set(&old, exit)).needing(exit.as_ref().and_then(Ref::maker));
    let (delete, restore) =
        (format!("Delete the default route of `{id}`"), format!("Give `{id}` its default route back"));
    draft.add(match state {
        State::CreateRoute => step.undone_by(State::UndoCreateRoute, delete, set(exit, &None)),
        State::ReplaceRoute if is_lost => step.undone_by(State::DropReplacedRoute, delete, set(exit, &None)),
        State::ReplaceRoute => step.undone_by(State::UndoReplaceRoute, restore, set(exit, &old)),
        _ if is_lost => step,
        _ => step.undone_by(State::UndoDeleteRoute, restore, set(&None, &old)),
    });
}

fn own_table(
    draft: &mut Draft<'_>,
    network: &Network,
    subnet: &Subnet,
    current: &RouteTable,
    exit: &Exit,
) -> Ref<RouteTableId> {
    let (id, vpc) = (&subnet.id, Ref::Existing(network.vpc.clone()));
    check_copyable(draft, id, current);
    draft.alters(id, &subnet.marks);
    draft.need(Quota::RouteTables(network.vpc.clone()));
    let create = StepKey::of(State::CreateRouteTable, Some(id.as_str()));
    let table = Ref::made_by(&create);
    let summary = format!("Create a route table for `{id}`, because `{}` serves other subnets too", current.id);
    let delete = DeleteRouteTable { vpc: vpc.clone(), made_by: create.clone() };
    let step = Step::new(
        State::CreateRouteTable,
        Some(id.as_str()),
        summary,
        CreateRouteTable { vpc: vpc.clone(), name: None },
    );
    let mut needs =
        vec![draft.add(step.undone_by(State::UndoCreateRouteTable, format!("Delete the new table of `{id}`"), delete))];

    let copies = routes_to_copy(current).map(|route| (route.destination.as_str(), Ref::Existing(route.target.clone())));
    for (destination, target) in copies.chain(exit.clone().map(|exit| (DEFAULT_ROUTE, exit))) {
        let set = |from, to| SetRoute {
            vpc: vpc.clone(),
            table: table.clone(),
            destination: destination.to_owned(),
            from,
            to,
        };
        let summary = format!("Route `{destination}` in the new table of `{id}` to {}", exit_name(&target));
        let undo = format!("Delete the route to `{destination}` from the new table of `{id}`");
        let step = Step::new(
            State::CreateRoute,
            Some(&format!("{id} {destination}")),
            summary,
            set(None, Some(target.clone())),
        );
        let step = step.needing([&create]).needing(target.maker()).undone_by(
            State::UndoCreateRoute,
            undo,
            set(Some(target.clone()), None),
        );
        needs.push(draft.add(step));
    }

    draft.add(move_subnet(network, id, current, table.clone(), "its new table").needing(&needs));
    table
}

/// One call does it, so the subnet is never on a third table.
pub fn move_subnet(
    network: &Network,
    id: &SubnetId,
    current: &RouteTable,
    table: Ref<RouteTableId>,
    name: &str,
) -> Step {
    let old = network.explicit_table(id).map(|table| Ref::Existing(table.id.clone()));
    let (state, undo) = match old {
        Some(_) => (State::ReplaceRouteTableAssociation, State::UndoReplaceRouteTableAssociation),
        None => (State::AssociateRouteTable, State::UndoAssociateRouteTable),
    };
    let shift =
        |from, to| MoveSubnet { vpc: Ref::Existing(network.vpc.clone()), subnet: Ref::Existing(id.clone()), from, to };
    let summary = format!("Move `{id}` from `{}` to {name}", current.id);
    let step = Step::new(state, Some(id.as_str()), summary, shift(old.clone(), Some(table.clone())));
    step.undone_by(undo, format!("Move `{id}` back to `{}`", current.id), shift(Some(table), old))
}

fn routes_to_copy(table: &RouteTable) -> impl Iterator<Item = &Route> {
    let is_copied = |route: &&Route| route.origin == RouteOrigin::Created && route.destination != DEFAULT_ROUTE;
    in_order(&table.routes, |route| &route.destination).filter(is_copied)
}

fn check_copyable(draft: &mut Draft<'_>, subnet: &SubnetId, table: &RouteTable) {
    let is_awkward = |route: &&Route| match route.origin {
        RouteOrigin::Table => route.target.as_str() != "local",
        RouteOrigin::Learned => true,
        RouteOrigin::Created if route.destination == DEFAULT_ROUTE => false,
        RouteOrigin::Created => {
            // A gateway endpoint's route belongs to the endpoint, not to the table.
            let is_endpoint = route.destination.starts_with("pl-") && route.target.kind() == Some(TargetKind::Endpoint);
            is_endpoint || route.target.kind().is_none() || draft.facts.is_dead_end(route)
        }
    };
    let awkward: Vec<String> = table
        .routes
        .iter()
        .filter(is_awkward)
        .take(5)
        .map(|route| format!("{} -> {}", route.destination, route.target))
        .collect();
    let why = match () {
        () if !awkward.is_empty() => format!("has routes that cannot be copied faithfully: {}", listed(awkward)),
        () if table.propagates => "learns routes from a virtual private gateway, which a copy would not".to_owned(),
        () => return,
    };
    let message = format!("`{subnet}` needs a route table of its own, and the one it shares, `{}`, {why}", table.id);
    draft.refuse("RoutesNotCopyable", message, format!("Give `{subnet}` a table of its own first"));
}
