//! Creates an empty route table.

use aws_sdk_ec2::types::ResourceType;
use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::error::Result;
use stepback_model::op::{Operation, Ref};

use crate::calls::ec2;
use crate::ids::VpcId;
use crate::property::Resource;
use crate::read::routing;
use crate::{creation, iam, tagging};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateRouteTableOp {
    pub vpc: Ref<VpcId>,
    /// In a network that stepback builds, the name of the table's subnet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Operation for CreateRouteTableOp {
    const NAME: &str = "CreateRouteTable";
}

/// Creates a route table. Its token makes a repeated call return the same one.
pub struct CreateRouteTable;

impl Write for CreateRouteTable {
    const SPEC: Spec = Spec::new("CreateRouteTable", "Creates an empty route table")
        .writes("ec2:CreateRouteTable", &[iam::created(&["route-table/*"]), iam::any(&["vpc/*"])])
        .needs(&[iam::tag_during("CreateRouteTable"), routing::TABLE_PERMISSIONS]);
    type Op = CreateRouteTableOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<()>> {
        let tables = if attempt.is_in_doubt() {
            routing::tables_in(attempt.cx, &attempt.resolve(&op.vpc)?).await?
        } else {
            Vec::new()
        };
        Ok(match tables.iter().find(|table| attempt.made(&attempt.job.task.key, &table.marks)) {
            Some(table) => Look::Made(creation::made(Resource::RouteTable, Some(table.id.as_str()))?),
            None => Look::Due((), creation::unanswered(Resource::RouteTable)),
        })
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), written: &mut Written) -> Result<()> {
        let tags = tagging::named(attempt, ResourceType::RouteTable, op.name.as_ref());
        let call = ec2(attempt.cx)
            .create_route_table()
            .vpc_id(&attempt.resolve(&op.vpc)?)
            .client_token(attempt.client_token())
            .tag_specifications(tags);
        let reply = call.send().await.classify()?;
        *written = creation::made(Resource::RouteTable, reply.route_table().and_then(|table| table.route_table_id()))?;
        Ok(())
    }
}
