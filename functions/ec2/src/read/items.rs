//! Converts each of the SDK's types into an [`Item`]. A resource that comes without an id gives none.

use aws_sdk_ec2::types::{self, Tag};
use stepback_aws::present;
use stepback_core::Context;
use stepback_model::text::shortened;

use super::ids;
use crate::facts::{Item, Presence};
use crate::ids::EgressMark;
use crate::property::Resource;
use crate::tagging;

fn item<'a>(
    cx: &Context,
    (resource, id): (Resource, Option<&str>),
    vpcs: impl IntoIterator<Item = Option<&'a str>>,
    state: Option<&str>,
    tags: &[Tag],
) -> Option<Item> {
    Some(Item {
        vpcs: ids(vpcs),
        marks: tagging::marks(cx, tags),
        tags: tagging::pairs(tags).map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        presence: match state.unwrap_or_default().to_ascii_lowercase().as_str() {
            "pending" => Presence::Coming,
            "deleting" | "disassociating" => Presence::Going,
            "deleted" | "failed" | "rejected" | "expired" | "disassociated" | "association-failed" => Presence::Gone,
            _ => Presence::Ready,
        },
        ..Item::new(resource, present(id)?)
    })
}

fn parts(kind: &str, physical_ids: impl IntoIterator<Item = String>) -> Vec<(String, String)> {
    physical_ids.into_iter().map(|id| (id, format!("AWS::EC2::{kind}"))).collect()
}

fn owner(id: Option<&str>) -> Option<String> {
    present(id).map(str::to_owned)
}

pub fn address(cx: &Context, address: &types::Address) -> Option<Item> {
    let holder =
        [address.instance_id(), address.network_interface_id(), address.association_id()].into_iter().find_map(present);
    let base = item(cx, (Resource::Address, address.allocation_id()), [], None, address.tags())?;
    let egress = tagging::value(address.tags(), EgressMark::TAG).map(Into::into);
    let base = Item { cidr: address.public_ip().map(str::to_owned), egress, ..base };
    Some(match present(address.service_managed().map(|service| service.as_str())) {
        Some(service) => Item { owner: Some(format!("the AWS service `{service}`")), ..base },
        None => Item { user: holder.map(|holder| format!("`{holder}`")), ..base },
    })
}

pub fn nat_gateway(cx: &Context, gateway: &types::NatGateway) -> Option<Item> {
    let held =
        gateway.nat_gateway_addresses().iter().flat_map(|held| [held.allocation_id(), held.network_interface_id()]);
    let state = gateway.state().map(|state| state.as_str());
    Some(Item {
        uses: ids(held),
        ..item(cx, (Resource::NatGateway, gateway.nat_gateway_id()), [gateway.vpc_id()], state, gateway.tags())?
    })
}

pub fn vpc(cx: &Context, vpc: &types::Vpc) -> Option<Item> {
    Some(Item {
        is_default: vpc.is_default() == Some(true),
        owner: owner(vpc.owner_id()),
        cidr: vpc.cidr_block().map(str::to_owned),
        ..item(cx, (Resource::Vpc, vpc.vpc_id()), [], vpc.state().map(|state| state.as_str()), vpc.tags())?
    })
}

pub fn subnet(cx: &Context, subnet: &types::Subnet) -> Option<Item> {
    item(cx, (Resource::Subnet, subnet.subnet_id()), [subnet.vpc_id()], None, subnet.tags())
}

pub fn table(cx: &Context, table: &types::RouteTable) -> Option<Item> {
    let created = table.routes().iter().filter(|route| route.origin() == Some(&types::RouteOrigin::CreateRoute));
    let routes = created.filter_map(|route| {
        let blocks = [route.destination_cidr_block(), route.destination_ipv6_cidr_block()];
        let destination = blocks.into_iter().find_map(present).or(route.destination_prefix_list_id())?;
        Some(format!("{}|{destination}", table.route_table_id()?))
    });
    let of_subnets = table.associations().iter().filter(|association| present(association.subnet_id()).is_some());
    let associations = ids(of_subnets.map(|association| association.route_table_association_id()));
    Some(Item {
        untagged_parts: [parts("Route", routes), parts("SubnetRouteTableAssociation", associations)].concat(),
        is_default: table.associations().iter().any(|association| association.main() == Some(true)),
        uses: ids(table.routes().iter().map(|route| route.nat_gateway_id())),
        ..item(cx, (Resource::RouteTable, table.route_table_id()), [table.vpc_id()], None, table.tags())?
    })
}

fn is_attached(state: Option<&str>) -> bool {
    state != Some("detached")
}

pub fn internet_gateway(cx: &Context, gateway: &types::InternetGateway) -> Option<Item> {
    let attachments = gateway.attachments().iter().filter(|at| is_attached(at.state().map(|state| state.as_str())));
    let id = (Resource::InternetGateway, gateway.internet_gateway_id());
    let base = item(cx, id, attachments.map(|at| at.vpc_id()), None, gateway.tags())?;
    let untagged_parts = parts("VPCGatewayAttachment", base.vpcs.iter().map(|vpc| format!("IGW|{vpc}")));
    Some(Item { owner: owner(gateway.owner_id()), untagged_parts, ..base })
}

pub fn group(cx: &Context, group: &types::SecurityGroup) -> Option<Item> {
    let base = item(cx, (Resource::SecurityGroup, group.group_id()), [group.vpc_id()], None, group.tags())?;
    Some(Item { is_default: group.group_name() == Some("default"), owner: owner(group.owner_id()), ..base })
}

pub fn acl(cx: &Context, acl: &types::NetworkAcl) -> Option<Item> {
    let base = item(cx, (Resource::NetworkAcl, acl.network_acl_id()), [acl.vpc_id()], None, acl.tags())?;
    Some(Item { is_default: acl.is_default() == Some(true), ..base })
}

/// Only its description tells which load balancer or endpoint has an interface.
pub fn interface(cx: &Context, interface: &types::NetworkInterface) -> Option<Item> {
    let id = present(interface.network_interface_id())?;
    let instance = interface.attachment().and_then(|attachment| present(attachment.instance_id()));
    let description = shortened(interface.description().unwrap_or_default(), 120);
    let is_managed = interface.requester_managed() == Some(true);
    let kind = present(interface.interface_type().map(|kind| kind.as_str())).filter(|kind| *kind != "interface");
    let user = match (instance, description.strip_prefix("ELB "), description.strip_prefix("VPC Endpoint Interface ")) {
        (Some(instance), ..) => Some(format!("instance `{instance}`")),
        (_, Some(name), _) => Some(format!("load balancer `{name}`")),
        (.., Some(endpoint)) => Some(format!("{} `{endpoint}`", Resource::Endpoint)),
        _ if description.is_empty() => None,
        _ => Some(format!("{} (`{description}`)", kind.or(present(interface.requester_id())).unwrap_or("somebody"))),
    };
    let is_detached = interface.status().is_some_and(|status| matches!(status.as_str(), "available" | "detaching"));
    // A service has detached its own interface, so that service is about to delete it.
    let state = ((is_managed || kind == Some("lambda")) && is_detached).then_some("deleting");
    Some(Item {
        user,
        owner: owner(interface.owner_id()),
        uses: ids([interface.subnet_id(), instance]),
        ..item(cx, (Resource::Interface, Some(id)), [interface.vpc_id()], state, &[])?
    })
}

pub fn endpoint(cx: &Context, endpoint: &types::VpcEndpoint) -> Option<Item> {
    let is_gateway = endpoint.vpc_endpoint_type() == Some(&types::VpcEndpointType::Gateway);
    let id = (if is_gateway { Resource::GatewayEndpoint } else { Resource::Endpoint }, endpoint.vpc_endpoint_id());
    let base = item(cx, id, [endpoint.vpc_id()], endpoint.state().map(|state| state.as_str()), endpoint.tags())?;
    Some(Item { untagged_parts: parts("VPCEndpoint", is_gateway.then(|| base.id.clone())), ..base })
}

pub fn peering(cx: &Context, peering: &types::VpcPeeringConnection) -> Option<Item> {
    let vpcs = [peering.requester_vpc_info(), peering.accepter_vpc_info()].map(|side| side?.vpc_id());
    let state = peering.status().and_then(|status| status.code()).map(|code| code.as_str());
    item(cx, (Resource::Peering, peering.vpc_peering_connection_id()), vpcs, state, &[])
}

pub fn vpn_gateway(cx: &Context, gateway: &types::VpnGateway) -> Option<Item> {
    let attachments = gateway.vpc_attachments().iter().filter(|at| is_attached(at.state().map(|state| state.as_str())));
    let state = gateway.state().map(|state| state.as_str());
    item(cx, (Resource::VpnGateway, gateway.vpn_gateway_id()), attachments.map(|at| at.vpc_id()), state, &[])
}

pub fn egress_only_gateway(cx: &Context, gateway: &types::EgressOnlyInternetGateway) -> Option<Item> {
    let attachments = gateway.attachments().iter().filter(|at| is_attached(at.state().map(|state| state.as_str())));
    let id = (Resource::EgressOnlyGateway, gateway.egress_only_internet_gateway_id());
    let base = item(cx, id, attachments.map(|at| at.vpc_id()), None, gateway.tags())?;
    Some(Item { untagged_parts: parts("EgressOnlyInternetGateway", [base.id.clone()]), ..base })
}

pub fn carrier_gateway(cx: &Context, gateway: &types::CarrierGateway) -> Option<Item> {
    let state = gateway.state().map(|state| state.as_str());
    item(cx, (Resource::CarrierGateway, gateway.carrier_gateway_id()), [gateway.vpc_id()], state, &[])
}

pub fn local_gateway_association(cx: &Context, one: &types::LocalGatewayRouteTableVpcAssociation) -> Option<Item> {
    let id = (Resource::LocalGatewayAssociation, one.local_gateway_route_table_vpc_association_id());
    item(cx, id, [one.vpc_id()], one.state(), &[])
}

/// The item belongs to the VPC that borrows the group. It keeps the group's own VPC from being deleted too.
pub fn group_association(cx: &Context, one: &types::SecurityGroupVpcAssociation) -> Option<Item> {
    let id = format!("{}/{}", one.group_id()?, one.vpc_id()?);
    let state = one.state().map(|state| state.as_str());
    let base = item(cx, (Resource::SecurityGroupAssociation, Some(&id)), [one.vpc_id()], state, &[])?;
    Some(Item { uses: ids([one.group_id()]), ..base })
}
