//! Lists resources of any type, a page at a time.

use aws_sdk_ec2::types::Filter;
use stepback_aws::{Classify, unless_code};
use stepback_core::{Context, Permission};
use stepback_model::error::{Error, Result};

use super::{all_pages, filter, filters_for, items, tag_filters};
use crate::calls::ec2;
use crate::facts::{Item, Page};
use crate::ids::VpcId;
use crate::property::Resource;

pub const VPC_PERMISSIONS: Permission = Permission::reads(&["ec2:DescribeVpcs"]);
/// Together with [`CONTENT_PERMISSIONS`], these allow every type to be listed.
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

/// One page of the region's resources of one type. A page of endpoints has both kinds, since one call lists them.
pub async fn page(cx: &Context, resource: Resource, token: Option<String>) -> Result<Page> {
    filtered_page(cx, resource, Vec::new(), token).await
}

async fn filtered_page(cx: &Context, resource: Resource, filters: Vec<Filter>, token: Option<String>) -> Result<Page> {
    let is_optional = matches!(
        resource,
        Resource::CarrierGateway | Resource::LocalGatewayAssociation | Resource::SecurityGroupAssociation
    );
    match Box::pin(describe(cx, resource, filters, token)).await {
        Err(error) if is_optional && is_not_offered(&error) => Ok(Page::default()),
        page => page,
    }
}

/// Whether the error means that EC2 does not offer the call here, so that there can be no such resource. A region
/// says so with one of EC2's codes, and an emulator with a bare HTTP status. A denial never counts.
pub fn is_not_offered(error: &Error) -> bool {
    matches!(error.code.as_str(), "InvalidAction" | "UnsupportedOperation" | "Http500")
}

async fn describe(cx: &Context, resource: Resource, filters: Vec<Filter>, token: Option<String>) -> Result<Page> {
    let (ec2, filters) = (ec2(cx), Some(filters).filter(|filters| !filters.is_empty()));
    // Each call has types of its own, with the same methods. The arguments are the call, the list in its reply,
    // the function in `items` that converts an entry, and the size of a page if the call has pages.
    macro_rules! read {
        ($call:expr, $list:ident, $convert:ident) => {{
            let reply = Box::pin($call.send()).await.classify()?;
            (reply.$list().iter().filter_map(|one| items::$convert(cx, one)).collect(), None)
        }};
        ($call:expr, $list:ident, $convert:ident, $size:expr) => {{
            let reply = Box::pin($call.max_results($size).set_next_token(token).send()).await.classify()?;
            let items = reply.$list().iter().filter_map(|one| items::$convert(cx, one)).collect();
            (items, reply.next_token.filter(|token| !token.is_empty()))
        }};
    }
    Ok(match resource {
        Resource::Address => read!(ec2.describe_addresses().set_filters(filters), addresses, address),
        Resource::NatGateway => read!(ec2.describe_nat_gateways().set_filter(filters), nat_gateways, nat_gateway, 1000),
        Resource::Vpc => read!(ec2.describe_vpcs().set_filters(filters), vpcs, vpc, 1000),
        Resource::Subnet => read!(ec2.describe_subnets().set_filters(filters), subnets, subnet, 1000),
        Resource::RouteTable => read!(ec2.describe_route_tables().set_filters(filters), route_tables, table, 100),
        Resource::InternetGateway => {
            read!(ec2.describe_internet_gateways().set_filters(filters), internet_gateways, internet_gateway, 1000)
        }
        Resource::SecurityGroup => {
            read!(ec2.describe_security_groups().set_filters(filters), security_groups, group, 1000)
        }
        Resource::NetworkAcl => read!(ec2.describe_network_acls().set_filters(filters), network_acls, acl, 1000),
        Resource::Interface => {
            let call = ec2.describe_network_interfaces().include_managed_resources(true);
            read!(call.set_filters(filters), network_interfaces, interface, 1000)
        }
        Resource::Endpoint | Resource::GatewayEndpoint => {
            read!(ec2.describe_vpc_endpoints().set_filters(filters), vpc_endpoints, endpoint, 1000)
        }
        Resource::Peering => {
            read!(ec2.describe_vpc_peering_connections().set_filters(filters), vpc_peering_connections, peering, 1000)
        }
        Resource::VpnGateway => read!(ec2.describe_vpn_gateways().set_filters(filters), vpn_gateways, vpn_gateway),
        // EC2 cannot filter these by their VPC.
        Resource::EgressOnlyGateway => {
            read!(ec2.describe_egress_only_internet_gateways(), egress_only_internet_gateways, egress_only_gateway, 255)
        }
        Resource::CarrierGateway => {
            read!(ec2.describe_carrier_gateways().set_filters(filters), carrier_gateways, carrier_gateway, 1000)
        }
        Resource::LocalGatewayAssociation => {
            let call = ec2.describe_local_gateway_route_table_vpc_associations().set_filters(filters);
            read!(call, local_gateway_route_table_vpc_associations, local_gateway_association, 1000)
        }
        Resource::SecurityGroupAssociation => {
            let call = ec2.describe_security_group_vpc_associations().set_filters(filters);
            read!(call, security_group_vpc_associations, group_association, 1000)
        }
        _ => Page::default(),
    })
}

/// The resources of one type that pass all of the filters.
pub async fn all(cx: &Context, resource: Resource, filters: impl IntoIterator<Item = Filter>) -> Result<Vec<Item>> {
    let filters = Vec::from_iter(filters);
    let mut found = all_pages(async |token| filtered_page(cx, resource, filters.clone(), token).await).await?;
    found.retain(|item| item.resource == resource);
    Ok(found)
}

pub async fn by_ids(cx: &Context, resource: Resource, ids: &[&str]) -> Result<Vec<Item>> {
    let name = match resource {
        Resource::Address => "allocation-id".to_owned(),
        Resource::SecurityGroup => "group-id".to_owned(),
        Resource::GatewayEndpoint => return Box::pin(endpoints_by_ids(cx, ids)).await,
        other => format!("{other}-id"),
    };
    let mut found = Vec::new();
    for filter in filters_for(&name, ids) {
        found.extend(all(cx, resource, Some(filter)).await?);
    }
    found.retain(|item| ids.contains(&item.id.as_str()));
    Ok(found)
}

/// Not every emulator can filter endpoints by id, so each is asked for.
async fn endpoints_by_ids(cx: &Context, ids: &[&str]) -> Result<Vec<Item>> {
    let mut found = Vec::new();
    for id in ids {
        let reply = ec2(cx).describe_vpc_endpoints().vpc_endpoint_ids(*id).send().await.classify();
        let listed = unless_code(reply, "InvalidVpcEndpointId.NotFound")?.and_then(|reply| reply.vpc_endpoints);
        found.extend(listed.iter().flatten().filter_map(|one| items::endpoint(cx, one)).filter(|item| item.id == *id));
    }
    Ok(found)
}

pub async fn by_id(cx: &Context, resource: Resource, id: &str) -> Result<Option<Item>> {
    Ok(by_ids(cx, resource, &[id]).await?.pop())
}

/// The resources of one type whose tag `key` has exactly this value.
pub async fn by_tag(cx: &Context, resource: Resource, key: &str, value: &str) -> Result<Vec<Item>> {
    let mut found = all(cx, resource, tag_filters(&[(key.to_owned(), value.to_owned())].into())).await?;
    found.retain(|item| item.tags.get(key).is_some_and(|own| own == value));
    Ok(found)
}

/// The resources of one type that are in the VPC or attached to it, in the order of their ids.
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
