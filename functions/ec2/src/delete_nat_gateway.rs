//! Deletes a NAT gateway that no route uses.

use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{AVAILABLE, Effect, Resource};
use stepback_model::error::Result;
use stepback_model::facts::Gateway;
use stepback_model::ids::NatGatewayId;
use stepback_model::op;
use stepback_model::request::Goal;

use crate::read::{gateways, routing};
use crate::{ec2, iam};

pub struct DeleteNatGateway;
/// The same, with the right to delete one that stepback did not create.
pub struct TearDownNatGateway;

fn deleted(id: &NatGatewayId) -> Effect {
    Effect::deleted(Resource::NatGateway, id, AVAILABLE)
}

impl Write for DeleteNatGateway {
    const SPEC: Spec = Spec::new("DeleteNatGateway", "Deletes a NAT gateway that no route uses")
        .writes("ec2:DeleteNatGateway", &[iam::own_unprotected(&["natgateway/*"])])
        .needs(&[gateways::PERMISSIONS, routing::TABLE_PERMISSIONS]);
    type Op = op::DeleteNatGateway;
    type Call = NatGatewayId;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<NatGatewayId>> {
        let known = op.gateway.resolve(&turn.journal);
        let is_meant = |gateway: &&Gateway| match (&known, op.gateway.maker()) {
            (Some(id), _) => gateway.id == *id,
            (None, step) => step.is_some_and(|step| turn.made(step, &gateway.marks)),
        };
        let all = gateways::in_vpc(turn.cx, &op.vpc).await?;
        let Some(gateway) = all.iter().filter(is_meant).find(|gateway| gateway.is_live()) else {
            let leaving = all.iter().filter(is_meant).find(|gateway| !gateway.is_gone()).map(|gateway| &gateway.id);
            return Ok(Look::Holds(known.as_ref().or(leaving).map(deleted).into_iter().collect()));
        };
        turn.check_deletable(&gateway.id, &gateway.marks)?;
        if let (Goal::EgressDisable(_), Some(subnet), Some(address)) =
            (&turn.change.request.goal, &gateway.subnet, gateway.addresses.first())
        {
            turn.cx.ledger.keep_address(&op.vpc, subnet, address).await?;
        }
        let tables = routing::tables_in(turn.cx, &op.vpc).await?;
        Ok(
            match tables
                .iter()
                .find(|table| table.routes.iter().any(|route| route.target.as_str() == gateway.id.as_str()))
            {
                Some(table) => Look::Drifted(format!("A route in `{}` uses NAT gateway `{}`", table.id, gateway.id)),
                None => Look::Due(gateway.id.clone(), Record::of([deleted(&gateway.id)])),
            },
        )
    }

    async fn send(turn: &Turn<'_>, _: &Self::Op, id: NatGatewayId, _: &mut Record) -> Result<()> {
        ec2(turn.cx).delete_nat_gateway().nat_gateway_id(&id).send().await.classify().map(drop)
    }
}

impl Write for TearDownNatGateway {
    const SPEC: Spec = Spec { name: "TearDownNatGateway", ..<DeleteNatGateway as Write>::SPEC }
        .writes("ec2:DeleteNatGateway", &[iam::unprotected(&["natgateway/*"])]);
    type Op = op::DeleteNatGateway;
    type Call = NatGatewayId;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<NatGatewayId>> {
        DeleteNatGateway::look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, id: NatGatewayId, record: &mut Record) -> Result<()> {
        DeleteNatGateway::send(turn, op, id, record).await
    }
}
