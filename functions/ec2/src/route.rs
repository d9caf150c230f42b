//! Creates, replaces or deletes one route, provided that it is still as the plan found it.

use stepback_action::{Look, Permission, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{Attribute, Resource, Slot};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::facts::{GatewayState, LOCAL, RouteOrigin, RouteTarget, TargetKind};
use stepback_model::ids::RouteTableId;
use stepback_model::op::{Ref, SetRoute};

use crate::read::{gateways, routing};
use crate::{ec2, iam, not_ready_on, unreadable};

pub struct CreateRoute;
pub struct ReplaceRoute;
pub struct DeleteRoute;

pub struct Call {
    table: RouteTableId,
    target: Option<RouteTarget>,
}

const READS: &[Permission] = &[routing::TABLE_PERMISSIONS, gateways::PERMISSIONS];

/// The three calls have builders of different types, with the same setters.
macro_rules! with_destination {
    ($builder:expr, $call:expr, $destination:expr) => {{
        let builder = $builder.route_table_id(&$call.table);
        match $destination.as_str() {
            list if list.starts_with("pl-") => builder.destination_prefix_list_id(list),
            block if block.contains(':') => builder.destination_ipv6_cidr_block(block),
            block => builder.destination_cidr_block(block),
        }
    }};
}

macro_rules! with_target {
    ($builder:expr, $call:expr) => {{
        let (builder, id) = ($builder, $call.target.as_ref().map(RouteTarget::as_str).unwrap_or_default());
        match $call.target.as_ref().and_then(RouteTarget::kind) {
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

impl Write for CreateRoute {
    const SPEC: Spec = Spec::new("CreateRoute", "Adds a route, to a gateway only once it is available")
        .writes("ec2:CreateRoute", &[iam::any(&["route-table/*"])])
        .needs(READS);
    type Op = SetRoute;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &SetRoute) -> Result<Look<Call>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &SetRoute, call: Call, _: &mut Record) -> Result<()> {
        let request = with_target!(with_destination!(ec2(turn.cx).create_route(), call, op.destination), call);
        request
            .send()
            .await
            .classify()
            .map(drop)
            .map_err(not_ready_on(&["RouteAlreadyExists", "InvalidParameterException"]))
    }
}

impl Write for ReplaceRoute {
    const SPEC: Spec = Spec::new("ReplaceRoute", "Repoints a route that is still as the plan found it")
        .writes("ec2:ReplaceRoute", &[iam::any(&["route-table/*"])])
        .needs(READS);
    type Op = SetRoute;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &SetRoute) -> Result<Look<Call>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &SetRoute, call: Call, _: &mut Record) -> Result<()> {
        let request = with_destination!(ec2(turn.cx).replace_route(), call, op.destination);
        let is_local = call.target.as_ref().is_some_and(|target| target.as_str() == LOCAL);
        let request = if is_local { request.local_target(true) } else { with_target!(request, call) };
        let is_gone = |error: &Error| {
            error.code == "InvalidParameterValue" && error.message.contains("There is no route defined")
        };
        request
            .send()
            .await
            .classify()
            .map(drop)
            .map_err(|error| if is_gone(&error) { error.into_kind(Kind::NotReady) } else { error })
    }
}

impl Write for DeleteRoute {
    const SPEC: Spec = Spec::new("DeleteRoute", "Deletes a route that is still as the plan found it")
        .writes("ec2:DeleteRoute", &[iam::any(&["route-table/*"])])
        .needs(&[routing::TABLE_PERMISSIONS]);
    type Op = SetRoute;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &SetRoute) -> Result<Look<Call>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &SetRoute, call: Call, _: &mut Record) -> Result<()> {
        with_destination!(ec2(turn.cx).delete_route(), call, op.destination).send().await.classify().map(drop)
    }
}

async fn look(turn: &Turn<'_>, op: &SetRoute) -> Result<Look<Call>> {
    let id = turn.resolve(&op.table)?;
    let resolve = |target: &Option<Ref<RouteTarget>>| target.as_ref().map(|target| turn.resolve(target)).transpose();
    let (from, to) = (resolve(&op.from)?, resolve(&op.to)?);
    let slot = Slot::new(Resource::RouteTable, &id, Attribute::Route { destination: op.destination.clone() });
    let effect = slot.set(from.as_ref().map(ToString::to_string), to.as_ref().map(ToString::to_string));
    let tables = routing::tables(turn.cx, "route-table-id", &[&id]).await?;
    let Some(table) = tables.iter().find(|table| table.id == id) else {
        return match (&to, op.table.maker()) {
            (None, _) => Ok(Look::Holds(vec![effect])),
            (_, Some(_)) => Err(unreadable("InvalidRouteTableID.NotFound", "route table", &id)),
            (_, None) => Ok(Look::Gone(id.to_string())),
        };
    };
    let current =
        table.route(&op.destination).filter(|route| route.origin != RouteOrigin::Learned).map(|route| &route.target);
    if current == to.as_ref() {
        return Ok(Look::Holds(vec![effect]));
    } else if current != from.as_ref() {
        let now = current.map_or("is gone".to_owned(), |target| format!("now leads to `{target}`"));
        return Ok(Look::Drifted(format!("The {} {now}", effect.slot)));
    }
    if let Some(gateway) = to.as_ref().and_then(RouteTarget::nat_gateway) {
        match gateways::one(turn.cx, gateway).await?.map(|gateway| gateway.state) {
            Some(GatewayState::Available) => {}
            Some(GatewayState::Pending) => {
                return Err(Error::not_ready(format!("NAT gateway `{gateway}` is still pending")));
            }
            state => {
                return Ok(Look::Drifted(format!(
                    "NAT gateway `{gateway}` is {}",
                    state.unwrap_or(GatewayState::Deleted)
                )));
            }
        }
    }
    Ok(Look::Due(Call { table: id, target: to }, Record::of([effect])))
}
