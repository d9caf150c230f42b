//! The rest of a VPC, which matters when it is deleted: firewalls, endpoints, peerings and other gateways.

use aws_sdk_ec2::{Client, types};
use serde_json::json;
use stepback_aws::{Classify, present};
use stepback_sandbox::resources::{
    EgressOnlyGateway, Endpoint, NetworkAcl, Peering, Resources, Rule, SecurityGroup, VpnGateway,
};

use super::{PAGE_SIZE, ec2_tags, gather, owned, unreadable};
use crate::failure::Result;

const EGRESS_GATEWAYS_IN_A_PAGE: i32 = 255;

pub async fn copy(ec2: &Client, all: &mut Resources) -> Result<()> {
    let groups = ec2.describe_security_groups().max_results(PAGE_SIZE).into_paginator().items().send();
    all.security_groups = gather("security groups", groups).await?.iter().filter_map(group).collect();
    let rules = ec2.describe_security_group_rules().max_results(PAGE_SIZE).into_paginator().items().send();
    for own in gather("security group rules", rules).await? {
        if let Some(group) = own.group_id().and_then(|id| all.security_groups.get_mut(id)) {
            group.rules.extend(rule(&own));
        }
    }
    let acls = ec2.describe_network_acls().max_results(PAGE_SIZE).into_paginator().items().send();
    all.network_acls = gather("network ACLs", acls).await?.iter().filter_map(acl).collect();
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

fn group(group: &types::SecurityGroup) -> Option<(String, SecurityGroup)> {
    let copy = SecurityGroup {
        vpc: owned(group.vpc_id())?,
        name: owned(group.group_name())?,
        description: owned(group.description()).unwrap_or_default(),
        tags: ec2_tags(group.tags()),
        ..SecurityGroup::default()
    };
    Some((owned(group.group_id())?, copy))
}

fn rule(rule: &types::SecurityGroupRule) -> Option<(String, Rule)> {
    let port = |port: Option<i32>| u16::try_from(port?).ok();
    let other_group = rule.referenced_group_info().and_then(|other| other.group_id());
    let peer =
        [other_group, rule.cidr_ipv4(), rule.cidr_ipv6(), rule.prefix_list_id()].into_iter().find_map(present)?;
    let copy = Rule {
        is_egress: rule.is_egress() == Some(true),
        ports: port(rule.from_port()).zip(port(rule.to_port())),
        peer: peer.to_owned(),
    };
    Some((owned(rule.security_group_rule_id())?, copy))
}

fn acl(acl: &types::NetworkAcl) -> Option<(String, NetworkAcl)> {
    let is_default = acl.is_default() == Some(true);
    // The sandbox's default one has every subnet that no other has.
    let subnets = acl.associations().iter().filter(|_| !is_default).filter_map(|own| owned(own.subnet_id())).collect();
    let copy = NetworkAcl { vpc: owned(acl.vpc_id())?, is_default, subnets, tags: ec2_tags(acl.tags()) };
    Some((owned(acl.network_acl_id())?, copy))
}

fn is_going(state: Option<&str>) -> bool {
    state.is_some_and(|state| state.to_lowercase().starts_with("delet"))
}

fn endpoint(endpoint: &types::VpcEndpoint) -> Option<(String, Endpoint)> {
    let copy = Endpoint {
        vpc: owned(endpoint.vpc_id()).filter(|_| !is_going(endpoint.state().map(|state| state.as_str())))?,
        service: owned(endpoint.service_name()).unwrap_or_default(),
        interfaces: endpoint.network_interface_ids().iter().cloned().collect(),
        route_tables: endpoint.route_table_ids().iter().cloned().collect(),
        tags: ec2_tags(endpoint.tags()),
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
