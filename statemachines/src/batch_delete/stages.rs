//! The stages of `batch-delete`, each beside its undo.

use stepback_batch::actions::{
    AwaitJobs, AwaitJobsOp, DeleteEnvironmentOp, DeleteQueue, DeleteQueueOp, SwitchQueue, SwitchQueueOp,
};
use stepback_core::{Machine, Stage, each, timer};

use crate::batch::retirement::{self, Retirement};
use crate::batch::{Reversible, ThenAwait};

pub struct Stages {
    pub(super) disable_queue: Reversible<SwitchQueueOp>,
    pub(super) drain_queues: Stage<AwaitJobsOp>,
    pub(super) retirement: Retirement,
    pub(super) delete_queue: Stage<DeleteQueueOp>,
    pub(super) delete_environment: Stage<DeleteEnvironmentOp>,
}

impl stepback_core::Stages for Stages {
    fn add(machine: &mut Machine) -> Self {
        Self {
            disable_queue: machine.reversible(
                each::<SwitchQueue>("DisableQueue").then_await("AwaitQueueDisabled"),
                each::<SwitchQueue>("UndoDisableQueue").then_await("AwaitQueueEnabled"),
            ),
            drain_queues: machine.waiting(timer::<AwaitJobs>("AwaitQueues")),
            retirement: Retirement::add_to(machine),
            delete_queue: machine.irreversible(each::<DeleteQueue>("DeleteQueue").then_await("AwaitQueueGone")),
            delete_environment: retirement::add_deletion(machine),
        }
    }
}
