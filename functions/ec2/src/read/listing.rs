//! Lists resources of any type, a page at a time.

use aws_sdk_ec2::types::Filter;
use stepback_action::{Context, Permission};
use stepback_aws::Classify;
use stepback_model::effect::Resource;
use stepback_model::error::{Error, Result};
use stepback_model::ids::VpcId;
use stepback_model::inventory::{Item, Page};

use super::{filter, items};
use crate::ec2;

pub const VPC_PERMISSIONS: Permission = Permission::reads(&["ec2:DescribeVpcs"]);
/// With [`CONTENT_PERMISSIONS`], for every type.
pub const SURVEY_PERMISSIONS: Permission = Permission::reads(&[
    "ec2:DescribeAddresses",
    "ec2:DescribeNatGateways",
    "ec2:DescribeRouteTables",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcs",
]);
/// For what is in a VPC, besides its subnets, route tables and NAT gateways.
pub const CONTENT_PERMISSIONS: Permission = Permission::reads(&[
    "ec2:DescribeCarrierGateways",
    "ec2:DescribeEgressOnlyInternetGateways",
    "ec2:DescribeInternetGateways",
    "ec2:DescribeLocalGatewayRouteTableVpcAssociations",
    "ec2:DescribeNetworkAcls",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSecurityGroupVpcAssociations",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeVpcEndpoints",
    "ec2:DescribeVpcPeeringConnections",
    "ec2:DescribeVpnGateways",
]);

/// One page of the whole region.
pub async fn page(cx: &Context, resource: Resource, token: Option<String>) -> Result<Page> {
    filtered_page(cx, resource, None, token).await
}

async fn filtered_page(
    cx: &Context,
    resource: Resource,
    filter: Option<Filter>,
    token: Option<String>,
) -> Result<Page> {
    let is_optional = matches!(
        resource,
        Resource::CarrierGateway | Resource::LocalGatewayAssociation | Resource::SecurityGroupAssociation
    );
    let (mut items, token) = match Box::pin(describe(cx, resource, filter, token)).await {
        Err(error) if is_optional && is_not_offered(&error) => Page::default(),
        page => page?,
    };
    // One call lists both kinds of endpoint.
    items.retain(|item| item.resource == resource);
    Ok((items, token))
}

/// Whether the endpoint lacks the call, and so has no such resource. A region says so with one of EC2's codes, and
/// an emulator with a bare status. A denial, or a failure that EC2 itself reports, is something else.
pub fn is_not_offered(error: &Error) -> bool {
    matches!(error.code.as_str(), "InvalidAction" | "UnsupportedOperation" | "Http500")
}

async fn describe(cx: &Context, resource: Resource, filter: Option<Filter>, token: Option<String>) -> Result<Page> {
    let (client, filters) = (ec2(cx), filter.map(|filter| vec![filter]));
    // Each call has types of its own, with the same methods.
    macro_rules! read {
        ($call:expr, $list:ident, $convert:path) => {{
            let reply = Box::pin($call.send()).await.classify()?;
            (reply.$list().iter().filter_map(|one| $convert(cx, one)).collect(), None)
        }};
        ($call:expr, $list:ident, $convert:path, $size:expr) => {{
            let reply = Box::pin($call.max_results($size).set_next_token(token).send()).await.classify()?;
            let items = reply.$list().iter().filter_map(|one| $convert(cx, one)).collect();
            (items, reply.next_token.filter(|token| !token.is_empty()))
        }};
    }
    Ok(match resource {
        Resource::Address => read!(client.describe_addresses().set_filters(filters), addresses, items::address),
        Resource::NatGateway => {
            read!(client.describe_nat_gateways().set_filter(filters), nat_gateways, items::nat_gateway, 1000)
        }
        Resource::Vpc => read!(client.describe_vpcs().set_filters(filters), vpcs, items::vpc, 1000),
        Resource::Subnet => read!(client.describe_subnets().set_filters(filters), subnets, items::subnet, 1000),
        Resource::RouteTable => {
            read!(client.describe_route_tables().set_filters(filters), route_tables, items::table, 100)
        }
        Resource::InternetGateway => {
            read!(
                client.describe_internet_gateways().set_filters(filters),
                internet_gateways,
                items::internet_gateway,
                1000
            )
        }
        Resource::SecurityGroup => {
            read!(client.describe_security_groups().set_filters(filters), security_groups, items::group, 1000)
        }
        Resource::NetworkAcl => {
            read!(client.describe_network_acls().set_filters(filters), network_acls, items::acl, 1000)
        }
        Resource::Interface => {
            read!(
                client.describe_network_interfaces().include_managed_resources(true).set_filters(filters),
                network_interfaces,
                items::interface,
                1000
            )
        }
        Resource::Endpoint | Resource::GatewayEndpoint => {
            read!(client.describe_vpc_endpoints().set_filters(filters), vpc_endpoints, items::endpoint, 1000)
        }
        Resource::Peering => {
            read!(
                client.describe_vpc_peering_connections().set_filters(filters),
                vpc_peering_connections,
                items::peering,
                1000
            )
        }
        Resource::VpnGateway => {
            read!(client.describe_vpn_gateways().set_filters(filters), vpn_gateways, items::vpn_gateway)
        }
        Resource::EgressOnlyGateway => {
            read!(
                client.describe_egress_only_internet_gateways(),
                egress_only_internet_gateways,
                items::egress_only_gateway,
                255
            )
        }
        Resource::CarrierGateway => {
            read!(client.describe_carrier_gateways(), carrier_gateways, items::carrier_gateway, 1000)
        }
        Resource::LocalGatewayAssociation => {
            read!(
                client.describe_local_gateway_route_table_vpc_associations(),
                local_gateway_route_table_vpc_associations,
                items::local_gateway_association,
                1000
            )
        }
        Resource::SecurityGroupAssociation => {
            read!(
                client.describe_security_group_vpc_associations(),
                security_group_vpc_associations,
                items::group_association,
                1000
            )
        }
        _ => Page::default(),
    })
}

pub async fn all(cx: &Context, resource: Resource, filter: Option<Filter>) -> Result<Vec<Item>> {
    let (mut all, mut token) = filtered_page(cx, resource, filter.clone(), None).await?;
    while token.is_some() {
        let (more, next) = filtered_page(cx, resource, filter.clone(), token).await?;
        all.extend(more);
        token = next;
    }
    Ok(all)
}

pub async fn by_ids(cx: &Context, resource: Resource, ids: &[&str]) -> Result<Vec<Item>> {
    let name = match resource {
        Resource::Address => "allocation-id".to_owned(),
        Resource::SecurityGroup => "group-id".to_owned(),
        // A region has few of these, and not every emulator can filter them by id.
        Resource::GatewayEndpoint => {
            let listed = all(cx, resource, None).await?;
            return Ok(listed.into_iter().filter(|item| ids.contains(&item.id.as_str())).collect());
        }
        other => format!("{other}-id"),
    };
    let mut found = Vec::new();
    for filter in super::filters_for(&name, ids) {
        found.extend(all(cx, resource, Some(filter)).await?);
    }
    found.retain(|item| ids.contains(&item.id.as_str()));
    Ok(found)
}

pub async fn by_id(cx: &Context, resource: Resource, id: &str) -> Result<Option<Item>> {
    Ok(by_ids(cx, resource, &[id]).await?.pop())
}

pub async fn by_tag(cx: &Context, resource: Resource, key: &str, value: &str) -> Result<Vec<Item>> {
    // A filter gives `*`, `?` and `\` a meaning, and not every service escapes them alike.
    let narrowest = if value.contains(['*', '?', '\\', '[']) {
        filter("tag-key", [key])
    } else {
        filter(&format!("tag:{key}"), [value])
    };
    let mut found = all(cx, resource, Some(narrowest)).await?;
    found.retain(|item| item.tags.get(key).is_some_and(|own| own == value));
    Ok(found)
}

pub async fn in_vpc(cx: &Context, resource: Resource, vpc: &VpcId) -> Result<Vec<Item>> {
    let names: &[&str] = match resource {
        Resource::InternetGateway | Resource::VpnGateway => &["attachment.vpc-id"],
        Resource::Peering => &["requester-vpc-info.vpc-id", "accepter-vpc-info.vpc-id"],
        _ => &["vpc-id"],
    };
    let mut found = Vec::new();
    for name in names {
        found.extend(
            all(cx, resource, Some(filter(name, [vpc]))).await?.into_iter().filter(|item| item.vpcs.contains(vpc)),
        );
    }
    found.sort_by(|a, b| a.id.cmp(&b.id));
    found.dedup_by(|a, b| a.id == b.id);
    Ok(found)
}
