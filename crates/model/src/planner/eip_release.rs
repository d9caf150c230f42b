//! Plans `eip-release`.

use serde_json::json;

use super::dns::find_record;
use super::draft::{ADDRESS_CENTS, Draft, in_order};
use super::losses;
use crate::facts::{Address, Holder, Record, RecordSlot, Seat, Target};
use crate::ids::StepKey;
use crate::op::{AssociateAddress, AwaitCaches, DisassociateAddress, PlannedRecord, Ref, ReleaseAddress, SetRecord};
use crate::plan::{State, Step};
use crate::request::{AddressSelector, EipRelease, Holders, LONGEST_TTL};

pub fn plan(draft: &mut Draft<'_>, goal: &EipRelease) {
    let Some(address) = draft.find_address(&goal.address) else {
        check_name(draft, goal);
        return warn_of_dangling_record(draft, goal);
    };
    let label = address.label();
    draft.deletes(&address.id, &address.marks);
    draft.check_swept(&address.id, &address.marks);
    draft.check_idle(&address.id, address.holder.as_ref());
    if let Some(egress) = address.marks.egress.as_ref().filter(|_| address.holder.is_none()) {
        draft.warn(format!("Address {label} was kept for the egress of `{egress}`, which will get another IP"));
    }
    if let Some(dns) = &goal.dns {
        find_record(draft, dns);
    }
    let (facts, removals) = (draft.facts, leave_records(draft, address));
    draft.refuse_with_all(losses::of_release(facts, address, |naming| {
        let holds_it = |record: &Record| record.values.contains(&naming.ip.to_string());
        let mut edited = facts.records.iter().filter(|slot| slot.record.as_ref().is_some_and(holds_it));
        edited.any(|slot| slot.zone == naming.zone && slot.name == naming.name)
    }));
    match &address.holder {
        Some(Holder::Seat(seat)) => disassociate(draft, goal, address, seat, &removals),
        Some(holder @ Holder::Gateway(_)) => {
            draft.refuse(
                "AddressInUse",
                format!("Address {label} is held by {holder}"),
                "Remove the gateway first, as `egress-disable` does",
            );
        }
        Some(holder) => draft.refuse(
            "AddressInUse",
            format!("Address {label} is held by {holder}"),
            "Delete the resource that uses it",
        ),
        None => {}
    }
    let release = ReleaseAddress::Address(Ref::Existing(address.id.clone()));
    draft.add(Step::new(State::ReleaseAddress, None, format!("Release {label}"), release).irreversible());
    draft.plan.monthly_cost_cents -= ADDRESS_CENTS;
    draft.plan.outputs = json!({ "allocation_id": address.id, "public_ip": address.ip });
}

/// Ending `unchanged` would let the user believe that the address in the console is gone.
fn check_name(draft: &mut Draft<'_>, goal: &EipRelease) {
    let AddressSelector::Name(name) = &goal.address else { return };
    let mut all = draft.facts.addresses.iter();
    if let Some(meant) = all.find(|address| address.console_name.as_ref() == Some(name)) {
        let message =
            format!("No address has `stepback:name` with the value `{name}`, but {} has that `Name`", meant.label());
        draft.refuse("NotNamedByStepback", message, format!("To release that one, write `address: {}`", meant.id));
    }
}

/// The address may live in another region or account, so its record is not ours to edit.
fn warn_of_dangling_record(draft: &mut Draft<'_>, goal: &EipRelease) {
    let ip = goal.address.to_string();
    for slot in
        draft.facts.records.iter().filter(|slot| slot.record.as_ref().is_some_and(|record| record.values.contains(&ip)))
    {
        draft.warn(format!("Record `{}` still points at `{ip}`, which is not allocated here. If it was released, remove it from the record", slot.name));
    }
}

/// Takes the address out of every record that is known to hold it, and waits for the caches.
fn leave_records(draft: &mut Draft<'_>, address: &Address) -> Vec<StepKey> {
    let Some(ip) = address.ip.map(|ip| ip.to_string()) else { return Vec::new() };
    let (mut writes, mut ttl) = (Vec::new(), 0);
    for slot in in_order(&draft.facts.records, |slot| (&slot.name, &slot.zone)) {
        if let Some(obstacle) = slot.obstacle.as_ref().filter(|_| slot.obstacle_values.contains(&ip)) {
            let message =
                format!("`{}` is {obstacle} that holds `{ip}`, and stepback does not edit such records", slot.name);
            draft.refuse("RecordInUse", message, "Take the address out of that record first");
        }
        if let Some(record) = slot.record.as_ref().filter(|record| record.values.contains(&ip)) {
            writes.push(leave_record(draft, slot, record, &ip));
            ttl = ttl.max(record.ttl);
        }
    }
    if let Some(timeout) = draft.common.timeout.filter(|timeout| timeout.0 <= ttl) {
        let message = format!("`timeout` is {timeout}, and the wait for DNS caches alone takes {ttl} s");
        draft.refuse("TimeoutTooShort", message, "Allow a longer `timeout`, or leave it out");
    }
    let not_before = draft.facts.cached_until;
    if !writes.is_empty() || not_before.is_some() {
        let summary = match not_before {
            Some(time) => format!("Wait until no DNS cache can hold `{ip}`: at least until {time:.0}"),
            None => format!("Wait until the records are in sync, and {ttl} s more for caches"),
        };
        draft.add(Step::new(
            State::AwaitCaches,
            None,
            summary,
            AwaitCaches { writes: writes.clone(), ttl, not_before },
        ));
    }
    writes
}

fn leave_record(draft: &mut Draft<'_>, slot: &RecordSlot, record: &Record, ip: &str) -> StepKey {
    let name = &slot.name;
    draft.uses(name);
    draft.check_unmanaged(format_args!("Record `{name}`"), slot.managed_by.as_ref());
    if record.ttl > LONGEST_TTL {
        let message = format!("Record `{name}` has a TTL of {} s, and stepback waits a week at most", record.ttl);
        draft.refuse("TtlTooLong", message, "Lower the TTL, and wait for the old one to pass");
    }
    let mut rest = record.clone();
    rest.values.remove(ip);
    let (old, new) = (Some(PlannedRecord::from(record)), (!rest.values.is_empty()).then(|| PlannedRecord::from(&rest)));
    if new.is_none() {
        draft.refuse_with_all(losses::of_deleting_record(draft.facts, name));
    }
    let summary =
        if new.is_some() { format!("Take `{ip}` out of record `{name}`") } else { format!("Delete record `{name}`") };
    let set = |from, to| SetRecord {
        zone: slot.zone.clone(),
        name: name.clone(),
        from,
        to,
        elastic_ips: Vec::new(),
        live_ips: Vec::new(),
    };
    let step =
        Step::new(State::SetRecord, Some(&format!("{name} {}", slot.zone)), summary, set(old.clone(), new.clone()));
    draft.add(step.undone_by(State::UndoSetRecord, format!("Point `{name}` at {record} again"), set(new, old)))
}

fn disassociate(draft: &mut Draft<'_>, goal: &EipRelease, address: &Address, seat: &Seat, removals: &[StepKey]) {
    let label = address.label();
    let from = goal.from.clone().unwrap_or(if draft.facts.made_here(address.id.as_str(), &address.marks) {
        Holders::Any
    } else {
        Holders::Only(Vec::new())
    });
    if !from.allow(seat) {
        draft.refuse(
            "AddressInUse",
            format!("Address {label} is held by `{seat}`"),
            format!("To take it from there, add `from: {seat}`"),
        );
    }
    draft.check_association_unmanaged(address);
    draft.refuse_with_all(losses::of_leaving(draft.facts, seat));
    let is_pinned = |holder: &Target| holder.placement.has_dual_stack_name && holder.public_ip == address.ip;
    if draft.facts.target_at(seat).is_some_and(is_pinned) {
        let message = format!("`{seat}` has a dual-stack public DNS name, so EC2 would not take {label} off it");
        draft.refuse("DualStackName", message, "Give the interface another type of public hostname first");
    }
    let id = Ref::Existing(address.id.clone());
    let op = DisassociateAddress { address: id.clone(), from, named_by: None };
    let undo = AssociateAddress {
        address: id,
        from: None,
        to: seat.clone(),
        taken_by: Some(StepKey::of(State::DisassociateAddress, None)),
        displaces: Vec::new(),
    };
    let step = Step::new(State::DisassociateAddress, None, format!("Disassociate {label} from `{seat}`"), op)
        .needing(removals);
    draft.add(step.undone_by(State::UndoDisassociateAddress, format!("Give {label} back to `{seat}`"), undo));
}
