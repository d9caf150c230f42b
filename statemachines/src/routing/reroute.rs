//! Decides for each subnet whether its table can be edited, or whether it needs a copy of its own.

use std::collections::BTreeMap;

use stepback_core::Draft;
use stepback_ec2::actions::SetRoute;
use stepback_ec2::facts::{DEFAULT_ROUTE, Facts, Network, RouteOrigin, RouteTable};
use stepback_ec2::ids::{RouteTableId, SubnetId, VpcId};
use stepback_ec2::losses::Rerouted;
use stepback_model::op::Ref;

use super::table_copy::{CopyStages, copy_table};
use super::{Edits, NextHop, warn_of_dead_routes};

/// Plans the edits of each subnet, and returns the table that each edited subnet ends up on.
///
/// A table is edited in place if all of its subnets want the same, and `edit_in_place` then adds the step for each
/// route. Otherwise the subnet moves to an edited copy of the table.
pub fn reroute(
    draft: &mut Draft<'_, Facts>,
    stages: &CopyStages,
    network: &Network,
    all_edits: &BTreeMap<SubnetId, Edits>,
    edit_in_place: impl Fn(&mut Draft<'_, Facts>, &RouteInPlace<'_>, &NextHop),
) -> BTreeMap<SubnetId, Ref<RouteTableId>> {
    let mut tables = BTreeMap::new();
    for (id, edits) in all_edits.iter().filter(|(_, edits)| !edits.is_empty()) {
        let (Some(subnet), Some(table)) = (network.subnet(id), network.table_of(id)) else { continue };
        draft.uses(id);
        let mut planned = Ref::Existing(table.id.clone());
        match shared_edits(table, edits, all_edits) {
            // The edits have been planned already, for another subnet on this table.
            Some(_) if tables.values().any(|other| *other == planned) => {}
            Some(shared) => {
                for (destination, hop) in shared {
                    let route = RouteInPlace::checked(draft, network, table, destination);
                    edit_in_place(draft, &route, &hop);
                }
            }
            None => planned = copy_table(draft, stages, network, subnet, table, edits),
        }
        warn_of_dead_routes(draft, table, edits);
        tables.insert(id.clone(), planned);
    }
    if let Some(after) = Rerouted::by_plan(draft.facts, &draft.plan) {
        draft.refuse_with_all(after.losses(&Vec::from_iter(all_edits.keys().cloned())));
    }
    tables
}

/// The edits of all subnets on `table` together, if they agree with `edits` and nothing else uses the table.
fn shared_edits(table: &RouteTable, edits: &Edits, all_edits: &BTreeMap<SubnetId, Edits>) -> Option<Edits> {
    // Any subnet that is created later will use the main table, so that one is never edited.
    if table.main || table.serves_gateway {
        return None;
    }
    // Only subnets with DNS64 want the NAT64 route. It does the others no harm, so they need not ask for it.
    let agrees = |other: &&Edits| {
        other.get(DEFAULT_ROUTE) == edits.get(DEFAULT_ROUTE)
            && other.iter().all(|(destination, hop)| edits.get(destination).is_none_or(|own| own == hop))
    };
    let sharers: Vec<&Edits> =
        table.subnets.iter().map(|(other, _)| all_edits.get(other).filter(agrees)).collect::<Option<_>>()?;
    Some(sharers.into_iter().flat_map(Edits::clone).collect())
}

/// A destination in a table, with the route that it has now.
pub struct RouteInPlace<'a> {
    vpc: &'a VpcId,
    pub table: &'a RouteTableId,
    pub destination: &'a str,
    pub old: NextHop,
    /// Whether the old route leads nowhere, so that no undo can put it back.
    pub is_dead: bool,
}

impl<'a> RouteInPlace<'a> {
    /// Declares that the plan alters the route. The request is refused if the route is not stepback's to alter.
    fn checked(
        draft: &mut Draft<'_, Facts>,
        network: &'a Network,
        table: &'a RouteTable,
        destination: &'a str,
    ) -> Self {
        let (facts, id) = (draft.facts, &table.id);
        draft.alters(id, &table.marks);
        // A propagated route cannot be replaced. A new static route simply wins over it.
        let current = table.route(destination).filter(|route| route.origin != RouteOrigin::Learned);
        let old = current.map(|route| Ref::Existing(route.target.clone()));
        let is_dead = current.is_some_and(|route| facts.is_dead_end(route));
        let route = Self { vpc: &network.vpc, table: id, destination, old, is_dead };
        let Some(target) = current.map(|route| &route.target) else { return route };

        let name = route.name();
        draft.uses(target);
        let owner = facts.untagged_owners.get(&table.route_id(destination));
        draft.check_unmanaged(format_args!("The {name} of `{id}`"), owner);
        if is_dead {
            let kind = if target.nat_gateway().is_some() { "gateway" } else { "target" };
            draft.warn(format!(
                "The route from `{id}` to the dead {kind} `{target}` is lost for good: no undo brings it back"
            ));
        } else if target.kind().is_none() {
            let message = format!("The {name} of `{id}` leads to `{target}`, and an undo could not put that back");
            draft.refuse("UnknownRouteTarget", message, "Remove that route by hand first");
        }
        route
    }

    /// The route in words that can follow "the".
    pub fn name(&self) -> String {
        match self.destination {
            DEFAULT_ROUTE => "default route".to_owned(),
            destination => format!("route to `{destination}`"),
        }
    }

    /// What tells its step from the others of the same stage.
    pub fn item(&self) -> String {
        match self.destination {
            DEFAULT_ROUTE => self.table.to_string(),
            destination => format!("{} {destination}", self.table),
        }
    }

    /// The summary of an undo that puts the old route back.
    pub fn restore_summary(&self) -> String {
        format!("Give `{}` its {} back", self.table, self.name())
    }

    /// The op that changes the route's target.
    pub fn op(&self, from: &NextHop, to: &NextHop) -> SetRoute {
        SetRoute {
            vpc: Ref::Existing(self.vpc.clone()),
            table: Ref::Existing(self.table.clone()),
            destination: self.destination.to_owned(),
            from: from.clone(),
            to: to.clone(),
        }
    }
}
