//! Creates an internet gateway. The call takes no token, so a lost reply can leave a twin.

use aws_sdk_ec2::types::ResourceType;
use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Permission, Spec, Write, Written};
use stepback_model::error::Result;
use stepback_model::op::Operation;

use crate::calls::ec2;
use crate::property::Resource;
use crate::{creation, iam, tagging};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateInternetGatewayOp {
    pub name: String,
}

impl Operation for CreateInternetGatewayOp {
    const NAME: &str = "CreateInternetGateway";
}

pub struct CreateInternetGateway;

impl Write for CreateInternetGateway {
    const SPEC: Spec =
        Spec::new("CreateInternetGateway", "Creates an internet gateway, or adopts the one whose reply was lost")
            .writes("ec2:CreateInternetGateway", &[iam::created(&["internet-gateway/*"])])
            .needs(&[iam::tag_during("CreateInternetGateway"), Permission::reads(&["ec2:DescribeInternetGateways"])]);
    const NOT_IDEMPOTENT: bool = true;
    type Op = CreateInternetGatewayOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, _: &Self::Op) -> Result<Look<()>> {
        creation::look(attempt, Resource::InternetGateway).await
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), written: &mut Written) -> Result<()> {
        let tags = tagging::named(attempt, ResourceType::InternetGateway, Some(&op.name));
        let reply = ec2(attempt.cx).create_internet_gateway().tag_specifications(tags).send().await.classify()?;
        let id = reply.internet_gateway().and_then(|gateway| gateway.internet_gateway_id());
        *written = creation::made(Resource::InternetGateway, id)?;
        Ok(())
    }
}
