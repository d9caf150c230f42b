//! Lets a gateway endpoint or a virtual private gateway keep its routes in a table, or ends that.

use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{Attribute, ON, Resource, Slot};
use stepback_model::error::Result;
use stepback_model::ids::RouteTableId;
use stepback_model::op::{LinkTable, RouteSource};

use crate::read::slots;
use crate::{ec2, iam, not_ready_on, unreadable};

pub struct SetEndpointTable;
pub struct EnablePropagation;
pub struct DisablePropagation;

impl Write for SetEndpointTable {
    const SPEC: Spec = Spec::new("SetEndpointTable", "Adds a new route table to a gateway endpoint, or takes it out")
        .writes("ec2:ModifyVpcEndpoint", &[iam::any(&["vpc-endpoint/*"]), iam::own(&["route-table/*"])])
        .needs(&[slots::PERMISSIONS]);
    type Op = LinkTable;
    type Call = RouteTableId;

    async fn look(turn: &Turn<'_>, op: &LinkTable) -> Result<Look<RouteTableId>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &LinkTable, table: RouteTableId, _: &mut Record) -> Result<()> {
        let call = ec2(turn.cx).modify_vpc_endpoint().vpc_endpoint_id(source_id(op));
        let call = if op.is_linked { call.add_route_table_ids(&table) } else { call.remove_route_table_ids(&table) };
        // EC2 answers `InvalidParameter` if the table is out already, and `InvalidState` during another change.
        call.send().await.classify().map(drop).map_err(not_ready_on(&["InvalidParameter", "InvalidState"]))
    }
}

impl Write for EnablePropagation {
    const SPEC: Spec = Spec::new("EnablePropagation", "Lets a virtual private gateway propagate routes to a new table")
        .writes("ec2:EnableVgwRoutePropagation", &[iam::any(&["vpn-gateway/*"]), iam::own(&["route-table/*"])])
        .needs(&[slots::PERMISSIONS]);
    type Op = LinkTable;
    type Call = RouteTableId;

    async fn look(turn: &Turn<'_>, op: &LinkTable) -> Result<Look<RouteTableId>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &LinkTable, table: RouteTableId, _: &mut Record) -> Result<()> {
        let call = ec2(turn.cx).enable_vgw_route_propagation().gateway_id(source_id(op)).route_table_id(&table);
        call.send().await.classify().map(drop)
    }
}

impl Write for DisablePropagation {
    const SPEC: Spec =
        Spec::new("DisablePropagation", "Stops the propagation of routes to a table that is to be deleted")
            .writes("ec2:DisableVgwRoutePropagation", &[iam::any(&["vpn-gateway/*"]), iam::own(&["route-table/*"])])
            .needs(&[slots::PERMISSIONS]);
    type Op = LinkTable;
    type Call = RouteTableId;

    async fn look(turn: &Turn<'_>, op: &LinkTable) -> Result<Look<RouteTableId>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &LinkTable, table: RouteTableId, _: &mut Record) -> Result<()> {
        let call = ec2(turn.cx).disable_vgw_route_propagation().gateway_id(source_id(op)).route_table_id(&table);
        call.send().await.classify().map(drop)
    }
}

fn source_id(op: &LinkTable) -> &str {
    let (RouteSource::Endpoint(id) | RouteSource::Propagation(id)) = &op.source;
    id
}

async fn look(turn: &Turn<'_>, op: &LinkTable) -> Result<Look<RouteTableId>> {
    let table = turn.resolve(&op.table)?;
    let slot = Slot::new(Resource::RouteTable, &table, Attribute::RoutesFrom { source: source_id(op).to_owned() });
    let value = |is_linked: bool| is_linked.then(|| ON.to_owned());
    let effect = slot.set(value(!op.is_linked), value(op.is_linked));
    match effect.slot.read(&slots::observe(turn.cx, &[&effect.slot]).await?) {
        None if op.is_linked => Err(unreadable("InvalidRouteTableID.NotFound", "route table", &table)),
        Some(current) if current != effect.after => Ok(Look::Due(table, Record::of([effect]))),
        _ => Ok(Look::Holds(vec![effect])),
    }
}
