//! Reads just enough to tell what some slots hold.

use std::collections::BTreeSet;

use stepback_action::{Context, Permission};
use stepback_model::effect::{Attribute, Resource, Slot};
use stepback_model::error::Result;
use stepback_model::facts::{Facts, Network};
use stepback_model::inventory::Inventory;

use super::{addresses, gateways, listing, routing, vpcs};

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

pub async fn observe(cx: &Context, slots: &[&Slot]) -> Result<Facts> {
    let ids_where = |is_wanted: &dyn Fn(&Slot) -> bool| {
        Vec::from_iter(
            slots.iter().filter(|slot| is_wanted(slot)).map(|slot| slot.id.as_str()).collect::<BTreeSet<_>>(),
        )
    };
    let ids = |resource| ids_where(&|slot| slot.resource == resource);
    let mut facts = Facts { addresses: addresses::only(cx, &ids(Resource::Address)).await?, ..Facts::default() };
    for id in ids(Resource::NatGateway) {
        facts.gateways.extend(gateways::one(cx, id).await?);
    }
    let mut tables =
        routing::tables(cx, "association.subnet-id", &ids_where(&|slot| slot.attribute == Attribute::RouteTable))
            .await?;
    let unread: Vec<&str> = ids(Resource::RouteTable)
        .into_iter()
        .filter(|id| !tables.iter().any(|table| table.id.as_str() == *id))
        .collect();
    tables.extend(routing::tables(cx, "route-table-id", &unread).await?);
    let subnets = ids_where(&|slot| slot.resource == Resource::Subnet && slot.attribute != Attribute::RouteTable);
    let network =
        facts.network.insert(Network::new("".into(), routing::subnets(cx, "subnet-id", &subnets).await?, tables));
    let endpoints = slots.iter().filter_map(|slot| match &slot.attribute {
        Attribute::RoutesFrom { source } if source.starts_with("vpce-") => Some(source),
        _ => None,
    });
    for id in BTreeSet::from_iter(endpoints) {
        network.endpoints.extend(routing::endpoint(cx, id).await?);
    }
    let inventory = facts.inventory.insert(Inventory::default());
    for resource in [Resource::Vpc, Resource::InternetGateway] {
        inventory.add(resource, listing::by_ids(cx, resource, &ids(resource)).await?);
    }
    for vpc in ids_where(&|slot| slot.attribute == Attribute::Dns) {
        inventory.dns.insert(vpc.to_owned(), vpcs::has_dns(cx, vpc).await?);
    }
    Ok(facts)
}
