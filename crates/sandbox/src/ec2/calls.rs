//! Every call that is simulated, with the parameters that it takes besides `DryRun`.

use super::{
    Ec2, addresses, describe, endpoints, firewalls, gateways, internet_gateways, route_tables, routes, subnets, tags,
    vpcs,
};
use crate::http::Answer;

type Handler = fn(&mut Ec2<'_>) -> Answer;

/// What `CreateRoute` and `ReplaceRoute` both take.
pub const ROUTE: &str = "RouteTableId DestinationCidrBlock DestinationIpv6CidrBlock DestinationPrefixListId NatGatewayId \
    GatewayId NetworkInterfaceId TransitGatewayId VpcPeeringConnectionId EgressOnlyInternetGatewayId VpcEndpointId \
    InstanceId CarrierGatewayId LocalGatewayId CoreNetworkArn OdbNetworkArn";

#[rustfmt::skip]
pub const CALLS: &[(&str, Handler, &str)] = &[
    ("AllocateAddress", addresses::allocate, "Domain NetworkBorderGroup TagSpecification"),
    ("AssociateAddress", addresses::associate, "AllocationId InstanceId NetworkInterfaceId PrivateIpAddress AllowReassociation"),
    ("DisassociateAddress", addresses::disassociate, "AssociationId"),
    ("ReleaseAddress", addresses::release, "AllocationId NetworkBorderGroup"),
    ("CreateNatGateway", gateways::create, "SubnetId AllocationId ConnectivityType ClientToken TagSpecification"),
    ("DeleteNatGateway", gateways::delete, "NatGatewayId"),
    ("CreateRouteTable", route_tables::create_table, "VpcId ClientToken TagSpecification"),
    ("DeleteRouteTable", route_tables::delete_table, "RouteTableId"),
    ("CreateRoute", routes::create, ""),
    ("ReplaceRoute", routes::replace, "LocalTarget"),
    ("DeleteRoute", routes::delete, "RouteTableId DestinationCidrBlock DestinationIpv6CidrBlock DestinationPrefixListId"),
    ("AssociateRouteTable", route_tables::associate, "RouteTableId SubnetId"),
    ("ReplaceRouteTableAssociation", route_tables::reassociate, "AssociationId RouteTableId"),
    ("DisassociateRouteTable", route_tables::disassociate, "AssociationId"),
    ("EnableVgwRoutePropagation", route_tables::enable_propagation, "RouteTableId GatewayId"),
    ("DisableVgwRoutePropagation", route_tables::disable_propagation, "RouteTableId GatewayId"),
    ("ModifyVpcEndpoint", endpoints::modify, "VpcEndpointId AddRouteTableId RemoveRouteTableId"),
    ("DeleteVpcEndpoints", endpoints::delete, "VpcEndpointId"),
    ("CreateVpc", vpcs::create, "CidrBlock TagSpecification"),
    ("ModifyVpcAttribute", vpcs::modify_attribute, "VpcId EnableDnsSupport EnableDnsHostnames"),
    ("DeleteVpc", vpcs::delete, "VpcId"),
    ("CreateSubnet", subnets::create, "VpcId CidrBlock AvailabilityZone TagSpecification"),
    ("DeleteSubnet", subnets::delete, "SubnetId"),
    ("CreateInternetGateway", internet_gateways::create, "TagSpecification"),
    ("AttachInternetGateway", internet_gateways::attach, "InternetGatewayId VpcId"),
    ("DetachInternetGateway", internet_gateways::detach, "InternetGatewayId VpcId"),
    ("DeleteInternetGateway", internet_gateways::delete, "InternetGatewayId"),
    ("DeleteEgressOnlyInternetGateway", internet_gateways::delete_egress_only, "EgressOnlyInternetGatewayId"),
    ("DeleteSecurityGroup", firewalls::delete_group, "GroupId"),
    ("RevokeSecurityGroupIngress", firewalls::revoke_ingress, "GroupId SecurityGroupRuleId"),
    ("RevokeSecurityGroupEgress", firewalls::revoke_egress, "GroupId SecurityGroupRuleId"),
    ("DeleteNetworkAcl", firewalls::delete_acl, "NetworkAclId"),
    ("CreateTags", tags::create, "ResourceId Tag"),
    ("DeleteTags", tags::delete, "ResourceId Tag"),
    ("DescribeAccountAttributes", describe::account_attributes, "AttributeName"),
    ("DescribeAddresses", describe::addresses, "AllocationId PublicIp Filter"),
    ("DescribeAddressesAttribute", describe::addresses_attribute, "AllocationId Attribute MaxResults NextToken"),
    ("DescribeAvailabilityZones", describe::availability_zones, "ZoneName AllAvailabilityZones Filter"),
    ("DescribeCarrierGateways", describe::carrier_gateways, "CarrierGatewayId Filter MaxResults NextToken"),
    ("DescribeEgressOnlyInternetGateways", describe::egress_only_gateways, "EgressOnlyInternetGatewayId Filter MaxResults NextToken"),
    ("DescribeInstances", describe::instances, "InstanceId Filter IncludeManagedResources MaxResults NextToken"),
    ("DescribeInternetGateways", describe::internet_gateways, "InternetGatewayId Filter MaxResults NextToken"),
    ("DescribeLocalGatewayRouteTableVpcAssociations", describe::local_gateway_associations, "LocalGatewayRouteTableVpcAssociationId Filter MaxResults NextToken"),
    ("DescribeNatGateways", describe::nat_gateways, "NatGatewayId Filter MaxResults NextToken"),
    ("DescribeNetworkAcls", describe::network_acls, "NetworkAclId Filter MaxResults NextToken"),
    ("DescribeNetworkInterfaces", describe::interfaces, "NetworkInterfaceId Filter IncludeManagedResources MaxResults NextToken"),
    ("DescribeRouteTables", describe::route_tables, "RouteTableId Filter MaxResults NextToken"),
    ("DescribeSecurityGroupRules", describe::security_group_rules, "SecurityGroupRuleId Filter MaxResults NextToken"),
    ("DescribeSecurityGroupVpcAssociations", describe::group_associations, "Filter MaxResults NextToken"),
    ("DescribeSecurityGroups", describe::security_groups, "GroupId Filter MaxResults NextToken"),
    ("DescribeSubnets", describe::subnets, "SubnetId Filter MaxResults NextToken"),
    ("DescribeVolumes", describe::volumes, "Filter MaxResults NextToken"),
    ("DescribeVpcAttribute", vpcs::describe_attribute, "VpcId Attribute"),
    ("DescribeVpcEndpoints", describe::endpoints, "VpcEndpointId Filter MaxResults NextToken"),
    ("DescribeVpcPeeringConnections", describe::peerings, "VpcPeeringConnectionId Filter MaxResults NextToken"),
    ("DescribeVpcs", describe::vpcs, "VpcId Filter MaxResults NextToken"),
    ("DescribeVpnGateways", describe::vpn_gateways, "VpnGatewayId Filter"),
];
