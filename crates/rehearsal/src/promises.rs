//! The promises, as checks on what was observed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use stepback_model::effect::{Effect, UNKNOWN_ID};
use stepback_model::error::{Cause, Kind};
use stepback_model::report::{Outcome, Report};
use stepback_model::request::{Goal, Workflow};
use stepback_sandbox::resources::Resources;
use stepback_sandbox::{Call, Trouble};

use crate::Observation;
use crate::inventory::{Difference, differences};
use crate::service::check_service_accepting;
use crate::{check_due, goal, harm, network, planned, stack};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    AllOrNothing = 1,
    NoLeak,
    UndoOwnWork,
    RefuseBeforeWriting,
    ServiceStaysUp,
    OneWriter,
    EveryChangeEnds,
    CauseIsFirstError,
    NoUnnamedLoss,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub promise: Promise,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "P{} {:?}: {}", self.promise as u8, self.promise, self.detail)
    }
}

pub fn check(goal: &Goal, seen: &Observation) -> Vec<Violation> {
    let (steps, accepted) = (&goal::goals(goal, seen.report.as_ref()), &seen.accepted(goal));
    let checks = [
        (Promise::AllOrNothing, all_or_nothing(goal, steps, accepted, seen)),
        (Promise::NoLeak, leaks(steps, seen)),
        (Promise::UndoOwnWork, trespasses(goal, seen)),
        (Promise::RefuseBeforeWriting, late_refusal(seen)),
        (
            Promise::ServiceStaysUp,
            if steps.iter().any(|goal| matches!(goal, Goal::BatchDelete(_))) {
                Vec::new()
            } else {
                crate::batch::rejected_jobs(&seen.settled.batch)
            },
        ),
        (Promise::EveryChangeEnds, seen.loose_ends.clone()),
        (Promise::CauseIsFirstError, wrong_cause(seen)),
        (Promise::NoUnnamedLoss, [harm::unnamed_losses(goal, seen), unplanned(seen), undue(goal, seen)].concat()),
    ];
    let own = checks
        .into_iter()
        .flat_map(|(promise, details)| details.into_iter().map(move |detail| Violation { promise, detail }));
    own.chain(check_service_accepting(&seen.calls, accepted))
        .chain(check_one_writer(&seen.calls, |_| "the account".to_owned()))
        .collect()
}

fn writes(calls: &[Call]) -> impl Iterator<Item = (&Call, Vec<Difference>)> {
    calls
        .iter()
        .filter(|call| call.is_write && call.before != call.after)
        .map(|call| (call, differences(&call.before, &call.after)))
}

/// P6: once another execution has written to something, the one before never does again.
/// `scope` says which resources count as one.
pub fn check_one_writer(calls: &[Call], scope: impl Fn(&Difference) -> String) -> Vec<Violation> {
    let (mut writers, mut broken): (BTreeMap<String, Vec<&String>>, _) = (BTreeMap::new(), Vec::new());
    for (call, difference) in
        writes(calls).flat_map(|(call, made)| made.into_iter().map(move |difference| (call, difference)))
    {
        let (writer, earlier) = (&call.caller.session, writers.entry(scope(&difference)).or_default());
        if earlier.last() != Some(&writer) {
            broken.extend(
                earlier
                    .contains(&writer)
                    .then(|| format!("{writer} wrote to {} after another execution had", difference.id)),
            );
            earlier.push(writer);
        }
    }
    broken.into_iter().map(|detail| Violation { promise: Promise::OneWriter, detail }).collect()
}

/// How the account differs from before, apart from what somebody else has done.
fn own_differences(seen: &Observation, after: &Resources) -> Vec<Difference> {
    let is_outside = |own: &Difference| {
        seen.outside.iter().any(|other| (&other.id, &other.aspect, &other.after) == (&own.id, &own.aspect, &own.after))
    };
    differences(&seen.before, after).into_iter().filter(|difference| !is_outside(difference)).collect()
}

/// Whether the effects mention it, or something whose coming or going brings it about.
fn is_listed<'a>(seen: &Observation, difference: &Difference, mut effects: impl Iterator<Item = &'a Effect>) -> bool {
    let bearer = [&seen.before, &seen.settled]
        .into_iter()
        .find_map(|all| network::bearer(all, difference).map(str::to_owned).or_else(|| stack::bearer(all, difference)));
    effects.any(|effect| {
        let id = effect.slot.id.as_str();
        let follows_gateway = difference.aspect == "holder"
            && [&difference.before, &difference.after].iter().any(|holder| holder.as_deref() == Some(id));
        id == difference.id
            || bearer.as_deref() == Some(id)
            || follows_gateway
            || difference.aspect.strip_prefix("endpoint ") == Some(id)
            || (id == UNKNOWN_ID && difference.before.is_none())
    })
}

fn all_or_nothing(goal: &Goal, steps: &[Goal], accepted: &BTreeSet<String>, seen: &Observation) -> Vec<String> {
    let shortfalls = |report| match (goal, &seen.undo) {
        (_, Some(undo)) => {
            goal::not_undone(undo, &seen.settled).iter().map(|left| format!("the undo has left the {left}")).collect()
        }
        (Goal::Transaction(whole), _) if whole.steps.len() != steps.len() => {
            vec!["the outputs do not fill in every step".to_owned()]
        }
        _ => goal::shortfalls(steps, accepted, report, seen),
    };
    let wrote = || writes(&seen.calls).map(|(call, _)| format!("{} wrote", call.action)).collect::<Vec<_>>();
    let unlisted = |after: &Resources, effects: &[&Vec<Effect>]| -> Vec<String> {
        let missing = own_differences(seen, after)
            .into_iter()
            .filter(|difference| !is_listed(seen, difference, effects.iter().copied().flatten()));
        missing.map(|difference| format!("the result does not list the {difference}")).collect()
    };
    let Some(report) = &seen.report else { return wrote() };
    match report.outcome {
        Outcome::Done => {
            [shortfalls(report), unlisted(&seen.settled, &[&report.created, &report.changed, &report.deleted])].concat()
        }
        Outcome::Unchanged => [shortfalls(report), wrote()].concat(),
        Outcome::Invalid | Outcome::Refused => wrote(),
        Outcome::Planned => seen
            .calls
            .iter()
            // A change set is the only way to ask CloudFormation.
            .filter(|call| {
                call.is_write
                    && !["cloudformation:CreateChangeSet", "cloudformation:DeleteChangeSet"].contains(&&*call.action)
            })
            .map(|call| format!("a plan called {}", call.action))
            .collect(),
        Outcome::RolledBack => {
            let remains = [&seen.at_end, &seen.settled].into_iter().flat_map(|after| own_differences(seen, after));
            remains
                .filter(|difference| !is_declared_loss(seen, report, difference))
                .map(|difference| format!("rolled back, but {difference}"))
                .collect()
        }
        Outcome::Stuck => match &seen.undo {
            // What an undo has left is the rest of the change that it undoes.
            Some(undo) => {
                let left = goal::not_undone(undo, &seen.settled).into_iter();
                let missing = left.filter(|left| !is_listed(seen, left, report.left.iter()));
                missing.map(|left| format!("the result does not list the {left}")).collect()
            }
            None => unlisted(&seen.settled, &[&report.left]),
        },
    }
}

/// A route to a target that is gone cannot be made again.
fn is_declared_loss(seen: &Observation, report: &Report, difference: &Difference) -> bool {
    let is_declared = |target: &String| report.warnings.iter().any(|warning| warning.contains(target));
    difference.drops_dead_route(&seen.before) && difference.before.as_ref().is_some_and(is_declared)
}

fn unplanned(seen: &Observation) -> Vec<String> {
    let made = own_differences(seen, &seen.settled).into_iter().filter(|_| seen.outcome() == Some(Outcome::Done));
    made.filter(|own| !planned::is_planned(seen, own)).map(|own| format!("the plan does not show the {own}")).collect()
}

fn undue(goal: &Goal, seen: &Observation) -> Vec<String> {
    let Goal::Janitor(request) = goal else { return Vec::new() };
    check_due(request, &Vec::from_iter(&seen.calls))
}

fn leaks(steps: &[Goal], seen: &Observation) -> Vec<String> {
    let all = &seen.settled;
    let is_in_use = |id: &String| {
        all.addresses.get(id).is_some_and(|address| address.association.is_some())
            || steps.iter().any(|goal| network::is_wanted(goal, all, id))
            || stack::is_owned(all, id)
            || all.batch.queues.values().any(|queue| queue.uses(id))
            || all.route_tables.get(id).is_some_and(|table| !table.associations.is_empty())
            || all.route_tables.values().any(|table| table.routes.values().any(|target| target == id))
    };
    let is_left =
        |new: &Difference| seen.report.as_ref().is_some_and(|report| is_listed(seen, new, report.left.iter()));
    let idle =
        own_differences(seen, all).into_iter().filter(|new| new.creates() && !is_in_use(&new.id) && !is_left(new));
    idle.map(|new| format!("{} was created, and nothing uses it", new.id)).collect()
}

fn trespasses(goal: &Goal, seen: &Observation) -> Vec<String> {
    let was_rolled_back = seen.report.as_ref().is_some_and(|report| report.outcome == Outcome::RolledBack);
    let last = if let Goal::Transaction(whole) = goal {
        whole.steps.last().map(|step| step.workflow)
    } else {
        Some(goal.workflow())
    };
    let deletes = |workflow: Workflow| {
        workflow.is_irreversible()
            || matches!(workflow, Workflow::EgressDisable | Workflow::BatchReplace | Workflow::Janitor)
    };
    let may_delete = last.is_some_and(deletes) && !was_rolled_back && seen.undo.is_none();
    let earlier = seen.undo.as_ref().map_or(&seen.before, |undo| &undo.origin);
    let mut found = Vec::new();
    for (call, made) in writes(&seen.calls) {
        for difference in made {
            if difference.destroys() && earlier.contains(&difference.id) && !may_delete {
                found.push(format!("{} deleted {}, which was there before", call.action, difference.id));
            }
            let is_theirs = |other: &Difference| {
                (&other.id, &other.aspect, &other.after) == (&difference.id, &difference.aspect, &difference.before)
            };
            if seen.meddled_at.is_some_and(|time| call.at > time) && seen.outside.iter().any(is_theirs) {
                found.push(format!("{} overwrote somebody else's {difference}", call.action));
            }
        }
    }
    found
}

/// Where nothing went wrong from outside, reads could have told of whatever stopped the change.
fn late_refusal(seen: &Observation) -> Vec<String> {
    let was_disturbed =
        seen.was_stopped || seen.meddled_at.is_some() || seen.calls.iter().any(|call| call.trouble.is_some());
    let failed = seen
        .report
        .iter()
        .filter(|report| !was_disturbed && matches!(report.outcome, Outcome::RolledBack | Outcome::Stuck));
    // No read tells how long a job will run, or what a step will find once earlier ones have run.
    let is_unforeseeable = |cause: &Cause| cause.error.code == "DrainTimeout" || cause.step.ends_with("/Plan");
    let failed = failed.filter(|report| !report.cause.as_ref().is_some_and(is_unforeseeable));
    failed.map(|report| format!("it wrote before it failed with {:?}", report.cause)).collect()
}

fn wrong_cause(seen: &Observation) -> Vec<String> {
    let Some(report) = seen.report.as_ref().filter(|report| report.outcome.exit_status() != 0) else {
        return Vec::new();
    };
    let Some(cause) = report
        .cause
        .as_ref()
        .filter(|cause| [&cause.step, &cause.error.message, &cause.error.hint].iter().all(|text| !text.is_empty()))
    else {
        return vec!["the result lacks the step, the message or the hint".to_owned()];
    };
    let first = seen.calls.iter().find(|call| matches!(call.trouble, Some(Trouble::Deny | Trouble::Quota)));
    // A stop may come before the error has been recorded.
    let first = first.filter(|_| !(seen.was_stopped && cause.error.code == "Interrupted"));
    // A read that the change can do without is no error, so a refusal may have another reason.
    let has_own_reason = report.outcome == Outcome::Refused
        && matches!(cause.error.kind, Kind::Conflict | Kind::NotFound | Kind::QuotaExceeded);
    let first = first.filter(|call| call.is_write || !has_own_reason);
    let is_told = |call: &Call| {
        call.error.as_ref() == Some(&cause.error.code)
            && (call.trouble != Some(Trouble::Deny) || cause.error.message.contains(&call.action))
    };
    first
        .filter(|call| !is_told(call))
        .map(|call| format!("{} failed first, but the cause is {cause:?}", call.action))
        .into_iter()
        .collect()
}
