//! Deletes a NAT gateway that no route uses.

use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::effect::{AVAILABLE, Effect};
use stepback_model::error::Result;
use stepback_model::op::{Operation, Ref};

use crate::calls::ec2;
use crate::ids::{NatGatewayId, VpcId};
use crate::property::Resource;
use crate::read::{gateways, routing};
use crate::{iam, kept_addresses};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeleteNatGatewayOp {
    pub vpc: VpcId,
    pub gateway: Ref<NatGatewayId>,
}

impl Operation for DeleteNatGatewayOp {
    const NAME: &str = "DeleteNatGateway";
    const IS_DELETION: bool = true;
}

/// Deletes a gateway that stepback has created. Unless that is an undo, its address is noted for the next gateway.
pub struct DeleteNatGateway;

impl Write for DeleteNatGateway {
    const SPEC: Spec = Spec::new("DeleteNatGateway", "Deletes a NAT gateway that no route uses")
        .writes("ec2:DeleteNatGateway", &[iam::own_unprotected(&["natgateway/*"])])
        .needs(&[gateways::PERMISSIONS, routing::TABLE_PERMISSIONS]);
    type Op = DeleteNatGatewayOp;
    type Call = NatGatewayId;

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<NatGatewayId>> {
        look(attempt, op, attempt.job.undoes.is_none()).await
    }

    async fn send(attempt: &Attempt<'_>, _: &Self::Op, id: NatGatewayId, _: &mut Written) -> Result<()> {
        ec2(attempt.cx).delete_nat_gateway().nat_gateway_id(&id).send().await.classify().map(drop)
    }
}

/// Deletes any gateway that is not protected, whoever has created it.
pub struct TearDownNatGateway;

impl Write for TearDownNatGateway {
    const SPEC: Spec = Spec { name: "TearDownNatGateway", ..<DeleteNatGateway as Write>::SPEC }
        .writes("ec2:DeleteNatGateway", &[iam::unprotected(&["natgateway/*"])]);
    type Op = DeleteNatGatewayOp;
    type Call = NatGatewayId;

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<NatGatewayId>> {
        look(attempt, op, false).await
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, id: NatGatewayId, written: &mut Written) -> Result<()> {
        DeleteNatGateway::send(attempt, op, id, written).await
    }
}

async fn look(attempt: &Attempt<'_>, op: &DeleteNatGatewayOp, keeps_address: bool) -> Result<Look<NatGatewayId>> {
    let deleted = |id: &NatGatewayId| Effect::deleted(Resource::NatGateway, id, AVAILABLE);
    let known = op.gateway.resolve(&attempt.journal);
    let mut meant = gateways::in_vpc(attempt.cx, &op.vpc).await?;
    meant.retain(|gateway| match &known {
        Some(id) => gateway.id == *id,
        None => op.gateway.maker().is_some_and(|step| attempt.made(step, &gateway.marks)),
    });
    let Some(gateway) = meant.iter().find(|gateway| gateway.is_live()) else {
        let leaving = meant.iter().find(|gateway| !gateway.is_gone()).map(|gateway| &gateway.id);
        return Ok(Look::AlreadyApplied(known.as_ref().or(leaving).map(deleted).into_iter().collect()));
    };
    let id = &gateway.id;
    attempt.check_deletable(id, &gateway.marks)?;
    if let (true, Some(subnet), Some(address)) = (keeps_address, &gateway.subnet, gateway.addresses.first()) {
        kept_addresses::add(&attempt.cx.ledger, &op.vpc, subnet, address).await?;
    }
    let tables = routing::tables_in(attempt.cx, &op.vpc).await?;
    Ok(match tables.iter().find(|table| table.routes.iter().any(|route| route.target.as_str() == id.as_str())) {
        Some(table) => Look::Drifted(format!("A route in `{}` uses NAT gateway `{id}`", table.id)),
        None => Look::Due(id.clone(), Written::of([deleted(id)])),
    })
}
