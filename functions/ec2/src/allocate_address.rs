//! Allocates an Elastic IP.

use aws_sdk_ec2::types::{DomainType, ResourceType};
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::{Classify, present};
use stepback_model::effect::{Effect, Resource, UNKNOWN_ID};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::op;

use crate::read::addresses;
use crate::{ec2, iam, required_id, tagging};

pub struct AllocateAddress;

impl Write for AllocateAddress {
    const SPEC: Spec = Spec::new("AllocateAddress", "Allocates an Elastic IP, or adopts the one whose reply was lost")
        .writes("ec2:AllocateAddress", &[iam::created(&["elastic-ip/*"])])
        .needs(&[iam::tag_during("AllocateAddress"), addresses::PERMISSIONS]);
    const LACKS_TOKEN: bool = true;
    type Op = op::AllocateAddress;
    type Call = ();

    async fn look(turn: &Turn<'_>, _: &Self::Op) -> Result<Look<()>> {
        if turn.is_in_doubt() {
            let all = addresses::all(turn.cx).await?;
            if let Some(address) = all.iter().find(|address| turn.made(&turn.job.task.key, &address.marks)) {
                let ip = address
                    .ip
                    .ok_or_else(|| Error::not_ready(format!("Address `{}` reads back without its IP", address.id)))?;
                return Ok(Look::Made(record(address.id.as_str(), &ip.to_string())));
            }
        }
        Ok(Look::Due((), Record::of([Effect::created(Resource::Address, UNKNOWN_ID, UNKNOWN_ID)])))
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), made: &mut Record) -> Result<()> {
        let tags = tagging::specification(turn, ResourceType::ElasticIp, &op.identity);
        let call =
            ec2(turn.cx).allocate_address().domain(DomainType::Vpc).set_network_border_group(op.border_group.clone());
        let reply = call.tag_specifications(tags).send().await.classify()?;
        let ip = present(reply.public_ip())
            .ok_or_else(|| Error::new(Kind::OutcomeUnknown, "IncompleteReply", "AWS answered without the new IP"))?;
        *made = record(required_id(reply.allocation_id())?, ip);
        Ok(())
    }
}

fn record(id: &str, ip: &str) -> Record {
    let mut record = Record::made(Effect::created(Resource::Address, id, ip));
    record.receipt.ip = Some(ip.to_owned());
    record
}
