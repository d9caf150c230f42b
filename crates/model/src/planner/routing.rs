//! Gives named subnets other routes, and leaves every other subnet's routing as it is.

use std::collections::BTreeMap;

use super::draft::Draft;
use super::losses;
use super::table_copy::copy_table;
use crate::facts::{DEFAULT_ROUTE, Network, RouteOrigin, RouteTable, RouteTarget, Subnet};
use crate::ids::{RouteTableId, SubnetId};
use crate::journal::Journal;
use crate::op::{MoveSubnet, Ref, SetRoute};
use crate::plan::{State, Step};

/// Where a route is to lead, if anywhere.
pub type Exit = Option<Ref<RouteTarget>>;
/// The routes of one subnet that are to change, by their destination.
pub type Edits = BTreeMap<&'static str, Exit>;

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

/// Plans the edits, and returns the table that each of these subnets ends up on.
pub fn reroute(
    draft: &mut Draft<'_>,
    network: &Network,
    all_edits: &BTreeMap<SubnetId, Edits>,
) -> BTreeMap<SubnetId, Ref<RouteTableId>> {
    let mut tables = BTreeMap::new();
    for (id, edits) in all_edits.iter().filter(|(_, edits)| !edits.is_empty()) {
        let (Some(subnet), Some(table)) = (network.subnet(id), network.table_of(id)) else { continue };
        draft.uses(id);
        // They may differ in whether they have DNS64. Its route does a subnet without it no harm.
        let agrees = |other: &Edits| {
            other.get(DEFAULT_ROUTE) == edits.get(DEFAULT_ROUTE)
                && other.iter().all(|(destination, exit)| edits.get(destination).is_none_or(|own| own == exit))
        };
        let sharers: Option<Vec<&Edits>> =
            table.subnets.iter().map(|(other, _)| all_edits.get(other).filter(|other| agrees(other))).collect();
        // A subnet made later would use the main table too, so that one is never ours alone.
        let planned = match sharers.filter(|_| !table.main && !table.serves_gateway) {
            Some(sharers) => {
                let planned = Ref::Existing(table.id.clone());
                if !tables.values().any(|other| *other == planned) {
                    let merged: Edits = sharers.into_iter().flat_map(Edits::clone).collect();
                    merged.iter().for_each(|(destination, exit)| edit_route(draft, network, table, destination, exit));
                }
                planned
            }
            None => copy_table(draft, network, subnet, table, edits),
        };
        name_dead_routes(draft, table, edits);
        tables.insert(id.clone(), planned);
    }
    check_paths(draft, &Vec::from_iter(all_edits.keys().cloned()));
    tables
}

/// Refuses what the planned routes would take from servers, and from subnets that are not in `named`.
pub fn check_paths(draft: &mut Draft<'_>, named: &[SubnetId]) {
    let tasks = draft.plan.steps.iter().map(|step| &step.task);
    let losses = losses::of_rerouting(draft.facts, tasks, &Journal::default(), named);
    draft.refuse_with_all(losses);
}

/// They are neither copied nor repaired, and no reason to refuse.
pub fn name_dead_routes(draft: &mut Draft<'_>, table: &RouteTable, edits: &Edits) {
    let facts = draft.facts;
    let others = table.routes.iter().filter(|route| !edits.contains_key(route.destination.as_str()));
    for route in others.filter(|route| facts.is_dead_end(route)) {
        draft.warn(format!(
            "In `{}`, the route to `{}` is dead: `{}` carries no traffic",
            table.id, route.destination, route.target
        ));
    }
}

pub fn exit_name(exit: &Ref<RouteTarget>) -> String {
    match exit {
        Ref::Existing(target) => format!("`{target}`"),
        Ref::Made { made_by } => format!("the new gateway in {}", made_by.item().unwrap_or_default()),
    }
}

fn edit_route(draft: &mut Draft<'_>, network: &Network, table: &RouteTable, destination: &str, exit: &Exit) {
    let (facts, id) = (draft.facts, &table.id);
    draft.alters(id, &table.marks);
    let set = |from: &Exit, to: &Exit| SetRoute {
        vpc: Ref::Existing(network.vpc.clone()),
        table: Ref::Existing(id.clone()),
        destination: destination.to_owned(),
        from: from.clone(),
        to: to.clone(),
    };
    let (item, name) = match destination {
        DEFAULT_ROUTE => (id.to_string(), "default route".to_owned()),
        _ => (format!("{id} {destination}"), format!("route to `{destination}`")),
    };
    // A learned route gives way to a static one, and cannot be replaced.
    let current = table.route(destination).filter(|route| route.origin != RouteOrigin::Learned);
    let old = current.map(|route| Ref::Existing(route.target.clone()));
    let is_lost = current.is_some_and(|route| facts.is_dead_end(route));
    if let Some(route) = current {
        draft.uses(&route.target);
        let owner = facts.untagged_owners.get(&table.route_id(destination));
        draft.check_unmanaged(format_args!("The {name} of `{id}`"), owner);
        if is_lost {
            let kind = if route.target.nat_gateway().is_some() { "gateway" } else { "target" };
            draft.warn(format!(
                "The route from `{id}` to the dead {kind} `{}` is lost for good: no undo brings it back",
                route.target
            ));
        } else if route.target.kind().is_none() {
            let message =
                format!("The {name} of `{id}` leads to `{}`, and an undo could not put that back", route.target);
            draft.refuse("UnknownRouteTarget", message, "Remove that route by hand first");
        }
    }
    let (state, summary) = match (&old, exit) {
        (None, None) => return,
        (None, Some(new)) => (State::CreateRoute, format!("Route `{destination}` in `{id}` to {}", exit_name(new))),
        (Some(old), Some(new)) => (
            State::ReplaceRoute,
            format!("Route `{destination}` in `{id}` to {} instead of {}", exit_name(new), exit_name(old)),
        ),
        (Some(old), None) if destination == DEFAULT_ROUTE => {
            (State::DeleteRoute, format!("Delete the route from `{id}` to {}", exit_name(old)))
        }
        (Some(_), None) => (State::DeleteRoute, format!("Delete the {name} from `{id}`")),
    };
    let step = Step::new(state, Some(&item), summary, set(&old, exit)).needing(exit.as_ref().and_then(Ref::maker));
    let (delete, restore) = (format!("Delete the {name} of `{id}`"), format!("Give `{id}` its {name} back"));
    draft.add(match state {
        State::CreateRoute => step.undone_by(State::UndoCreateRoute, delete, set(exit, &None)),
        State::ReplaceRoute if is_lost => step.undone_by(State::DropReplacedRoute, delete, set(exit, &None)),
        State::ReplaceRoute => step.undone_by(State::UndoReplaceRoute, restore, set(exit, &old)),
        _ if is_lost => step,
        _ => step.undone_by(State::UndoDeleteRoute, restore, set(&None, &old)),
    });
}

/// Declares that the plan takes `subnet` off its table.
pub fn check_movable(draft: &mut Draft<'_>, subnet: &Subnet, current: &RouteTable) {
    draft.alters(&subnet.id, &subnet.marks);
    let owner = current.association(&subnet.id).and_then(|association| draft.facts.untagged_owners.get(association));
    draft.check_unmanaged(format_args!("The association of `{}` with `{}`", subnet.id, current.id), owner);
}

/// One call does it, so the subnet is never on a third table. `gains` are the destinations that the move gives it.
pub fn move_subnet(
    network: &Network,
    id: &SubnetId,
    current: &RouteTable,
    table: Ref<RouteTableId>,
    gains: Vec<String>,
) -> Step {
    let old = network.explicit_table(id).map(|table| Ref::Existing(table.id.clone()));
    let (state, undo) = match old {
        Some(_) => (State::ReplaceRouteTableAssociation, State::UndoReplaceRouteTableAssociation),
        None => (State::AssociateRouteTable, State::UndoAssociateRouteTable),
    };
    let shift = |from, to, gains| MoveSubnet {
        vpc: Ref::Existing(network.vpc.clone()),
        subnet: Ref::Existing(id.clone()),
        from,
        to,
        gains,
    };
    let summary = match &table {
        Ref::Existing(new) => format!("Move `{id}` from `{}` to `{new}`", current.id),
        Ref::Made { .. } => format!("Move `{id}` from `{}` to its new table", current.id),
    };
    let step = Step::new(state, Some(id.as_str()), summary, shift(old.clone(), Some(table.clone()), None));
    step.undone_by(undo, format!("Move `{id}` back to `{}`", current.id), shift(Some(table), old, Some(gains)))
}
