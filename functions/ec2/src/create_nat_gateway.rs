//! Creates a public NAT gateway.

use aws_sdk_ec2::types::{ConnectivityType, ResourceType};
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{AVAILABLE, Effect, Resource, UNKNOWN_ID};
use stepback_model::error::{Error, Result};
use stepback_model::ids::AllocationId;
use stepback_model::op;
use stepback_model::tags::Tags;

use crate::read::addresses;
use crate::{ec2, iam, required_id, tagging, unreadable};

pub struct CreateNatGateway;

fn created(id: &str) -> Effect {
    Effect::created(Resource::NatGateway, id, AVAILABLE)
}

impl Write for CreateNatGateway {
    const SPEC: Spec = Spec::new("CreateNatGateway", "Creates a NAT gateway with an idle address")
        .writes(
            "ec2:CreateNatGateway",
            &[iam::created(&["natgateway/*"]), iam::any(&["elastic-ip/*", "subnet/*", "vpc/*"])],
        )
        .needs(&[iam::tag_during("CreateNatGateway"), addresses::PERMISSIONS]);
    type Op = op::CreateNatGateway;
    type Call = AllocationId;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<AllocationId>> {
        let id = turn.resolve(&op.address)?;
        let (addresses, gateways) = addresses::with_gateways(turn.cx).await?;
        // A gateway of an earlier generation has failed, whatever a stale read says of it.
        let is_first_generation = turn.entry().is_some_and(|entry| entry.generation == 0);
        let own = gateways.iter().find(|gateway| gateway.is_live() && turn.made(&turn.job.task.key, &gateway.marks));
        let due = Look::Due(id.clone(), Record::of([created(UNKNOWN_ID)]));
        match (own, addresses.iter().find(|address| address.id == id)) {
            (Some(gateway), _) if turn.is_in_doubt() && is_first_generation => {
                Ok(Look::Made(Record::made(created(gateway.id.as_str()))))
            }
            // The token makes EC2 answer with the gateway that the lost call created, if it did.
            _ if turn.is_in_doubt() => Ok(due),
            (Some(gateway), _) if !is_first_generation && turn.entry().is_some() => Err(Error::not_ready(format!(
                "The failed NAT gateway `{}` still reads as {}",
                gateway.id, gateway.state
            ))),
            (_, Some(address)) => Ok(address
                .holder
                .as_ref()
                .map_or(due, |holder| Look::Drifted(format!("Address {} is now held by {holder}", address.label())))),
            (_, None) if op.address.maker().is_some() => {
                Err(unreadable("InvalidAllocationID.NotFound", "address", &id))
            }
            (_, None) => Ok(Look::Gone(id.to_string())),
        }
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, address: AllocationId, record: &mut Record) -> Result<()> {
        let call = ec2(turn.cx)
            .create_nat_gateway()
            .subnet_id(&op.subnet)
            .allocation_id(&address)
            .connectivity_type(ConnectivityType::Public);
        let tags = tagging::specification(turn, ResourceType::Natgateway, &Tags::new());
        let reply = call.client_token(turn.client_token()).tag_specifications(tags).send().await.classify()?;
        *record = Record::made(created(required_id(reply.nat_gateway().and_then(|gateway| gateway.nat_gateway_id()))?));
        Ok(())
    }
}
