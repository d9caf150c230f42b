//! The resources of a stack that really are in EC2: addresses, networks, routes and NAT gateways.

use serde_json::{Value, json};

use super::blueprint::stack_name;
use crate::ec2;
use crate::params::Params;
use crate::resources::stacks::StackResource;
use crate::resources::stacks::template::one_or_many;
use crate::resources::{GatewayState, Resources, Tags};
use crate::world::World;

const ROUTE: &str = "AWS::EC2::Route";
const ASSOCIATION: &str = "AWS::EC2::SubnetRouteTableAssociation";
const ATTACHMENT: &str = "AWS::EC2::VPCGatewayAttachment";
const ROUTE_PROPERTIES: &str = "RouteTableId DestinationCidrBlock DestinationIpv6CidrBlock NatGatewayId GatewayId \
    NetworkInterfaceId TransitGatewayId VpcPeeringConnectionId EgressOnlyInternetGatewayId VpcEndpointId";

struct Kind {
    r#type: &'static str,
    /// A resource that lacks these properties exists only in its stack, and not in EC2.
    required: &'static str,
    /// The call, the properties that it is given, and where its answer has the physical id.
    create: (&'static str, &'static str, &'static str),
    /// The call, and the parameter that takes the id.
    delete: (&'static str, &'static str),
}

#[rustfmt::skip]
const KINDS: &[Kind] = &[
    Kind { r#type: "AWS::EC2::EIP", required: "", create: ("AllocateAddress", "", "/publicIp"), delete: ("ReleaseAddress", "AllocationId") },
    Kind { r#type: "AWS::EC2::NatGateway", required: "SubnetId", create: ("CreateNatGateway", "SubnetId AllocationId", "/natGateway/natGatewayId"), delete: ("DeleteNatGateway", "NatGatewayId") },
    Kind { r#type: "AWS::EC2::VPC", required: "CidrBlock", create: ("CreateVpc", "CidrBlock", "/vpc/vpcId"), delete: ("DeleteVpc", "VpcId") },
    Kind { r#type: "AWS::EC2::Subnet", required: "VpcId CidrBlock", create: ("CreateSubnet", "VpcId CidrBlock AvailabilityZone", "/subnet/subnetId"), delete: ("DeleteSubnet", "SubnetId") },
    Kind { r#type: "AWS::EC2::InternetGateway", required: "", create: ("CreateInternetGateway", "", "/internetGateway/internetGatewayId"), delete: ("DeleteInternetGateway", "InternetGatewayId") },
    Kind { r#type: ATTACHMENT, required: "VpcId InternetGatewayId", create: ("AttachInternetGateway", "VpcId InternetGatewayId", ""), delete: ("DetachInternetGateway", "") },
    Kind { r#type: "AWS::EC2::RouteTable", required: "VpcId", create: ("CreateRouteTable", "VpcId", "/routeTable/routeTableId"), delete: ("DeleteRouteTable", "RouteTableId") },
    Kind { r#type: ROUTE, required: "RouteTableId", create: ("CreateRoute", ROUTE_PROPERTIES, ""), delete: ("DeleteRoute", "") },
    Kind { r#type: ASSOCIATION, required: "RouteTableId SubnetId", create: ("AssociateRouteTable", "RouteTableId SubnetId", "/associationId"), delete: ("DisassociateRouteTable", "AssociationId") },
];

/// CloudFormation waits out EC2's lag by itself.
fn call(world: &mut World, name: &str, params: &[(&str, &str)]) -> Result<Value, String> {
    let params = Params(params.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect());
    world.without_lag(|world| ec2::perform(world, name, &params, None)).map_err(|rejection| reason(&rejection.message))
}

/// As on AWS, the reason has EC2's message and not its code.
fn reason(message: &str) -> String {
    format!(
        "Resource handler returned message: \"{message} (Service: Ec2, Status Code: 400)\" \
         (HandlerErrorCode: GeneralServiceException)"
    )
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The id by which EC2 knows it.
fn ec2_id(resource: &StackResource) -> &str {
    resource.attributes.get("AllocationId").map_or(&resource.physical_id, text)
}

fn kind(resource: &StackResource) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.r#type == resource.r#type)
}

/// The names and values of those properties in `names` that the resource has.
fn given<'a>(resource: &'a StackResource, names: &'a str) -> Vec<(&'a str, &'a str)> {
    names.split_whitespace().filter_map(|name| Some((name, resource.properties[name].as_str()?))).collect()
}

/// The resources that it is in, or leads to, must be in EC2 too.
pub fn is_real(world: &World, resource: &StackResource) -> bool {
    let is_placed = |(name, value): (&str, &str)| {
        !name.ends_with("Id")
            || name == "AllocationId"
            || value.starts_with("tgw-")
            || world.resources().contains(value)
    };
    kind(resource).is_some_and(|kind| {
        kind.required.split_whitespace().all(|name| resource.properties[name].is_string())
            && given(resource, kind.create.1).into_iter().all(is_placed)
    })
}

impl StackResource {
    /// For a route, its table and its destination.
    pub fn route(&self) -> Option<(&str, &str)> {
        let destination = given(self, "DestinationCidrBlock DestinationIpv6CidrBlock").pop().map(|(_, value)| value);
        let declared = self.properties["RouteTableId"].as_str().zip(destination);
        declared.or(self.physical_id.split_once('|')).filter(|_| self.r#type == ROUTE)
    }
}

/// Gives the resource its physical id.
pub fn create(world: &mut World, resource: &mut StackResource) -> Result<(), String> {
    let Some(Kind { create: (name, properties, id), .. }) = kind(resource) else { return Ok(()) };
    let answer = call(world, name, &given(resource, properties))?;
    resource.physical_id = match resource.route() {
        Some((table, destination)) => format!("{table}|{destination}"),
        None if resource.r#type == ATTACHMENT => format!("IGW|{}", text(&resource.properties["VpcId"])),
        None => answer.pointer(id).map_or("", text).to_owned(),
    };
    add_attributes(world.resources(), resource);
    Ok(())
}

/// An address's physical id is its IP, so its allocation is an attribute.
pub fn add_attributes(all: &Resources, resource: &mut StackResource) {
    if let Some((id, address)) = all.addresses.iter().find(|(_, own)| own.ip == resource.physical_id) {
        resource.attributes.extend([("AllocationId".into(), json!(id)), ("PublicIp".into(), json!(address.ip))]);
    }
}

/// An update in place changes the tags, and for a route also the target.
pub fn update(world: &mut World, resource: &StackResource) -> Result<(), String> {
    if resource.r#type == ROUTE {
        call(world, "ReplaceRoute", &given(resource, ROUTE_PROPERTIES))?;
    }
    Ok(())
}

pub fn tag(all: &mut Resources, (stack_id, stack_tags): (&str, &Tags), logical_id: &str, resource: &StackResource) {
    let own = one_or_many(&resource.properties["Tags"]).iter();
    let own = own.map(|tag| (text(&tag["Key"]).to_owned(), text(&tag["Value"]).to_owned()));
    let marks = [("stack-id", stack_id), ("stack-name", stack_name(stack_id)), ("logical-id", logical_id)];
    let marks = marks.map(|(key, value)| (format!("aws:cloudformation:{key}"), value.to_owned()));
    if let Some(tags) = all.tags_mut(ec2_id(resource)) {
        tags.extend(stack_tags.clone().into_iter().chain(own).chain(marks));
    }
}

/// How a gateway's creation has ended.
pub fn check_created(world: &World, resource: &StackResource) -> Result<(), String> {
    let gateway = world.resources().nat_gateways.get(&resource.physical_id);
    let failure = gateway.filter(|own| own.state == GatewayState::Failed).and_then(|own| own.failure.as_ref());
    let id = &resource.physical_id;
    failure.map_or(Ok(()), |code| Err(reason(&format!("NatGateway {id} is in state failed: {code}"))))
}

/// Deleting a resource that is already gone succeeds.
pub fn delete(world: &mut World, resource: &StackResource) -> Result<(), String> {
    let Some(Kind { delete: (name, parameter), required, .. }) = kind(resource) else { return Ok(()) };
    let (all, id) = (world.resources(), ec2_id(resource));
    let (is_there, params) = if let Some((table, destination)) = resource.route() {
        let parameter = if destination.contains(':') { "DestinationIpv6CidrBlock" } else { "DestinationCidrBlock" };
        let is_there = all.route_tables.get(table).is_some_and(|table| table.routes.contains_key(destination));
        (is_there, vec![("RouteTableId", table), (parameter, destination)])
    } else if resource.r#type == ATTACHMENT {
        (all.vpc_of(text(&resource.properties["InternetGatewayId"])).is_some(), given(resource, required))
    } else {
        let mut associations = all.route_tables.values().flat_map(|table| table.associations.values());
        (all.contains(id) || associations.any(|own| own == id), vec![(*parameter, id)])
    };
    if is_there {
        call(world, name, &params)?;
    }
    Ok(())
}
