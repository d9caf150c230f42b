//! Creates a VPC, a subnet or an internet gateway. None of these calls takes a token.

use aws_sdk_ec2::types::ResourceType;
use stepback_action::{Look, Permission, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{AVAILABLE, Effect, Resource, UNKNOWN_ID};
use stepback_model::error::Result;
use stepback_model::ids::StepKey;
use stepback_model::inventory::Item;
use stepback_model::{network_op as op, tags};

use crate::read::{listing, routing};
use crate::{ec2, iam, required_id, tagging};

pub struct CreateVpc;
pub struct CreateSubnet;
pub struct CreateInternetGateway;

/// All that carry the tags of this step.
pub async fn made_by(turn: &Turn<'_>, resource: Resource, step: &StepKey) -> Result<Vec<Item>> {
    let mut found = listing::by_tag(turn.cx, resource, tags::CHANGE, turn.change.subject().as_str()).await?;
    found.retain(|item| turn.made(step, &item.marks));
    Ok(found)
}

fn created(resource: Resource, id: Option<&str>) -> Result<Record> {
    Ok(Record::made(Effect::created(resource, required_id(id)?, AVAILABLE)))
}

async fn look(turn: &Turn<'_>, resource: Resource) -> Result<Look<()>> {
    let earlier = if turn.is_in_doubt() { made_by(turn, resource, &turn.job.task.key).await? } else { Vec::new() };
    Ok(match earlier.first() {
        Some(item) => Look::Made(created(resource, Some(&item.id))?),
        None => Look::Due((), Record::of([Effect::created(resource, UNKNOWN_ID, AVAILABLE)])),
    })
}

impl Write for CreateVpc {
    const SPEC: Spec = Spec::new("CreateVpc", "Creates a VPC, or adopts the one whose reply was lost")
        .writes("ec2:CreateVpc", &[iam::created(&["vpc/*"])])
        .needs(&[iam::tag_during("CreateVpc"), listing::VPC_PERMISSIONS]);
    const LACKS_TOKEN: bool = true;
    type Op = op::CreateVpc;
    type Call = ();

    async fn look(turn: &Turn<'_>, _: &Self::Op) -> Result<Look<()>> {
        look(turn, Resource::Vpc).await
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), record: &mut Record) -> Result<()> {
        let tags = tagging::named(turn, ResourceType::Vpc, Some(&op.name));
        let reply = ec2(turn.cx)
            .create_vpc()
            .cidr_block(op.cidr.to_string())
            .tag_specifications(tags)
            .send()
            .await
            .classify()?;
        *record = created(Resource::Vpc, reply.vpc().and_then(|vpc| vpc.vpc_id()))?;
        Ok(())
    }
}

impl Write for CreateSubnet {
    const SPEC: Spec = Spec::new("CreateSubnet", "Creates a subnet, or adopts the one whose reply was lost")
        .writes("ec2:CreateSubnet", &[iam::created(&["subnet/*"]), iam::any(&["vpc/*"])])
        .needs(&[iam::tag_during("CreateSubnet"), routing::SUBNET_PERMISSIONS]);
    const LACKS_TOKEN: bool = true;
    type Op = op::CreateSubnet;
    type Call = ();

    async fn look(turn: &Turn<'_>, _: &Self::Op) -> Result<Look<()>> {
        look(turn, Resource::Subnet).await
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), record: &mut Record) -> Result<()> {
        let call = ec2(turn.cx).create_subnet().vpc_id(&turn.resolve(&op.vpc)?).cidr_block(op.cidr.to_string());
        let tags = tagging::named(turn, ResourceType::Subnet, Some(&op.name));
        let reply = call.availability_zone(&op.zone).tag_specifications(tags).send().await.classify();
        // The block may be taken by what an earlier, unanswered call made.
        let was_repeated = turn.entry().is_some_and(|entry| entry.unanswered > 1);
        let reply = reply.map_err(crate::not_ready_on(if was_repeated { &["InvalidSubnet.Conflict"] } else { &[] }))?;
        *record = created(Resource::Subnet, reply.subnet().and_then(|subnet| subnet.subnet_id()))?;
        Ok(())
    }
}

impl Write for CreateInternetGateway {
    const SPEC: Spec =
        Spec::new("CreateInternetGateway", "Creates an internet gateway, or adopts the one whose reply was lost")
            .writes("ec2:CreateInternetGateway", &[iam::created(&["internet-gateway/*"])])
            .needs(&[iam::tag_during("CreateInternetGateway"), Permission::reads(&["ec2:DescribeInternetGateways"])]);
    const LACKS_TOKEN: bool = true;
    type Op = op::CreateInternetGateway;
    type Call = ();

    async fn look(turn: &Turn<'_>, _: &Self::Op) -> Result<Look<()>> {
        look(turn, Resource::InternetGateway).await
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), record: &mut Record) -> Result<()> {
        let tags = tagging::named(turn, ResourceType::InternetGateway, Some(&op.name));
        let reply = ec2(turn.cx).create_internet_gateway().tag_specifications(tags).send().await.classify()?;
        *record = created(
            Resource::InternetGateway,
            reply.internet_gateway().and_then(|gateway| gateway.internet_gateway_id()),
        )?;
        Ok(())
    }
}
