//! Turns on DNS host names in a new VPC, which has DNS resolution from the start.

use aws_sdk_ec2::types::AttributeBooleanValue;
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{Attribute, ON, Resource, Slot};
use stepback_model::error::Result;
use stepback_model::ids::VpcId;
use stepback_model::network_op as op;

use crate::{ec2, iam};

pub struct EnableDns;

impl Write for EnableDns {
    const SPEC: Spec = Spec::new("EnableDns", "Turns on DNS host names in a new VPC")
        .writes("ec2:ModifyVpcAttribute", &[iam::own(&["vpc/*"])]);
    type Op = op::EnableDns;
    type Call = VpcId;

    /// The VPC is this change's own, and a second call does no harm.
    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<VpcId>> {
        let vpc = turn.resolve(&op.vpc)?;
        let effect = Slot::new(Resource::Vpc, &vpc, Attribute::Dns).set(None, Some(ON.to_owned()));
        Ok(Look::Due(vpc, Record::of([effect])))
    }

    async fn send(turn: &Turn<'_>, _: &Self::Op, vpc: VpcId, _: &mut Record) -> Result<()> {
        let on = AttributeBooleanValue::builder().value(true).build();
        ec2(turn.cx).modify_vpc_attribute().vpc_id(&vpc).enable_dns_hostnames(on).send().await.classify().map(drop)
    }
}
