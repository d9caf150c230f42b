//! Route tables. They are copied after the things that their routes lead to.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{self, RouteOrigin, RouteState};
use stepback_aws::present;
use stepback_sandbox::resources::{Resources, RouteTable};

use super::{ec2_tags, gather, is_associated, owned};
use crate::error::Result;

const TABLES_IN_A_PAGE: i32 = 100;

pub async fn copy(ec2: &Client, all: &mut Resources) -> Result<()> {
    let tables = ec2.describe_route_tables().max_results(TABLES_IN_A_PAGE).into_paginator().items().send();
    for original in gather("route tables", tables).await? {
        let Some((id, mut copy)) = table(&original) else { continue };
        for route in original.routes() {
            add_route(all, (&id, &mut copy), route);
        }
        all.route_tables.insert(id, copy);
    }
    Ok(())
}

/// Copies a table without its routes.
fn table(table: &types::RouteTable) -> Option<(String, RouteTable)> {
    let standing = || {
        let associations = table.associations().iter();
        associations
            .filter(|own| is_associated(own.association_state().and_then(|state| Some(state.state()?.as_str()))))
    };
    let by = |subject: fn(&types::RouteTableAssociation) -> Option<&str>| {
        standing().filter_map(|own| owned(subject(own)).zip(owned(own.route_table_association_id()))).collect()
    };
    let copy = RouteTable {
        vpc: owned(table.vpc_id())?,
        main: standing().any(|own| own.main() == Some(true)),
        associations: by(types::RouteTableAssociation::subnet_id),
        edge_associations: by(types::RouteTableAssociation::gateway_id),
        propagating_vgws: table.propagating_vgws().iter().filter_map(|own| owned(own.gateway_id())).collect(),
        tags: ec2_tags(table.tags()),
        ..RouteTable::default()
    };
    Some((owned(table.route_table_id())?, copy))
}

/// The sandbox keeps a route with whatever makes it: an endpoint, a VPN gateway, or the table itself.
fn add_route(all: &mut Resources, (table_id, table): (&str, &mut RouteTable), route: &types::Route) {
    let Some((destination, target)) = ends_of(route) else { return };
    if route.state() == Some(&RouteState::Blackhole) && !all.is_blackhole(&target) {
        table.dead_targets.insert(target.clone());
    }
    if let Some(endpoint) = all.endpoints.get_mut(&target).filter(|endpoint| endpoint.is_gateway()) {
        endpoint.route_tables.insert(table_id.to_owned());
        if endpoint.destination() != destination {
            endpoint.prefix_list = Some(destination);
        }
    } else if route.origin() == Some(&RouteOrigin::EnableVgwRoutePropagation) {
        let gateway = all.vpn_gateways.entry(target).or_default();
        gateway.vpc = Some(table.vpc.clone());
        gateway.routes.insert(destination);
    } else if route.origin() == Some(&RouteOrigin::Advertisement) {
        table.advertised.insert(destination, target);
    } else {
        table.routes.insert(destination, target);
    }
}

/// Gives a route's destination and target.
fn ends_of(route: &types::Route) -> Option<(String, String)> {
    let destinations =
        [route.destination_cidr_block(), route.destination_ipv6_cidr_block(), route.destination_prefix_list_id()];
    let targets = [
        route.nat_gateway_id(),
        route.gateway_id(),
        route.network_interface_id(),
        route.transit_gateway_id(),
        route.vpc_peering_connection_id(),
        route.egress_only_internet_gateway_id(),
        route.instance_id(),
        route.carrier_gateway_id(),
        route.local_gateway_id(),
        route.core_network_arn(),
        route.odb_network_arn(),
        route.ip_address(),
    ];
    Some((destinations.into_iter().find_map(present)?.into(), targets.into_iter().find_map(present)?.into()))
}
