//! What Inspect reads about whose a resource is, where its tags do not tell.

use stepback_action::Context;
use stepback_lookup::{made_here, stacks_owning};
use stepback_model::error::Result;
use stepback_model::facts::{DEFAULT_ROUTE, Facts, NAT64_ROUTE};
use stepback_model::request::{Goal, Request};
use stepback_model::tags::Manager;

pub async fn read(cx: &Context, request: &Request, facts: &mut Facts) -> Result<()> {
    if !request.common.allow_managed {
        let parts = untagged_parts(&request.goal, facts);
        let owners = stacks_owning(cx, &Vec::from_iter(parts.iter().map(|(id, kind)| (id.as_str(), *kind)))).await?;
        facts.untagged_owners = owners.into_iter().map(|(id, stack)| (id, Manager::Stack(stack))).collect();
    }
    if matches!(request.goal, Goal::EgressDisable(_) | Goal::EipRelease(_)) {
        let addresses = facts.addresses.iter().map(|address| (address.id.as_str(), &address.marks));
        let gateways = facts.gateways.iter().map(|gateway| (gateway.id.as_str(), &gateway.marks));
        for (id, marks) in addresses.chain(gateways).filter(|(_, marks)| marks.made_by_stepback()) {
            if !made_here(cx, id, marks).await? {
                facts.made_elsewhere.insert(id.to_owned());
            }
        }
    }
    Ok(())
}

/// The routes and associations that the request may alter, each with its type in CloudFormation.
fn untagged_parts(goal: &Goal, facts: &Facts) -> Vec<(String, &'static str)> {
    let mut parts = Vec::new();
    let holders = goal.addresses().iter().flat_map(|selector| facts.addresses_matching(selector));
    let seats = facts.targets.iter().filter_map(|target| target.seat.as_ref());
    let displaced = seats.flat_map(|seat| facts.addresses.iter().filter(|address| address.is_on(seat)));
    // A failover must not wait for CloudFormation.
    if !matches!(goal, Goal::EipAttach(attach) if attach.from.is_some()) {
        let held = holders.chain(displaced).filter(|address| address.seat().is_some());
        parts.extend(held.filter_map(|address| Some((address.association.clone()?, "AWS::EC2::EIPAssociation"))));
    }
    for subnet in goal.subnets() {
        let Some(table) = facts.network.as_ref().and_then(|network| network.table_of(subnet)) else { continue };
        let is_moved = matches!(goal, Goal::SubnetRoute(_));
        if is_moved || table.subnets.len() > 1 || table.main {
            parts.extend(table.association(subnet).map(|id| (id.to_owned(), "AWS::EC2::SubnetRouteTableAssociation")));
        }
        let routes = [DEFAULT_ROUTE, NAT64_ROUTE].into_iter().filter(|destination| table.route(destination).is_some());
        parts.extend(
            routes
                .filter(|_| !is_moved && !table.main)
                .map(|destination| (table.route_id(destination), "AWS::EC2::Route")),
        );
    }
    parts.sort();
    parts.dedup();
    parts
}
