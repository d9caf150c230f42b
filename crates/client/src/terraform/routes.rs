//! Terraform's arguments for a route, which depend on the kinds of its destination and its target.

use stepback_ec2::facts::{RouteTarget, TargetKind};

/// The argument of `aws_route` that takes this destination, and that of a table's `route` block.
pub fn destination_arguments(destination: &str) -> (&'static str, &'static str) {
    match destination {
        _ if destination.starts_with("pl-") => ("destination_prefix_list_id", "destination_prefix_list_id"),
        _ if destination.contains(':') => ("destination_ipv6_cidr_block", "ipv6_cidr_block"),
        _ => ("destination_cidr_block", "cidr_block"),
    }
}

/// The argument that takes this target.
pub fn target_argument(target: &str) -> &'static str {
    match RouteTarget::from(target).kind() {
        Some(TargetKind::Carrier) => "carrier_gateway_id",
        Some(TargetKind::CoreNetwork) => "core_network_arn",
        Some(TargetKind::EgressOnly) => "egress_only_gateway_id",
        Some(TargetKind::Endpoint) => "vpc_endpoint_id",
        Some(TargetKind::Instance | TargetKind::Interface) => "network_interface_id",
        Some(TargetKind::LocalGateway) => "local_gateway_id",
        Some(TargetKind::Nat) => "nat_gateway_id",
        Some(TargetKind::Peering) => "vpc_peering_connection_id",
        Some(TargetKind::Transit) => "transit_gateway_id",
        Some(TargetKind::Gateway) | None => "gateway_id",
    }
}
