//! Deletes a route table that this change created.

use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::effect::{AVAILABLE, Effect};
use stepback_model::error::Result;
use stepback_model::ids::StepKey;
use stepback_model::op::{Operation, Ref};

use crate::calls::{ec2, not_ready_on};
use crate::facts::RouteOrigin;
use crate::iam;
use crate::ids::{RouteTableId, VpcId};
use crate::property::Resource;
use crate::read::routing;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeleteRouteTableOp {
    pub vpc: Ref<VpcId>,
    pub made_by: StepKey,
}

impl Operation for DeleteRouteTableOp {
    const NAME: &str = "DeleteRouteTable";
    const IS_DELETION: bool = true;
}

/// Deletes a table of this change, unless somebody has begun to use it.
pub struct DeleteRouteTable;

fn deleted(id: &RouteTableId) -> Effect {
    Effect::deleted(Resource::RouteTable, id, AVAILABLE)
}

impl Write for DeleteRouteTable {
    const SPEC: Spec = Spec::new("DeleteRouteTable", "Deletes an unused route table that this change created")
        .writes("ec2:DeleteRouteTable", &[iam::own_unprotected(&["route-table/*"])])
        .needs(&[routing::TABLE_PERMISSIONS]);
    type Op = DeleteRouteTableOp;
    type Call = RouteTableId;

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<RouteTableId>> {
        let known = Ref::<RouteTableId>::made_by(&op.made_by).resolve(&attempt.journal);
        let tables = routing::tables_in(attempt.cx, &attempt.resolve(&op.vpc)?).await?;
        let Some(table) =
            tables.iter().find(|table| known.as_ref() == Some(&table.id) || attempt.made(&op.made_by, &table.marks))
        else {
            return Ok(Look::AlreadyApplied(known.iter().map(deleted).collect()));
        };
        attempt.check_deletable(&table.id, &table.marks)?;
        if table.main || table.serves_gateway || !table.subnets.is_empty() {
            return Ok(Look::Drifted(format!("Route table `{}` is in use", table.id)));
        }
        Ok(match table.routes.iter().find(|route| route.origin != RouteOrigin::Table) {
            Some(route) => Look::Drifted(format!("Route table `{}` has a route to `{}`", table.id, route.destination)),
            None => Look::Due(table.id.clone(), Written::of([deleted(&table.id)])),
        })
    }

    async fn send(attempt: &Attempt<'_>, _: &Self::Op, id: RouteTableId, _: &mut Written) -> Result<()> {
        let reply = ec2(attempt.cx).delete_route_table().route_table_id(&id).send().await.classify();
        reply.map(drop).map_err(not_ready_on(&["DependencyViolation"]))
    }
}
