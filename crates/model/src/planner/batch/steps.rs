//! The steps that both workflows take an environment out of service with.

use crate::batch::{BatchFacts, Environment, Order, Queue, Status, Switch};
use crate::batch_op::{AwaitJobs, Awaited, DeleteEnvironment, SetOrder, SwitchEnvironment};
use crate::ids::{EnvironmentName, QueueName};
use crate::plan::{State, Step};
use crate::planner::draft::Draft;
use crate::time::Seconds;

pub fn switch(environment: &EnvironmentName, to: Switch, may_stall: Vec<QueueName>) -> SwitchEnvironment {
    SwitchEnvironment { environment: environment.clone(), to, may_stall, made_by: None, may_be_invalid: false }
}

pub fn set_order(queue: &Queue, from: &Order, to: &Order) -> SetOrder {
    SetOrder { queue: queue.name.clone(), from: from.clone(), to: to.clone(), fallback: None }
}

/// The queues that use `environment`, and that nothing serves now.
pub fn stalled(batch: &BatchFacts, environment: &Environment) -> Vec<QueueName> {
    let is_stalled =
        |queue: &&Queue| !environment.serves() && !batch.is_served_without(&queue.order, &environment.name);
    batch.queues_of(&environment.name).filter(is_stalled).map(|queue| queue.name.clone()).collect()
}

pub fn disable_and_drain(
    draft: &mut Draft<'_>,
    environment: &Environment,
    may_stall: Vec<QueueName>,
    timeout: Seconds,
) {
    let name = &environment.name;
    if environment.standing.state == Switch::Enabled {
        let may_be_invalid = environment.standing.status == Status::Invalid;
        let op = |to, may_stall| SwitchEnvironment { may_be_invalid, ..switch(name, to, may_stall) };
        let step =
            Step::new(State::DisableEnvironment, None, format!("Disable `{name}`"), op(Switch::Disabled, may_stall));
        draft.add(step.undone_by(
            State::UndoDisableEnvironment,
            format!("Enable `{name}` again"),
            op(Switch::Enabled, Vec::new()),
        ));
    }
    // Counts of jobs stay out of the steps, since the digest must not change as jobs come and go.
    if environment.tasks > 0 {
        draft.warn(format!("Jobs running on `{name}` when this was planned: {}", environment.tasks));
    }
    let summary = format!("Wait up to {timeout} for the jobs on `{name}` to end");
    draft.add(Step::new(
        State::AwaitDrain,
        None,
        summary,
        AwaitJobs { of: Awaited::Environment(name.clone()), timeout },
    ));
}

/// Takes `old` out of a queue. `undo` is the state that puts it back.
pub fn detach(draft: &mut Draft<'_>, queue: &Queue, old: &Environment, (from, to): (&Order, &Order), undo: State) {
    let (name, item) = (&old.name, Some(queue.name.as_str()));
    let step = Step::new(
        State::DetachEnvironment,
        item,
        format!("Take `{name}` out of queue `{}`, which then has {to}", queue.name),
        set_order(queue, from, to),
    );
    if old.standing.status == Status::Invalid {
        draft.warn(format!("`{name}` is INVALID, and Batch would not take it back into a queue"));
        draft.add(step.irreversible());
    } else {
        draft.add(step.undone_by(
            undo,
            format!("Put `{name}` back into queue `{}`", queue.name),
            SetOrder {
                fallback: Some(queue.order.clone()).filter(|first| first != from),
                ..set_order(queue, to, from)
            },
        ));
    }
}

pub fn delete(draft: &mut Draft<'_>, environment: &Environment) {
    let name = &environment.name;
    draft.check_unprotected(name, &environment.standing.marks);
    let op = DeleteEnvironment { environment: name.clone(), made_by: None, if_proven_by: None };
    draft.add(Step::new(State::DeleteEnvironment, None, format!("Delete `{name}`"), op).irreversible());
}
