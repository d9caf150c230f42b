//! What routes lead to, besides servers and the internet: endpoints, peerings, VPN and egress-only gateways.

use aws_sdk_ec2::{Client, types};
use serde_json::json;
use stepback_aws::Classify;
use stepback_sandbox::resources::{EgressOnlyGateway, Endpoint, Peering, Resources, VpnGateway};

use super::{PAGE_SIZE, ec2_tags, gather, owned, unreadable};
use crate::error::Result;

const EGRESS_GATEWAYS_IN_A_PAGE: i32 = 255;

pub async fn copy(ec2: &Client, all: &mut Resources) -> Result<()> {
    let endpoints = ec2.describe_vpc_endpoints().max_results(PAGE_SIZE).into_paginator().items().send();
    all.endpoints = gather("endpoints", endpoints).await?.iter().filter_map(endpoint).collect();
    let peerings = ec2.describe_vpc_peering_connections().max_results(PAGE_SIZE).into_paginator().items().send();
    all.peerings = gather("peerings", peerings).await?.iter().filter_map(peering).collect();

    let gateways = ec2.describe_vpn_gateways().send().await.classify().map_err(unreadable("VPN gateways"))?;
    all.vpn_gateways = gateways.vpn_gateways().iter().filter_map(vpn_gateway).collect();
    let gateways = ec2.describe_egress_only_internet_gateways().max_results(EGRESS_GATEWAYS_IN_A_PAGE);
    let gateways = gather("egress-only gateways", gateways.into_paginator().items().send()).await?;
    all.egress_only_gateways = gateways.iter().filter_map(egress_only_gateway).collect();
    Ok(())
}

pub fn is_going(state: Option<&str>) -> bool {
    state.is_some_and(|state| state.to_lowercase().starts_with("delet"))
}

fn endpoint(endpoint: &types::VpcEndpoint) -> Option<(String, Endpoint)> {
    let copy = Endpoint {
        vpc: owned(endpoint.vpc_id()).filter(|_| !is_going(endpoint.state().map(|state| state.as_str())))?,
        service: owned(endpoint.service_name()).unwrap_or_default(),
        interfaces: endpoint.network_interface_ids().iter().cloned().collect(),
        route_tables: endpoint.route_table_ids().iter().cloned().collect(),
        tags: ec2_tags(endpoint.tags()),
        is_load_balancer: endpoint.vpc_endpoint_type() == Some(&types::VpcEndpointType::GatewayLoadBalancer),
        ..Endpoint::default()
    };
    Some((owned(endpoint.vpc_endpoint_id())?, copy))
}

fn peering(peering: &types::VpcPeeringConnection) -> Option<(String, Peering)> {
    let status = Some(peering.status()?.code()?.as_str()).filter(|status| !is_going(Some(status)))?;
    let copy = Peering {
        requester: owned(peering.requester_vpc_info()?.vpc_id())?,
        accepter: owned(peering.accepter_vpc_info()?.vpc_id())?,
        // One that is still being set up counts as active.
        status: serde_json::from_value(json!(status)).unwrap_or_default(),
        tags: ec2_tags(peering.tags()),
    };
    Some((owned(peering.vpc_peering_connection_id())?, copy))
}

fn vpn_gateway(gateway: &types::VpnGateway) -> Option<(String, VpnGateway)> {
    let id = owned(gateway.vpn_gateway_id()).filter(|_| !is_going(gateway.state().map(|state| state.as_str())))?;
    let is_attached = |own: &&types::VpcAttachment| own.state().is_some_and(|is| is.as_str().starts_with("attach"));
    let vpc = gateway.vpc_attachments().iter().find(is_attached).and_then(|own| owned(own.vpc_id()));
    Some((id, VpnGateway { vpc, tags: ec2_tags(gateway.tags()), ..VpnGateway::default() }))
}

fn egress_only_gateway(gateway: &types::EgressOnlyInternetGateway) -> Option<(String, EgressOnlyGateway)> {
    let copy =
        EgressOnlyGateway { vpc: owned(gateway.attachments().first()?.vpc_id())?, tags: ec2_tags(gateway.tags()) };
    Some((owned(gateway.egress_only_internet_gateway_id())?, copy))
}
