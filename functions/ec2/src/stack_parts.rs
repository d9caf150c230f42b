//! The parts of a VPC that belong to a stack, among those that CloudFormation does not tag.

use std::collections::BTreeMap;

use stepback_action::Context;
use stepback_model::effect::Resource;
use stepback_model::error::Result;
use stepback_model::facts::{Network, RouteOrigin};
use stepback_model::inventory::Inventory;

/// The stack's name, by the part's physical id.
pub async fn of(cx: &Context, network: &Network, inventory: &Inventory) -> Result<BTreeMap<String, String>> {
    let mut parts: Vec<(String, &str)> = Vec::new();
    for item in inventory.items.iter().filter(|item| item.marks.managed_by.is_none()) {
        parts.extend(match item.resource {
            Resource::GatewayEndpoint => Some((item.id.clone(), "AWS::EC2::VPCEndpoint")),
            Resource::EgressOnlyGateway => Some((item.id.clone(), "AWS::EC2::EgressOnlyInternetGateway")),
            Resource::InternetGateway => Some((format!("IGW|{}", network.vpc), "AWS::EC2::VPCGatewayAttachment")),
            _ => None,
        });
    }
    for table in network.tables.iter().filter(|table| table.marks.managed_by.is_none()) {
        let routes = table.routes.iter().filter(|route| route.origin == RouteOrigin::Created);
        parts.extend(routes.map(|route| (table.route_id(&route.destination), "AWS::EC2::Route")));
        parts.extend(table.subnets.iter().map(|(_, id)| (id.clone(), "AWS::EC2::SubnetRouteTableAssociation")));
    }
    parts.extend(inventory.rules.iter().map(|rule| {
        let kind = if rule.is_egress { "AWS::EC2::SecurityGroupEgress" } else { "AWS::EC2::SecurityGroupIngress" };
        (rule.id.clone(), kind)
    }));
    let parts: Vec<(&str, &str)> = parts.iter().map(|(id, kind)| (id.as_str(), *kind)).collect();
    stepback_lookup::stacks_owning(cx, &parts).await
}
