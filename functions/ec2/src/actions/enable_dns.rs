//! Turns on DNS host names in a new VPC, which has DNS resolution from the start.

use aws_sdk_ec2::types::AttributeBooleanValue;
use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::effect::Property;
use stepback_model::error::Result;
use stepback_model::op::{Operation, Ref};

use crate::calls::ec2;
use crate::iam;
use crate::ids::VpcId;
use crate::property::{Attribute, ON, Resource};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EnableDnsOp {
    pub vpc: Ref<VpcId>,
}

impl Operation for EnableDnsOp {
    const NAME: &str = "EnableDns";
}

pub struct EnableDns;

impl Write for EnableDns {
    const SPEC: Spec = Spec::new("EnableDns", "Turns on DNS host names in a new VPC")
        .writes("ec2:ModifyVpcAttribute", &[iam::own(&["vpc/*"])]);
    type Op = EnableDnsOp;
    type Call = VpcId;

    /// Nothing is read first, because the VPC is this change's own and a second call does no harm.
    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<VpcId>> {
        let vpc = attempt.resolve(&op.vpc)?;
        let effect = Property::new(Resource::Vpc, &vpc, Attribute::Dns).set(None, Some(ON.to_owned()));
        Ok(Look::Due(vpc, Written::of([effect])))
    }

    async fn send(attempt: &Attempt<'_>, _: &Self::Op, vpc: VpcId, _: &mut Written) -> Result<()> {
        let on = AttributeBooleanValue::builder().value(true).build();
        ec2(attempt.cx).modify_vpc_attribute().vpc_id(&vpc).enable_dns_hostnames(on).send().await.classify().map(drop)
    }
}
