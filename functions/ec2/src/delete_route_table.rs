//! Deletes a route table that this change created.

use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{AVAILABLE, Effect, Resource};
use stepback_model::error::Result;
use stepback_model::facts::RouteOrigin;
use stepback_model::ids::RouteTableId;
use stepback_model::op::{self, Ref};

use crate::read::routing;
use crate::{ec2, iam, not_ready_on};

pub struct DeleteRouteTable;

fn deleted(id: &RouteTableId) -> Effect {
    Effect::deleted(Resource::RouteTable, id, AVAILABLE)
}

impl Write for DeleteRouteTable {
    const SPEC: Spec = Spec::new("DeleteRouteTable", "Deletes an unused route table that this change created")
        .writes("ec2:DeleteRouteTable", &[iam::own_unprotected(&["route-table/*"])])
        .needs(&[routing::TABLE_PERMISSIONS]);
    type Op = op::DeleteRouteTable;
    type Call = RouteTableId;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<RouteTableId>> {
        let known = Ref::<RouteTableId>::made_by(&op.made_by).resolve(&turn.journal);
        let tables = routing::tables_in(turn.cx, &turn.resolve(&op.vpc)?).await?;
        let Some(table) =
            tables.iter().find(|table| known.as_ref() == Some(&table.id) || turn.made(&op.made_by, &table.marks))
        else {
            return Ok(Look::Holds(known.iter().map(deleted).collect()));
        };
        turn.check_deletable(&table.id, &table.marks)?;
        if table.main || table.serves_gateway || !table.subnets.is_empty() {
            return Ok(Look::Drifted(format!("Route table `{}` is in use", table.id)));
        }
        Ok(match table.routes.iter().find(|route| route.origin != RouteOrigin::Table) {
            Some(route) => Look::Drifted(format!("Route table `{}` has a route to `{}`", table.id, route.destination)),
            None => Look::Due(table.id.clone(), Record::of([deleted(&table.id)])),
        })
    }

    async fn send(turn: &Turn<'_>, _: &Self::Op, id: RouteTableId, _: &mut Record) -> Result<()> {
        ec2(turn.cx)
            .delete_route_table()
            .route_table_id(&id)
            .send()
            .await
            .classify()
            .map(drop)
            .map_err(not_ready_on(&["DependencyViolation"]))
    }
}
