//! Route tables, as EC2's replies write them.

use serde_json::{Value, json};

use super::{owner, set, tag_set};
use crate::resources::{Resources, RouteEntry, RouteTable};

/// The Automated Internet Firewall of a VPC. Its subnets show whether there is one.
fn firewall(all: &Resources, vpc: &str, account: &str) -> Option<Value> {
    let subnet = all.subnets.values().find(|own| own.firewall_connectivity.is_some() && own.vpc == vpc)?;
    let region = subnet.zone.split_inclusive(char::is_numeric).next()?;
    let arn = format!("arn:aws:network-firewall:{region}:{account}:firewall/{vpc}");
    Some(json!({ "firewallArn": arn, "status": "active" }))
}

fn route(all: &Resources, vpc: &str, route: &RouteEntry, account: &str) -> Value {
    let destination_field = match &route.destination {
        list if list.starts_with("pl-") => "destinationPrefixListId",
        block if block.contains(':') => "destinationIpv6CidrBlock",
        _ => "destinationCidrBlock",
    };
    let kind = route.target.split(['-', ':']).next().unwrap_or_default();
    let target_field = match kind {
        "nat" => "natGatewayId",
        "eni" => "networkInterfaceId",
        "i" => "instanceId",
        "tgw" => "transitGatewayId",
        "pcx" => "vpcPeeringConnectionId",
        "eigw" => "egressOnlyInternetGatewayId",
        "cagw" => "carrierGatewayId",
        "lgw" => "localGatewayId",
        "arn" if route.target.contains(":odb:") => "odbNetworkArn",
        "arn" => "coreNetworkArn",
        _ if route.target.parse::<std::net::IpAddr>().is_ok() => "ipAddress",
        _ => "gatewayId",
    };
    let instance = all.interfaces.get(&route.target).and_then(|interface| interface.instance.as_ref());
    let mut shape = json!({
        "instanceId": instance,
        "instanceOwnerId": instance.map(|_| account),
        "igwFirewall": matches!(kind, "igw" | "eigw").then(|| firewall(all, vpc, account)),
        "state": if route.is_blackhole { "blackhole" } else { "active" },
        "origin": route.origin,
    });
    shape[destination_field] = json!(route.destination);
    shape[target_field] = json!(route.target);
    shape
}

pub fn route_table(all: &Resources, id: &str, table: &RouteTable, account: &str) -> Value {
    let association = |association: &str, subnet: Option<&String>, gateway: Option<&String>| {
        json!({
            "routeTableAssociationId": association,
            "routeTableId": id,
            "subnetId": subnet,
            "gatewayId": gateway,
            "main": subnet.or(gateway).is_none(),
            "associationState": { "state": "associated" },
        })
    };
    let associations = (table.associations.iter().map(|(subnet, id)| association(id, Some(subnet), None)))
        .chain(table.edge_associations.iter().map(|(gateway, id)| association(id, None, Some(gateway))))
        .chain(table.main.then(|| association(&id.replacen("rtb", "rtbassoc", 1), None, None)));
    json!({
        "routeTableId": id,
        "vpcId": table.vpc,
        "ownerId": owner(all, Some(&table.vpc), account),
        "routeSet": set(all.listed_routes(id, table).iter().map(|own| route(all, &table.vpc, own, account))),
        "associationSet": set(associations),
        "propagatingVgwSet": set(table.propagating_vgws.iter().map(|id| json!({ "gatewayId": id }))),
        "tagSet": tag_set(&table.tags),
    })
}
