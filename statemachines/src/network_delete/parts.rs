//! The parts of a VPC that are deleted with it.

use std::collections::BTreeMap;

use stepback_core::{Draft, NewStep, Stage, in_order};
use stepback_ec2::Resource;
use stepback_ec2::actions::{Attachment, DeletePart, RevokeRules, SetRoute};
use stepback_ec2::facts::{Facts, Gateway, Inventory, Item, Network, RouteOrigin};
use stepback_model::op::Ref;
use stepback_model::tags::Marks;

use super::stages::Stages;
use crate::{deletion, routing};

/// Any part of a VPC other than a NAT gateway.
pub struct Part<'a> {
    pub id: &'a str,
    /// Whether it goes by itself when the VPC does, as the main route table does.
    pub is_default: bool,
    marks: &'a Marks,
    stage: Stage<DeletePart>,
}

/// All parts of the VPC, in the order in which a plan lists them.
pub fn all<'a>(stages: &Stages, inventory: &'a Inventory, network: &'a Network) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    let mut add = |stage, id, marks, is_default| parts.push(Part { id, is_default, marks, stage });
    for subnet in in_order(&network.subnets, |subnet| &subnet.id) {
        add(stages.delete_subnet, subnet.id.as_str(), &subnet.marks, false);
    }
    for table in in_order(&network.tables, |table| &table.id) {
        add(stages.delete_route_table, table.id.as_str(), &table.marks, table.main);
    }
    for (resource, stage) in [
        (Resource::GatewayEndpoint, stages.delete_endpoint),
        (Resource::EgressOnlyGateway, stages.delete_egress_only_gateway),
        (Resource::SecurityGroup, stages.delete_security_group),
        (Resource::NetworkAcl, stages.delete_network_acl),
        (Resource::InternetGateway, stages.delete_internet_gateway),
    ] {
        for item in inventory.of(resource) {
            add(stage, &item.id, &item.marks, item.is_default);
        }
    }
    parts
}

impl Part<'_> {
    /// Checks that the part may go, and adds the steps that it needs.
    pub fn delete(&self, draft: &mut Draft<'_, Facts>, stages: &Stages, vpc: &Item) {
        let Self { id, is_default, marks, stage } = *self;
        check_expires_with(draft, vpc, id, marks);
        if is_default {
            draft.check_unmanaged(format_args!("`{id}`"), marks.managed_by.as_ref());
            return draft.check_unprotected(id, marks);
        }
        draft.deletes(id, marks);
        if stage.name() == stages.delete_internet_gateway.name() {
            let op = Attachment { gateway: Ref::Existing(id.to_owned()), vpc: Ref::Existing(vpc.id.as_str().into()) };
            draft.add(stages.detach_internet_gateway.step(Some(id), format!("Detach `{id}`"), op));
        }
        draft.add(deletion_step(stage, id));
    }
}

pub fn deletion_step(stage: Stage<DeletePart>, id: &str) -> NewStep {
    stage.step(Some(id), format!("Delete `{id}`"), DeletePart::Existing(id.to_owned()))
}

/// Keeps the janitor from deleting a part whose own expiry differs from the VPC's, and has not passed.
pub fn check_expires_with(draft: &mut Draft<'_, Facts>, vpc: &Item, id: &str, marks: &Marks) {
    if marks.expires_by() != vpc.marks.expires_by() {
        deletion::check_expired(draft, id, marks);
    }
}

/// Deletes the routes to a NAT gateway, so that none is left pointing at it while it is being deleted.
pub fn delete_routes_to(draft: &mut Draft<'_, Facts>, stages: &Stages, network: &Network, gateway: &Gateway) {
    let mut routes: Vec<_> =
        network.routes_to(gateway.id.as_str()).filter(|(_, route)| route.origin != RouteOrigin::Learned).collect();
    routes.sort_by_key(|(table, route)| (&table.id, &route.destination));
    for (table, route) in routes {
        let (id, destination) = (&table.id, &route.destination);
        let (vpc, table) = (Ref::Existing(network.vpc.clone()), Ref::Existing(id.clone()));
        let from = Some(Ref::Existing(route.target.clone()));
        let op = SetRoute { vpc, table, destination: destination.clone(), from, to: None };
        let summary = format!("Delete the route to `{destination}` from `{id}`");
        let undo_summary = format!("Give `{id}` its route to `{destination}` back");
        draft.add(routing::route_step(stages.delete_route, &format!("{id} {destination}"), op, summary, undo_summary));
    }
}

/// Revokes the rules by which security groups name each other. EC2 deletes no group that a rule still names.
pub fn revoke_rules(draft: &mut Draft<'_, Facts>, stages: &Stages) {
    let mut by_group: BTreeMap<(bool, &String), Vec<String>> = BTreeMap::new();
    for rule in in_order(&draft.facts.inventory.rules, |rule| &rule.id) {
        by_group.entry((rule.is_egress, &rule.group)).or_default().push(rule.id.clone());
    }
    for ((is_egress, group), rules) in by_group {
        let (stage, which) =
            if is_egress { (stages.revoke_egress, "outbound") } else { (stages.revoke_ingress, "inbound") };
        let summary = format!("Revoke the {which} rules of `{group}` that name other groups");
        draft.add(stage.step(Some(group), summary, RevokeRules { group: group.clone(), rules }));
    }
}
