//! Blue/green: moves every queue from the old environment to its successor.

use super::steps::{self, set_order, switch};
use super::{canary, check_drainable, check_editable, retire};
use crate::batch::{BatchFacts, Environment, MOST_IN_QUEUE, Queue, Status, Switch};
use crate::batch_op::{AdmitEnvironment, AwaitJobs, Awaited, SwitchEnvironment};
use crate::ids::{EnvironmentName, QueueName};
use crate::plan::{State, Step};
use crate::planner::draft::Draft;
use crate::request::{BatchReplace, LONGEST_DRAIN};

/// The old environment serves again before the new one stops, and the new one is empty before it
/// leaves a queue. That is not the reverse of the way there, so it is stated.
const UNDO_ORDER: [&[State]; 7] = [
    &[State::Reattach, State::UndoDisableEnvironment],
    &[State::DisableNew],
    &[State::AwaitDrainOfNew],
    &[State::SwapBack, State::UndoAttachEnvironment],
    &[State::ReenableTarget],
    &[State::DisableCanaryQueueAfterFailure, State::UndoCreateCanaryQueue],
    &[State::UndoEnableTarget, State::DisableCreated, State::UndoCreateEnvironment],
];

pub struct Successor<'a> {
    pub name: EnvironmentName,
    /// Absent for one that this change creates.
    pub existing: Option<&'a Environment>,
}

pub fn plan(draft: &mut Draft<'_>, batch: &BatchFacts, goal: &BatchReplace, old: &Environment, new: &Successor<'_>) {
    check_drainable(draft, old);
    let queues: Vec<&Queue> = batch.queues_of(&old.name).collect();
    if let Some(existing) = new.existing.filter(|existing| existing.standing.state == Switch::Disabled) {
        let (name, users) = (&existing.name, batch.queues_of(&existing.name).map(|queue| queue.name.clone()).collect());
        let step =
            Step::new(State::EnableTarget, None, format!("Enable `{name}`"), switch(name, Switch::Enabled, Vec::new()));
        draft.alters(name, &existing.standing.marks);
        draft.add(step.undone_by(
            State::UndoEnableTarget,
            format!("Disable `{name}` again"),
            undo_switch(name, Switch::Disabled, users),
        ));
    } else if new.existing.is_none() && old.standing.state == Switch::Disabled {
        draft.warn(format!("`{}` is DISABLED, and its successor will be ENABLED", old.name));
    }
    if let Some(existing) = new.existing {
        retire::reinstate(draft, existing, old);
    }
    if let Some(job_definition) = &goal.canary {
        canary::plan(draft, batch, &new.name, job_definition);
    }
    if queues.iter().any(|queue| !queue.order.has(&new.name)) {
        admit(draft, batch, old, new);
    }

    let midway: Vec<_> = queues.iter().map(|queue| attach(draft, batch, queue, old, &new.name)).collect();
    steps::disable_and_drain(draft, old, steps::stalled(batch, old), goal.drain_timeout);
    for (queue, midway) in queues.iter().zip(midway) {
        let end = midway.without(&old.name).with(queue.order.number_of(&old.name).unwrap_or(0), &new.name);
        steps::detach(
            draft,
            queue,
            old,
            (&midway, &end),
            if midway.has(&new.name) { State::Reattach } else { State::SwapBack },
        );
    }
    retire::plan(draft, goal, old, &new.name);
    draft.plan.undo_order = UNDO_ORDER.iter().map(|states| states.iter().map(State::to_string).collect()).collect();
}

/// The successor may have turned `INVALID`, and that must not hold up its undo.
fn undo_switch(name: &EnvironmentName, to: Switch, may_stall: Vec<QueueName>) -> SwitchEnvironment {
    SwitchEnvironment { may_be_invalid: true, ..switch(name, to, may_stall) }
}

/// From this step on the successor may get jobs, so its undos drain it.
fn admit(draft: &mut Draft<'_>, batch: &BatchFacts, old: &Environment, new: &Successor<'_>) {
    let name = &new.name;
    let mut may_stall: Vec<QueueName> = Vec::new();
    for queue in batch.queues.iter().filter(|queue| queue.order.has(name) || queue.order.has(&old.name)) {
        if batch.is_served_without(&queue.order, name) {
            continue;
        } else if queue.order.has(name) && new.existing.is_some_and(Environment::serves) {
            let message = format!("`{name}` is all that serves queue `{}`, so an undo could not drain it", queue.name);
            draft.refuse(
                "SharedTarget",
                message,
                "Use an environment of its own as `to`, or attach it to the queues yourself first",
            );
        }
        may_stall.push(queue.name.clone());
    }
    // Giving up on this drain would only leave the change stuck, so it waits as long as any may.
    let drain = AwaitJobs { of: Awaited::Environment(name.clone()), timeout: LONGEST_DRAIN };
    let mut step = Step::new(
        State::AdmitEnvironment,
        None,
        format!("Check that `{name}` is VALID and ENABLED"),
        AdmitEnvironment { environment: name.clone() },
    )
    .undone_by(
        State::DisableNew,
        format!("Disable `{name}`, once `{}` serves again", old.name),
        undo_switch(name, Switch::Disabled, may_stall),
    )
    .undone_by(State::AwaitDrainOfNew, format!("Wait for the jobs on `{name}` to end"), drain);
    if let Some(existing) = new.existing {
        check_drainable(draft, existing);
        if existing.standing.state == Switch::Enabled {
            step = step.undone_by(
                State::ReenableTarget,
                format!("Enable `{name}` again"),
                undo_switch(name, Switch::Enabled, Vec::new()),
            );
        }
    }
    draft.add(step);
}

/// Gives the successor the old one's place, if there is room, and returns the queue's order during the drain.
fn attach(
    draft: &mut Draft<'_>,
    batch: &BatchFacts,
    queue: &Queue,
    old: &Environment,
    new: &EnvironmentName,
) -> crate::batch::Order {
    let (order, name) = (&queue.order, &queue.name);
    check_editable(draft, batch, queue, &old.name);
    let is_full = order.places().len() >= MOST_IN_QUEUE;
    if order.has(new) || old.standing.status == Status::Invalid {
        return order.clone();
    } else if is_full {
        if old.serves() && !batch.is_served_without(order, &old.name) {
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
    let free = (order.places().iter().map(|(number, _)| *number).max().and_then(|last| last.checked_add(1)))
        .or((0..).find(|number| order.places().iter().all(|(taken, _)| taken != number)));
    let midway = order.with(free.unwrap_or(0), &old.name).with(order.number_of(&old.name).unwrap_or(0), new);
    let step = Step::new(
        State::AttachEnvironment,
        Some(name.as_str()),
        format!("Add `{new}` to queue `{name}`, which then has {midway}"),
        set_order(queue, order, &midway),
    );
    draft.add(step.undone_by(
        State::UndoAttachEnvironment,
        format!("Take `{new}` out of queue `{name}`"),
        set_order(queue, &midway, order),
    ));
    midway
}
