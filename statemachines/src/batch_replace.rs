//! `batch-replace`.

use stepback_batch::{
    AdmitEnvironment, AwaitBatch, AwaitJobs, CheckSuccessor, CreateCanaryQueue, CreateEnvironment, DeleteEnvironment,
    DeleteQueue, RemoveEnvironmentExpiry, SetEnvironmentExpiry, SetQueueOrder, SubmitCanary, SwitchEnvironment,
    SwitchQueue, UpdateEnvironment,
};
use stepback_model::plan::State;

use crate::machine::{Machine, Reads, Stage, Step, each, one};
use crate::retry::Pace;

impl Step {
    /// Batch answers at once, and carries the write out later.
    pub fn awaited(self, name: &'static str) -> Self {
        self.then::<AwaitBatch>(name, Pace::Batch)
    }
}

pub fn machine() -> Machine {
    let in_canary = |step| Stage::CoveredBy(step, State::UndoCreateCanaryQueue);
    let mut stages = vec![
        one::<UpdateEnvironment>(State::UpdateEnvironment)
            .awaited("AwaitUpdated")
            .undone_by([one::<UpdateEnvironment>(State::UndoUpdateEnvironment).awaited("AwaitUpdateUndone")]),
        one::<CreateEnvironment>(State::CreateEnvironment).awaited("AwaitValid").undone_by([
            one::<SwitchEnvironment>(State::DisableCreated).awaited("AwaitCreatedDisabled"),
            one::<DeleteEnvironment>(State::UndoCreateEnvironment).awaited("AwaitCreatedGone"),
        ]),
        Stage::CoveredBy(
            one::<UpdateEnvironment>(State::CopyUpdatePolicy).awaited("AwaitUpdatePolicy"),
            State::UndoCreateEnvironment,
        ),
        one::<SwitchEnvironment>(State::EnableTarget)
            .awaited("AwaitTargetEnabled")
            .undone_by([one::<SwitchEnvironment>(State::UndoEnableTarget).awaited("AwaitTargetDisabled")]),
        one::<SetEnvironmentExpiry>(State::ResetTargetExpiry)
            .undone_by([one::<SetEnvironmentExpiry>(State::UndoResetTargetExpiry)]),
        one::<RemoveEnvironmentExpiry>(State::ClearTargetExpiry)
            .undone_by([one::<SetEnvironmentExpiry>(State::UndoClearTargetExpiry)]),
        one::<CreateCanaryQueue>(State::CreateCanaryQueue).awaited("AwaitCanaryQueue").undone_by([
            one::<SwitchQueue>(State::DisableCanaryQueueAfterFailure),
            one::<DeleteQueue>(State::UndoCreateCanaryQueue).awaited("AwaitCanaryQueueGoneAfterFailure"),
        ]),
        in_canary(one::<SubmitCanary>(State::SubmitCanary)),
        Stage::Waiting(one::<AwaitJobs>(State::AwaitCanary).timing()),
        in_canary(one::<SwitchQueue>(State::DisableCanaryQueue)),
        in_canary(one::<DeleteQueue>(State::DeleteCanaryQueue).awaited("AwaitCanaryQueueGone")),
        // The new environment leaves its queues only when it is drained, so those undos stand here.
        one::<AdmitEnvironment>(State::AdmitEnvironment).undone_by([
            one::<SwitchEnvironment>(State::DisableNew).awaited("AwaitNewDisabled"),
            one::<AwaitJobs>(State::AwaitDrainOfNew).timing(),
            each::<SetQueueOrder>(State::SwapBack).awaited("AwaitSwappedBack"),
            each::<SetQueueOrder>(State::UndoAttachEnvironment).awaited("AwaitNewDetached"),
            one::<SwitchEnvironment>(State::ReenableTarget).awaited("AwaitTargetReenabled"),
        ]),
        Stage::CoveredBy(
            each::<SetQueueOrder>(State::AttachEnvironment).awaited("AwaitAttached"),
            State::UndoAttachEnvironment,
        ),
    ];
    stages.extend(retirement());
    stages.extend([
        Stage::Waiting(one::<CheckSuccessor>(State::CheckSuccessor)),
        one::<SetEnvironmentExpiry>(State::ExpireEnvironment).awaited("AwaitExpirySet").undone_by([
            one::<SetEnvironmentExpiry>(State::RestoreEnvironmentExpiry),
            one::<RemoveEnvironmentExpiry>(State::RemoveEnvironmentExpiry),
        ]),
        deletion(),
    ]);
    Machine {
        comment: "Gives a compute environment new settings, in place or by moving its queues to a second one. No job is ended.",
        reads: Reads::Batch,
        stages,
    }
}

/// The stages that take the old environment out of service.
pub fn retirement() -> [Stage; 4] {
    [
        one::<SwitchEnvironment>(State::DisableEnvironment).awaited("AwaitDisabled").undone_by([one::<
            SwitchEnvironment,
        >(
            State::UndoDisableEnvironment,
        )
        .awaited("AwaitEnabled")]),
        Stage::Waiting(one::<AwaitJobs>(State::AwaitDrain).timing()),
        each::<SetQueueOrder>(State::DetachEnvironment)
            .awaited("AwaitDetached")
            .undone_by([each::<SetQueueOrder>(State::Reattach).awaited("AwaitReattached")]),
        Stage::Verify,
    ]
}

pub fn deletion() -> Stage {
    one::<DeleteEnvironment>(State::DeleteEnvironment).awaited("AwaitEnvironmentGone").irreversible()
}
