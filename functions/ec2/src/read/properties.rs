//! Reads just enough to tell the values of some properties.

use std::collections::BTreeSet;

use stepback_core::{Context, Permission};
use stepback_model::effect::{Observed, Property};
use stepback_model::error::Result;

use super::{addresses, gateways, listing, routing, vpcs};
use crate::facts::{Facts, Network};
use crate::property::{Attribute, Resource};

pub const PERMISSIONS: Permission = Permission::reads(&[
    "ec2:DescribeAddresses",
    "ec2:DescribeInternetGateways",
    "ec2:DescribeNatGateways",
    "ec2:DescribeRouteTables",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcAttribute",
    "ec2:DescribeVpcEndpoints",
    "ec2:DescribeVpcs",
]);

/// The value of one property. The outer `None` means that its resource does not read back.
pub async fn value(cx: &Context, property: &Property) -> Result<Option<Option<String>>> {
    Ok(observe(cx, &[property]).await?.value(property))
}

/// Facts that cover these properties, as far as they are EC2's.
pub async fn observe(cx: &Context, properties: &[&Property]) -> Result<Facts> {
    let ids_where = |is_wanted: &dyn Fn(&Property) -> bool| {
        let wanted = properties.iter().filter(|property| is_wanted(property));
        Vec::from_iter(wanted.map(|property| property.id.as_str()).collect::<BTreeSet<_>>())
    };
    let ids = |resource: Resource| ids_where(&|property| property.resource == resource);
    let is_move = |property: &Property| Attribute::of(property) == Some(Attribute::RouteTable);

    let mut facts = Facts { addresses: addresses::only(cx, &ids(Resource::Address)).await?, ..Facts::default() };
    for id in ids(Resource::NatGateway) {
        facts.gateways.extend(gateways::one(cx, id).await?);
    }
    let mut tables = routing::tables(cx, "association.subnet-id", &ids_where(&is_move)).await?;
    let mut unread = ids(Resource::RouteTable);
    unread.retain(|id| !tables.iter().any(|table| table.id.as_str() == *id));
    tables.extend(routing::tables(cx, "route-table-id", &unread).await?);
    let subnets = ids_where(&|property| property.resource == Resource::Subnet && !is_move(property));
    let subnets = routing::subnets(cx, "subnet-id", &subnets).await?;
    let network = facts.network.insert(Network::new("".into(), subnets, tables));
    let endpoints = properties.iter().filter_map(|property| match Attribute::of(property)? {
        Attribute::RoutesFrom { source } if source.starts_with("vpce-") => Some(source),
        _ => None,
    });
    for id in BTreeSet::from_iter(endpoints) {
        network.endpoints.extend(routing::endpoint(cx, &id).await?);
    }
    for resource in [Resource::Vpc, Resource::InternetGateway] {
        facts.inventory.add(resource, listing::by_ids(cx, resource, &ids(resource)).await?);
    }
    for vpc in ids_where(&|property| Attribute::of(property) == Some(Attribute::Dns)) {
        facts.inventory.dns.insert(vpc.to_owned(), vpcs::has_dns(cx, vpc).await?);
    }
    Ok(facts)
}
