//! Zones, VPCs, subnets and internet gateways.

use aws_sdk_ec2::{Client, types};
use stepback_aws::Classify;
use stepback_sandbox::Account;
use stepback_sandbox::resources::{InternetGateway, Subnet, Vpc};

use super::{PAGE_SIZE, ec2_tags, gather, is_associated, owned, unreadable};
use crate::error::Result;

pub async fn copy(ec2: &Client, account: &mut Account) -> Result<()> {
    let zones = ec2.describe_availability_zones().send().await.classify().map_err(unreadable("zones"))?;
    account.zones = zones.availability_zones().iter().filter_map(|zone| owned(zone.zone_name())).collect();
    let account_id = account.id.clone();
    let all = account.resources_mut();

    let vpcs = gather("VPCs", ec2.describe_vpcs().max_results(PAGE_SIZE).into_paginator().items().send()).await?;
    all.vpcs = vpcs.iter().filter_map(|own| vpc(own, &account_id)).collect();
    for (id, vpc) in all.vpcs.iter_mut().filter(|(_, vpc)| vpc.tags.contains_key(stepback_model::tags::NAME)) {
        // Each attribute costs a call, and a change reads them only for a network that it finds by name.
        let read = |name| ec2.describe_vpc_attribute().vpc_id(id).attribute(name).send();
        let is_on = |flag: Option<types::AttributeBooleanValue>| flag.and_then(|flag| flag.value) == Some(true);
        let support = read(types::VpcAttributeName::EnableDnsSupport).await.classify().map_err(unreadable("VPCs"))?;
        let names = read(types::VpcAttributeName::EnableDnsHostnames).await.classify().map_err(unreadable("VPCs"))?;
        (vpc.dns_support, vpc.dns_hostnames) = (is_on(support.enable_dns_support), is_on(names.enable_dns_hostnames));
    }

    let subnets = ec2.describe_subnets().max_results(PAGE_SIZE).into_paginator().items().send();
    all.subnets = gather("subnets", subnets).await?.iter().filter_map(subnet).collect();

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
    let ipv4 = vpc.cidr_block_association_set().iter();
    let ipv4 = ipv4.filter(|own| is_associated(own.cidr_block_state().and_then(|state| Some(state.state()?.as_str()))));
    let ipv6 = (vpc.ipv6_cidr_block_association_set().iter())
        .find(|own| is_associated(own.ipv6_cidr_block_state().and_then(|state| Some(state.state()?.as_str()))));
    let cidr = owned(vpc.cidr_block())?;
    let copy = Vpc {
        secondary_cidrs: ipv4.filter_map(|own| owned(own.cidr_block())).filter(|range| *range != cidr).collect(),
        cidr,
        ipv6_cidr: ipv6.and_then(|own| owned(own.ipv6_cidr_block())),
        is_default: vpc.is_default() == Some(true),
        owner: owned(vpc.owner_id()).filter(|owner| owner != account),
        tags: ec2_tags(vpc.tags()),
        ..Vpc::default()
    };
    Some((owned(vpc.vpc_id())?, copy))
}

fn subnet(subnet: &types::Subnet) -> Option<(String, Subnet)> {
    let ipv6 = (subnet.ipv6_cidr_block_association_set().iter())
        .find(|own| is_associated(own.ipv6_cidr_block_state().and_then(|state| Some(state.state()?.as_str()))));
    let copy = Subnet {
        vpc: owned(subnet.vpc_id())?,
        zone: owned(subnet.availability_zone())?,
        cidr: owned(subnet.cidr_block()).unwrap_or_default(),
        free_ips: subnet.available_ip_address_count().map_or(0, i32::unsigned_abs),
        tags: ec2_tags(subnet.tags()),
        pending_until: None,
        ipv6_cidr: ipv6.and_then(|own| owned(own.ipv6_cidr_block())),
        dns64: subnet.enable_dns64() == Some(true),
        firewall_connectivity: owned(subnet.network_firewall_connectivity_type().map(|kind| kind.as_str())),
    };
    Some((owned(subnet.subnet_id())?, copy))
}
