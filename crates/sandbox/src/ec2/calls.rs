//! Every call that is simulated, with the parameters that it takes besides `DryRun`.

use super::{Ec2, addresses, describe, firewalls, gateways, internet_gateways, routes, subnets, tags, vpcs};
use crate::http::Answer;

type Handler = fn(&mut Ec2<'_>) -> Answer;

const ROUTE: &str = "RouteTableId DestinationCidrBlock DestinationIpv6CidrBlock DestinationPrefixListId NatGatewayId \
    GatewayId NetworkInterfaceId TransitGatewayId VpcPeeringConnectionId EgressOnlyInternetGatewayId VpcEndpointId";

#[rustfmt::skip]
pub const CALLS: &[(&str, Handler, &str)] = &[
    ("AllocateAddress", addresses::allocate, "Domain TagSpecification"),
    ("AssociateAddress", addresses::associate, "AllocationId InstanceId NetworkInterfaceId PrivateIpAddress AllowReassociation"),
    ("DisassociateAddress", addresses::disassociate, "AssociationId"),
    ("ReleaseAddress", addresses::release, "AllocationId NetworkBorderGroup"),
    ("CreateNatGateway", gateways::create, "SubnetId AllocationId ConnectivityType ClientToken TagSpecification"),
    ("DeleteNatGateway", gateways::delete, "NatGatewayId"),
    ("CreateRouteTable", routes::create_table, "VpcId ClientToken TagSpecification"),
    ("DeleteRouteTable", routes::delete_table, "RouteTableId"),
    ("CreateRoute", routes::create, ROUTE),
    ("ReplaceRoute", routes::replace, ROUTE),
    ("DeleteRoute", routes::delete, "RouteTableId DestinationCidrBlock DestinationIpv6CidrBlock DestinationPrefixListId"),
    ("AssociateRouteTable", routes::associate, "RouteTableId SubnetId"),
    ("ReplaceRouteTableAssociation", routes::reassociate, "AssociationId RouteTableId"),
    ("DisassociateRouteTable", routes::disassociate, "AssociationId"),
    ("CreateVpc", vpcs::create, "CidrBlock TagSpecification"),
    ("ModifyVpcAttribute", vpcs::modify_attribute, "VpcId EnableDnsSupport EnableDnsHostnames"),
    ("DeleteVpc", vpcs::delete, "VpcId"),
    ("CreateSubnet", subnets::create, "VpcId CidrBlock AvailabilityZone TagSpecification"),
    ("DeleteSubnet", subnets::delete, "SubnetId"),
    ("CreateInternetGateway", internet_gateways::create, "TagSpecification"),
    ("AttachInternetGateway", internet_gateways::attach, "InternetGatewayId VpcId"),
    ("DetachInternetGateway", internet_gateways::detach, "InternetGatewayId VpcId"),
    ("DeleteInternetGateway", internet_gateways::delete, "InternetGatewayId"),
    ("DeleteSecurityGroup", firewalls::delete_group, "GroupId"),
    ("RevokeSecurityGroupIngress", firewalls::revoke_ingress, "GroupId SecurityGroupRuleId"),
    ("RevokeSecurityGroupEgress", firewalls::revoke_egress, "GroupId SecurityGroupRuleId"),
    ("DeleteNetworkAcl", firewalls::delete_acl, "NetworkAclId"),
    ("CreateTags", tags::create, "ResourceId Tag"),
    ("DeleteTags", tags::delete, "ResourceId Tag"),
    ("DescribeAccountAttributes", describe::account_attributes, "AttributeName"),
    ("DescribeAddresses", describe::addresses, "AllocationId PublicIp Filter"),
    ("DescribeAvailabilityZones", describe::availability_zones, "ZoneName AllAvailabilityZones Filter"),
    ("DescribeEgressOnlyInternetGateways", describe::egress_only_gateways, "EgressOnlyInternetGatewayId Filter MaxResults NextToken"),
    ("DescribeInstances", describe::instances, "InstanceId Filter IncludeManagedResources MaxResults NextToken"),
    ("DescribeInternetGateways", describe::internet_gateways, "InternetGatewayId Filter MaxResults NextToken"),
    ("DescribeNatGateways", describe::nat_gateways, "NatGatewayId Filter MaxResults NextToken"),
    ("DescribeNetworkAcls", describe::network_acls, "NetworkAclId Filter MaxResults NextToken"),
    ("DescribeNetworkInterfaces", describe::interfaces, "NetworkInterfaceId Filter IncludeManagedResources MaxResults NextToken"),
    ("DescribeRouteTables", describe::route_tables, "RouteTableId Filter MaxResults NextToken"),
    ("DescribeSecurityGroupRules", describe::security_group_rules, "SecurityGroupRuleId Filter MaxResults NextToken"),
    ("DescribeSecurityGroups", describe::security_groups, "GroupId Filter MaxResults NextToken"),
    ("DescribeSubnets", describe::subnets, "SubnetId Filter MaxResults NextToken"),
    ("DescribeVpcAttribute", vpcs::describe_attribute, "VpcId Attribute"),
    ("DescribeVpcEndpoints", describe::endpoints, "VpcEndpointId Filter MaxResults NextToken"),
    ("DescribeVpcPeeringConnections", describe::peerings, "VpcPeeringConnectionId Filter MaxResults NextToken"),
    ("DescribeVpcs", describe::vpcs, "VpcId Filter MaxResults NextToken"),
    ("DescribeVpnGateways", describe::vpn_gateways, "VpnGatewayId Filter"),
];
