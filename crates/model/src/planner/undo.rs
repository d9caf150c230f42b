//! Whether a finished change can still be undone.

use std::collections::BTreeSet;

use super::undo_ground;
use crate::effect::{Attribute, Effect, Resource, Slot};
use crate::error::Error;
use crate::facts::{Facts, Holder, Route, RouteOrigin};
use crate::inventory::Item;
use crate::journal::{Journal, Status};
use crate::op::Op;
use crate::plan::{Plan, PlanView, StepView, Task};
use crate::tags::Marks;

pub fn undo_view(plan: &Plan, journal: &Journal) -> PlanView {
    let step = |task: &Task| StepView {
        step: task.key.clone(),
        summary: task.summary.clone(),
        undo: Vec::new(),
        irreversible: false,
    };
    let steps = plan.pending_undos(journal).map(|task| StepView {
        irreversible: matches!(
            task.op,
            Op::ReleaseAddress(_)
                | Op::DeleteNatGateway(_)
                | Op::DeleteRouteTable(_)
                | Op::DeleteEnvironment(_)
                | Op::DeletePart(_)
        ),
        ..step(task)
    });
    PlanView {
        steps: steps.collect(),
        monthly_cost_usd: (-plan.monthly_cost_cents) as f64 / 100.0,
        ..PlanView::default()
    }
}

/// Everything in the account that now depends on the change's work, or contradicts its undo.
/// `undone_first` is the work of a transaction's later steps, which will be gone by then.
pub fn undo_blockers(plan: &Plan, journal: &Journal, facts: &Facts, undone_first: &[Effect]) -> Vec<Error> {
    let written: Vec<&Effect> =
        journal.0.values().filter(|entry| entry.status != Status::Void).flat_map(|entry| &entry.effects).collect();
    let ours = || written.iter().copied().chain(undone_first);
    let wrote = |slot: Slot| ours().any(|effect| effect.slot == slot);
    let is_foreign = |slot: &Slot| {
        let mut own_values =
            ours().filter(|effect| effect.slot == *slot).flat_map(|effect| [&effect.before, &effect.after]);
        own_values.all(|value| slot.holds(value.as_deref(), facts) == Some(false))
    };
    let mut blockers = Vec::new();
    for effect in &written {
        if effect.creates() {
            blockers.extend(
                dependants(&effect.slot, facts, &wrote)
                    .into_iter()
                    .map(|why| depends(format!("{} {why}", capitalised(&effect.slot)))),
            );
        } else if is_foreign(&effect.slot)
            && !blockers.iter().any(|known: &Error| known.message.contains(&effect.slot.to_string()))
        {
            let now = effect.slot.read(facts).flatten().map_or("gone".to_owned(), |value| format!("`{value}`"));
            let message = format!("The {} is now {now}, which this change did not set", effect.slot);
            blockers.push(
                Error::conflict("ChangedSince", message)
                    .hint("Put it back as the change left it, or write a new request"),
            );
        }
    }
    // What is missing now may be back once those have been undone.
    if undone_first.is_empty() {
        blockers.extend(undo_ground::obstacles(plan, journal, facts, &wrote));
    }
    blockers.extend(undo_ground::losses_of_releases(plan, journal, facts, &wrote));
    blockers.extend(super::environment::undo_losses(facts, undone_first));
    blockers
}

fn capitalised(slot: &Slot) -> String {
    let text = slot.to_string();
    text[..1].to_uppercase() + &text[1..]
}

fn depends(message: String) -> Error {
    Error::conflict("InUse", message).hint("Remove what depends on it first, or leave the change in place")
}

/// Why something that the change created cannot go.
fn dependants(created: &Slot, facts: &Facts, wrote: &impl Fn(Slot) -> bool) -> Vec<String> {
    let id = created.id.as_str();
    let wrote_route = |table: &str, destination: &str| {
        wrote(Slot::new(Resource::RouteTable, table, Attribute::Route { destination: destination.to_owned() }))
    };
    let mut reasons = Vec::new();
    let marks: Option<&Marks> = match created.resource {
        Resource::Address => facts.address(id).map(|address| {
            let is_ours = |holder: &Holder| match holder {
                Holder::Seat(_) => wrote(Slot::new(Resource::Address, id, Attribute::Holder)),
                Holder::Gateway(gateway) => wrote(Slot::new(Resource::NatGateway, gateway, Attribute::Existence)),
                Holder::Service(_) => false,
            };
            reasons.extend(
                address
                    .holder
                    .iter()
                    .filter(|holder| !is_ours(holder))
                    .map(|holder| format!("is now held by {holder}")),
            );
            &address.marks
        }),
        Resource::NatGateway => {
            facts.gateway(id).filter(|gateway| gateway.is_live()).map(|gateway| {
                let routes = facts.network.iter().flat_map(|network| network.routes_to(id));
                let others = routes.filter(|(table, route)| !wrote_route(table.id.as_str(), &route.destination));
                reasons.extend(others.map(|(table, route)| {
                    format!("now carries the route to `{}` in `{}`", route.destination, table.id)
                }));
                &gateway.marks
            })
        }
        Resource::RouteTable => facts.table(id).map(|table| {
            let subnets = table
                .subnets
                .iter()
                .filter(|(subnet, _)| !wrote(Slot::new(Resource::Subnet, subnet, Attribute::RouteTable)));
            reasons.extend(subnets.map(|(subnet, _)| format!("now routes `{subnet}`")));
            let is_linked = |route: &Route| {
                wrote(Slot::new(Resource::RouteTable, id, Attribute::RoutesFrom { source: route.target.to_string() }))
            };
            let added = table.routes.iter().filter(|route| {
                route.origin != RouteOrigin::Table && !wrote_route(id, &route.destination) && !is_linked(route)
            });
            reasons.extend(added.map(|route| format!("has gained a route to `{}`", route.destination)));
            reasons.extend(
                (table.main || table.serves_gateway).then(|| "now serves the whole VPC or a gateway".to_owned()),
            );
            &table.marks
        }),
        Resource::ComputeEnvironment => facts.batch.as_ref().and_then(|batch| {
            reasons.extend(super::batch::undo::dependants(id, batch, wrote));
            Some(&batch.environment(id)?.standing.marks)
        }),
        Resource::Vpc | Resource::Subnet | Resource::InternetGateway => {
            reasons.extend(
                occupants(created, facts, wrote).into_iter().map(|occupant| format!("is now in use by {occupant}")),
            );
            let subnet = facts.network.as_ref().and_then(|network| network.subnet(&id.into()));
            subnet.map(|subnet| &subnet.marks).or_else(|| Some(&facts.inventory.as_ref()?.item(id)?.marks))
        }
        _ => None,
    };
    reasons.extend(marks.filter(|marks| marks.protected).map(|_| "is tagged `stepback:protect`".to_owned()));
    reasons.extend(
        marks.and_then(|marks| marks.managed_by.as_ref()).map(|manager| format!("is now managed by {manager}")),
    );
    reasons
}

/// What has come into a part of a network since the change created it.
fn occupants(created: &Slot, facts: &Facts, wrote: &impl Fn(Slot) -> bool) -> BTreeSet<String> {
    let (Some(inventory), Some(network)) = (&facts.inventory, &facts.network) else { return BTreeSet::new() };
    let is_new = |resource, id: &str| !wrote(Slot::new(resource, id, Attribute::Existence));
    let is_within = |subnets: &[String]| created.resource == Resource::Vpc || subnets.contains(&created.id);
    if created.resource == Resource::InternetGateway {
        let routes =
            network.routes_to(&created.id).filter(|(table, _)| is_new(Resource::RouteTable, table.id.as_str()));
        return routes.map(|(table, _)| format!("a route in `{}`", table.id)).collect();
    }
    let items =
        inventory.items.iter().filter(|item| !item.vpcs.is_empty() && !item.is_default && is_within(&item.uses));
    let mut found: BTreeSet<String> =
        items.filter(|item| is_new(item.resource, &item.id)).map(Item::as_obstacle).collect();
    let gateways =
        facts.gateways.iter().filter(|gateway| is_within(&Vec::from_iter(gateway.subnet.as_ref().map(String::from))));
    found.extend(
        gateways
            .filter(|gateway| is_new(Resource::NatGateway, gateway.id.as_str()))
            .map(|gateway| format!("NAT gateway `{}`", gateway.id)),
    );
    if created.resource == Resource::Vpc {
        let subnets = network.subnets.iter().map(|subnet| Item::new(Resource::Subnet, &subnet.id));
        let tables =
            network.tables.iter().filter(|table| !table.main).map(|table| Item::new(Resource::RouteTable, &table.id));
        found.extend(subnets.chain(tables).filter(|part| is_new(part.resource, &part.id)).map(|part| part.to_string()));
    }
    found
}
