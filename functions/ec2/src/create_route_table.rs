//! Creates an empty route table.

use aws_sdk_ec2::types::ResourceType;
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{AVAILABLE, Effect, Resource, UNKNOWN_ID};
use stepback_model::error::Result;
use stepback_model::op;

use crate::read::routing;
use crate::{ec2, iam, required_id, tagging};

pub struct CreateRouteTable;

fn created(id: &str) -> Effect {
    Effect::created(Resource::RouteTable, id, AVAILABLE)
}

impl Write for CreateRouteTable {
    const SPEC: Spec = Spec::new("CreateRouteTable", "Creates an empty route table")
        .writes("ec2:CreateRouteTable", &[iam::created(&["route-table/*"]), iam::any(&["vpc/*"])])
        .needs(&[iam::tag_during("CreateRouteTable"), routing::TABLE_PERMISSIONS]);
    type Op = op::CreateRouteTable;
    type Call = ();

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<()>> {
        let tables =
            if turn.is_in_doubt() { routing::tables_in(turn.cx, &turn.resolve(&op.vpc)?).await? } else { Vec::new() };
        Ok(match tables.iter().find(|table| turn.made(&turn.job.task.key, &table.marks)) {
            Some(table) => Look::Made(Record::made(created(table.id.as_str()))),
            None => Look::Due((), Record::of([created(UNKNOWN_ID)])),
        })
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), record: &mut Record) -> Result<()> {
        let tags = tagging::named(turn, ResourceType::RouteTable, op.name.as_ref());
        let call = ec2(turn.cx)
            .create_route_table()
            .vpc_id(&turn.resolve(&op.vpc)?)
            .client_token(turn.client_token())
            .tag_specifications(tags);
        let reply = call.send().await.classify()?;
        *record = Record::made(created(required_id(reply.route_table().and_then(|table| table.route_table_id()))?));
        Ok(())
    }
}
