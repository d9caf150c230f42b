//! Checks whether a finished change in EC2 can still be undone.

mod dependants;
mod losses;

pub use dependants::dependants;
use stepback_core::{Undo, UndoFindings};
use stepback_model::error::Error;
use stepback_model::op::{Op, Ref};
use stepback_model::time::Seconds;
use stepback_route53::actions::SetRecordOp;

use crate::actions::{AssociateAddressOp, DisassociateAddressOp, MoveSubnet, SetRoute};
use crate::facts::{Facts, Seat, Target};
use crate::fields::Holders;
use crate::property;

/// ReleaseAddress is retried for a little longer than this.
const LONGEST_WAIT_FOR_CACHES: Seconds = Seconds::minutes(8);

/// Checks that what the undo would go back to is still there, and finds what going back would take away.
pub fn check(undo: &Undo<'_>, facts: &Facts) -> UndoFindings {
    // In a transaction, what is missing now may be back once the later steps have been undone.
    let mut obstacles = if undo.undone_first.is_empty() { of_tasks(undo, facts) } else { Vec::new() };
    obstacles.extend(losses::of_releases(undo, facts));
    let deletes_after = facts.released_cached_until;
    if let Some(until) = deletes_after.filter(|until| *until > LONGEST_WAIT_FOR_CACHES.after(undo.now)) {
        let message = format!("DNS caches may give out an address that this undo releases until {until:.0}");
        let hint = "Undo it after that time, or use `eip-release`, which waits";
        obstacles.push(Error::conflict("StillCached", message).hint(hint));
    }
    UndoFindings { obstacles, deletes_after, ..UndoFindings::default() }
}

/// The obstacles of each task by itself. If there are none, the paths that all of them together would cut.
fn of_tasks(undo: &Undo<'_>, facts: &Facts) -> Vec<Error> {
    let mut found = Vec::new();
    for task in undo.tasks() {
        match why_blocked(&task.op, undo, facts) {
            Some(why) => found.push(Undo::no_way_back(task, why)),
            None => found.extend(losses::of_task(&task.op, undo, facts)),
        }
    }
    if found.is_empty() { losses::of_paths(undo, facts) } else { found }
}

/// Why one task of an undo can no longer be done.
fn why_blocked(op: &Op, undo: &Undo<'_>, facts: &Facts) -> Option<String> {
    (op.get().and_then(|op| of_association(&op, undo, facts)))
        .or_else(|| of_disassociation(&op.get()?, undo, facts))
        .or_else(|| of_record(&op.get()?, facts))
        .or_else(|| of_route(&op.get()?, facts))
        .or_else(|| of_move(&op.get()?, facts))
}

fn of_association(op: &AssociateAddressOp, undo: &Undo<'_>, facts: &Facts) -> Option<String> {
    let seat = &op.to;
    let other = facts.addresses_on(seat).find(|other| !undo.wrote(&property::holder(&other.id)));
    let is_gone = matches!(&op.address, Ref::Existing(id) if facts.address(id.as_str()).is_none());
    of_seat(seat, facts.target_at(seat))
        .or_else(|| other.map(|other| format!("`{seat}` now has {}", other.label())))
        .or_else(|| is_gone.then(|| "the address is gone".to_owned()))
}

/// Why `seat` cannot take an address any more.
fn of_seat(seat: &Seat, holder: Option<&Target>) -> Option<String> {
    let Some((holder, now)) = holder.and_then(|holder| Some((holder, holder.live_seat()?))) else {
        return Some(format!("`{seat}` is gone"));
    };
    if seat.instance.is_some() && now.instance != seat.instance {
        return Some(format!("`{seat}` no longer has the interface `{}`", seat.interface));
    }
    let lost = seat.private_ip.as_ref().filter(|ip| !holder.placement.private_ips.contains(ip))?;
    Some(format!("`{seat}` no longer has the private IP `{lost}`"))
}

fn of_disassociation(op: &DisassociateAddressOp, undo: &Undo<'_>, facts: &Facts) -> Option<String> {
    let would_lose_address = |seat: &Seat| {
        matches!(op.from, Holders::Only(_))
            && op.from.allow(seat)
            && facts.addresses_on(seat).any(|own| undo.wrote(&property::holder(&own.id)))
    };
    let mut pinned = facts.targets.iter().filter(|holder| holder.placement.has_dual_stack_name);
    let holder = pinned.find(|holder| holder.seat.as_ref().is_some_and(would_lose_address))?;
    Some(format!("`{}` has a dual-stack public DNS name, so EC2 would not take its address off", holder.id))
}

fn of_record(op: &SetRecordOp, facts: &Facts) -> Option<String> {
    let released = op.elastic_ips.iter().find(|ip| !facts.elastic_ips.contains(ip))?;
    Some(format!("`{released}` has been released, and may be somebody else's now"))
}

fn of_route(op: &SetRoute, facts: &Facts) -> Option<String> {
    let Some(Ref::Existing(target)) = &op.to else { return None };
    let is_gone = facts.is_dead_gateway(target) || facts.gone_targets.contains(target.as_str());
    is_gone.then(|| format!("`{target}` is gone"))
}

fn of_move(op: &MoveSubnet, facts: &Facts) -> Option<String> {
    let Some(Ref::Existing(table)) = &op.to else { return None };
    (facts.network.is_some() && facts.table(table.as_str()).is_none()).then(|| format!("`{table}` is gone"))
}
