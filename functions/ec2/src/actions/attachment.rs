//! Attaches an internet gateway to a VPC, or detaches it.

use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Permission, Spec, Write, Written};
use stepback_model::effect::Property;
use stepback_model::error::Result;
use stepback_model::op::{Operation, Ref};

use crate::calls::{ec2, not_ready_on, unreadable};
use crate::iam;
use crate::ids::VpcId;
use crate::property::{Attribute, Resource};
use crate::read::listing;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub gateway: Ref<String>,
    pub vpc: Ref<VpcId>,
}

impl Operation for Attachment {
    const NAME: &str = "Attachment";
}

/// Attaches a gateway that stepback has created.
pub struct AttachInternetGateway;
/// Detaches any gateway that is not protected.
pub struct DetachInternetGateway;

/// The gateway's id and the VPC's.
type Ids = (String, String);

const READS: &[Permission] = &[Permission::reads(&["ec2:DescribeInternetGateways"])];

impl Write for AttachInternetGateway {
    const SPEC: Spec = Spec::new("AttachInternetGateway", "Attaches a new internet gateway")
        .writes("ec2:AttachInternetGateway", &[iam::own(&["internet-gateway/*"]), iam::any(&["vpc/*"])])
        .needs(READS);
    type Op = Attachment;
    type Call = Ids;

    async fn look(attempt: &Attempt<'_>, op: &Attachment) -> Result<Look<Ids>> {
        look(attempt, op, true).await
    }

    async fn send(attempt: &Attempt<'_>, _: &Attachment, (gateway, vpc): Ids, _: &mut Written) -> Result<()> {
        let reply = ec2(attempt.cx).attach_internet_gateway().internet_gateway_id(gateway).vpc_id(vpc).send().await;
        reply.classify().map(drop).map_err(not_ready_on(&["Resource.AlreadyAssociated"]))
    }
}

impl Write for DetachInternetGateway {
    const SPEC: Spec =
        Spec::new("DetachInternetGateway", "Detaches an internet gateway, once no public address needs it")
            .writes("ec2:DetachInternetGateway", &[iam::unprotected(&["internet-gateway/*"]), iam::any(&["vpc/*"])])
            .needs(READS);
    type Op = Attachment;
    type Call = Ids;

    async fn look(attempt: &Attempt<'_>, op: &Attachment) -> Result<Look<Ids>> {
        look(attempt, op, false).await
    }

    async fn send(attempt: &Attempt<'_>, _: &Attachment, (gateway, vpc): Ids, _: &mut Written) -> Result<()> {
        let reply = ec2(attempt.cx).detach_internet_gateway().internet_gateway_id(gateway).vpc_id(vpc).send().await;
        reply.classify().map(drop).map_err(not_ready_on(&["DependencyViolation", "Gateway.NotAttached"]))
    }
}

async fn look(attempt: &Attempt<'_>, op: &Attachment, attaches: bool) -> Result<Look<Ids>> {
    let (id, vpc) = (attempt.resolve(&op.gateway)?, attempt.resolve(&op.vpc)?.to_string());
    let (from, to) = if attaches { (None, Some(vpc.clone())) } else { (Some(vpc.clone()), None) };
    let effect = Property::new(Resource::InternetGateway, &id, Attribute::Attachment).set(from, to);
    let current = match listing::by_id(attempt.cx, Resource::InternetGateway, &id).await? {
        Some(gateway) => gateway.vpcs.first().map(ToString::to_string),
        None if attaches => return Err(unreadable("InvalidInternetGatewayID.NotFound", "gateway", &id)),
        None => None,
    };
    Ok(match current {
        _ if current == effect.after => Look::AlreadyApplied(vec![effect]),
        Some(other) if other != vpc => Look::Drifted(format!("`{id}` is now attached to `{other}`")),
        _ => Look::Due((id, vpc), Written::of([effect])),
    })
}
