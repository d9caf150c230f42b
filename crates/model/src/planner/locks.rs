//! Which locks a request needs.

use std::collections::BTreeSet;

use crate::effect::Resource;
use crate::facts::{Address, Facts, Gateway, Holder};
use crate::ids::LockKey;
use crate::inventory::Item;
use crate::request::{AddressSelector, Doomed, Goal, NetworkDelete};
use crate::tags::Marks;

/// The same keys for the same resources, however a request names them.
pub fn lock_keys(goal: &Goal, facts: &Facts) -> BTreeSet<LockKey> {
    let mut keys =
        facts.batch.as_ref().map(|batch| super::batch::lock_keys(&goal.environments(), batch)).unwrap_or_default();
    for selector in goal.addresses() {
        if let AddressSelector::Name(name) = selector {
            keys.insert(LockKey::of("name", name));
        }
        keys.extend(facts.addresses_matching(selector).into_iter().flat_map(|address| address_keys(address, facts)));
    }
    keys.extend(facts.kept_addresses.iter().map(|(_, id)| LockKey::of("address", id)));
    for seat in facts.targets.iter().filter_map(|target| target.seat.as_ref()) {
        keys.insert(LockKey::of("interface", &seat.interface));
        keys.extend(facts.addresses_on(seat).flat_map(|address| address_keys(address, facts)));
    }
    keys.extend(goal.stack().map(|stack| LockKey::of("stack", stack.short())));
    keys.extend(goal.network_name().map(|name| LockKey::of("network", name)));
    // A change that is still running may have made the VPC, and holds only its name.
    let items = facts.inventory.iter().flat_map(|inventory| &inventory.items);
    let is_named = |item: &&Item| {
        item.resource == Resource::Vpc || item.resource == Resource::InternetGateway && item.vpcs.is_empty()
    };
    keys.extend(items.filter(is_named).flat_map(Item::lock_keys));
    match goal {
        Goal::NetworkDelete(NetworkDelete { doomed: Doomed::VpcId(id) }) => keys.extend([LockKey::of("vpc", id)]),
        Goal::NetworkDelete(NetworkDelete { doomed: Doomed::GatewayId(id) }) => {
            keys.extend([LockKey::of("gateway", id)])
        }
        Goal::BatchDelete(_) => keys.extend(goal.queue().map(|queue| LockKey::of("queue", queue))),
        _ => {}
    }
    keys.extend(facts.named_subnets.iter().map(|subnet| LockKey::of("vpc", &subnet.vpc)));
    keys.extend(network_marks(facts).filter_map(stack_key));
    if let Goal::SubnetRoute(request) = goal {
        keys.extend(facts.table(request.route_table_id.as_str()).and_then(|table| stack_key(&table.marks)));
    }
    keys.extend(
        goal.dns()
            .map(|dns| &dns.record)
            .into_iter()
            .chain(facts.records.iter().map(|slot| &slot.name))
            .map(|name| LockKey::of("dns", name)),
    );
    keys
}

/// A change that is still running may have made the address, and holds only its name or its VPC.
fn address_keys(address: &Address, facts: &Facts) -> Vec<LockKey> {
    let holder = match &address.holder {
        Some(Holder::Seat(seat)) => Some(LockKey::of("interface", &seat.interface)),
        Some(Holder::Gateway(id)) => {
            facts.gateway(id.as_str()).and_then(|gateway| Some(LockKey::of("vpc", gateway.vpc.as_ref()?)))
        }
        _ => None,
    };
    let name = address.marks.name.as_ref().map(|name| LockKey::of("name", name));
    let vpc = address.marks.egress_vpc().map(|vpc| LockKey::of("vpc", vpc));
    [Some(LockKey::of("address", &address.id)), holder, name, vpc, stack_key(&address.marks)]
        .into_iter()
        .flatten()
        .collect()
}

/// A change that is updating a stack may be making or deleting any part of it, and holds only the stack.
pub(super) fn stack_key(marks: &Marks) -> Option<LockKey> {
    marks.stack().map(|name| LockKey::of("stack", name))
}

/// Of the named subnets, their route tables, and the gateways that they could send traffic to.
fn network_marks(facts: &Facts) -> impl Iterator<Item = &Marks> {
    let subnets = &facts.named_subnets;
    let is_near = |gateway: &&Gateway| subnets.iter().any(|subnet| gateway.vpc.as_ref() == Some(&subnet.vpc));
    let gateways = facts.gateways.iter().filter(is_near).filter(|gateway| gateway.is_live());
    let tables = subnets.iter().filter_map(|subnet| facts.network.as_ref()?.table_of(&subnet.id));
    subnets
        .iter()
        .map(|subnet| &subnet.marks)
        .chain(tables.map(|table| &table.marks))
        .chain(gateways.map(|gateway| &gateway.marks))
}
