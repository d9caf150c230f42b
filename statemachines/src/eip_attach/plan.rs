//! Plans `eip-attach`: allocate the address if there is none, associate it, and point the record at it.

use serde_json::json;
use stepback_core::Draft;
use stepback_ec2::facts::{Address, Facts, Holder};
use stepback_ec2::fields::AddressSelector;
use stepback_ec2::ids::Zone;
use stepback_ec2::{Resource, losses};
use stepback_model::error::{Error, Kind};
use stepback_model::ids::StepKey;
use stepback_model::op::Ref;
use stepback_model::tags;

use super::association::Association;
use super::fields::EipAttach;
use super::record::RecordUpdate;
use super::stages::Stages;
use super::target;
use crate::addresses::{self, records};

pub fn plan(draft: &mut Draft<'_, Facts>, stages: &Stages, request: &EipAttach) {
    let facts = draft.facts;

    // Find what the request names.
    let target = target::find(draft, request);
    let zone = target.and_then(|target| target.placement.zone.as_ref());
    let existing = addresses::find(draft, &request.address);
    let new_name = if existing.is_none() { name_to_allocate(draft, request) } else { None };
    let node = request.dns.as_ref().and_then(|dns| Some((dns, records::find(draft, dns)?)));
    let address = &match (existing, new_name) {
        (Some(existing), _) => Ref::Existing(existing.id.clone()),
        (None, Some(_)) => stages.allocation.address(None),
        (None, None) => return,
    };

    // Work out what has to change, and check that it can.
    let lost_ip = target::lost_ip(request, facts);
    let record = node.map(|(dns, node)| RecordUpdate { dns, node, address, existing, target, lost_ip });
    let record = record.as_ref();
    let new_place = target.zip(target::new_seat(request, facts));
    let association = new_place.map(|(target, seat)| Association { request, address, existing, target, seat, record });
    if let Some(existing) = existing.filter(|_| association.is_some() || target.is_none()) {
        check_movable(draft, request, existing, zone);
    }
    if let Some(association) = &association {
        association.check(draft);
    }
    let no_way_back = association.as_ref().and_then(|association| association.why_no_way_back(facts));

    // Add the steps.
    if let Some(record) = record.filter(|_| no_way_back.is_some()) {
        record.plan_permission_check(draft, stages);
    }
    if let Some(name) = new_name {
        let identity = [(tags::NAME.to_owned(), name.to_owned())].into();
        stages.allocation.plan(draft, None, &format!("named `{name}`"), identity, zone);
    }
    let associated = association.map(|association| association.plan(draft, stages));
    if let Some(record) = record {
        record.plan(draft, stages, associated.as_ref());
    }
    if let Some(existing) = existing {
        stages.expiry.keep(draft, Resource::Address, &existing.id, &existing.marks);
    }
    if let Some((why, associated)) = no_way_back.zip(associated) {
        draft.warn(format!("After the association the change can only go forward, because {why}"));
        make_irreversible_from(draft, &associated);
    }

    let public_ip = addresses::ip_output(facts, address);
    draft.plan.outputs = json!({ "allocation_id": address, "public_ip": public_ip, "target": request.target });
    if let Some(dns) = &request.dns {
        draft.plan.outputs["record"] = json!(dns.record);
    }
}

/// Takes the undos away from the step `first` and from all after it.
fn make_irreversible_from(draft: &mut Draft<'_, Facts>, first: &StepKey) {
    for step in draft.plan.steps.iter_mut().skip_while(|step| step.key() != first) {
        step.irreversible = true;
        step.undo.clear();
    }
}

/// For a request whose address does not exist: the name to allocate one under. Without one, the request is refused.
fn name_to_allocate<'r>(draft: &mut Draft<'_, Facts>, request: &'r EipAttach) -> Option<&'r str> {
    match &request.address {
        AddressSelector::Name(name) if request.from.is_none() => return Some(name),
        AddressSelector::Name(name) => draft.refuse_with(nothing_to_move(draft.facts, request, name)),
        selector => addresses::refuse_missing(draft, selector),
    }
    None
}

/// A failover must move the live address. Allocating a new one would report success and leave the traffic where it is.
fn nothing_to_move(facts: &Facts, request: &EipAttach, name: &str) -> Error {
    let is_named = |address: &&Address| address.console_name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name));
    let is_held = |address: &&Address| address.seat().is_some_and(|seat| request.names_holder(seat));
    let hint = match facts.addresses.iter().find(is_named).or_else(|| facts.addresses.iter().find(is_held)) {
        Some(meant) => format!("Did you mean {}? Then write `address: {}` instead of `name`", meant.label(), meant.id),
        None => "Name the address to move with `address`, or leave `from` out to allocate a new one".to_owned(),
    };
    let message =
        format!("No address has the tag `stepback:name` with the value `{name}`, and `from` never allocates one");
    Error::new(Kind::NotFound, "NothingToMove", message).hint(hint)
}

/// Refuses an address that is somebody else's to use, or that would not work in the target's `zone`.
fn check_movable(draft: &mut Draft<'_, Facts>, request: &EipAttach, address: &Address, zone: Option<&Zone>) {
    let label = address.label();
    addresses::check_from_matches(draft, address, request.from.as_ref());
    match (&address.holder, &address.egress) {
        (Some(Holder::Seat(seat)), _) if request.from.as_ref().is_some_and(|from| from.allow(seat)) => {
            draft.refuse_with_all(losses::of_leaving(draft.facts, seat));
        }
        (Some(Holder::Seat(seat)), _) => draft.refuse(
            "Resource.AlreadyAssociated",
            format!("Address {label} is held by `{seat}`"),
            format!("To take it from there, add `from: {seat}`"),
        ),
        (Some(holder), _) => {
            draft.refuse("AddressInUse", format!("Address {label} is held by {holder}"), "Use another address");
        }
        (None, Some(egress)) => draft.refuse(
            "KeptForEgress",
            format!("Address {label} is kept for the egress of `{egress}`"),
            "Use another address, or take the tag `stepback:egress` off this one",
        ),
        (None, None) => {}
    }
    draft.alters(&address.id, &address.marks);
    if let Some(zone) = zone {
        addresses::check_border_group(draft, address, zone);
    }
}
