//! Plans `network-delete`.

use std::collections::BTreeMap;

use serde_json::json;

use super::draft::{Draft, in_order};
use super::network_create::{check_own, find_vpc};
use crate::effect::Resource;
use crate::facts::{Gateway, Holder, Network, RouteOrigin};
use crate::inventory::{Inventory, Item, Presence};
use crate::network_op::{Attachment, AwaitVacancy, DeletePart, RevokeRules};
use crate::op::{Ref, SetRoute};
use crate::plan::{State, Step};
use crate::request::{Doomed, NetworkDelete};
use crate::tags::{Manager, Marks};
use crate::text::listed;
use crate::time::Seconds;

/// AWS takes up to 20 minutes to remove a deleted Lambda function's interfaces.
const LONGEST_LINGERING: Seconds = Seconds::minutes(30);

pub fn plan<'a>(draft: &mut Draft<'a>, inventory: &'a Inventory, goal: &NetworkDelete) {
    let vpc = match &goal.doomed {
        Doomed::Name(name) => find_vpc(draft, inventory, name),
        Doomed::VpcId(id) => inventory.item(id.as_str()),
        Doomed::GatewayId(id) => return plan_gateway(draft, inventory, id),
    };
    let (Some(vpc), Some(network)) = (vpc, &draft.facts.network) else { return };
    check_own(draft, vpc);
    if vpc.is_default {
        draft.refuse(
            "DefaultVpc",
            format!("`{}` is the region's default VPC", vpc.id),
            "Delete it by hand, if it really should go",
        );
    }
    draft.deletes(&vpc.id, &vpc.marks);
    draft.check_swept(&vpc.id, &vpc.marks);
    name_obstacles(draft, inventory, network);
    for (part, stack) in &inventory.stack_parts {
        draft.alters(part, &Marks { managed_by: Some(Manager::Stack(stack.clone())), ..Marks::default() });
    }

    let gateways: Vec<&Gateway> =
        in_order(&draft.facts.gateways, |gateway| &gateway.id).filter(|gateway| gateway.is_live()).collect();
    let listed = |resource, state| {
        inventory.of(resource).into_iter().map(move |item| (state, &*item.id, &item.marks, item.is_default))
    };
    let parts: Vec<(State, &str, &Marks, bool)> = (in_order(&network.subnets, |subnet| &subnet.id))
        .map(|subnet| (State::DeleteSubnet, subnet.id.as_str(), &subnet.marks, false))
        .chain(
            in_order(&network.tables, |table| &table.id)
                .map(|table| (State::DeleteRouteTable, table.id.as_str(), &table.marks, table.main)),
        )
        .chain(listed(Resource::GatewayEndpoint, State::DeleteEndpoint))
        .chain(listed(Resource::EgressOnlyGateway, State::DeleteEgressOnlyGateway))
        .chain(listed(Resource::SecurityGroup, State::DeleteSecurityGroup))
        .chain(listed(Resource::NetworkAcl, State::DeleteNetworkAcl))
        .chain(listed(Resource::InternetGateway, State::DeleteInternetGateway))
        .collect();
    let ids = parts.iter().filter(|(.., is_default)| !is_default).map(|(_, id, ..)| *id);
    let ids = ids.chain(gateways.iter().map(|gateway| gateway.id.as_str())).map(str::to_owned).collect();
    let summary = format!("Wait up to {LONGEST_LINGERING} for what AWS is still removing from `{}`", vpc.id);
    let vacancy = AwaitVacancy { vpc: network.vpc.clone(), parts: ids, timeout: LONGEST_LINGERING };
    draft.add(Step::new(State::AwaitVacancy, None, summary, vacancy.clone()));
    gateways.iter().for_each(|gateway| delete_routes(draft, network, gateway));
    if draft.plan.steps.len() > 1 || draft.common.rollback_alarms.is_some() {
        draft.add(Step::new(
            State::AwaitVacancyAgain,
            None,
            format!("Check once more that nothing has come into `{}` or claimed it", vpc.id),
            vacancy,
        ));
    }
    for gateway in &gateways {
        draft.check_swept_with(&gateway.id, &gateway.marks, vpc);
        draft.delete_nat_gateway(&network.vpc, gateway);
    }
    revoke_rules(draft, inventory);
    for (state, id, marks, is_default) in parts {
        draft.check_swept_with(id, marks, vpc);
        if is_default {
            draft.check_unprotected(id, marks);
            continue;
        }
        draft.deletes(id, marks);
        if state == State::DeleteInternetGateway {
            let op = Attachment { gateway: Ref::Existing(id.to_owned()), vpc: Ref::Existing(network.vpc.clone()) };
            draft.add(Step::new(State::DetachInternetGateway, Some(id), format!("Detach `{id}`"), op).irreversible());
        }
        delete(draft, state, id);
    }
    let summary = format!("Delete `{}` with its main route table, default security group and default ACL", vpc.id);
    draft.add(Step::new(State::DeleteVpc, None, summary, DeletePart::Existing(vpc.id.clone())).irreversible());
    draft.plan.outputs = json!({ "vpc_id": vpc.id, "kept_ips": kept_ips(draft) });
}

fn delete(draft: &mut Draft<'_>, state: State, id: &str) {
    draft.add(Step::new(state, Some(id), format!("Delete `{id}`"), DeletePart::Existing(id.to_owned())).irreversible());
}

fn name_obstacles(draft: &mut Draft<'_>, inventory: &Inventory, network: &Network) {
    let mut by_owner: BTreeMap<String, Vec<&Item>> = BTreeMap::new();
    for item in in_order(&inventory.items, |item| &item.id).filter(|item| item.is_obstacle()) {
        if item.presence == Presence::Going {
            draft.warn(format!("AWS is still removing {}", item.as_obstacle()));
        } else {
            by_owner.entry(item.as_obstacle()).or_default().push(item);
        }
    }
    for (owner, items) in by_owner {
        let interfaces: Vec<_> =
            items.iter().filter(|item| item.resource == Resource::Interface && item.user.is_some()).collect();
        let through = match interfaces[..] {
            [] => String::new(),
            _ => format!(", through {}", listed(interfaces.iter().take(8).map(|item| &item.id))),
        };
        let hint = match items.iter().find_map(|item| item.other_owner(draft.account)) {
            Some(account) => format!("Have account {account} delete or move that first"),
            None => "Delete or move that first".to_owned(),
        };
        draft.refuse("DependencyViolation", format!("`{}` is in use by {owner}{through}", network.vpc), hint);
    }
    for user in in_order(&inventory.items, |item| (item.resource, &item.id)).filter(|item| item.is_subnet_user()) {
        let hint = match user.resource {
            Resource::ComputeEnvironment => "Move or delete it first, with `batch-replace` or `batch-delete`",
            _ => "Give it other subnets, or delete it first",
        };
        draft.refuse("DependencyViolation", format!("The {user} is set up to use {}", listed(&user.uses)), hint);
    }
    let vpc_owner = inventory.item(network.vpc.as_str()).and_then(|vpc| vpc.owner.as_deref()).unwrap_or(draft.account);
    for group in inventory.of(Resource::SecurityGroup) {
        if let Some(owner) = group.other_owner(vpc_owner) {
            let message = format!("`{}` is shared with account {owner}, which has {group} in it", network.vpc);
            draft.refuse("DependencyViolation", message, "Have that account delete it first");
        }
    }
    if inventory.more_obstacles > 0 {
        let message = format!("`{}` has {} more blockers", network.vpc, inventory.more_obstacles);
        draft.refuse("DependencyViolation", message, "Remove those named here, and plan again");
    }
    for table in network.tables.iter().filter(|table| table.serves_gateway) {
        let message = format!("Route table `{}` is associated with a gateway", table.id);
        draft.refuse("DependencyViolation", message, "Remove that edge association first");
    }
}

/// No route may be left pointing at a gateway that is being deleted.
fn delete_routes(draft: &mut Draft<'_>, network: &Network, gateway: &Gateway) {
    let mut routes: Vec<_> =
        network.routes_to(gateway.id.as_str()).filter(|(_, route)| route.origin != RouteOrigin::Learned).collect();
    routes.sort_by_key(|(table, route)| (&table.id, &route.destination));
    for (table, route) in routes {
        let (id, destination, target) = (&table.id, &route.destination, Some(Ref::Existing(route.target.clone())));
        let set = |from, to| SetRoute {
            vpc: Ref::Existing(network.vpc.clone()),
            table: Ref::Existing(id.clone()),
            destination: destination.clone(),
            from,
            to,
        };
        let summary = format!("Delete the route to `{destination}` from `{id}`");
        let step =
            Step::new(State::DeleteRoute, Some(&format!("{id} {destination}")), summary, set(target.clone(), None));
        draft.add(step.undone_by(
            State::UndoDeleteRoute,
            format!("Give `{id}` its route to `{destination}` back"),
            set(None, target),
        ));
    }
}

fn revoke_rules(draft: &mut Draft<'_>, inventory: &Inventory) {
    let mut by_group: BTreeMap<(bool, &String), Vec<String>> = BTreeMap::new();
    for rule in in_order(&inventory.rules, |rule| &rule.id) {
        by_group.entry((rule.is_egress, &rule.group)).or_default().push(rule.id.clone());
    }
    for ((is_egress, group), rules) in by_group {
        let (state, which) =
            if is_egress { (State::RevokeEgress, "outbound") } else { (State::RevokeIngress, "inbound") };
        let summary = format!("Revoke the {which} rules of `{group}` that name other groups");
        draft.add(Step::new(state, Some(group), summary, RevokeRules { group: group.clone(), rules }).irreversible());
    }
}

/// Partners may allow-list a gateway's address, so it outlives the gateway.
fn kept_ips(draft: &mut Draft<'_>) -> Vec<String> {
    let is_doomed = |id: &str| draft.plan.steps.iter().any(|step| step.key().item() == Some(id));
    let freed = draft
        .facts
        .addresses
        .iter()
        .filter(|address| matches!(&address.holder, Some(Holder::Gateway(id)) if is_doomed(id.as_str())));
    let mut ips: Vec<String> = freed.filter_map(|address| Some(address.ip?.to_string())).collect();
    ips.sort();
    if !ips.is_empty() {
        draft.warn(format!(
            "These addresses stay allocated, and billed, until `eip-release` releases them: {}",
            listed(&ips)
        ));
    }
    ips
}

fn plan_gateway(draft: &mut Draft<'_>, inventory: &Inventory, id: &str) {
    let facts = draft.facts;
    if let Some(gateway) = inventory.item(id) {
        if let Some(vpc) = gateway.vpcs.first() {
            draft.refuse(
                "DependencyViolation",
                format!("`{id}` is attached to `{vpc}`"),
                "Detach it first, or delete the whole network",
            );
        }
        draft.check_swept(id, &gateway.marks);
        draft.deletes(id, &gateway.marks);
        delete(draft, State::DeleteInternetGateway, id);
    } else if let Some((gateway, network)) =
        facts.gateway(id).filter(|gateway| gateway.is_live()).zip(facts.network.as_ref())
    {
        for (table, route) in network.routes_to(id) {
            let message = format!("`{id}` carries the route to `{}` in `{}`", route.destination, table.id);
            draft.refuse("DependencyViolation", message, "Remove the route first, as `egress-disable` does");
        }
        draft.check_swept(id, &gateway.marks);
        if let Some(vpc) = inventory.item(network.vpc.as_str()) {
            check_own(draft, vpc);
            draft.check_expired(&vpc.id, &vpc.marks);
        }
        draft.delete_nat_gateway(&network.vpc, gateway);
        draft.plan.outputs = json!({ "vpc_id": network.vpc, "kept_ips": kept_ips(draft) });
    }
}
