//! Plans `eip-release`: take the address out of DNS, wait for caches, disassociate it, and release it.
//!
//! Anybody can get a released IP, and with it the traffic of any record that is left behind.

use serde_json::json;
use stepback_core::{Draft, in_order};
use stepback_ec2::actions::{AssociateAddressOp, DisassociateAddressOp};
use stepback_ec2::facts::{Address, Facts, Holder, Seat, Target};
use stepback_ec2::fields::{AddressSelector, Holders};
use stepback_ec2::losses;
use stepback_model::ids::StepKey;
use stepback_model::op::Ref;
use stepback_route53::actions::{AwaitCachesOp, PlannedRecord};
use stepback_route53::{DnsNode, IpMention, LONGEST_TTL, Record};

use super::fields::EipRelease;
use super::stages::Stages;
use crate::addresses::{self, records};
use crate::deletion;

pub fn plan(draft: &mut Draft<'_, Facts>, stages: &Stages, request: &EipRelease) {
    let facts = draft.facts;
    let Some(address) = addresses::find(draft, &request.address) else {
        check_console_name(draft, &request.address);
        return warn_of_dangling_records(draft, &request.address.to_string());
    };
    let label = address.label();
    addresses::check_from_matches(draft, address, request.from.as_ref());
    draft.deletes(&address.id, &address.marks);
    deletion::check_expiry_unchanged(draft, &address.id, &address.marks);
    deletion::check_idle(draft, &address.id, address.holder.as_ref());
    if let (Some(egress), None) = (&address.egress, &address.holder) {
        draft.warn(format!("Address {label} was kept for the egress of `{egress}`, which will get another IP"));
    }
    if let Some(dns) = &request.dns {
        // This only checks the hosted zone. The record is in the facts, with any others that hold the IP.
        records::find(draft, dns);
    }

    let record_writes = address.ip.map(|ip| take_out_of_dns(draft, stages, &ip.to_string())).unwrap_or_default();
    draft.refuse_with_all(losses::of_release(facts, address, |mention| is_edited(facts, mention)));
    match &address.holder {
        Some(Holder::Seat(seat)) => {
            let from = request.from.clone().unwrap_or_else(|| default_holders(facts, address));
            check_may_leave(draft, address, seat, &from);
            disassociate(draft, stages, address, seat, from, &record_writes);
        }
        Some(holder) => {
            let hint = match holder {
                Holder::Gateway(_) => "Remove the gateway first, as `egress-disable` does",
                _ => "Delete the resource that uses it",
            };
            draft.refuse("AddressInUse", format!("Address {label} is held by {holder}"), hint);
        }
        None => {}
    }
    addresses::release(draft, stages.release, None, address);
    draft.plan.outputs = json!({ "allocation_id": address.id, "public_ip": address.ip });
}

/// Refuses a `name` that matches only the tag `Name`, which the console shows. If the change ended `unchanged`
/// instead, the user would believe that this address is gone.
fn check_console_name(draft: &mut Draft<'_, Facts>, selector: &AddressSelector) {
    let AddressSelector::Name(name) = selector else { return };
    if let Some(meant) = draft.facts.addresses.iter().find(|address| address.console_name.as_ref() == Some(name)) {
        let message =
            format!("No address has `stepback:name` with the value `{name}`, but {} has that `Name`", meant.label());
        draft.refuse("NotNamedByStepback", message, format!("To release that one, write `address: {}`", meant.id));
    }
}

/// Without `from`, only an address that this installation allocated may be taken from its holder.
fn default_holders(facts: &Facts, address: &Address) -> Holders {
    if facts.made_here(address.id.as_str(), &address.marks) { Holders::Any } else { Holders::Only(Vec::new()) }
}

fn check_may_leave(draft: &mut Draft<'_, Facts>, address: &Address, seat: &Seat, from: &Holders) {
    let label = address.label();
    if !from.allow(seat) {
        let hint = format!("To take it from there, add `from: {seat}`");
        draft.refuse("AddressInUse", format!("Address {label} is held by `{seat}`"), hint);
    }
    addresses::check_association_unmanaged(draft, address);
    draft.refuse_with_all(losses::of_leaving(draft.facts, seat));
    let is_pinned = |holder: &Target| holder.placement.has_dual_stack_name && holder.public_ip == address.ip;
    if draft.facts.target_at(seat).is_some_and(is_pinned) {
        let message = format!("`{seat}` has a dual-stack public DNS name, so EC2 would not take {label} off it");
        draft.refuse("DualStackName", message, "Give the interface another type of public hostname first");
    }
}

fn disassociate(
    draft: &mut Draft<'_, Facts>,
    stages: &Stages,
    address: &Address,
    seat: &Seat,
    from: Holders,
    record_writes: &[StepKey],
) {
    let (stage, label, id) = (stages.disassociate, address.label(), Ref::Existing(address.id.clone()));
    let op = DisassociateAddressOp { address: id.clone(), from, named_by: None };
    let taken_by = Some(stage.key(None));
    let undo = AssociateAddressOp { address: id, from: None, to: seat.clone(), taken_by, displaces: Vec::new() };
    let step = stage.step(None, format!("Disassociate {label} from `{seat}`"), op).needing(record_writes);
    draft.add(step.undone_by(stage.undo, format!("Give {label} back to `{seat}`"), undo));
}

/// The plain `A` record in `node`, if `ip` is one of its values.
fn holding<'a>(node: &'a DnsNode, ip: &str) -> Option<&'a Record> {
    node.record.as_ref().filter(|record| record.values.contains(ip))
}

/// Whether [`take_out_of_dns`] edits a record that the search of all hosted zones has found.
fn is_edited(facts: &Facts, mention: &IpMention) -> bool {
    let mut edited = facts.dns.records.iter().filter(|node| holding(node, &mention.ip.to_string()).is_some());
    edited.any(|node| node.zone == mention.zone && node.name == mention.name)
}

/// Warns of the records that hold an `ip` which is not allocated here. They are not edited, because the address may
/// be in use in another region or account.
fn warn_of_dangling_records(draft: &mut Draft<'_, Facts>, ip: &str) {
    for node in draft.facts.dns.records.iter().filter(|node| holding(node, ip).is_some()) {
        draft.warn(format!(
            "Record `{}` still points at `{ip}`, which is not allocated here. If it was released, remove it from the record",
            node.name
        ));
    }
}

/// Takes `ip` out of every record that is known to hold it, and waits for the caches. Returns the records' steps.
fn take_out_of_dns(draft: &mut Draft<'_, Facts>, stages: &Stages, ip: &str) -> Vec<StepKey> {
    let (mut writes, mut ttl) = (Vec::new(), 0);
    for node in in_order(&draft.facts.dns.records, |node| (&node.name, &node.zone)) {
        if let Some(obstacle) = node.obstacle.as_ref().filter(|_| node.obstacle_values.contains(ip)) {
            let message =
                format!("`{}` is {obstacle} that holds `{ip}`, and stepback does not edit such records", node.name);
            draft.refuse("RecordInUse", message, "Take the address out of that record first");
        }
        if let Some(record) = holding(node, ip) {
            writes.push(edit_record(draft, stages, node, record, ip));
            ttl = ttl.max(record.ttl);
        }
    }
    if let Some(timeout) = draft.common.timeout.filter(|timeout| timeout.0 <= ttl) {
        let message = format!("`timeout` is {timeout}, and the wait for DNS caches alone takes {ttl} s");
        draft.refuse("TimeoutTooShort", message, "Allow a longer `timeout`, or leave it out");
    }
    let not_before = draft.facts.dns.cached_until;
    if !writes.is_empty() || not_before.is_some() {
        let summary = match not_before {
            Some(time) => format!("Wait until no DNS cache can hold `{ip}`: at least until {time:.0}"),
            None => format!("Wait until the records are in sync, and {ttl} s more for caches"),
        };
        draft.add(stages.await_caches.step(None, summary, AwaitCachesOp { writes: writes.clone(), ttl, not_before }));
    }
    writes
}

/// Adds the step that takes `ip` out of one record. The record is deleted if it has no other value.
fn edit_record(draft: &mut Draft<'_, Facts>, stages: &Stages, node: &DnsNode, record: &Record, ip: &str) -> StepKey {
    let (stage, name) = (stages.set_record, &node.name);
    draft.uses(name);
    draft.check_unmanaged(format_args!("Record `{name}`"), node.managed_by.as_ref());
    if record.ttl > LONGEST_TTL {
        let message = format!("Record `{name}` has a TTL of {} s, and stepback waits a week at most", record.ttl);
        draft.refuse("TtlTooLong", message, "Lower the TTL, and wait for the old one to pass");
    }
    let mut rest = record.clone();
    rest.values.remove(ip);
    let (summary, new) = if rest.values.is_empty() {
        draft.refuse_with_all(draft.facts.dns.search.losses_of_deleting(name));
        (format!("Delete record `{name}`"), None)
    } else {
        (format!("Take `{ip}` out of record `{name}`"), Some(PlannedRecord::from(&rest)))
    };
    let old = Some(PlannedRecord::from(record));
    let step =
        stage.step(Some(&format!("{name} {}", node.zone)), summary, records::write(node, old.clone(), new.clone()));
    draft.add(step.undone_by(stage.undo, format!("Point `{name}` at {record} again"), records::write(node, new, old)))
}
