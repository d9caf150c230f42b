//! `batch-delete`.

use stepback_batch::{AwaitJobs, DeleteQueue, SwitchQueue};
use stepback_model::plan::State;

use crate::batch_replace::{deletion, retirement};
use crate::machine::{Machine, Reads, Stage, each, one};

pub fn machine() -> Machine {
    let mut stages = vec![
        each::<SwitchQueue>(State::DisableQueue)
            .awaited("AwaitQueueDisabled")
            .undone_by([each::<SwitchQueue>(State::UndoDisableQueue).awaited("AwaitQueueEnabled")]),
        Stage::Waiting(one::<AwaitJobs>(State::AwaitQueues).timing()),
    ];
    stages.extend(retirement());
    stages.extend([each::<DeleteQueue>(State::DeleteQueue).awaited("AwaitQueueGone").irreversible(), deletion()]);
    Machine {
        comment: "Deletes a compute environment once its jobs have ended, and on request the queues that have no other.",
        reads: Reads::Batch,
        stages,
    }
}
