//! Zones, VPCs, subnets, route tables and internet gateways.

use aws_sdk_ec2::{Client, types};
use stepback_aws::{Classify, present};
use stepback_sandbox::Account;
use stepback_sandbox::resources::{InternetGateway, RouteTable, Subnet, Vpc};

use super::{PAGE_SIZE, ec2_tags, gather, owned, unreadable};
use crate::failure::Result;

const TABLES_IN_A_PAGE: i32 = 100;

pub async fn copy(ec2: &Client, account: &mut Account) -> Result<()> {
    let zones = ec2.describe_availability_zones().send().await.classify().map_err(unreadable("zones"))?;
    account.zones = zones.availability_zones().iter().filter_map(|zone| owned(zone.zone_name())).collect();
    let account_id = account.id.clone();
    let all = account.resources_mut();

    let vpcs = gather("VPCs", ec2.describe_vpcs().max_results(PAGE_SIZE).into_paginator().items().send()).await?;
    all.vpcs = vpcs.iter().filter_map(|own| vpc(own, &account_id)).collect();
    for (id, vpc) in all.vpcs.iter_mut().filter(|(_, vpc)| vpc.tags.contains_key(stepback_model::tags::NAME)) {
        // Each attribute is a call, and only a network that stepback finds by its name has them read.
        let read = |name| ec2.describe_vpc_attribute().vpc_id(id).attribute(name).send();
        let is_on = |flag: Option<types::AttributeBooleanValue>| flag.and_then(|flag| flag.value) == Some(true);
        let support = read(types::VpcAttributeName::EnableDnsSupport).await.classify().map_err(unreadable("VPCs"))?;
        let names = read(types::VpcAttributeName::EnableDnsHostnames).await.classify().map_err(unreadable("VPCs"))?;
        (vpc.dns_support, vpc.dns_hostnames) = (is_on(support.enable_dns_support), is_on(names.enable_dns_hostnames));
    }

    let subnets = ec2.describe_subnets().max_results(PAGE_SIZE).into_paginator().items().send();
    all.subnets = gather("subnets", subnets).await?.iter().filter_map(subnet).collect();
    let tables = ec2.describe_route_tables().max_results(TABLES_IN_A_PAGE).into_paginator().items().send();
    all.route_tables = gather("route tables", tables).await?.iter().filter_map(table).collect();

    let gateways = ec2.describe_internet_gateways().max_results(PAGE_SIZE).into_paginator().items().send();
    for gateway in gather("internet gateways", gateways).await? {
        let Some(id) = owned(gateway.internet_gateway_id()) else { continue };
        if let Some(vpc) = gateway.attachments().first().and_then(|own| all.vpcs.get_mut(own.vpc_id()?)) {
            vpc.internet_gateway = Some(id.clone());
        }
        all.internet_gateways.insert(id, InternetGateway { tags: ec2_tags(gateway.tags()) });
    }
    Ok(())
}

fn vpc(vpc: &types::Vpc, account: &str) -> Option<(String, Vpc)> {
    let copy = Vpc {
        cidr: owned(vpc.cidr_block())?,
        is_default: vpc.is_default() == Some(true),
        owner: owned(vpc.owner_id()).filter(|owner| owner != account),
        tags: ec2_tags(vpc.tags()),
        ..Vpc::default()
    };
    Some((owned(vpc.vpc_id())?, copy))
}

fn subnet(subnet: &types::Subnet) -> Option<(String, Subnet)> {
    let copy = Subnet {
        vpc: owned(subnet.vpc_id())?,
        zone: owned(subnet.availability_zone())?,
        cidr: owned(subnet.cidr_block()).unwrap_or_default(),
        free_ips: subnet.available_ip_address_count().map_or(0, i32::unsigned_abs),
        tags: ec2_tags(subnet.tags()),
        ..Subnet::default()
    };
    Some((owned(subnet.subnet_id())?, copy))
}

fn table(table: &types::RouteTable) -> Option<(String, RouteTable)> {
    let association = |own: &types::RouteTableAssociation| {
        let state = own.association_state().and_then(|state| state.state()).map(|state| state.as_str());
        let stands = state.is_none_or(|state| state.starts_with("associat"));
        owned(own.subnet_id()).zip(owned(own.route_table_association_id())).filter(|_| stands)
    };
    let copy = RouteTable {
        vpc: owned(table.vpc_id())?,
        main: table.associations().iter().any(|own| own.main() == Some(true)),
        associations: table.associations().iter().filter_map(association).collect(),
        routes: table.routes().iter().filter_map(route).collect(),
        tags: ec2_tags(table.tags()),
        ..RouteTable::default()
    };
    Some((owned(table.route_table_id())?, copy))
}

fn route(route: &types::Route) -> Option<(String, String)> {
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
    ];
    Some((destinations.into_iter().find_map(present)?.into(), targets.into_iter().find_map(present)?.into()))
}
