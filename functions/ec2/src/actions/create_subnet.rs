//! Creates a subnet. The call takes no token, so a lost reply can leave a twin.

use aws_sdk_ec2::types::ResourceType;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::error::Result;
use stepback_model::op::{Operation, Ref};

use crate::calls::{ec2, not_ready_on};
use crate::ids::{VpcId, Zone};
use crate::property::Resource;
use crate::read::routing;
use crate::{creation, iam, tagging};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateSubnetOp {
    pub vpc: Ref<VpcId>,
    pub name: String,
    pub cidr: Ipv4Net,
    pub zone: Zone,
}

impl Operation for CreateSubnetOp {
    const NAME: &str = "CreateSubnet";
}

pub struct CreateSubnet;

impl Write for CreateSubnet {
    const SPEC: Spec = Spec::new("CreateSubnet", "Creates a subnet, or adopts the one whose reply was lost")
        .writes("ec2:CreateSubnet", &[iam::created(&["subnet/*"]), iam::any(&["vpc/*"])])
        .needs(&[iam::tag_during("CreateSubnet"), routing::SUBNET_PERMISSIONS]);
    const NOT_IDEMPOTENT: bool = true;
    type Op = CreateSubnetOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, _: &Self::Op) -> Result<Look<()>> {
        creation::look(attempt, Resource::Subnet).await
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), written: &mut Written) -> Result<()> {
        let call = ec2(attempt.cx).create_subnet().vpc_id(&attempt.resolve(&op.vpc)?).cidr_block(op.cidr.to_string());
        let tags = tagging::named(attempt, ResourceType::Subnet, Some(&op.name));
        let reply = call.availability_zone(&op.zone).tag_specifications(tags).send().await.classify();
        // The block may be taken by what an earlier, unanswered call made.
        let was_repeated = attempt.entry().is_some_and(|entry| entry.unanswered > 1);
        let reply = reply.map_err(not_ready_on(if was_repeated { &["InvalidSubnet.Conflict"] } else { &[] }))?;
        *written = creation::made(Resource::Subnet, reply.subnet().and_then(|subnet| subnet.subnet_id()))?;
        Ok(())
    }
}
