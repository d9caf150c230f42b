//! Plans `network-delete`: wait until the VPC is empty, delete its parts, and delete the VPC last.

use serde_json::json;
use stepback_core::{Draft, in_order};
use stepback_ec2::NetworkSelector;
use stepback_ec2::actions::{AwaitVacancyOp, DeletePart};
use stepback_ec2::facts::{Facts, Gateway, Holder, Item, Network};
use stepback_model::tags::{Manager, Marks};
use stepback_model::text::listed;
use stepback_model::time::Seconds;

use super::fields::NetworkDelete;
use super::stages::Stages;
use super::{obstacles, parts};
use crate::{deletion, networks};

/// AWS takes up to 20 minutes to remove the interfaces of a deleted Lambda function.
const LONGEST_LINGERING: Seconds = Seconds::minutes(30);

pub fn plan(draft: &mut Draft<'_, Facts>, stages: &Stages, request: &NetworkDelete) {
    let facts = draft.facts;
    let vpc = match &request.network {
        NetworkSelector::Name(name) => networks::find_vpc(draft, name),
        NetworkSelector::VpcId(id) => facts.inventory.item(id.as_str()),
        NetworkSelector::GatewayId(id) => return delete_gateway(draft, stages, id),
    };
    if let (Some(vpc), Some(network)) = (vpc, &facts.network) {
        check_deletable(draft, vpc, network);
        delete_vpc(draft, stages, vpc, network);
    }
}

fn check_deletable(draft: &mut Draft<'_, Facts>, vpc: &Item, network: &Network) {
    networks::check_own_vpc(draft, vpc);
    if vpc.is_default {
        let message = format!("`{}` is the region's default VPC", vpc.id);
        draft.refuse("DefaultVpc", message, "Delete it by hand, if it really should go");
    }
    draft.deletes(&vpc.id, &vpc.marks);
    deletion::check_expiry_unchanged(draft, &vpc.id, &vpc.marks);
    obstacles::check(draft, vpc, network);
    for (part, stack) in &draft.facts.inventory.stack_parts {
        draft.alters(part, &Marks { managed_by: Some(Manager::Stack(stack.clone())), ..Marks::default() });
    }
}

fn delete_vpc(draft: &mut Draft<'_, Facts>, stages: &Stages, vpc: &Item, network: &Network) {
    let (facts, id) = (draft.facts, &vpc.id);
    let gateways: Vec<&Gateway> =
        in_order(&facts.gateways, |gateway| &gateway.id).filter(|gateway| gateway.is_live()).collect();
    let parts = parts::all(stages, &facts.inventory, network);

    let expected = parts.iter().filter(|part| !part.is_default).map(|part| part.id.to_owned());
    let expected = expected.chain(gateways.iter().map(|gateway| gateway.id.to_string())).collect();
    let vacancy = AwaitVacancyOp { vpc: network.vpc.clone(), parts: expected, timeout: LONGEST_LINGERING };
    let summary = format!("Wait up to {LONGEST_LINGERING} for what AWS is still removing from `{id}`");
    draft.add(stages.await_vacancy.step(None, summary, vacancy.clone()));
    for gateway in &gateways {
        parts::delete_routes_to(draft, stages, network, gateway);
    }
    let deletes_routes = draft.plan.steps.iter().any(|step| stages.delete_route.runs(step.key()));
    if deletes_routes || draft.common.rollback_alarms.is_some() || !draft.common.verify.is_empty() {
        let summary = format!("Check once more that nothing has come into `{id}` or claimed it");
        draft.add(stages.await_vacancy_again.step(None, summary, vacancy));
    }

    for gateway in &gateways {
        parts::check_expires_with(draft, vpc, gateway.id.as_str(), &gateway.marks);
        networks::delete_gateway(draft, stages.delete_nat_gateway, &network.vpc, gateway);
    }
    parts::revoke_rules(draft, stages);
    for part in &parts {
        part.delete(draft, stages, vpc);
    }
    let summary = format!("Delete `{id}` with its main route table, default security group and default ACL");
    draft.add(stages.delete_vpc.step(None, summary, DeletePart::Existing(id.clone())));
    draft.plan.outputs = json!({ "vpc_id": id, "kept_ips": keep_addresses(draft, &gateways) });
}

/// Deletes one detached internet gateway, or one NAT gateway that no route uses.
fn delete_gateway(draft: &mut Draft<'_, Facts>, stages: &Stages, id: &str) {
    let facts = draft.facts;
    let nat_gateway = facts.gateway(id).filter(|gateway| gateway.is_live());
    if let Some(gateway) = facts.inventory.item(id) {
        if let Some(vpc) = gateway.vpcs.first() {
            let hint = "Detach it first, or delete the whole network";
            obstacles::refuse(draft, format!("`{id}` is attached to `{vpc}`"), hint);
        }
        deletion::check_expiry_unchanged(draft, id, &gateway.marks);
        draft.deletes(id, &gateway.marks);
        draft.add(parts::deletion_step(stages.delete_internet_gateway, id));
    } else if let (Some(gateway), Some(network)) = (nat_gateway, &facts.network) {
        for (table, route) in network.routes_to(id) {
            let message = format!("`{id}` carries the route to `{}` in `{}`", route.destination, table.id);
            obstacles::refuse(draft, message, "Remove the route first, as `egress-disable` does");
        }
        deletion::check_expiry_unchanged(draft, id, &gateway.marks);
        if let Some(vpc) = facts.inventory.item(network.vpc.as_str()) {
            networks::check_own_vpc(draft, vpc);
            deletion::check_expired(draft, &vpc.id, &vpc.marks);
        }
        networks::delete_gateway(draft, stages.delete_nat_gateway, &network.vpc, gateway);
        draft.plan.outputs = json!({ "vpc_id": network.vpc, "kept_ips": keep_addresses(draft, &[gateway]) });
    }
}

/// The IPs of the `deleted` gateways. Partners may have allow-listed them, so they stay, and the plan says so.
fn keep_addresses(draft: &mut Draft<'_, Facts>, deleted: &[&Gateway]) -> Vec<String> {
    let is_deleted = |holder: &Holder| deleted.iter().any(|gateway| *holder == Holder::Gateway(gateway.id.clone()));
    let freed = draft.facts.addresses.iter().filter(|address| address.holder.as_ref().is_some_and(is_deleted));
    let mut ips: Vec<String> = freed.filter_map(|address| Some(address.ip?.to_string())).collect();
    ips.sort();
    if !ips.is_empty() {
        let ips = listed(&ips);
        draft.warn(format!("These addresses stay allocated, and billed, until `eip-release` releases them: {ips}"));
    }
    ips
}
