//! Plans `network-create`: keep the parts that exist, if they are as requested, and create the others.

use std::collections::BTreeSet;

use serde_json::{Map, json};
use stepback_core::Draft;
use stepback_ec2::actions::{Attachment, CreateInternetGatewayOp, CreateVpcOp, DeletePart, EnableDnsOp};
use stepback_ec2::facts::{Facts, Item, RouteTarget};
use stepback_ec2::ids::VpcId;
use stepback_ec2::{Quota, Resource};
use stepback_model::op::Ref;
use stepback_model::text::listed;

use super::fields::NetworkCreate;
use super::stages::Stages;
use super::subnets;
use crate::networks;

pub fn plan(draft: &mut Draft<'_, Facts>, stages: &Stages, request: &NetworkCreate) {
    let facts = draft.facts;
    let existing = networks::find_vpc(draft, &request.name);
    let network = existing.and(facts.network.as_ref());
    let vpc = match existing {
        Some(existing) => keep_vpc(draft, stages, request, existing),
        None => create_vpc(draft, stages, request),
    };

    let (mut subnet_ids, mut table_ids, mut missing) = (Map::new(), Map::new(), Vec::new());
    for wanted in &request.subnets {
        match network.and_then(|network| Some((network, subnets::find(draft, network, wanted)?))) {
            Some((network, subnet)) => {
                subnet_ids.insert(wanted.name.clone(), json!(subnet.id));
                table_ids.insert(wanted.name.clone(), json!(subnets::keep(draft, stages, network, wanted, subnet)));
            }
            None => missing.push(wanted),
        }
    }

    let gateway = match existing.and(facts.inventory.of(Resource::InternetGateway).first().copied()) {
        Some(attached) => {
            stages.expiry.keep(draft, Resource::InternetGateway, &attached.id, &attached.marks);
            Some(Ref::Existing(attached.id.as_str().into()))
        }
        None => missing.iter().any(|wanted| wanted.public).then(|| create_gateway(draft, stages, request, &vpc)),
    };

    if let Some(existing) = existing.filter(|_| !missing.is_empty()) {
        draft.alters(&existing.id, &existing.marks);
    }
    let scope = existing.map_or_else(|| Quota::scope_of_new_network(&request.name), |vpc| vpc.id.as_str().into());
    for wanted in missing {
        subnets::check_new(draft, network, wanted);
        draft.need(Quota::Subnets(scope.clone()));
        draft.need(Quota::RouteTables(scope.clone()));
        let (subnet, table) = subnets::create(draft, stages, &vpc, wanted, gateway.as_ref().filter(|_| wanted.public));
        subnet_ids.insert(wanted.name.clone(), json!(subnet));
        table_ids.insert(wanted.name.clone(), json!(table));
    }

    let names = network.iter().flat_map(|network| &network.subnets).filter_map(|subnet| subnet.marks.name.as_ref());
    let others: BTreeSet<_> = names.filter(|name| !subnet_ids.contains_key(*name)).collect();
    if !others.is_empty() {
        draft.warn(format!("The request does not name these subnets, which stay as they are: {}", listed(others)));
    }
    draft.plan.outputs =
        json!({ "vpc_id": vpc, "subnets": subnet_ids, "route_tables": table_ids, "internet_gateway_id": gateway });
}

/// Keeps the VPC that has the request's name. It is never altered to fit, so any difference refuses the request.
fn keep_vpc(draft: &mut Draft<'_, Facts>, stages: &Stages, request: &NetworkCreate, vpc: &Item) -> Ref<VpcId> {
    let (id, name) = (&vpc.id, &request.name);
    networks::check_own_vpc(draft, vpc);
    if let Some(cidr) = vpc.cidr.as_ref().filter(|cidr| **cidr != request.cidr.to_string()) {
        let message = format!("Network `{name}` (`{id}`) has the block `{cidr}`, not `{}`", request.cidr);
        draft.refuse("NetworkDiffers", message, subnets::MAKE_THEM_AGREE);
    }
    if draft.facts.inventory.dns.get(id) == Some(&false) {
        let message = format!("Network `{name}` (`{id}`) has DNS resolution or DNS host names turned off");
        draft.refuse("NetworkDiffers", message, "Turn both on with `aws ec2 modify-vpc-attribute`");
    }
    stages.expiry.keep(draft, Resource::Vpc, id, &vpc.marks);
    Ref::Existing(id.as_str().into())
}

/// Plans a new VPC, with DNS host names turned on.
fn create_vpc(draft: &mut Draft<'_, Facts>, stages: &Stages, request: &NetworkCreate) -> Ref<VpcId> {
    let (stage, NetworkCreate { name, cidr, .. }) = (stages.create_vpc, request);
    let op = CreateVpcOp { name: name.clone(), cidr: *cidr };
    let step = stage.step(None, format!("Create VPC `{name}` with `{cidr}`"), op);
    let undo = DeletePart::MadeBy(stage.key(None));
    let created = draft.add(step.undone_by(stage.undo, format!("Delete the new VPC `{name}`"), undo));
    draft.need(Quota::Vpcs);

    let vpc = Ref::made_by(&created);
    draft.add(stages.enable_dns.step(None, "Turn on DNS host names in the new VPC", EnableDnsOp { vpc: vpc.clone() }));
    let twins = DeletePart::TwinsOf(created);
    draft.add(stages.delete_vpc_twins.step(None, "Delete any second VPC that a lost reply left", twins));
    vpc
}

/// Plans a new internet gateway, attached to `vpc`.
fn create_gateway(
    draft: &mut Draft<'_, Facts>,
    stages: &Stages,
    request: &NetworkCreate,
    vpc: &Ref<VpcId>,
) -> Ref<RouteTarget> {
    let stage = stages.create_gateway;
    let step = stage.step(None, "Create an internet gateway", CreateInternetGatewayOp { name: request.name.clone() });
    let undo = DeletePart::MadeBy(stage.key(None));
    let created = draft.add(step.undone_by(stage.undo, "Delete the new internet gateway", undo));
    draft.need(Quota::InternetGateways);

    let (stage, attachment) = (stages.attach_gateway, Attachment { gateway: Ref::made_by(&created), vpc: vpc.clone() });
    let step = stage.step(None, "Attach the new internet gateway", attachment.clone());
    let step = step.needing([&created]).needing(vpc.maker());
    draft.add(step.undone_by(stage.undo, "Detach the new internet gateway", attachment));

    let summary = "Delete any second internet gateway that a lost reply left";
    draft.add(stages.delete_gateway_twins.step(None, summary, DeletePart::TwinsOf(created.clone())));
    Ref::made_by(&created)
}
