//! Attaches an internet gateway to a VPC, or detaches it.

use stepback_action::{Look, Permission, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{Attribute, Resource, Slot};
use stepback_model::error::Result;
use stepback_model::network_op::Attachment;

use crate::read::listing;
use crate::{ec2, iam, not_ready_on, unreadable};

pub struct AttachInternetGateway;
pub struct DetachInternetGateway;

/// The gateway's id and the VPC's.
type Call = (String, String);

const READS: &[Permission] = &[Permission::reads(&["ec2:DescribeInternetGateways"])];

impl Write for AttachInternetGateway {
    const SPEC: Spec = Spec::new("AttachInternetGateway", "Attaches a new internet gateway")
        .writes("ec2:AttachInternetGateway", &[iam::own(&["internet-gateway/*"]), iam::any(&["vpc/*"])])
        .needs(READS);
    type Op = Attachment;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &Attachment) -> Result<Look<Call>> {
        look(turn, op, true).await
    }

    async fn send(turn: &Turn<'_>, _: &Attachment, (gateway, vpc): Call, _: &mut Record) -> Result<()> {
        let reply = ec2(turn.cx).attach_internet_gateway().internet_gateway_id(gateway).vpc_id(vpc).send().await;
        reply.classify().map(drop).map_err(not_ready_on(&["Resource.AlreadyAssociated"]))
    }
}

impl Write for DetachInternetGateway {
    const SPEC: Spec =
        Spec::new("DetachInternetGateway", "Detaches an internet gateway, once no public address needs it")
            .writes("ec2:DetachInternetGateway", &[iam::unprotected(&["internet-gateway/*"]), iam::any(&["vpc/*"])])
            .needs(READS);
    type Op = Attachment;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &Attachment) -> Result<Look<Call>> {
        look(turn, op, false).await
    }

    async fn send(turn: &Turn<'_>, _: &Attachment, (gateway, vpc): Call, _: &mut Record) -> Result<()> {
        let reply = ec2(turn.cx).detach_internet_gateway().internet_gateway_id(gateway).vpc_id(vpc).send().await;
        reply.classify().map(drop).map_err(not_ready_on(&["DependencyViolation", "Gateway.NotAttached"]))
    }
}

async fn look(turn: &Turn<'_>, op: &Attachment, attaches: bool) -> Result<Look<Call>> {
    let (id, vpc) = (turn.resolve(&op.gateway)?, turn.resolve(&op.vpc)?.to_string());
    let (from, to) = if attaches { (None, Some(vpc.clone())) } else { (Some(vpc.clone()), None) };
    let effect = Slot::new(Resource::InternetGateway, &id, Attribute::Attachment).set(from, to);
    let current = match listing::by_id(turn.cx, Resource::InternetGateway, &id).await? {
        Some(gateway) => gateway.vpcs.first().map(ToString::to_string),
        None if attaches => {
            return Err(unreadable("InvalidInternetGatewayID.NotFound", "gateway", &id));
        }
        None => None,
    };
    Ok(match current {
        _ if current == effect.after => Look::Holds(vec![effect]),
        Some(other) if other != vpc => Look::Drifted(format!("`{id}` is now attached to `{other}`")),
        _ => Look::Due((id, vpc), Record::of([effect])),
    })
}
