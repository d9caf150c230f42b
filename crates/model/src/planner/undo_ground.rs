//! Whether what an undo would go back to is still there, and what going back would take away.

use std::net::Ipv4Addr;

use super::losses::{self, AtRisk};
use crate::effect::{Attribute, Resource, Slot};
use crate::error::Error;
use crate::facts::{Address, DEFAULT_ROUTE, Facts, Gateway, Naming, Seat, Target};
use crate::ids::{DnsName, HostedZoneId, SubnetId};
use crate::journal::Journal;
use crate::op::{AssociateAddress, DisassociateAddress, MoveSubnet, Op, Ref, ReleaseAddress, SetRecord, SetRoute};
use crate::plan::{Plan, Task};
use crate::request::Holders;

pub fn at_risk_in_undo(plan: &Plan, journal: &Journal, facts: &Facts) -> AtRisk {
    let ip = |task: &Task| match &task.op {
        Op::AssociateAddress(op) => facts.lent_ip(facts.target_at(&op.to)?, &op.to),
        Op::DisassociateAddress(op) => left_idle(op, facts).map(|(ip, _)| ip),
        _ => released(task, journal, facts)?.ip,
    };
    let undos = || plan.pending_undos(journal);
    AtRisk { ips: undos().filter_map(ip).collect(), names: undos().filter_map(deleted_record).collect() }
}

/// The IP of an address that goes back to being idle, with the records that named it when it was.
fn left_idle<'a>(op: &'a DisassociateAddress, facts: &Facts) -> Option<(Ipv4Addr, &'a [DnsName])> {
    let Ref::Existing(id) = &op.address else { return None };
    facts.address(id.as_str()).filter(|address| address.holder.is_some())?.ip.zip(op.named_by.as_deref())
}

fn deleted_record(task: &Task) -> Option<(HostedZoneId, DnsName)> {
    let Op::SetRecord(op) = &task.op else { return None };
    op.to.is_none().then(|| (op.zone.clone(), op.name.clone()))
}

fn released<'a>(task: &Task, journal: &Journal, facts: &'a Facts) -> Option<&'a Address> {
    let Op::ReleaseAddress(ReleaseAddress::Address(address)) = &task.op else { return None };
    facts.address(address.resolve(journal)?.as_str())
}

/// The change's own undo, or that of a later step of its transaction, takes its records back.
fn is_taken_back(naming: &Naming, wrote: &impl Fn(Slot) -> bool) -> bool {
    wrote(Slot::new(Resource::Record, &naming.name, Attribute::Value { hosted_zone: naming.zone.to_string() }))
}

pub fn losses_of_releases(plan: &Plan, journal: &Journal, facts: &Facts, wrote: &impl Fn(Slot) -> bool) -> Vec<Error> {
    let addresses = plan.pending_undos(journal).filter_map(|task| released(task, journal, facts));
    addresses.flat_map(|address| losses::of_release(facts, address, |naming| is_taken_back(naming, wrote))).collect()
}

pub fn obstacles(plan: &Plan, journal: &Journal, facts: &Facts, wrote: &impl Fn(Slot) -> bool) -> Vec<Error> {
    let mut found = Vec::new();
    for task in plan.pending_undos(journal) {
        if let Some(why) = missing_ground(task, facts, wrote) {
            let message = format!("\"{}\" cannot be done: {why}", task.summary);
            found.push(Error::conflict("NoWayBack", message).hint("Write a new request for the state that you want"));
            continue;
        }
        found.extend(match &task.op {
            Op::AssociateAddress(op) => losses_of_return(op, facts),
            Op::DisassociateAddress(op) => losses_of_leaving_idle(op, journal, facts, wrote),
            Op::SetRecord(op) => losses_of_old_record(op, facts, wrote),
            Op::SetRoute(op) => losses_of_old_route(op, facts),
            Op::MoveSubnet(op) => losses_of_move_back(op, facts, wrote),
            _ => Vec::new(),
        });
    }
    let was_relayed =
        |loss: &Error| plan.uses.iter().any(|id| loss.loss.as_deref() == Some(&format!("route:{id}:{DEFAULT_ROUTE}")));
    if facts.network.is_none() {
        found.retain(|loss| !was_relayed(loss));
    }
    // The subnets that the change was about are meant to get their earlier routes back.
    let named: Vec<SubnetId> = facts.named_subnets.iter().map(|subnet| subnet.id.clone()).collect();
    if !named.is_empty() && found.is_empty() {
        let is_as_before = |loss: &Error| named.iter().any(|id| *loss == losses::of_inspection(id));
        let cut = losses::of_rerouting(facts, plan.pending_undos(journal), journal, &named);
        found.extend(cut.into_iter().filter(|loss| !is_as_before(loss)));
    }
    found
}

fn losses_of_leaving_idle(
    op: &DisassociateAddress,
    journal: &Journal,
    facts: &Facts,
    wrote: &impl Fn(Slot) -> bool,
) -> Vec<Error> {
    let seat = op.address.resolve(journal).and_then(|id| facts.address(id.as_str())?.seat());
    let mut found = seat.map(|seat| losses::of_leaving(facts, seat)).unwrap_or_default();
    if let Some((ip, earlier)) = left_idle(op, facts) {
        let is_old = |loss: &Error| earlier.iter().any(|name| loss.loss.as_deref() == Some(&format!("dns:{name}")));
        let left = losses::records_left_on(facts, ip, "would lead nowhere", |naming| is_taken_back(naming, wrote));
        found.extend(left.into_iter().filter(|loss| !is_old(loss)).chain(losses::unfinished_search(facts, ip)));
    }
    found
}

fn losses_of_old_record(op: &SetRecord, facts: &Facts, wrote: &impl Fn(Slot) -> bool) -> Vec<Error> {
    let name = &op.name;
    if op.to.is_none() {
        return losses::of_deleting_record(facts, name)
            .into_iter()
            .chain(losses::unfinished_search(facts, name))
            .collect();
    }
    let is_put_back = |ip: &Ipv4Addr| {
        let mut own = facts.addresses.iter().filter(|address| address.ip == Some(*ip));
        own.any(|address| wrote(Slot::new(Resource::Address, &address.id, Attribute::Holder)))
    };
    let loss = |ip| {
        let message =
            format!("Record `{name}` would name `{ip}` again, which no longer leads to a server of this account");
        Error::loss(format!("dns:{name}"), message, "Write a new request for the state that you want")
    };
    op.live_ips.iter().filter(|ip| !facts.live_ips.contains(ip) && !is_put_back(ip)).map(loss).collect()
}

fn losses_of_old_route(op: &SetRoute, facts: &Facts) -> Vec<Error> {
    let (Ref::Existing(table), Some(Ref::Existing(target))) = (&op.table, &op.to) else { return Vec::new() };
    let table = facts.table(table.as_str()).filter(|_| facts.stopped_targets.contains(target.as_str()));
    let loss = |(subnet, _): &(SubnetId, String)| {
        let message = format!(
            "The route of `{subnet}` to `{}` would lead to `{target}` again, which carries no traffic",
            op.destination
        );
        Error::loss(format!("route:{subnet}:{}", op.destination), message, "Start its instance first")
    };
    table.iter().flat_map(|table| &table.subnets).map(loss).collect()
}

/// The routes that a subnet has come by since it moved, or that its old table has lost since.
fn losses_of_move_back(op: &MoveSubnet, facts: &Facts, wrote: &impl Fn(Slot) -> bool) -> Vec<Error> {
    let (Some(network), Some(gains), Ref::Existing(subnet)) = (&facts.network, &op.gains, &op.subnet) else {
        return Vec::new();
    };
    let old = match &op.to {
        Some(Ref::Existing(id)) => facts.table(id.as_str()),
        _ => network.tables.iter().find(|table| table.main),
    };
    let Some((now, old)) = network.table_of(subnet).zip(old) else { return Vec::new() };
    let later = losses::changed_routes(facts, now, old)
        .into_iter()
        .filter(|change| !gains.iter().any(|own| own == change.destination));
    // A route that others have added to a copy is refused already, because the copy is in use.
    let is_copy = op.from.as_ref().is_some_and(|table| table.maker().is_some());
    let was_copied = |destination: &str| {
        wrote(Slot::new(Resource::RouteTable, &now.id, Attribute::Route { destination: destination.to_owned() }))
    };
    later
        .filter(|change| !is_copy || was_copied(change.destination))
        .filter_map(|change| change.loss(subnet, old))
        .collect()
}

/// What it would cost to give an address back to its earlier holder.
fn losses_of_return(op: &AssociateAddress, facts: &Facts) -> Vec<Error> {
    let (seat, Some(holder), Ref::Existing(id)) = (&op.to, facts.target_at(&op.to), &op.address) else {
        return Vec::new();
    };
    let mut found: Vec<Error> = op.from.iter().flat_map(|from| losses::of_leaving(facts, from)).collect();
    let live = facts.address(id.as_str()).filter(|address| address.holder.is_some()).and_then(|address| address.ip);
    if let Some((ip, why)) = live.zip(holder.why_unreachable()) {
        let message = format!("Nothing would answer at `{ip}`, because `{seat}` {why}");
        found.push(Error::loss(
            format!("address:{ip}"),
            message,
            "Make it reachable first, or leave the change in place",
        ));
    }
    if let Some(ip) = facts.lent_ip(holder, seat) {
        found.extend(losses::records_left_on(facts, ip, &format!("`{seat}` would lose"), |_| false));
        found.extend(losses::unfinished_search(facts, ip));
    }
    found
}

/// Why `seat` cannot take an address any more.
fn missing_seat(seat: &Seat, holder: Option<&Target>) -> Option<String> {
    let Some((holder, now)) = holder.and_then(|holder| Some((holder, holder.live_seat()?))) else {
        return Some(format!("`{seat}` is gone"));
    };
    if seat.instance.is_some() && now.instance != seat.instance {
        return Some(format!("`{seat}` no longer has the interface `{}`", seat.interface));
    }
    let lost = seat.private_ip.as_ref().filter(|ip| !holder.placement.private_ips.contains(ip))?;
    Some(format!("`{seat}` no longer has the private IP `{lost}`"))
}

fn missing_ground(task: &Task, facts: &Facts, wrote: &impl Fn(Slot) -> bool) -> Option<String> {
    match &task.op {
        Op::AssociateAddress(op) => {
            let seat = &op.to;
            let is_ours = |id: &str| wrote(Slot::new(Resource::Address, id, Attribute::Holder));
            let other = facts.addresses_on(seat).find(|other| !is_ours(other.id.as_str()));
            let is_gone = matches!(&op.address, Ref::Existing(id) if facts.address(id.as_str()).is_none());
            missing_seat(seat, facts.target_at(seat))
                .or_else(|| other.map(|other| format!("`{seat}` now has {}", other.label())))
                .or_else(|| is_gone.then(|| "the address is gone".to_owned()))
        }
        Op::DisassociateAddress(DisassociateAddress { from: Holders::Only(holders), .. }) => {
            let is_pinned = |holder: &&Target| {
                holder.placement.has_dual_stack_name
                    && holder.seat.as_ref().is_some_and(|seat| {
                        holders.iter().any(|id| seat.goes_by(id.as_str()))
                            && facts
                                .addresses_on(seat)
                                .any(|own| wrote(Slot::new(Resource::Address, &own.id, Attribute::Holder)))
                    })
            };
            let holder = facts.targets.iter().find(is_pinned)?;
            Some(format!("`{}` has a dual-stack public DNS name, so EC2 would not take its address off", holder.id))
        }
        Op::SetRecord(op) => {
            let released = op.elastic_ips.iter().find(|ip| !facts.elastic_ips.contains(ip))?;
            Some(format!("`{released}` has been released, and may be somebody else's now"))
        }
        Op::SetRoute(op) => {
            let Some(Ref::Existing(target)) = &op.to else { return None };
            let is_dead = target.nat_gateway().is_some_and(|id| !facts.gateway(id).is_some_and(Gateway::is_live));
            (is_dead || facts.gone_targets.contains(target.as_str())).then(|| format!("`{target}` is gone"))
        }
        Op::MoveSubnet(op) => {
            let Some(Ref::Existing(table)) = &op.to else { return None };
            (facts.network.is_some() && facts.table(table.as_str()).is_none()).then(|| format!("`{table}` is gone"))
        }
        Op::UpdateStack(_) => super::environment::missing_ground(task, facts.stack.as_ref()),
        other => super::batch::undo::missing_ground(other, facts.batch.as_ref()?),
    }
}
