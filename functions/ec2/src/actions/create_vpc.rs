//! Creates a VPC. The call takes no token, so a lost reply can leave a twin.

use aws_sdk_ec2::types::ResourceType;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::error::Result;
use stepback_model::op::Operation;

use crate::calls::ec2;
use crate::property::Resource;
use crate::read::listing;
use crate::{creation, iam, tagging};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateVpcOp {
    pub name: String,
    pub cidr: Ipv4Net,
}

impl Operation for CreateVpcOp {
    const NAME: &str = "CreateVpc";
}

pub struct CreateVpc;

impl Write for CreateVpc {
    const SPEC: Spec = Spec::new("CreateVpc", "Creates a VPC, or adopts the one whose reply was lost")
        .writes("ec2:CreateVpc", &[iam::created(&["vpc/*"])])
        .needs(&[iam::tag_during("CreateVpc"), listing::VPC_PERMISSIONS]);
    const NOT_IDEMPOTENT: bool = true;
    type Op = CreateVpcOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, _: &Self::Op) -> Result<Look<()>> {
        creation::look(attempt, Resource::Vpc).await
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), written: &mut Written) -> Result<()> {
        let tags = tagging::named(attempt, ResourceType::Vpc, Some(&op.name));
        let call = ec2(attempt.cx).create_vpc().cidr_block(op.cidr.to_string()).tag_specifications(tags);
        let reply = call.send().await.classify()?;
        *written = creation::made(Resource::Vpc, reply.vpc().and_then(|vpc| vpc.vpc_id()))?;
        Ok(())
    }
}
