//! P9: a change takes away only what its request names, implies or accepts.

use std::collections::BTreeSet;

use stepback_model::report::Outcome;

use super::change::Change;
use crate::paths::has_moved;
use crate::{Harm, UndoneChange, harms, interface_with_auto_ip, records_naming};

pub fn check(change: &Change<'_>) -> Vec<String> {
    // A stuck change is judged once it has been resumed, and a step is judged as part of its transaction.
    let is_judged = change
        .report
        .as_ref()
        .is_some_and(|report| matches!(report.outcome, Outcome::Done | Outcome::RolledBack) && report.within.is_none());
    let is_known = !change.is_disturbed() && !change.undoes_unseen_change();
    let harms = if is_judged && is_known { unimplied(change) } else { BTreeSet::new() };
    let unnamed = harms.into_iter().filter(|harm| !change.accepted.iter().any(|name| harm.is_accepted_by(name)));
    let unnamed = unnamed.map(|harm| format!("{harm}, which the request neither names nor accepts"));
    unnamed.chain(if is_known { undue_deletions(change) } else { Vec::new() }).collect()
}

/// The harms of a change that its request does not imply, whether or not the request accepts them.
pub fn unimplied(change: &Change<'_>) -> BTreeSet<Harm> {
    let seen = change.seen;
    let Some(evidence) = change.evidence(&seen.settled) else { return BTreeSet::new() };
    let is_implied = |harm: &Harm| {
        if evidence.report.outcome == Outcome::RolledBack {
            let is_auto_ip = harm.lost_ip().is_some_and(|ip| interface_with_auto_ip(&seen.before, ip).is_some());
            return is_auto_ip && change.allowances.iter().any(|own| own.discards_auto_ips);
        }
        // Where a request has steps, each step's own `allow_managed` counts.
        let mut commons = change.parts.iter().skip(usize::from(change.allowances.len() > 1)).map(|(_, common)| common);
        (matches!(harm, Harm::Trespass { .. }) && commons.any(|common| common.allow_managed))
            || change.any_part(|part| part.implies(harm, &evidence))
    };
    match &seen.undo {
        Some(undo) => beyond_undoing(change, undo),
        None => own_harms(change).into_iter().filter(|harm| !is_implied(harm)).collect(),
    }
}

/// What the account has lost, apart from what others have taken.
fn own_harms(change: &Change<'_>) -> BTreeSet<Harm> {
    let seen = change.seen;
    let mut found = &harms(&seen.before, &seen.settled) - &seen.outside_harms;
    if change.is_shared() {
        let calls = || change.writes.iter().map(|(call, _)| call);
        let own: BTreeSet<Harm> = calls().flat_map(|call| harms(&call.before, &call.after)).collect();
        found.retain(|harm| match harm {
            // No single call freezes a route. It takes a copy of the table, and then a move of the subnet.
            Harm::RouteFrozen { subnet, .. } => calls().any(|call| has_moved(&call.before, &call.after, subnet)),
            _ => own.contains(harm),
        });
    }
    found
}

/// An undo may take away what the earlier change brought, and nothing that came later. Data is always written later.
fn beyond_undoing(change: &Change<'_>, undo: &UndoneChange) -> BTreeSet<Harm> {
    let (seen, mut found, brought) = (change.seen, own_harms(change), harms(&undo.result, &undo.origin));
    found.retain(|harm| match harm {
        Harm::RouteRetargeted { subnet, .. } if change.any_part(|part| part.moves_subnet(subnet)) => false,
        // A route that the undo may take away altogether may also be left with another target.
        Harm::RouteRetargeted { .. } => brought.iter().all(|own| own.changed_route() != harm.changed_route()),
        Harm::DataLost { .. } => true,
        Harm::Trespass { .. } if seen.request.common.allow_managed => false,
        _ => !brought.contains(harm),
    });
    // It may also have put a record back on an IP that has gone in the meantime.
    let revived = harms(&undo.origin, &seen.settled).into_iter().filter(|harm| {
        matches!(harm, Harm::Stranded { record, ip } if records_naming(&seen.before, ip).all(|own| own != *record))
    });
    found.extend(revived);
    found
}

/// A deletion that another change decided on must have been due by that change's request.
fn undue_deletions(change: &Change<'_>) -> Vec<String> {
    let seen = change.seen;
    let calls = &seen.calls[seen.shared.as_ref().map_or(0, |shared| shared.calls_before_locks)..];
    let decider = seen.shared.as_ref().and_then(|shared| shared.started_by.as_ref()).unwrap_or(&seen.request);
    seen.distribution.done(decider).undue_deletions(calls)
}
