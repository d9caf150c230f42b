//! The parts of a VPC that belong to a stack, among those that CloudFormation does not tag.

use std::collections::BTreeMap;

use stepback_action::Context;
use stepback_model::effect::Resource;
use stepback_model::error::Result;
use stepback_model::ids::VpcId;
use stepback_model::inventory::Inventory;

use crate::read::listing;

/// The stack's name, by the part's physical id.
pub async fn of(cx: &Context, vpc: &VpcId, inventory: &Inventory) -> Result<BTreeMap<String, String>> {
    let tables = listing::in_vpc(cx, Resource::RouteTable, vpc).await?;
    let unmanaged = inventory.items.iter().chain(&tables).filter(|item| item.marks.managed_by.is_none());
    let parts = unmanaged.flat_map(|item| &item.untagged_parts).map(|(id, kind)| (id.as_str(), kind.as_str()));
    let rules = inventory.rules.iter().map(|rule| {
        let kind = if rule.is_egress { "AWS::EC2::SecurityGroupEgress" } else { "AWS::EC2::SecurityGroupIngress" };
        (rule.id.as_str(), kind)
    });
    stepback_lookup::stacks_owning(cx, &parts.chain(rules).collect::<Vec<_>>()).await
}
