//! Resources as EC2's replies write them.

use serde_json::{Value, json};

use crate::resources::{
    Address, GatewayState, Instance, Interface, NatGateway, Resources, RouteTable, Subnet, Tags, Vpc,
};

pub fn set(items: impl IntoIterator<Item = Value>) -> Value {
    json!({ "item": items.into_iter().collect::<Value>() })
}

fn tag_set(tags: &Tags) -> Value {
    set(tags.iter().map(|(key, value)| json!({ "key": key, "value": value })))
}

pub fn address(all: &Resources, id: &str, address: &Address) -> Value {
    let interface = address.interface().and_then(|id| all.interfaces.get(id));
    json!({
        "allocationId": id,
        "publicIp": address.ip,
        "domain": "vpc",
        "publicIpv4Pool": "amazon",
        "associationId": address.association.as_ref().map(|association| &association.id),
        "networkInterfaceId": address.interface(),
        "privateIpAddress": interface.map(|interface| &interface.private_ip),
        "instanceId": interface.map(|interface| &interface.instance),
        "networkBorderGroup": address.border_group,
        "serviceManaged": address.service,
        "tagSet": tag_set(&address.tags),
    })
}

pub fn nat_gateway(all: &Resources, id: &str, gateway: &NatGateway) -> Value {
    let failure = gateway.failure.as_ref().filter(|_| gateway.state == GatewayState::Failed);
    let ip = all.addresses.get(&gateway.address).map(|address| &address.ip);
    json!({
        "natGatewayId": id,
        "vpcId": gateway.vpc,
        "subnetId": gateway.subnet,
        "state": gateway.state,
        "connectivityType": "public",
        "natGatewayAddressSet": set([json!({ "allocationId": gateway.address, "networkInterfaceId": gateway.interface, "publicIp": ip })]),
        "failureCode": failure,
        "failureMessage": failure.map(|code| format!("The NAT gateway could not be created ({code})")),
        "tagSet": tag_set(&gateway.tags),
    })
}

fn route(all: &Resources, destination: &str, target: &str) -> Value {
    let destination_field = match destination {
        list if list.starts_with("pl-") => "destinationPrefixListId",
        block if block.contains(':') => "destinationIpv6CidrBlock",
        _ => "destinationCidrBlock",
    };
    let target_field = match target.split('-').next() {
        Some("nat") => "natGatewayId",
        Some("eni") => "networkInterfaceId",
        Some("tgw") => "transitGatewayId",
        Some("pcx") => "vpcPeeringConnectionId",
        Some("eigw") => "egressOnlyInternetGatewayId",
        _ => "gatewayId",
    };
    json!({
        destination_field: destination,
        target_field: target,
        "state": if all.is_blackhole(target) { "blackhole" } else { "active" },
        "origin": if target == "local" { "CreateRouteTable" } else { "CreateRoute" },
    })
}

pub fn route_table(all: &Resources, id: &str, table: &RouteTable) -> Value {
    let association = |association: &str, subnet: Option<&String>| {
        json!({
            "routeTableAssociationId": association,
            "routeTableId": id,
            "subnetId": subnet,
            "main": subnet.is_none(),
            "associationState": { "state": "associated" },
        })
    };
    let main = table.main.then(|| association(&id.replacen("rtb", "rtbassoc", 1), None));
    json!({
        "routeTableId": id,
        "vpcId": table.vpc,
        "routeSet": set(table.routes.iter().map(|(destination, target)| route(all, destination, target))),
        "associationSet": set(table.associations.iter().map(|(subnet, id)| association(id, Some(subnet))).chain(main)),
        "tagSet": tag_set(&table.tags),
    })
}

pub fn subnet(_: &Resources, id: &str, subnet: &Subnet) -> Value {
    json!({
        "subnetId": id,
        "vpcId": subnet.vpc,
        "state": "available",
        "availabilityZone": subnet.zone,
        "cidrBlock": subnet.cidr,
        "availableIpAddressCount": subnet.free_ips,
        "tagSet": tag_set(&subnet.tags),
    })
}

pub fn vpc(_: &Resources, id: &str, vpc: &Vpc) -> Value {
    json!({ "vpcId": id, "state": "available", "cidrBlock": vpc.cidr, "isDefault": vpc.is_default, "tagSet": tag_set(&vpc.tags) })
}

/// Null for a VPC without one.
pub fn internet_gateway(_: &Resources, id: &str, vpc: &Vpc) -> Value {
    let attachments = set([json!({ "vpcId": id, "state": "available" })]);
    json!(
        vpc.internet_gateway
            .as_ref()
            .map(|gateway| json!({ "internetGatewayId": gateway, "attachmentSet": attachments }))
    )
}

pub fn interface(all: &Resources, id: &str, interface: &Interface) -> Value {
    let public_ip = all.address_on(id).map(|(_, address)| &address.ip).or(interface.auto_public_ip.as_ref());
    let attachment = interface.instance.as_ref().map(|instance| {
        json!({ "instanceId": instance, "deviceIndex": all.interfaces_of(instance).position(|(other, _)| other == id) })
    });
    json!({
        "networkInterfaceId": id,
        "subnetId": interface.subnet,
        "vpcId": all.vpc_of_interface(id).map(|(id, _)| id),
        "privateIpAddress": interface.private_ip,
        "interfaceType": interface.managed_as.as_deref().unwrap_or("interface"),
        "requesterManaged": interface.managed_as.is_some(),
        "attachment": attachment,
        "association": public_ip.map(|ip| json!({ "publicIp": ip })),
    })
}

pub fn instance(all: &Resources, id: &str, instance: &Instance) -> Value {
    let interfaces: Vec<Value> = all.interfaces_of(id).map(|(id, own)| interface(all, id, own)).collect();
    let primary = interfaces.first().cloned().unwrap_or_default();
    let state = match instance.pending_until {
        _ if instance.terminated => "terminated",
        Some(_) => "pending",
        None => "running",
    };
    json!({
        "instanceId": id,
        "instanceState": { "name": state },
        "vpcId": primary["vpcId"],
        "subnetId": primary["subnetId"],
        "privateIpAddress": primary["privateIpAddress"],
        "ipAddress": primary["association"]["publicIp"],
        "networkInterfaceSet": set(interfaces),
        "tagSet": tag_set(&instance.tags),
    })
}
