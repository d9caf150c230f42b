//! A VPC's settings, and what is in it.

use aws_sdk_ec2::types::{AvailabilityZone, VpcAttributeName};
use futures::future::try_join_all;
use stepback_action::{Context, Permission};
use stepback_aws::{Classify, present, unless_code};
use stepback_model::effect::Resource;
use stepback_model::error::Result;
use stepback_model::facts::Gateway;
use stepback_model::ids::{VpcId, Zone};
use stepback_model::inventory::{GroupRule, Item, Presence};

use super::{filter, listing};
use crate::ec2;

pub const DNS_PERMISSIONS: Permission = Permission::reads(&["ec2:DescribeVpcAttribute"]);
pub const PERMISSIONS: Permission =
    Permission::reads(&["ec2:DescribeAvailabilityZones", "ec2:DescribeInstances", "ec2:DescribeSecurityGroupRules"]);

/// What goes with a VPC, besides its subnets, route tables and NAT gateways.
pub const PARTS: [Resource; 5] = [
    Resource::InternetGateway,
    Resource::SecurityGroup,
    Resource::NetworkAcl,
    Resource::GatewayEndpoint,
    Resource::EgressOnlyGateway,
];

/// False too for a VPC that does not read back.
pub async fn has_dns(cx: &Context, vpc: &str) -> Result<bool> {
    // EC2 allows host names only together with resolution.
    let call = ec2(cx).describe_vpc_attribute().vpc_id(vpc).attribute(VpcAttributeName::EnableDnsHostnames);
    let reply = unless_code(call.send().await.classify(), "InvalidVpcID.NotFound")?;
    Ok(reply.and_then(|reply| reply.enable_dns_hostnames?.value) == Some(true))
}

/// The zones that can take a subnet, and the Wavelength Zones among them.
pub async fn zones(cx: &Context) -> Result<(Vec<Zone>, Vec<Zone>)> {
    let reply = ec2(cx).describe_availability_zones().send().await.classify()?;
    let usable = reply
        .availability_zones()
        .iter()
        .filter(|zone| zone.state().is_none_or(|state| state.as_str() != "unavailable"));
    let name = |zone: &AvailabilityZone| present(zone.zone_name()).map(Zone::from);
    let wavelength = usable.clone().filter(|zone| zone.zone_type() == Some("wavelength-zone"));
    Ok((usable.filter_map(name).collect(), wavelength.filter_map(name).collect()))
}

pub async fn parts(cx: &Context, vpc: &VpcId, types: &[Resource]) -> Result<Vec<Item>> {
    let mut found = try_join_all(types.iter().map(|resource| listing::in_vpc(cx, *resource, vpc))).await?.concat();
    found.retain(|item| item.presence != Presence::Gone);
    Ok(found)
}

/// The associations by which other VPCs may use these groups. EC2 does not delete a group that has one.
pub async fn associations_of(cx: &Context, groups: &[&str]) -> Result<Vec<Item>> {
    let mut found = listing::all(cx, Resource::SecurityGroupAssociation, None).await?;
    found.retain(|item| item.is_obstacle() && item.uses.iter().any(|group| groups.contains(&group.as_str())));
    Ok(found)
}

/// Without the interfaces of the VPC's NAT gateways, which go with them.
pub async fn obstacles(cx: &Context, vpc: &VpcId, gateways: &[Gateway]) -> Result<Vec<Item>> {
    let mut found = parts(cx, vpc, &Resource::OBSTACLES).await?;
    found.retain(|item| !gateways.iter().any(|gateway| gateway.interfaces.iter().any(|own| own.as_str() == item.id)));
    if found.iter().flat_map(|item| &item.uses).any(|id| id.starts_with("i-")) {
        let pages = ec2(cx)
            .describe_instances()
            .include_managed_resources(true)
            .filters(filter("vpc-id", [vpc]))
            .into_paginator()
            .items()
            .send();
        for instance in pages.try_collect().await.classify()?.iter().flat_map(|reservation| reservation.instances()) {
            let presence = match instance.state().and_then(|state| state.name()).map(|name| name.as_str()) {
                Some("shutting-down") => Presence::Going,
                Some("terminated") => Presence::Gone,
                _ => continue,
            };
            let own =
                found.iter_mut().filter(|item| item.uses.iter().any(|id| Some(id.as_str()) == instance.instance_id()));
            own.for_each(|item| item.presence = presence);
        }
    }
    // An endpoint's interfaces go when it does.
    let leaving: Vec<String> =
        found.iter().filter(|item| item.presence == Presence::Going).map(Item::to_string).collect();
    for item in found.iter_mut().filter(|item| item.user.as_ref().is_some_and(|user| leaving.contains(user))) {
        item.presence = Presence::Going;
    }
    found.retain(Item::is_obstacle);
    Ok(found)
}

/// The rules of `groups` that name another group.
pub async fn rules_between(cx: &Context, groups: &[&str]) -> Result<Vec<GroupRule>> {
    let mut found = Vec::new();
    // A filter takes 200 values.
    for chunk in groups.chunks(200) {
        let pages =
            ec2(cx).describe_security_group_rules().filters(filter("group-id", chunk)).into_paginator().items().send();
        found.extend(pages.try_collect().await.classify()?.iter().filter_map(|rule| {
            let group = present(rule.group_id()).filter(|group| chunk.contains(group))?;
            present(rule.referenced_group_info()?.group_id()).filter(|other| *other != group)?;
            let id = present(rule.security_group_rule_id())?.to_owned();
            Some(GroupRule { id, group: group.to_owned(), is_egress: rule.is_egress() == Some(true) })
        }));
    }
    Ok(found)
}
