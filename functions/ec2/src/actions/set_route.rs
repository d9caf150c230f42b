//! Creates, replaces or deletes one route, provided that it is still as the plan found it.

use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Spec, Written};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::op::{Operation, Ref};
use stepback_model::vocabulary::Vocabulary;

use crate::calls::{action_per_call, ec2, not_ready_on, unreadable};
use crate::facts::{GatewayState, LOCAL, RouteOrigin, RouteTarget, TargetKind};
use crate::iam;
use crate::ids::{RouteTableId, VpcId};
use crate::property;
use crate::read::{gateways, routing};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetRoute {
    pub vpc: Ref<VpcId>,
    pub table: Ref<RouteTableId>,
    pub destination: String,
    pub from: Option<Ref<RouteTarget>>,
    pub to: Option<Ref<RouteTarget>>,
}

impl Operation for SetRoute {
    const NAME: &str = "SetRoute";
}

action_per_call!(SetRoute => RouteCall {
    /// Carries out an op that has no `from`.
    CreateRoute = Spec::new("CreateRoute", "Adds a route, to a gateway only once it is available")
        .writes("ec2:CreateRoute", &[iam::any(&["route-table/*"])])
        .needs(&[routing::TABLE_PERMISSIONS, gateways::PERMISSIONS]);
    /// Carries out an op that has both `from` and `to`.
    ReplaceRoute = Spec::new("ReplaceRoute", "Repoints a route that is still as the plan found it")
        .writes("ec2:ReplaceRoute", &[iam::any(&["route-table/*"])])
        .needs(&[routing::TABLE_PERMISSIONS, gateways::PERMISSIONS]);
    /// Carries out an op that has no `to`.
    DeleteRoute = Spec::new("DeleteRoute", "Deletes a route that is still as the plan found it")
        .writes("ec2:DeleteRoute", &[iam::any(&["route-table/*"])])
        .needs(&[routing::TABLE_PERMISSIONS]);
});

/// The table and the target of a route, with the ids that earlier steps have produced.
pub struct RouteCall {
    table: RouteTableId,
    target: Option<RouteTarget>,
}

async fn look(attempt: &Attempt<'_>, op: &SetRoute) -> Result<Look<RouteCall>> {
    let id = attempt.resolve(&op.table)?;
    let resolve = |target: &Option<Ref<RouteTarget>>| target.as_ref().map(|target| attempt.resolve(target)).transpose();
    let (from, to) = (resolve(&op.from)?, resolve(&op.to)?);
    let route = property::route(&id, &op.destination);
    let effect = route.set(from.as_ref().map(ToString::to_string), to.as_ref().map(ToString::to_string));
    let tables = routing::tables(attempt.cx, "route-table-id", &[&id]).await?;
    let Some(table) = tables.iter().find(|table| table.id == id) else {
        return match (&to, op.table.maker()) {
            (None, _) => Ok(Look::AlreadyApplied(vec![effect])),
            (_, Some(_)) => Err(unreadable("InvalidRouteTableID.NotFound", "route table", &id)),
            (_, None) => Ok(Look::Gone(id.to_string())),
        };
    };
    let current =
        table.route(&op.destination).filter(|route| route.origin != RouteOrigin::Learned).map(|route| &route.target);
    if current == to.as_ref() {
        return Ok(Look::AlreadyApplied(vec![effect]));
    } else if current != from.as_ref() {
        let now = current.map_or("is gone".to_owned(), |target| format!("now leads to `{target}`"));
        return Ok(Look::Drifted(format!("The {} {now}", attempt.cx.workflows.describe(&effect.property))));
    }
    if let Some(gateway) = to.as_ref().and_then(RouteTarget::nat_gateway) {
        match gateways::one(attempt.cx, gateway).await?.map_or(GatewayState::Deleted, |gateway| gateway.state) {
            GatewayState::Available => {}
            GatewayState::Pending => {
                return Err(Error::not_ready(format!("Waiting for NAT gateway `{gateway}` to be available")));
            }
            state => return Ok(Look::Drifted(format!("NAT gateway `{gateway}` is {state}"))),
        }
    }
    Ok(Look::Due(RouteCall { table: id, target: to }, Written::of([effect])))
}

// The three calls have builders of different types, with the same setters.
macro_rules! with_destination {
    ($builder:expr, $destination:expr) => {
        match $destination.as_str() {
            list if list.starts_with("pl-") => $builder.destination_prefix_list_id(list),
            block if block.contains(':') => $builder.destination_ipv6_cidr_block(block),
            block => $builder.destination_cidr_block(block),
        }
    };
}

macro_rules! with_target {
    ($builder:expr, $target:expr) => {{
        let (builder, id) = ($builder, $target.as_str());
        match $target.kind() {
            Some(TargetKind::Carrier) => builder.carrier_gateway_id(id),
            Some(TargetKind::CoreNetwork) => builder.core_network_arn(id),
            Some(TargetKind::EgressOnly) => builder.egress_only_internet_gateway_id(id),
            Some(TargetKind::Endpoint) => builder.vpc_endpoint_id(id),
            Some(TargetKind::Gateway) | None => builder.gateway_id(id),
            Some(TargetKind::Instance) => builder.instance_id(id),
            Some(TargetKind::Interface) => builder.network_interface_id(id),
            Some(TargetKind::LocalGateway) => builder.local_gateway_id(id),
            Some(TargetKind::Nat) => builder.nat_gateway_id(id),
            Some(TargetKind::Peering) => builder.vpc_peering_connection_id(id),
            Some(TargetKind::Transit) => builder.transit_gateway_id(id),
        }
    }};
}

async fn send(attempt: &Attempt<'_>, op: &SetRoute, RouteCall { table, target }: RouteCall) -> Result<()> {
    let client = ec2(attempt.cx);
    match (&op.from, target) {
        (None, Some(target)) => {
            let call = with_destination!(client.create_route().route_table_id(&table), op.destination);
            let reply = with_target!(call, target).send().await.classify();
            reply.map(drop).map_err(not_ready_on(&["RouteAlreadyExists", "InvalidParameterException"]))
        }
        (Some(_), Some(target)) => {
            let call = with_destination!(client.replace_route().route_table_id(&table), op.destination);
            let call = if target.as_str() == LOCAL { call.local_target(true) } else { with_target!(call, target) };
            call.send().await.classify().map(drop).map_err(|error| {
                let is_gone =
                    error.code == "InvalidParameterValue" && error.message.contains("There is no route defined");
                if is_gone { error.into_kind(Kind::NotReady) } else { error }
            })
        }
        (_, None) => {
            let call = with_destination!(client.delete_route().route_table_id(&table), op.destination);
            call.send().await.classify().map(drop)
        }
    }
}
