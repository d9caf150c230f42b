//! Plans `eip-attach`.

use serde_json::json;

use super::dns::find_record;
use super::draft::Draft;
use crate::effect::Resource;
use crate::facts::{Address, Holder, Seat, Target};
use crate::ids::{AllocationId, StepKey};
use crate::op::{AssociateAddress, AwaitCaches, DisassociateAddress, PlannedRecord, Ref, SetRecord};
use crate::plan::{State, Step};
use crate::request::{AddressSelector, Dns, EipAttach, Holders, LONGEST_TTL};
use crate::tags;

const DEFAULT_TTL: u32 = 60;

pub fn plan(draft: &mut Draft<'_>, goal: &EipAttach) {
    let target = find_target(draft, goal);
    let existing = draft.find_address(&goal.address);
    let address = match (existing, &goal.address) {
        (Some(address), _) => Ref::Existing(address.id.clone()),
        (None, AddressSelector::Name(name)) => {
            draft.allocate(None, &format!("named `{name}`"), [(tags::NAME.to_owned(), name.clone())].into())
        }
        (None, selector) => {
            draft.missing_address(selector);
            if let Some(dns) = &goal.dns {
                find_record(draft, dns);
            }
            return;
        }
    };
    let mut needs: Vec<StepKey> = address.maker().cloned().into_iter().collect();
    let is_in_place = existing.zip(target).is_some_and(|(address, (_, seat))| address.is_on(seat));
    if let Some(existing) = existing {
        draft.uses(&existing.id);
        if !is_in_place {
            check_movable(draft, goal, existing);
        }
    }
    if let Some((target, seat)) = target.filter(|_| !is_in_place) {
        needs.push(associate(draft, &address, existing, target, seat));
    }
    if let Some(dns) = &goal.dns {
        set_record(draft, dns, &address, existing, &needs);
    }
    if let Some(existing) = existing {
        draft.renew(Resource::Address, &existing.id, &existing.marks);
    }
    draft.plan.outputs =
        json!({ "allocation_id": address, "public_ip": draft.ip_output(&address), "target": goal.target });
    if let Some(dns) = &goal.dns {
        draft.plan.outputs["record"] = json!(dns.record);
    }
}

fn find_target<'a>(draft: &mut Draft<'a>, goal: &EipAttach) -> Option<(&'a Target, &'a Seat)> {
    let id = &goal.target;
    let Some(target) = draft.facts.target(id.as_str()) else {
        draft.missing(id.not_found_code(), format!("Target `{id}`"));
        return None;
    };
    let Some(seat) = target.live_seat() else {
        draft.refuse(
            "IncorrectInstanceState",
            format!("Instance `{id}` is terminated, or about to be"),
            "Name another target",
        );
        return None;
    };
    if let Some(service) = &target.service {
        draft.refuse(
            "ServiceManaged",
            format!("Interface `{id}` belongs to an AWS service (`{service}`)"),
            "Name another target",
        );
    }
    if !target.has_internet_gateway {
        draft.refuse(
            "Gateway.NotAttached",
            format!("The VPC of `{id}` has no internet gateway"),
            "Attach one to the VPC first",
        );
    }
    Some((target, seat))
}

fn check_movable(draft: &mut Draft<'_>, goal: &EipAttach, address: &Address) {
    let label = address.label();
    match &address.holder {
        Some(Holder::Seat(seat)) if goal.from.as_ref().is_some_and(|from| from.allow(seat)) => {}
        Some(Holder::Seat(seat)) => {
            draft.refuse(
                "Resource.AlreadyAssociated",
                format!("Address {label} is held by `{seat}`"),
                format!("To take it from there, add `from: {seat}`"),
            );
        }
        Some(holder) => {
            draft.refuse("AddressInUse", format!("Address {label} is held by {holder}"), "Use another address")
        }
        None => {
            if let Some(egress) = &address.marks.egress {
                let hint = "Use another address, or take the tag `stepback:egress` off this one";
                draft.refuse("KeptForEgress", format!("Address {label} is kept for the egress of `{egress}`"), hint);
            }
        }
    }
    draft.alters(&address.id, &address.marks);
}

fn associate(
    draft: &mut Draft<'_>,
    address: &Ref<AllocationId>,
    existing: Option<&Address>,
    target: &Target,
    seat: &Seat,
) -> StepKey {
    let label = existing.map_or("the new address".to_owned(), Address::label);
    let holder = existing.and_then(Address::seat);
    let displaced = draft.facts.addresses.iter().find(|other| other.is_on(seat));
    let summary = match holder {
        Some(holder) => format!("Move {label} from `{holder}` to `{seat}`"),
        None => format!("Associate {label} with `{seat}`"),
    };
    let displaces = displaced.map(|other| other.id.clone()).into_iter().collect();
    let op = AssociateAddress {
        address: address.clone(),
        from: holder.cloned(),
        to: seat.clone(),
        taken_by: None,
        displaces,
    };
    let step = Step::new(State::AssociateAddress, None, summary, op).needing(address.maker());
    let mut step = match holder {
        Some(holder) => step.undone_by(
            State::ReturnAddress,
            format!("Give {label} back to `{holder}`"),
            AssociateAddress {
                address: address.clone(),
                from: Some(seat.clone()),
                to: holder.clone(),
                taken_by: None,
                displaces: Vec::new(),
            },
        ),
        None => step.undone_by(
            State::UndoAssociateAddress,
            format!("Disassociate {label} from `{seat}`"),
            DisassociateAddress { address: address.clone(), from: Holders::only(seat) },
        ),
    };
    match (displaced, target.public_ip) {
        (Some(other), _) => {
            draft.alters(&other.id, &other.marks);
            draft.warn(format!("`{seat}` loses {}, which stays allocated and billed", other.label()));
            let restore = AssociateAddress {
                address: Ref::Existing(other.id.clone()),
                from: None,
                to: seat.clone(),
                taken_by: None,
                displaces: Vec::new(),
            };
            step =
                step.undone_by(State::RestoreTargetAddress, format!("Give `{seat}` {} back", other.label()), restore);
        }
        (None, Some(ip)) => {
            draft.warn(format!("`{seat}` loses its auto-assigned public IP `{ip}` for good: no undo brings it back"))
        }
        (None, None) => {}
    }
    draft.add(step)
}

fn set_record(
    draft: &mut Draft<'_>,
    dns: &Dns,
    address: &Ref<AllocationId>,
    existing: Option<&Address>,
    needs: &[StepKey],
) {
    let Some(slot) = find_record(draft, dns) else { return };
    let name = &slot.name;
    draft.uses(name);
    if let Some(obstacle) = &slot.obstacle {
        return draft.refuse(
            "RecordInUse",
            format!("`{name}` is {obstacle}, which stepback does not edit"),
            "Remove that record, or choose another name",
        );
    }
    let value = match address {
        Ref::Made { made_by } => Ref::made_by(made_by),
        Ref::Existing(_) => {
            Ref::Existing(existing.and_then(|address| address.ip).map(|ip| ip.to_string()).unwrap_or_default())
        }
    };
    let old = slot.record.as_ref().map(PlannedRecord::from);
    let ttl = dns.ttl.or(old.as_ref().map(|old| old.ttl.min(LONGEST_TTL))).unwrap_or(DEFAULT_TTL);
    let new = Some(PlannedRecord { ttl, values: vec![value] });
    if old == new {
        return;
    }
    let label = existing.map_or("the new address".to_owned(), Address::label);
    let (instead, undo) = match &slot.record {
        Some(record) => {
            draft.warn(format!("Record `{name}` exists, and loses its value {record}"));
            (format!(" instead of {record}"), format!("Point `{name}` at {record} again"))
        }
        None => (String::new(), format!("Delete record `{name}`")),
    };
    let set = |from, to| SetRecord { zone: slot.zone.clone(), name: name.clone(), from, to };
    // Caches matter only if the undo goes on to release the address.
    let wait = if existing.is_some() { 0 } else { ttl };
    let caches = AwaitCaches { writes: vec![StepKey::of(State::UndoSetRecord, None)], ttl: wait, not_before: None };
    let step = Step::new(
        State::SetRecord,
        None,
        format!("Point `{name}` at {label} (TTL {ttl}){instead}"),
        set(old.clone(), new.clone()),
    )
    .needing(needs)
    .undone_by(State::UndoSetRecord, undo, set(new, old))
    .undone_by(
        State::AwaitCachesAfterUndo,
        format!("Wait until the record is in sync, and {wait} s more for caches"),
        caches,
    );
    draft.add(step);
}
