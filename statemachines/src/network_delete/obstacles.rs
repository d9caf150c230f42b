//! Names everything that still uses a VPC. `network-delete` removes none of it, and refuses instead.

use std::collections::BTreeMap;

use stepback_core::{Draft, in_order};
use stepback_ec2::Resource;
use stepback_ec2::facts::{Facts, Item, Network, Presence};
use stepback_model::text::listed;

const MOST_INTERFACES_NAMED: usize = 8;

/// Refuses the request with the code that EC2 gives when something is still in use.
pub fn refuse(draft: &mut Draft<'_, Facts>, message: String, hint: impl Into<String>) {
    draft.refuse("DependencyViolation", message, hint);
}

/// Refuses the request once for each user of the VPC.
pub fn check(draft: &mut Draft<'_, Facts>, vpc: &Item, network: &Network) {
    let (inventory, id) = (&draft.facts.inventory, &vpc.id);
    check_occupants(draft, id);
    for user in in_order(&inventory.items, |item| (item.resource, &item.id)).filter(|item| item.is_subnet_user()) {
        let hint = match user.resource {
            Resource::ComputeEnvironment => "Move or delete it first, with `batch-replace` or `batch-delete`",
            _ => "Give it other subnets, or delete it first",
        };
        refuse(draft, format!("The {user} is set up to use {}", listed(&user.uses)), hint);
    }
    let vpc_owner = vpc.owner.as_deref().unwrap_or(draft.context.account);
    for group in inventory.of(Resource::SecurityGroup) {
        if let Some(owner) = group.other_owner(vpc_owner) {
            let message = format!("`{id}` is shared with account {owner}, which has {group} in it");
            refuse(draft, message, "Have that account delete it first");
        }
    }
    if inventory.more_obstacles > 0 {
        let message = format!("`{id}` has {} more blockers", inventory.more_obstacles);
        refuse(draft, message, "Remove those named here, and plan again");
    }
    for table in network.tables.iter().filter(|table| table.serves_gateway) {
        let message = format!("Route table `{}` is associated with a gateway", table.id);
        refuse(draft, message, "Remove that edge association first");
    }
}

/// Names what is in the VPC, or attached to it. Interfaces are grouped by whatever they belong to.
fn check_occupants(draft: &mut Draft<'_, Facts>, vpc: &str) {
    let mut by_occupant: BTreeMap<String, Vec<&Item>> = BTreeMap::new();
    for item in in_order(&draft.facts.inventory.items, |item| &item.id).filter(|item| item.is_obstacle()) {
        if item.presence == Presence::Going {
            draft.warn(format!("AWS is still removing {}", item.as_obstacle()));
        } else {
            by_occupant.entry(item.as_obstacle()).or_default().push(item);
        }
    }
    for (occupant, items) in by_occupant {
        let interfaces = items.iter().filter(|item| item.resource == Resource::Interface && item.user.is_some());
        let ids: Vec<_> = interfaces.take(MOST_INTERFACES_NAMED).map(|item| &item.id).collect();
        let through = if ids.is_empty() { String::new() } else { format!(", through {}", listed(ids)) };
        let hint = match items.iter().find_map(|item| item.other_owner(draft.context.account)) {
            Some(account) => format!("Have account {account} delete or move that first"),
            None => "Delete or move that first".to_owned(),
        };
        refuse(draft, format!("`{vpc}` is in use by {occupant}{through}"), hint);
    }
}
