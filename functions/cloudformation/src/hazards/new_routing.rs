//! The routes and associations that an update adds, where they clash with those that somebody else has made.

use std::collections::BTreeSet;

use stepback_ec2::facts::{Network, Route, RouteOrigin};
use stepback_ec2::losses;
use stepback_model::error::Error;

use super::{Hazard, StackUpdate};
use crate::changes::{ResourceAction, ResourceChange};

impl StackUpdate<'_> {
    pub(super) fn hazards_of_new_routing(
        &self,
        owned: &BTreeSet<String>,
        network: &Network,
        change: &ResourceChange,
    ) -> Vec<Hazard> {
        let name = self.stack.short();
        let table = |id: &str| network.tables.iter().find(|table| table.id.as_str() == id);
        let taken = |what: String, hint: &str| {
            let reason =
                Error::conflict("AlreadyRouted", format!("Updating `{name}` would {change} and fail, because {what}"));
            vec![Hazard::of(change, reason.hint(hint))]
        };
        if let Some((id, destination)) = change.route.as_ref().filter(|_| change.action == ResourceAction::Add)
            && table(id)
                .and_then(|own| own.route(destination))
                .is_some_and(|route| route.origin == RouteOrigin::Created)
        {
            return taken(format!("`{id}` already has a route to `{destination}`"), "Remove that route first");
        }
        let Some((subnet, new)) = &change.association else { return Vec::new() };
        let id = subnet.as_str().into();
        let Some(old) = network.subnet(&id).and_then(|_| network.table_of(&id)) else { return Vec::new() };
        if let Some(association) = old.association(&id) {
            let what = format!("`{subnet}` is already associated with `{}`", old.id);
            return if owned.contains(association) {
                Vec::new()
            } else {
                taken(what, "Put the subnet back on the main route table first")
            };
        }
        // The subnet leaves the main table, so it keeps only the routes that the stack's table has too.
        let is_kept = |route: &Route| {
            let is_added = |other: &ResourceChange| {
                other.route.as_ref().is_some_and(|(own, to)| own == new && *to == route.destination)
            };
            table(new).is_some_and(|own| own.route(&route.destination).is_some())
                || self.changes.iter().any(is_added)
                || (route.is_for_gateway_endpoint() && owned.contains(route.target.as_str()))
        };
        let lose = |Route { destination, target, .. }: &Route| {
            let what = format!(
                "Updating `{name}` would {change}, \
                 and `{subnet}` would lose its route to `{destination}` through `{target}`"
            );
            let workaround = "Add that route to the stack's template first";
            Hazard::of(change, Error::loss(losses::name::route(subnet, destination), what, workaround))
        };
        old.routes
            .iter()
            .filter(|route| route.origin != RouteOrigin::Table && !route.blackhole && !is_kept(route))
            .map(lose)
            .collect()
    }
}
