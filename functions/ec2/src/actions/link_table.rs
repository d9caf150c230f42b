//! Lets a gateway endpoint or a virtual private gateway keep its routes in a table, or ends that.

use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Scope, Spec, Written};
use stepback_model::error::Result;
use stepback_model::op::{Operation, Ref};

use crate::calls::{action_per_call, ec2, not_ready_on, unreadable};
use crate::iam;
use crate::ids::RouteTableId;
use crate::property::{self, ON};
use crate::read::properties;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkTable {
    pub table: Ref<RouteTableId>,
    pub source: RouteSource,
    pub is_linked: bool,
}

impl Operation for LinkTable {
    const NAME: &str = "LinkTable";
}

/// What keeps routes in a table by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RouteSource {
    /// The id of a gateway endpoint.
    Endpoint(String),
    /// The id of a virtual private gateway.
    Propagation(String),
}

impl RouteSource {
    fn id(&self) -> &str {
        let (Self::Endpoint(id) | Self::Propagation(id)) = self;
        id
    }
}

const PROPAGATION: &[Scope] = &[iam::any(&["vpn-gateway/*"]), iam::own(&["route-table/*"])];

action_per_call!(LinkTable => RouteTableId {
    /// Links a table to a gateway endpoint, or unlinks it.
    SetEndpointTable = Spec::new("SetEndpointTable", "Adds a new route table to a gateway endpoint, or takes it out")
        .writes("ec2:ModifyVpcEndpoint", &[iam::any(&["vpc-endpoint/*"]), iam::own(&["route-table/*"])])
        .needs(&[properties::PERMISSIONS]);
    /// Links a table to a virtual private gateway.
    EnablePropagation = Spec::new("EnablePropagation", "Lets a virtual private gateway propagate routes to a new table")
        .writes("ec2:EnableVgwRoutePropagation", PROPAGATION)
        .needs(&[properties::PERMISSIONS]);
    /// Unlinks a table from a virtual private gateway.
    DisablePropagation =
        Spec::new("DisablePropagation", "Stops the propagation of routes to a table that is to be deleted")
            .writes("ec2:DisableVgwRoutePropagation", PROPAGATION)
            .needs(&[properties::PERMISSIONS]);
});

async fn look(attempt: &Attempt<'_>, op: &LinkTable) -> Result<Look<RouteTableId>> {
    let table = attempt.resolve(&op.table)?;
    let value = |is_linked: bool| is_linked.then(|| ON.to_owned());
    let effect = property::link(&table, op.source.id()).set(value(!op.is_linked), value(op.is_linked));
    match properties::value(attempt.cx, &effect.property).await? {
        None if op.is_linked => Err(unreadable("InvalidRouteTableID.NotFound", "route table", &table)),
        Some(current) if current != effect.after => Ok(Look::Due(table, Written::of([effect]))),
        _ => Ok(Look::AlreadyApplied(vec![effect])),
    }
}

async fn send(attempt: &Attempt<'_>, op: &LinkTable, table: RouteTableId) -> Result<()> {
    let client = ec2(attempt.cx);
    match &op.source {
        RouteSource::Endpoint(id) => {
            let call = client.modify_vpc_endpoint().vpc_endpoint_id(id);
            let call =
                if op.is_linked { call.add_route_table_ids(&table) } else { call.remove_route_table_ids(&table) };
            // EC2 answers `InvalidParameter` if the table is out already, and `InvalidState` during another change.
            call.send().await.classify().map(drop).map_err(not_ready_on(&["InvalidParameter", "InvalidState"]))
        }
        RouteSource::Propagation(id) if op.is_linked => {
            let call = client.enable_vgw_route_propagation().gateway_id(id).route_table_id(&table);
            call.send().await.classify().map(drop)
        }
        RouteSource::Propagation(id) => {
            let call = client.disable_vgw_route_propagation().gateway_id(id).route_table_id(&table);
            call.send().await.classify().map(drop)
        }
    }
}
