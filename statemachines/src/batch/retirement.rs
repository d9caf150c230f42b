//! Takes an environment out of service: disables it, waits for its jobs, takes it out of its queues, and deletes it.

use stepback_batch::actions::{
    AwaitJobs, AwaitJobsOp, Awaited, DeleteEnvironment, DeleteEnvironmentOp, SetOrder, SetQueueOrder,
    SwitchEnvironment, SwitchEnvironmentOp,
};
use stepback_batch::facts::{Environment, Order, Queue};
use stepback_batch::ids::QueueName;
use stepback_core::{Machine, Stage, each, one, timer};
use stepback_model::time::Seconds;

use super::{Draft, Reversible, ThenAwait};

/// The stages up to the deletion. All of them can be undone.
pub struct Retirement {
    pub disable: Reversible<SwitchEnvironmentOp>,
    drain: Stage<AwaitJobsOp>,
    pub detach: Reversible<SetOrder>,
}

impl Retirement {
    pub fn add_to(machine: &mut Machine) -> Self {
        let stages = Self {
            disable: machine.reversible(
                one::<SwitchEnvironment>("DisableEnvironment").then_await("AwaitDisabled"),
                one::<SwitchEnvironment>("UndoDisableEnvironment").then_await("AwaitEnabled"),
            ),
            drain: machine.waiting(timer::<AwaitJobs>("AwaitDrain")),
            detach: machine.reversible(
                each::<SetQueueOrder>("DetachEnvironment").then_await("AwaitDetached"),
                each::<SetQueueOrder>("Reattach").then_await("AwaitReattached"),
            ),
        };
        machine.verify();
        stages
    }

    /// Plans to disable an environment and to wait for its jobs. That may leave only `may_stall` without compute.
    pub fn plan_drain(&self, draft: &mut Draft<'_>, old: &Environment, may_stall: Vec<QueueName>, timeout: Seconds) {
        let name = &old.name;
        if old.is_enabled() {
            let may_be_invalid = old.is_invalid();
            let disable = SwitchEnvironmentOp { may_be_invalid, ..SwitchEnvironmentOp::disable(name, may_stall) };
            let enable = SwitchEnvironmentOp { may_be_invalid, ..SwitchEnvironmentOp::enable(name) };
            let step = self.disable.step(None, format!("Disable `{name}`"), disable);
            draft.add(step.undone_by(self.disable.undo, format!("Enable `{name}` again"), enable));
        }
        // The count is a warning and no part of the step, because the digest must not change as jobs come and go.
        if old.tasks > 0 {
            draft.warn(format!("Jobs running on `{name}` when this was planned: {}", old.tasks));
        }
        let summary = format!("Wait up to {timeout} for the jobs on `{name}` to end");
        draft.add(self.drain.step(None, summary, AwaitJobsOp { of: Awaited::Environment(name.clone()), timeout }));
    }

    /// Plans to take `old` out of a queue, whose order then goes `from` one list `to` another. `undo` puts it back.
    pub fn plan_detach(
        &self,
        draft: &mut Draft<'_>,
        queue: &Queue,
        old: &Environment,
        (from, to): (&Order, &Order),
        undo: Stage<SetOrder>,
    ) {
        let name = &old.name;
        let summary = format!("Take `{name}` out of queue `{}`, which then has {to}", queue.name);
        let step = self.detach.step(Some(queue.name.as_str()), summary, SetOrder::new(&queue.name, from, to));
        if old.is_invalid() {
            draft.warn(format!("`{name}` is INVALID, and Batch would not take it back into a queue"));
            draft.add(step.irreversible());
        } else {
            let fallback = Some(queue.order.clone()).filter(|original| original != from);
            let back = SetOrder { fallback, ..SetOrder::new(&queue.name, to, from) };
            draft.add(step.undone_by(undo, format!("Put `{name}` back into queue `{}`", queue.name), back));
        }
    }
}

/// Adds the stage that deletes the environment.
pub fn add_deletion(machine: &mut Machine) -> Stage<DeleteEnvironmentOp> {
    machine.irreversible(one::<DeleteEnvironment>("DeleteEnvironment").then_await("AwaitEnvironmentGone"))
}

/// Plans to delete the environment, in the stage from [`add_deletion`].
pub fn plan_deletion(draft: &mut Draft<'_>, stage: Stage<DeleteEnvironmentOp>, old: &Environment) {
    let name = &old.name;
    draft.check_unprotected(name, &old.marks);
    let op = DeleteEnvironmentOp { environment: name.clone(), made_by: None, if_proven_by: None };
    draft.add(stage.step(None, format!("Delete `{name}`"), op));
}
