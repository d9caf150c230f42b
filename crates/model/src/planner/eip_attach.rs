//! Plans `eip-attach`.

use std::net::Ipv4Addr;

use serde_json::json;

use super::dns::find_record;
use super::draft::Draft;
use super::losses;
use super::record::Pointing;
use crate::effect::Resource;
use crate::error::{Error, Kind};
use crate::facts::{Address, Facts, Holder, Seat, Target};
use crate::ids::{AllocationId, StepKey, Zone};
use crate::op::{AssociateAddress, DisassociateAddress, Ref};
use crate::plan::{State, Step};
use crate::request::{AddressSelector, EipAttach, Holders};
use crate::tags;
use crate::text::listed;

pub fn plan(draft: &mut Draft<'_>, goal: &EipAttach) {
    let facts = draft.facts;
    let target = find_target(draft, goal);
    let zone = target.and_then(|target| target.placement.zone.as_ref());
    let existing = draft.find_address(&goal.address);
    let address = find_or_allocate(draft, goal, existing, zone);
    let slot = goal.dns.as_ref().and_then(|dns| Some((dns, find_record(draft, dns)?)));
    let Some(address) = address else { return };
    let lost_ip = ip_at_risk(goal, facts);
    let record = slot.map(|(dns, slot)| Pointing { dns, slot, address: &address, existing, target, lost_ip });
    let mut needs: Vec<StepKey> = address.maker().cloned().into_iter().collect();
    let new_place = target.zip(new_seat(goal, facts));
    if let Some(existing) = existing {
        draft.uses(&existing.id);
        if new_place.is_some() || target.is_none() {
            check_movable(draft, goal, existing);
            zone.iter().for_each(|zone| draft.check_border_group(existing, zone));
        }
    }
    let mut no_way_back = None;
    if let Some((target, seat)) = &new_place {
        check_reachable(draft, existing.filter(|_| goal.from.is_some()), target);
        check_lost_ip(draft, goal, seat, lost_ip, record.as_ref());
        // They go out through the target already, so an undo takes nothing from them that this change did not bring.
        target.placement.relays.iter().for_each(|subnet| draft.uses(subnet));
        no_way_back = why_no_way_back(facts, target, seat, existing.and_then(Address::seat).is_some(), record.as_ref());
        if let Some(record) = record.as_ref().filter(|record| no_way_back.is_some() && record.slot.record.is_some()) {
            // Before the address is allocated, so that a denial leaves nothing to undo.
            record.plan_permission_check(draft);
            draft.plan.steps.rotate_right(1);
        }
        needs.push(associate(draft, &address, existing, target, seat));
    }
    record.iter().for_each(|record| record.plan(draft, &needs));
    if let Some(existing) = existing {
        draft.renew(Resource::Address, &existing.id, &existing.marks);
    }
    if let Some(why) = no_way_back {
        draft.warn(format!("After the association the change can only go forward, because {why}"));
        let is_earlier = |step: &&mut Step| needs.last() != Some(step.key());
        draft
            .plan
            .steps
            .iter_mut()
            .skip_while(is_earlier)
            .for_each(|step| (step.irreversible, step.undo) = (true, Vec::new()));
    }
    draft.plan.outputs =
        json!({ "allocation_id": address, "public_ip": draft.ip_output(&address), "target": goal.target });
    if let Some(dns) = &goal.dns {
        draft.plan.outputs["record"] = json!(dns.record);
    }
}

fn find_or_allocate(
    draft: &mut Draft<'_>,
    goal: &EipAttach,
    existing: Option<&Address>,
    zone: Option<&Zone>,
) -> Option<Ref<AllocationId>> {
    match (existing, &goal.address) {
        (Some(address), _) => return Some(Ref::Existing(address.id.clone())),
        (None, AddressSelector::Name(name)) if goal.from.is_some() => refuse_to_allocate(draft, goal, name),
        (None, AddressSelector::Name(name)) => {
            let identity = [(tags::NAME.to_owned(), name.clone())].into();
            return Some(draft.allocate(None, &format!("named `{name}`"), identity, zone));
        }
        (None, selector) => draft.missing_address(selector),
    }
    None
}

/// Where the address is to go. Absent if it is there already.
fn new_seat(goal: &EipAttach, facts: &Facts) -> Option<Seat> {
    let primary = facts.target(goal.target.as_str())?.live_seat()?;
    let private_ip = goal.private_ip.map(|ip| ip.to_string()).or_else(|| primary.private_ip.clone());
    let seat = Seat { private_ip, ..primary.clone() };
    // On another of the target's IPs it serves the target too, unless the request says to take it from there.
    let is_to_move = |held: &Seat| matches!(&goal.from, Some(from @ Holders::Only(_)) if from.allow(held));
    let serves = |held: &Seat| goal.private_ip.is_none() && held.goes_by(goal.target.as_str()) && !is_to_move(held);
    let held = facts.addresses_matching(&goal.address).first().and_then(|address| address.seat());
    (!held.is_some_and(|held| held.is(&seat) || serves(held))).then_some(seat)
}

/// The public IP that the address would push off the target.
pub fn ip_at_risk(goal: &EipAttach, facts: &Facts) -> Option<Ipv4Addr> {
    let (seat, target) = (new_seat(goal, facts)?, facts.target(goal.target.as_str())?);
    let displaced = facts.addresses_on(&seat).find_map(|address| address.ip);
    displaced.or_else(|| facts.lent_ip(target, &seat))
}

/// `from` asks to move an address. A new one would leave the live one where it is.
fn refuse_to_allocate(draft: &mut Draft<'_>, goal: &EipAttach, name: &str) {
    let all = || draft.facts.addresses.iter();
    let is_named = |address: &&Address| address.console_name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name));
    let is_held = |address: &&Address| matches!(&goal.from, Some(from @ Holders::Only(_)) if address.seat().is_some_and(|seat| from.allow(seat)));
    let hint = match all().find(is_named).or_else(|| all().find(is_held)) {
        Some(meant) => format!("Did you mean {}? Then write `address: {}` instead of `name`", meant.label(), meant.id),
        None => "Name the address to move with `address`, or leave `from` out to allocate a new one".to_owned(),
    };
    let message =
        format!("No address has the tag `stepback:name` with the value `{name}`, and `from` never allocates one");
    draft.refuse_with(Error::new(Kind::NotFound, "NothingToMove", message).hint(hint));
}

/// `moved` is the address of a failover. Any other may be put in place ahead of its use.
fn check_reachable(draft: &mut Draft<'_>, moved: Option<&Address>, target: &Target) {
    let (id, Some(why)) = (&target.id, target.why_unreachable()) else { return };
    match moved.and_then(|address| address.ip) {
        Some(ip) => draft.loses(
            format!("address:{ip}"),
            format!("Nothing would answer at `{ip}`, because `{id}` {why}"),
            "Make the target reachable first, or name another",
        ),
        None => draft.warn(format!("Nothing will answer at the address while `{id}` {why}")),
    }
}

/// The target's own public IP gives way to the address.
fn check_lost_ip(
    draft: &mut Draft<'_>,
    goal: &EipAttach,
    seat: &Seat,
    ip: Option<Ipv4Addr>,
    record: Option<&Pointing<'_>>,
) {
    let (facts, Some(ip)) = (draft.facts, ip) else { return };
    let edited = record.filter(|record| record.drops_lost_ip()).map(|record| (&record.slot.zone, &record.slot.name));
    let fate = format!("`{seat}` would lose");
    draft.refuse_with_all(losses::records_left_on(facts, ip, &fate, |naming| {
        edited == Some((&naming.zone, &naming.name))
    }));
    match (losses::unfinished_search(facts, ip), facts.addresses_on(seat).next()) {
        // An outage must not wait for Route 53.
        (Some(failure), _) if goal.from.is_some() => draft.warn(failure.message),
        (failure, Some(other)) if goal.from.is_none() => {
            draft.refuse_with_all(failure);
            let message = format!("`{seat}` has the address {} already, and would lose it", other.label());
            draft.loses(
                format!("address:{ip}"),
                message,
                "To keep both, name a secondary IP of the target in `private_ip`",
            );
        }
        (failure, _) => draft.refuse_with_all(failure),
    }
}

/// Why taking the address off again would leave the target worse off than it was.
fn why_no_way_back(
    facts: &Facts,
    target: &Target,
    seat: &Seat,
    is_moved: bool,
    record: Option<&Pointing<'_>>,
) -> Option<String> {
    let is_primary = target.seat.as_ref().is_some_and(|primary| primary.is(seat));
    if target.placement.has_dual_stack_name && is_primary && !is_moved {
        return Some(format!("EC2 would not take the address off `{seat}`, which has a dual-stack DNS name"));
    }
    let lent = facts.lent_ip(target, seat)?;
    let has_others = facts.addresses.iter().filter_map(Address::seat).any(|other| other.interface == seat.interface);
    if let Some(record) = record.filter(|record| record.drops_lost_ip()) {
        Some(format!("`{}` names `{lent}`, which is gone by then", record.slot.name))
    } else {
        (!target.has_one_interface || has_others).then(|| format!("EC2 would not give `{seat}` another public IP"))
    }
}

fn find_target<'a>(draft: &mut Draft<'a>, goal: &EipAttach) -> Option<&'a Target> {
    let id = &goal.target;
    let Some(target) = draft.facts.target(id.as_str()) else {
        draft.missing(id.not_found_code(), format!("Target `{id}`"));
        return None;
    };
    if target.live_seat().is_none() {
        draft.refuse(
            "IncorrectInstanceState",
            format!("Instance `{id}` is terminated, or about to be"),
            "Name another target",
        );
        return None;
    }
    let own = &target.placement.private_ips;
    if let Some(ip) = goal.private_ip.filter(|ip| !own.contains(&ip.to_string())) {
        let hint = format!("Name one of {}, or the interface that has this one as the `target`", listed(own));
        draft.refuse("InvalidPrivateIp", format!("`{ip}` is not a private IP of `{id}`"), hint);
    }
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
    Some(target)
}

fn check_movable(draft: &mut Draft<'_>, goal: &EipAttach, address: &Address) {
    let label = address.label();
    match &address.holder {
        Some(Holder::Seat(seat)) if goal.from.as_ref().is_some_and(|from| from.allow(seat)) => {
            draft.refuse_with_all(losses::of_leaving(draft.facts, seat))
        }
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
    let search = &draft.facts.dns_search;
    let named_by = existing.filter(|_| search.failure.is_none()).map(|address| {
        search.found.iter().filter(|naming| Some(naming.ip) == address.ip).map(|naming| naming.name.clone()).collect()
    });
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
            DisassociateAddress { address: address.clone(), from: Holders::only(seat), named_by },
        ),
    };
    match (displaced, draft.facts.lent_ip(target, seat)) {
        (Some(other), _) => {
            draft.alters(&other.id, &other.marks);
            draft.check_association_unmanaged(other);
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
