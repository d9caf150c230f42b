//! Route tables, their routes and their associations.

use serde_json::json;

use super::{Ec2, done, has_dependencies, not_found, shapes, tags};
use crate::http::{Answer, Rejection};
use crate::resources::{NatGateway, RouteTable};
use crate::sample::{ROUTE_QUOTA, TABLE_QUOTA};

/// Each parameter that names a target, with how the ids that it takes begin.
const TARGETS: [(&str, &[&str]); 7] = [
    ("NatGatewayId", &["nat-"]),
    ("GatewayId", &["igw-", "vgw-"]),
    ("NetworkInterfaceId", &["eni-"]),
    ("TransitGatewayId", &["tgw-"]),
    ("VpcPeeringConnectionId", &["pcx-"]),
    ("EgressOnlyInternetGatewayId", &["eigw-"]),
    ("VpcEndpointId", &["vpce-"]),
];

pub fn create_table(call: &mut Ec2<'_>) -> Answer {
    let tags = tags::at_creation(call, "route-table")?;
    let (vpc_id, vpc) = call.find("VpcId", |all| &all.vpcs)?;
    let used = call.world.resources().route_tables.values().filter(|table| table.vpc == vpc_id).count();
    call.check_quota(TABLE_QUOTA, used, "RouteTableLimitExceeded", "route tables")?;
    let table = RouteTable {
        vpc: vpc_id.to_owned(),
        routes: [(vpc.cidr, "local".to_owned())].into(),
        tags,
        ..RouteTable::default()
    };
    let id = call.world.new_id("rtb-");
    let answer =
        json!({ "routeTable": shapes::route_table(call.world.resources(), &id, &table, &call.world.account.id) });
    save(call, &id, table).and(Ok(answer))
}

pub fn delete_table(call: &mut Ec2<'_>) -> Answer {
    let (id, table) = call.find("RouteTableId", |all| &all.route_tables)?;
    if table.main || !table.associations.is_empty() {
        return Err(has_dependencies("routeTable", id));
    }
    call.world.resources_mut().route_tables.remove(id);
    Ok(done())
}

fn save(call: &mut Ec2<'_>, id: &str, table: RouteTable) -> Answer {
    call.world.resources_mut().route_tables.insert(id.to_owned(), table);
    Ok(done())
}

fn destination(call: &Ec2<'_>) -> Answer<String> {
    let other = ["DestinationIpv6CidrBlock", "DestinationPrefixListId"].iter().find_map(|name| call.params.get(name));
    other.map_or_else(|| call.params.required("DestinationCidrBlock"), Ok).map(str::to_owned)
}

/// EC2 takes a gateway that is still pending, and the route then drops traffic.
fn target(call: &mut Ec2<'_>, table: &RouteTable) -> Answer<String> {
    let named = TARGETS
        .iter()
        .find_map(|(name, kinds)| call.params.get(name).filter(|id| kinds.iter().any(|kind| id.starts_with(kind))));
    let id =
        named.ok_or_else(|| Rejection::new("InvalidParameterValue", "The request must contain one valid target."))?;
    let resources = call.world.account.resources.clone();
    let is_usable = |gateway: &NatGateway| !gateway.is_gone() && gateway.vpc == table.vpc;
    if id.starts_with("nat-") && !(resources.nat_gateways.get(id).is_some_and(is_usable) && call.world.knows(id)) {
        return Err(Rejection::new(
            "InvalidNatGatewayID.NotFound",
            format!("The nat gateway ID '{id}' does not exist"),
        ));
    }
    let own_gateway = resources.vpcs.get(&table.vpc).and_then(|vpc| vpc.internet_gateway.as_deref());
    if id.starts_with("igw-") && call.world.is_fresh(id) && !call.world.knows(id) {
        return Err(Rejection::new("InvalidGatewayID.NotFound", format!("The gateway ID '{id}' does not exist")));
    } else if id.starts_with("igw-") && own_gateway != Some(id) {
        let table = call.params.required("RouteTableId")?;
        let message = format!("route table {table} and network gateway {id} belong to different networks");
        return Err(Rejection::new("InvalidParameterValue", message));
    } else if id.starts_with("eni-") && !call.world.knows(id) {
        return Err(not_found(id));
    }
    Ok(id.to_owned())
}

pub fn create(call: &mut Ec2<'_>) -> Answer {
    let (id, mut table) = call.find("RouteTableId", |all| &all.route_tables)?;
    let (destination, target) = (destination(call)?, target(call, &table)?);
    match table.routes.get(&destination) {
        Some(current) if *current == target => return Ok(done()),
        Some(_) => {
            return Err(Rejection::new(
                "RouteAlreadyExists",
                format!("The route identified by {destination} already exists."),
            ));
        }
        None => call.check_quota(ROUTE_QUOTA, table.routes.len(), "RouteLimitExceeded", "routes")?,
    }
    table.routes.insert(destination, target);
    save(call, id, table)
}

pub fn replace(call: &mut Ec2<'_>) -> Answer {
    let (id, mut table) = call.find("RouteTableId", |all| &all.route_tables)?;
    let (destination, target) = (destination(call)?, target(call, &table)?);
    match table.routes.insert(destination.clone(), target) {
        Some(_) => save(call, id, table),
        None => Err(Rejection::new(
            "InvalidParameterValue",
            format!("There is no route defined for '{destination}' in the route table."),
        )),
    }
}

pub fn delete(call: &mut Ec2<'_>) -> Answer {
    let (id, mut table) = call.find("RouteTableId", |all| &all.route_tables)?;
    let destination = destination(call)?;
    match table.routes.remove(&destination).as_deref() {
        None => Err(Rejection::new(
            "InvalidRoute.NotFound",
            format!("no route with destination-cidr-block {destination} in route table {id}"),
        )),
        Some("local") => Err(Rejection::new("InvalidParameterValue", "cannot remove local route")),
        Some(_) => save(call, id, table),
    }
}

/// Takes the subnet off any other table, and returns the new association's id.
fn put_on(call: &mut Ec2<'_>, subnet: &str, (id, table): (&str, RouteTable)) -> Answer<String> {
    if call.world.resources().subnets.get(subnet).is_none_or(|subnet| subnet.vpc != table.vpc) {
        return Err(Rejection::new(
            "InvalidParameterValue",
            format!("Route table {id} and subnet {subnet} belong to different networks"),
        ));
    }
    let association = call.world.new_id("rtbassoc-");
    take_off(call, subnet);
    let tables = &mut call.world.resources_mut().route_tables;
    tables
        .entry(id.to_owned())
        .and_modify(|table| drop(table.associations.insert(subnet.to_owned(), association.clone())));
    Ok(association)
}

fn take_off(call: &mut Ec2<'_>, subnet: &str) {
    call.world.resources_mut().route_tables.values_mut().for_each(|table| drop(table.associations.remove(subnet)));
}

fn associated_subnet(call: &Ec2<'_>) -> Answer<String> {
    let id = call.params.required("AssociationId")?;
    let mut associations = call.world.resources().route_tables.values().flat_map(|table| &table.associations);
    associations
        .find(|(_, association)| *association == id)
        .map(|(subnet, _)| subnet.clone())
        .ok_or_else(|| not_found(id))
}

pub fn associate(call: &mut Ec2<'_>) -> Answer {
    let table = call.find("RouteTableId", |all| &all.route_tables)?;
    let (subnet, _) = call.find("SubnetId", |all| &all.subnets)?;
    if call.world.resources().route_tables.values().any(|table| table.associations.contains_key(subnet)) {
        let message =
            format!("the specified association for route table {} conflicts with an existing association", table.0);
        return Err(Rejection::new("Resource.AlreadyAssociated", message));
    }
    Ok(json!({ "associationId": put_on(call, subnet, table)? }))
}

pub fn reassociate(call: &mut Ec2<'_>) -> Answer {
    let (subnet, table) = (associated_subnet(call)?, call.find("RouteTableId", |all| &all.route_tables)?);
    Ok(json!({ "newAssociationId": put_on(call, &subnet, table)? }))
}

pub fn disassociate(call: &mut Ec2<'_>) -> Answer {
    let subnet = associated_subnet(call)?;
    take_off(call, &subnet);
    Ok(done())
}
