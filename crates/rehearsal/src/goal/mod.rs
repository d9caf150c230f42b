//! Whether an account is as a request wants it. None of the planners' code is used here.

pub mod addresses;
mod egress;

use std::collections::BTreeSet;

use stepback_model::report::Report;
use stepback_model::request::{Goal, Placeholder, Request};
use stepback_sandbox::resources::Resources;

use self::addresses::named;
use crate::{Difference, Observation, Undo, differences, network};

/// Each way in which the account falls short when the change has ended.
pub fn shortfalls(goals: &[Goal], accepted: &BTreeSet<String>, report: &Report, seen: &Observation) -> Vec<String> {
    let (before, after) = (&*seen.before, &*seen.at_end);
    let side_effects = egress::side_effects(goals, accepted, before, after);
    [unmet(goals, accepted, report, before, after), collateral(goals, before, after, |_| true), side_effects].concat()
}

/// What the undone change altered and still stands. A dead route cannot be made again.
pub fn not_undone(undo: &Undo, after: &Resources) -> Vec<Difference> {
    let made = differences(&undo.origin, &undo.result);
    let standing = differences(&undo.origin, after).into_iter().filter(|now| made.contains(now));
    standing.filter(|now| !now.drops_dead_route(&undo.origin)).collect()
}

/// The same for a change that has shared the account with others, so only for what its request names and its `writes`.
pub fn check_goal(
    goal: &Goal,
    report: &Report,
    before: &Resources,
    after: &Resources,
    writes: &[Difference],
) -> Vec<String> {
    let is_own = |id: &str| writes.iter().any(|write| write.deletes() && write.id == id);
    let goals = goals(goal, Some(report));
    [unmet(&goals, &BTreeSet::new(), report, before, after), collateral(&goals, before, after, is_own)].concat()
}

fn collateral(goals: &[Goal], before: &Resources, after: &Resources, is_own: impl Fn(&str) -> bool) -> Vec<String> {
    let lost = |goal: &Goal| match goal {
        Goal::NetworkDelete(goal) => network::misses_of_delete(goal, before, after).1,
        _ => Vec::new(),
    };
    goals.iter().flat_map(lost).filter(|id| is_own(id)).map(|id| format!("{id} should have stayed")).collect()
}

fn unmet(
    goals: &[Goal],
    accepted: &BTreeSet<String>,
    report: &Report,
    before: &Resources,
    after: &Resources,
) -> Vec<String> {
    // A later step may be there to alter what an earlier one has done.
    let may_alter = |later: &Goal, earlier: &Goal| match later {
        Goal::EipRelease(_) => matches!(earlier, Goal::EipAttach(_)),
        Goal::EipAttach(later) => {
            matches!(earlier, Goal::EipAttach(earlier) if earlier.address == later.address || earlier.target == later.target)
        }
        Goal::NetworkDelete(_) | Goal::SubnetRoute(_) | Goal::EgressDisable(_) => {
            !earlier.subnets().is_empty() || matches!(earlier, Goal::NetworkCreate(_))
        }
        Goal::EnvJoin(_) | Goal::EnvLeave(_) => earlier.stack() == later.stack(),
        _ => !earlier.environments().is_empty() && !later.environments().is_empty(),
    };
    let lasting =
        goals.iter().enumerate().filter(|(index, goal)| !goals[index + 1..].iter().any(|later| may_alter(later, goal)));
    lasting.flat_map(|(_, goal)| own_shortfalls(goal, accepted, report, before, after)).collect()
}

/// A transaction's steps, as far as the outputs that it claims tell them. Any other request is its own one step.
pub fn steps(whole: &Request, report: Option<&Report>) -> Vec<Request> {
    let Goal::Transaction(transaction) = &whole.goal else { return vec![whole.clone()] };
    let resolve = |placeholder: &Placeholder| {
        report.and_then(|report| placeholder.find(&report.outputs[&placeholder.step])).cloned().ok_or_else(String::new)
    };
    transaction.steps.iter().filter_map(|step| step.request(whole, resolve).ok()).collect()
}

pub fn goals(goal: &Goal, report: Option<&Report>) -> Vec<Goal> {
    let whole = Request { goal: goal.clone(), common: Default::default() };
    steps(&whole, report).into_iter().map(|step| step.goal).collect()
}

/// The losses that a request or any of its steps accepts.
pub fn accepted(whole: &Request, report: Option<&Report>) -> BTreeSet<String> {
    steps(whole, report).into_iter().flat_map(|step| step.common.accept).chain(whole.common.accept.clone()).collect()
}

fn own_shortfalls(
    goal: &Goal,
    accepted: &BTreeSet<String>,
    report: &Report,
    before: &Resources,
    after: &Resources,
) -> Vec<String> {
    match goal {
        Goal::EipAttach(goal) => addresses::attach(goal, accepted, before, after).into_iter().collect(),
        Goal::EipRelease(goal) => {
            named(after, &goal.address).iter().map(|address| format!("{} is still allocated", address.ip)).collect()
        }
        Goal::EgressEnable(goal) => {
            goal.subnet_ids.iter().filter_map(|subnet| egress::enable(goal, subnet.as_str(), before, after)).collect()
        }
        Goal::BatchReplace(goal) => crate::batch::replace_shortfalls(goal, &before.batch, &after.batch),
        Goal::BatchDelete(goal) => crate::batch::delete_shortfalls(goal, &before.batch, &after.batch),
        Goal::EgressDisable(goal) => egress::disable(goal, &report.warnings, before, after),
        Goal::NetworkCreate(goal) => network::create_shortfalls(goal, after),
        Goal::NetworkDelete(goal) => {
            network::misses_of_delete(goal, before, after).0.iter().map(|id| format!("{id} should be gone")).collect()
        }
        Goal::SubnetRoute(goal) => network::route_shortfalls(goal, after),
        Goal::EnvJoin(_) | Goal::EnvLeave(_) => crate::stack::shortfalls(goal, before, after),
        // It promises to delete nothing that should stay, and not that any one thing goes.
        Goal::Janitor(_) | Goal::Transaction(_) => Vec::new(),
    }
}
