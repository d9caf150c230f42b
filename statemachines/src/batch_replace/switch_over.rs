//! Plans a blue/green switch, which moves every queue from the old environment to its successor.

use stepback_batch::actions::{
    AdmitEnvironmentOp, AwaitJobsOp, Awaited, ExpireEnvironment, SetOrder, SwitchEnvironmentOp,
};
use stepback_batch::facts::{Environment, Order, Queue};
use stepback_batch::fields::LONGEST_DRAIN;
use stepback_batch::ids::EnvironmentName;
use stepback_model::tags::EXPIRES;

use super::fields::BatchReplace;
use super::rules::MOST_IN_QUEUE;
use super::stages::{AdmissionStages, Stages, TargetStages};
use super::{canary, old_environment};
use crate::batch::{Draft, check_drainable, check_editable};

/// `new` is an environment that exists, or one that an earlier step creates.
pub fn plan(draft: &mut Draft<'_>, stages: &Stages, request: &BatchReplace, old: &Environment, new: &EnvironmentName) {
    let facts = draft.facts;
    check_drainable(draft, old);
    if let Some(target) = facts.environment(new.as_str()) {
        enable_target(draft, &stages.target, target);
        renew_target(draft, &stages.target, target, old);
    } else if !old.is_enabled() {
        draft.warn(format!("`{}` is DISABLED, and its successor will be ENABLED", old.name));
    }
    if let Some(job_definition) = &request.canary {
        canary::plan(draft, &stages.canary, new, job_definition);
    }
    let queues: Vec<&Queue> = facts.queues_of(&old.name).collect();
    if queues.iter().any(|queue| !queue.order.has(new)) {
        admit(draft, &stages.admission, old, new);
    }
    let during_drain: Vec<Order> =
        queues.iter().map(|queue| attach(draft, &stages.admission, queue, old, new)).collect();

    let retirement = &stages.retirement;
    let stalled_already = queues.iter().filter(|queue| !facts.environments_of(queue).any(Environment::serves));
    retirement.plan_drain(draft, old, stalled_already.map(|queue| queue.name.clone()).collect(), request.drain_timeout);
    for (queue, from) in queues.iter().zip(during_drain) {
        let to = from.without(&old.name).with(queue.order.number_of(&old.name).unwrap_or(0), new);
        // If this step also brings the successor in, its undo must wait until the successor has been drained.
        let undo = if from.has(new) { retirement.detach.undo } else { stages.admission.swap_back };
        retirement.plan_detach(draft, queue, old, (&from, &to), undo);
    }
    old_environment::plan(draft, stages, request, old, new);
    draft.plan.undo_order = stages.undo_order();
}

fn enable_target(draft: &mut Draft<'_>, stages: &TargetStages, target: &Environment) {
    if target.is_enabled() {
        return;
    }
    let name = &target.name;
    draft.alters(name, &target.marks);
    let its_queues = draft.facts.queues_of(name).map(|queue| queue.name.clone()).collect();
    let disable = SwitchEnvironmentOp::disable(name, its_queues).even_if_invalid();
    let step = stages.enable.step(None, format!("Enable `{name}`"), SwitchEnvironmentOp::enable(name));
    draft.add(step.undone_by(stages.enable.undo, format!("Disable `{name}` again"), disable));
}

/// If `target` is a replaced environment that goes back into service, it still has the tag that kept it for a week.
/// It must not expire then, so it gets the expiry that `old` has.
fn renew_target(draft: &mut Draft<'_>, stages: &TargetStages, target: &Environment, old: &Environment) {
    let (name, earlier, to) = (&target.name, &target.marks.expires, &old.marks.expires);
    let Some(expiry) = earlier.as_ref().filter(|_| earlier != to) else { return };
    if !target.is_namesake_of(old) || target.is_enabled() {
        let warning =
            format!("`{name}` keeps its tag `{EXPIRES}: {expiry}`. The janitor spares it while a queue uses it");
        return draft.warn(warning);
    }
    let (stage, summary) = match to {
        Some(to) => (stages.reset_expiry, format!("Tag `{name}` with `{EXPIRES}: {to}`")),
        None => (stages.clear_expiry, format!("Take the tag `{EXPIRES}` off `{name}`")),
    };
    let op =
        ExpireEnvironment { environment: name.clone(), checked_by: None, to: to.clone(), earlier: earlier.clone() };
    let step = stage.step(None, summary, op.clone());
    draft.add(step.undone_by(stage.undo, format!("Give `{name}` its expiry back"), op));
}

/// From this step on the successor may get jobs, so the step's undos drain it.
///
/// The successor may turn `INVALID` at any time, and that must not hold up those undos.
fn admit(draft: &mut Draft<'_>, stages: &AdmissionStages, old: &Environment, new: &EnvironmentName) {
    let (facts, existing) = (draft.facts, draft.facts.environment(new.as_str()));
    let affected = facts.queues.iter().filter(|queue| queue.order.has(new) || queue.order.has(&old.name));
    let mut may_stall = Vec::new();
    for queue in affected.filter(|queue| !facts.is_served_without(queue, new)) {
        if queue.order.has(new) && existing.is_some_and(Environment::serves) {
            let message = format!("`{new}` is all that serves queue `{}`, so an undo could not drain it", queue.name);
            let hint = "Use an environment of its own as `to`, or attach it to the queues yourself first";
            draft.refuse("SharedTarget", message, hint);
        }
        may_stall.push(queue.name.clone());
    }
    let admit = AdmitEnvironmentOp { environment: new.clone() };
    let disable = SwitchEnvironmentOp::disable(new, may_stall).even_if_invalid();
    // Giving up on this drain would only leave the change stuck, so it gets the longest time-out.
    let drain = AwaitJobsOp { of: Awaited::Environment(new.clone()), timeout: LONGEST_DRAIN };
    let mut step = (stages.admit.step(None, format!("Check that `{new}` is VALID and ENABLED"), admit))
        .undone_by(stages.disable, format!("Disable `{new}`, once `{}` serves again", old.name), disable)
        .undone_by(stages.drain, format!("Wait for the jobs on `{new}` to end"), drain);
    if let Some(existing) = existing {
        check_drainable(draft, existing);
        if existing.is_enabled() {
            let enable = SwitchEnvironmentOp::enable(new).even_if_invalid();
            step = step.undone_by(stages.enable_again, format!("Enable `{new}` again"), enable);
        }
    }
    draft.add(step);
}

/// Gives the successor the old environment's place in a queue, and moves the old one to the end, if there is room.
/// Returns the queue's order during the drain.
fn attach(
    draft: &mut Draft<'_>,
    stages: &AdmissionStages,
    queue: &Queue,
    old: &Environment,
    new: &EnvironmentName,
) -> Order {
    let (order, name) = (&queue.order, &queue.name);
    check_editable(draft, queue, &old.name);
    if order.has(new) || old.is_invalid() {
        return order.clone();
    }
    if order.places().len() >= MOST_IN_QUEUE {
        if old.serves() && !draft.facts.is_served_without(queue, &old.name) {
            let message = format!(
                "Queue `{name}` has no room for a fourth environment, and none of its others would serve it meanwhile"
            );
            draft.refuse("QueueWithoutCompute", message, "Enable one of them, or take one out of the queue");
        }
        draft.warn(format!(
            "Queue `{name}` has three environments, so its other two serve it alone until `{}` is drained",
            old.name
        ));
        return order.clone();
    }
    let both = order.with(free_number(order), &old.name).with(order.number_of(&old.name).unwrap_or(0), new);
    let summary = format!("Add `{new}` to queue `{name}`, which then has {both}");
    let step = stages.attach.step(Some(name.as_str()), summary, SetOrder::new(name, order, &both));
    let back = SetOrder::new(name, &both, order);
    draft.add(step.undone_by(stages.detach, format!("Take `{new}` out of queue `{name}`"), back));
    both
}

/// The order number after the highest. If that would overflow, it is the lowest that is not taken.
fn free_number(order: &Order) -> i32 {
    let taken: Vec<i32> = order.places().iter().map(|(number, _)| *number).collect();
    let next = taken.last().and_then(|highest| highest.checked_add(1));
    next.or_else(|| (0..).find(|number| !taken.contains(number))).unwrap_or(0)
}
