//! Reads everything in EC2 that the planner needs, under the change's locks.

use std::collections::BTreeSet;

use serde::Deserialize;
use stepback_action::{Action, Context, Spec};
use stepback_aws::unless_code;
use stepback_ledger::NO_TABLE;
use stepback_model::change::Change;
use stepback_model::effect::Witness;
use stepback_model::error::{Error, Result};
use stepback_model::facts::{
    Address, DEFAULT_ROUTE, Facts, Gateway, GatewayState, Holder, Network, RouteTable, RouteTarget, TargetKind,
};
use stepback_model::op::{MoveSubnet, Op};
use stepback_model::plan::Task;
use stepback_model::quota::Quota;
use stepback_model::request::{AddressSelector, EipAttach, Goal, Holders};
use stepback_model::time::Timestamp;

use crate::inspect_quotas::MOST_IDLE_ADDRESSES;
use crate::read::{addresses, listing, quotas, routing, targets, vpcs};
use crate::resolve::named_resources;
use crate::{inspect_losses, inspect_network, inspect_owners};

pub struct Inspect;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    witnesses: Vec<Witness>,
}

impl Action for Inspect {
    const SPEC: Spec = Spec::new("Inspect", "Reads what the plan depends on")
        .needs(&[
            addresses::PERMISSIONS,
            targets::PERMISSIONS,
            routing::SUBNET_PERMISSIONS,
            routing::TABLE_PERMISSIONS,
            routing::HOP_PERMISSIONS,
            stepback_lookup::STACK_PERMISSIONS,
            addresses::REVERSE_DNS_PERMISSIONS,
            quotas::PERMISSIONS,
            listing::VPC_PERMISSIONS,
            listing::CONTENT_PERMISSIONS,
            vpcs::PERMISSIONS,
            vpcs::DNS_PERMISSIONS,
        ])
        .slow();
    type Input = Input;
    type Output = Facts;

    async fn run(cx: &Context, Input { change, witnesses }: Input) -> Result<Facts> {
        let began = cx.now();
        let goal = &change.request.goal;
        let is_about_network = matches!(goal, Goal::NetworkCreate(_) | Goal::NetworkDelete(_));
        let mut facts = if is_about_network {
            inspect_network::inspect(cx, &change, &witnesses).await?
        } else {
            named_resources(cx, goal, &witnesses).await?
        };
        let first = goal.subnets().iter().find_map(|id| facts.named_subnets.iter().find(|subnet| subnet.id == *id));
        if let Some(subnet) = first {
            facts.network = Some(routing::network_with_hops(cx, &subnet.vpc).await?);
        }
        let objects = |witness: &&Witness| witness.finds_stale(&facts, began) || witness.finds_torn(&facts, began);
        if let Some(witness) = witnesses.iter().find(objects) {
            return Err(Error::not_ready(format!("The {} does not yet read as the last change left it", witness.slot)));
        }
        if is_about_network {
            // An undo must see every route that its tables have gained.
            if change.undoes.is_none() {
                inspect_network::trim(&mut facts);
            }
            return Ok(facts);
        }
        let mut relevant = BTreeSet::new();
        if change.undoes.is_some() {
            relevant = read_for_undo(cx, &change, &mut facts).await?;
        } else {
            check_settled(&change, &facts, began)?;
            mark_routes_to_deleted_interfaces(&change, &mut facts, began)?;
            identify_services(cx, goal, &mut facts).await?;
            inspect_losses::for_request(cx, goal, &change.region, &mut facts).await?;
            read_quotas(cx, goal, &mut facts).await?;
            if let Goal::EgressEnable(_) = goal {
                read_kept_addresses(cx, &mut facts).await?;
                relevant.extend(facts.kept_addresses.iter().map(|(_, id)| id.to_string()));
            }
        }
        if matches!(goal, Goal::EipAttach(EipAttach { dns: Some(_), .. })) {
            facts.elastic_ips = facts.addresses.iter().filter_map(|address| address.ip).collect();
            let held =
                facts.addresses.iter().filter(|address| address.holder.is_some()).filter_map(|address| address.ip);
            facts.live_ips = held.chain(targets::running_ips(cx).await?).collect();
        }
        trim(goal, &relevant, &mut facts);
        if change.undoes.is_none() {
            inspect_owners::read(cx, &change.request, &mut facts).await?;
        }
        Ok(facts)
    }
}

fn check_settled(change: &Change, facts: &Facts, now: Timestamp) -> Result<()> {
    let goal = &change.request.goal;
    if let Some(address) = goal
        .addresses()
        .iter()
        .flat_map(|selector| facts.addresses_matching(selector))
        .find(|address| address.ip.is_none())
    {
        return Err(Error::not_ready(format!("Address `{}` reads back without its IP", address.id)));
    }
    if change.plan_only() {
        return Ok(());
    }
    let vpc = facts.network.as_ref().map(|network| &network.vpc);
    let leaving = facts.gateways.iter().find(|gateway| {
        gateway.state == GatewayState::Deleting && gateway.marks.made_by_stepback() && gateway.vpc.as_ref() == vpc
    });
    if let Some(gateway) = leaving {
        return Err(Error::not_ready(format!(
            "NAT gateway `{}` is being deleted, and still holds its address",
            gateway.id
        )));
    }
    // A pipeline may have created what it names a moment ago.
    match unseen(goal, facts).filter(|_| now < change.settle().after(change.started_at)) {
        Some(name) => Err(Error::not_ready(format!("`{name}` is not there, by a read that may be stale"))),
        None => Ok(()),
    }
}

/// A route can still read as active while its interface no longer reads back. Once neither read can be stale, it is dead.
fn mark_routes_to_deleted_interfaces(change: &Change, facts: &mut Facts, now: Timestamp) -> Result<()> {
    let Some(Network { tables, appliances, .. }) = &mut facts.network else { return Ok(()) };
    let exists = |target: &RouteTarget| appliances.iter().any(|one| one.interface.as_str() == target.as_str());
    let routes = tables.iter_mut().flat_map(|table| &mut table.routes);
    for route in routes.filter(|route| {
        !route.blackhole && route.target.kind() == Some(TargetKind::Interface) && !exists(&route.target)
    }) {
        if !change.plan_only() && now < change.settle().after(change.started_at) {
            return Err(Error::not_ready(format!(
                "Waiting for EC2 to show `{}`, which a route leads to",
                route.target
            )));
        }
        route.blackhole = true;
    }
    Ok(())
}

fn unseen(goal: &Goal, facts: &Facts) -> Option<String> {
    let is_unseen = |selector: &&AddressSelector| {
        !matches!(selector, AddressSelector::Name(_)) && facts.addresses_matching(selector).is_empty()
    };
    let address = goal.addresses().iter().find(is_unseen).map(ToString::to_string);
    let subnet = |ids: &[_]| {
        ids.iter()
            .find(|id| facts.network.as_ref().and_then(|network| network.subnet(id)).is_none())
            .map(ToString::to_string)
    };
    match goal {
        Goal::EipAttach(attach) => address.or(facts.targets.is_empty().then(|| attach.target.to_string())),
        Goal::EgressEnable(enable) => address.or(subnet(&enable.subnet_ids)).or(subnet(&enable.public_subnet_ids)),
        Goal::SubnetRoute(route) => {
            let table = facts.table(route.route_table_id.as_str()).is_none().then(|| route.route_table_id.to_string());
            subnet(goal.subnets()).or(table)
        }
        _ => None,
    }
}

/// An address on a load balancer looks like any other until its interface is read.
async fn identify_services(cx: &Context, goal: &Goal, facts: &mut Facts) -> Result<()> {
    for address in
        facts.addresses.iter_mut().filter(|address| goal.addresses().iter().any(|selector| address.matches(selector)))
    {
        let Some(seat) = address.seat().filter(|seat| seat.instance.is_none()) else { continue };
        if let Some(service) = targets::interface(cx, &seat.interface).await?.and_then(|interface| interface.service) {
            address.holder = Some(Holder::Service(service));
        }
    }
    Ok(())
}

async fn read_quotas(cx: &Context, goal: &Goal, facts: &mut Facts) -> Result<()> {
    let may_allocate = match goal {
        Goal::EipAttach(attach) => facts.addresses_matching(&attach.address).is_empty(),
        Goal::EgressEnable(enable) => enable.addresses.is_empty(),
        _ => false,
    };
    if may_allocate {
        facts.quotas.push(quotas::limit(cx, &Quota::Addresses).await?.of_addresses(&facts.addresses));
    }
    let Some(network) = facts.network.as_ref().filter(|_| !matches!(goal, Goal::SubnetRoute(_))) else { return Ok(()) };
    facts.quotas.push(
        quotas::limit(cx, &Quota::RouteTables(network.vpc.clone())).await?.of_tables(&network.vpc, &network.tables),
    );
    let zones: BTreeSet<_> = network.subnets.iter().map(|subnet| &subnet.zone).collect();
    if let (Goal::EgressEnable(_), Some(any)) = (goal, zones.first()) {
        let limit = quotas::limit(cx, &Quota::NatGateways((*any).clone())).await?;
        let hosts = quotas::gateway_hosts(cx, &facts.gateways).await?;
        facts.quotas.extend(zones.iter().map(|zone| limit.of_gateways(zone, &facts.gateways, &hosts)));
    }
    Ok(())
}

/// Adds what the undo would go back to, and returns the ids that the change touched.
async fn read_for_undo(cx: &Context, change: &Change, facts: &mut Facts) -> Result<BTreeSet<String>> {
    let (plan, journal) = futures::try_join!(cx.ledger.plan(change.subject()), cx.ledger.journal(change.subject()))?;
    inspect_losses::for_undo(cx, &plan, &journal, facts).await?;
    let written = journal.0.values().flat_map(|entry| &entry.effects).map(|effect| effect.slot.id.clone());
    let old_table = |task: &Task| match &task.op {
        Op::MoveSubnet(MoveSubnet { to: Some(table), .. }) => table.resolve(&journal),
        Op::MoveSubnet(_) => Some(facts.network.as_ref()?.tables.iter().find(|table| table.main)?.id.clone()),
        _ => None,
    };
    let old_tables = plan.pending_undos(&journal).filter_map(old_table).map(|id| id.to_string());
    Ok(written.chain(old_tables).chain(plan.uses.iter().cloned()).collect())
}

/// The addresses that `egress-disable` has kept for this VPC, and those of its dead gateways, as far as they are still idle.
async fn read_kept_addresses(cx: &Context, facts: &mut Facts) -> Result<()> {
    let Some(network) = &facts.network else { return Ok(()) };
    let kept = unless_code(cx.ledger.kept_addresses(&network.vpc).await, NO_TABLE)?.unwrap_or_default().value;
    let is_idle = |id: &str| facts.address(id).is_some_and(|address| address.holder.is_none());
    // A gateway that has died is listed with its address for another hour.
    let is_routed_to = |gateway: &&Gateway| {
        network.tables.iter().flat_map(|table| &table.routes).any(|route| route.target.as_str() == gateway.id.as_str())
    };
    let dead = facts.gateways.iter().filter(|gateway| gateway.is_gone()).filter(is_routed_to);
    let freed = dead.filter_map(|gateway| Some((gateway.subnet.clone()?, gateway.addresses.first()?.clone())));
    facts.kept_addresses = freed.chain(kept).filter(|(_, id)| is_idle(id.as_str())).collect();
    Ok(())
}

/// Whether a request whose `name` finds nothing may have meant this address.
fn may_be_meant(goal: &Goal, address: &Address) -> bool {
    let [AddressSelector::Name(name)] = goal.addresses() else { return false };
    let is_held = matches!(goal, Goal::EipAttach(EipAttach { from: Some(from @ Holders::Only(_)), .. })
        if address.seat().is_some_and(|seat| from.allow(seat)));
    is_held || address.console_name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

/// Drops what the planner will not look at, since the facts must fit in a 256 KiB payload.
fn trim(goal: &Goal, relevant: &BTreeSet<String>, facts: &mut Facts) {
    let vpc = facts.network.as_ref().map(|network| network.vpc.clone());
    let (gateways, targets) = (&facts.gateways, &facts.targets);
    let mut idle = 0;
    facts.addresses.retain(|address| {
        idle += usize::from(address.could_be_freed());
        let is_ours = match &address.holder {
            Some(Holder::Seat(seat)) => {
                targets.iter().any(|target| target.seat.as_ref().is_some_and(|own| own.interface == seat.interface))
            }
            Some(Holder::Gateway(id)) => gateways.iter().any(|gateway| gateway.id == *id && gateway.vpc == vpc),
            Some(Holder::Service(_)) => false,
            None => {
                (address.could_be_freed() && idle <= MOST_IDLE_ADDRESSES)
                    || (vpc.is_some() && address.marks.egress_vpc() == vpc)
            }
        };
        is_ours
            || relevant.contains(address.id.as_str())
            || may_be_meant(goal, address)
            || goal.addresses().iter().any(|selector| address.matches(selector))
    });
    let addresses = &facts.addresses;
    let holds_one =
        |id| addresses.iter().any(|address| matches!(&address.holder, Some(Holder::Gateway(holder)) if *holder == id));
    facts.gateways.retain(|gateway| !gateway.is_gone() && (gateway.vpc == vpc || holds_one(gateway.id.clone())));
    let Some(network) = &mut facts.network else { return };
    let mut current: Vec<_> = goal.subnets().iter().filter_map(|id| Some(network.table_of(id)?.id.clone())).collect();
    if let Goal::SubnetRoute(route) = goal {
        current.push(route.route_table_id.clone());
    }
    let is_whole = |table: &RouteTable| {
        table.serves_gateway || current.contains(&table.id) || relevant.contains(table.id.as_str())
    };
    for table in network.tables.iter_mut().filter(|table| !is_whole(table)) {
        table.routes.retain(|route| {
            route.destination == DEFAULT_ROUTE
                || route.is_relayed()
                || route.target.nat_gateway().is_some()
                || route.target.is_internet_gateway()
        });
    }
}
