//! The stages of `batch-replace`, each beside its undos. A plan has steps for only some of them.

use stepback_batch::actions::{
    AdmitEnvironment, AdmitEnvironmentOp, AwaitJobs, AwaitJobsOp, CheckSuccessor, CheckSuccessorOp, CreateCanaryQueue,
    CreateEnvironment, CreateEnvironmentOp, CreateQueue, DeleteEnvironment, DeleteEnvironmentOp, DeleteQueue,
    DeleteQueueOp, ExpireEnvironment, RemoveEnvironmentExpiry, SetEnvironmentExpiry, SetOrder, SetQueueOrder,
    SubmitCanary, SubmitCanaryOp, SwitchEnvironment, SwitchEnvironmentOp, SwitchQueue, SwitchQueueOp,
    UpdateEnvironment, UpdateEnvironmentOp,
};
use stepback_core::{Machine, Stage, each, one, timer};

use crate::batch::retirement::{self, Retirement};
use crate::batch::{Reversible, ThenAwait};

pub struct Stages {
    pub(super) update: Reversible<UpdateEnvironmentOp>,
    pub(super) copy: CopyStages,
    pub(super) target: TargetStages,
    pub(super) canary: CanaryStages,
    pub(super) admission: AdmissionStages,
    pub(super) retirement: Retirement,
    pub(super) check_successor: Stage<CheckSuccessorOp>,
    /// Its undos restore an earlier tag, and remove the tag.
    pub(super) expire: Stage<ExpireEnvironment, (Stage<ExpireEnvironment>, Stage<ExpireEnvironment>)>,
    pub(super) delete: Stage<DeleteEnvironmentOp>,
}

impl stepback_core::Stages for Stages {
    fn add(machine: &mut Machine) -> Self {
        Self {
            update: machine.reversible(
                one::<UpdateEnvironment>("UpdateEnvironment").then_await("AwaitUpdated"),
                one::<UpdateEnvironment>("UndoUpdateEnvironment").then_await("AwaitUpdateUndone"),
            ),
            copy: CopyStages::add_to(machine),
            target: TargetStages::add_to(machine),
            canary: CanaryStages::add_to(machine),
            admission: AdmissionStages::add_to(machine),
            retirement: Retirement::add_to(machine),
            check_successor: machine.waiting(one::<CheckSuccessor>("CheckSuccessor")),
            expire: machine.reversible(
                one::<SetEnvironmentExpiry>("ExpireEnvironment").then_await("AwaitExpirySet"),
                (
                    one::<SetEnvironmentExpiry>("RestoreEnvironmentExpiry"),
                    one::<RemoveEnvironmentExpiry>("RemoveEnvironmentExpiry"),
                ),
            ),
            delete: retirement::add_deletion(machine),
        }
    }
}

impl Stages {
    /// The order in which a switch-over is undone, as groups of states.
    ///
    /// It is not simply the reverse of the stages: the old environment must serve again before the successor is
    /// disabled, and the successor must be drained before it leaves a queue.
    pub(super) fn undo_order(&self) -> Vec<Vec<String>> {
        let Self { copy, target, canary, admission, retirement, .. } = self;
        let groups: [&[&str]; 7] = [
            &[retirement.detach.undo.name(), retirement.disable.undo.name()],
            &[admission.disable.name()],
            &[admission.drain.name()],
            &[admission.swap_back.name(), admission.detach.name()],
            &[admission.enable_again.name()],
            &[canary.create.undo.0.name(), canary.create.undo.1.name()],
            &[target.enable.undo.name(), copy.create.undo.0.name(), copy.create.undo.1.name()],
        ];
        groups.iter().map(|states| states.iter().map(ToString::to_string).collect()).collect()
    }
}

/// Creates a successor as a copy of the old environment.
pub struct CopyStages {
    pub create: Stage<CreateEnvironmentOp, (Stage<SwitchEnvironmentOp>, Stage<DeleteEnvironmentOp>)>,
    pub set_update_policy: Stage<UpdateEnvironmentOp>,
}

impl CopyStages {
    fn add_to(machine: &mut Machine) -> Self {
        let create = machine.reversible(
            one::<CreateEnvironment>("CreateEnvironment").then_await("AwaitValid"),
            (
                one::<SwitchEnvironment>("DisableCreated").then_await("AwaitCreatedDisabled"),
                one::<DeleteEnvironment>("UndoCreateEnvironment").then_await("AwaitCreatedGone"),
            ),
        );
        let update = one::<UpdateEnvironment>("CopyUpdatePolicy").then_await("AwaitUpdatePolicy");
        Self { create, set_update_policy: machine.covered_by(update, create.undo.1) }
    }
}

/// Prepares a successor that exists already.
pub struct TargetStages {
    pub enable: Reversible<SwitchEnvironmentOp>,
    pub reset_expiry: Reversible<ExpireEnvironment>,
    pub clear_expiry: Reversible<ExpireEnvironment>,
}

impl TargetStages {
    fn add_to(machine: &mut Machine) -> Self {
        Self {
            enable: machine.reversible(
                one::<SwitchEnvironment>("EnableTarget").then_await("AwaitTargetEnabled"),
                one::<SwitchEnvironment>("UndoEnableTarget").then_await("AwaitTargetDisabled"),
            ),
            reset_expiry: machine.reversible(
                one::<SetEnvironmentExpiry>("ResetTargetExpiry"),
                one::<SetEnvironmentExpiry>("UndoResetTargetExpiry"),
            ),
            clear_expiry: machine.reversible(
                one::<RemoveEnvironmentExpiry>("ClearTargetExpiry"),
                one::<SetEnvironmentExpiry>("UndoClearTargetExpiry"),
            ),
        }
    }
}

/// Tries one job on the successor.
pub struct CanaryStages {
    pub create: Stage<CreateQueue, (Stage<SwitchQueueOp>, Stage<DeleteQueueOp>)>,
    pub submit: Stage<SubmitCanaryOp>,
    pub wait: Stage<AwaitJobsOp>,
    pub disable: Stage<SwitchQueueOp>,
    pub delete: Stage<DeleteQueueOp>,
}

impl CanaryStages {
    fn add_to(machine: &mut Machine) -> Self {
        let create = machine.reversible(
            one::<CreateCanaryQueue>("CreateCanaryQueue").then_await("AwaitCanaryQueue"),
            (
                one::<SwitchQueue>("DisableCanaryQueueAfterFailure"),
                one::<DeleteQueue>("UndoCreateCanaryQueue").then_await("AwaitCanaryQueueGoneAfterFailure"),
            ),
        );
        let (_, undo) = create.undo;
        Self {
            create,
            submit: machine.covered_by(one::<SubmitCanary>("SubmitCanary"), undo),
            wait: machine.waiting(timer::<AwaitJobs>("AwaitCanary")),
            disable: machine.covered_by(one::<SwitchQueue>("DisableCanaryQueue"), undo),
            delete: machine
                .covered_by(one::<DeleteQueue>("DeleteCanaryQueue").then_await("AwaitCanaryQueueGone"), undo),
        }
    }
}

/// Lets the successor take jobs.
///
/// In a rollback it may leave its queues only when it has been drained. So the undos that take it out of them belong
/// to `admit`, and come after the drain.
pub struct AdmissionStages {
    pub admit: Stage<AdmitEnvironmentOp, AdmissionUndos>,
    pub attach: Stage<SetOrder>,
    // The undos, in their order.
    pub disable: Stage<SwitchEnvironmentOp>,
    pub drain: Stage<AwaitJobsOp>,
    pub swap_back: Stage<SetOrder>,
    pub detach: Stage<SetOrder>,
    pub enable_again: Stage<SwitchEnvironmentOp>,
}

type AdmissionUndos =
    (Stage<SwitchEnvironmentOp>, Stage<AwaitJobsOp>, Stage<SetOrder>, Stage<SetOrder>, Stage<SwitchEnvironmentOp>);

impl AdmissionStages {
    fn add_to(machine: &mut Machine) -> Self {
        let admit = machine.reversible(
            one::<AdmitEnvironment>("AdmitEnvironment"),
            (
                one::<SwitchEnvironment>("DisableNew").then_await("AwaitNewDisabled"),
                timer::<AwaitJobs>("AwaitDrainOfNew"),
                each::<SetQueueOrder>("SwapBack").then_await("AwaitSwappedBack"),
                each::<SetQueueOrder>("UndoAttachEnvironment").then_await("AwaitNewDetached"),
                one::<SwitchEnvironment>("ReenableTarget").then_await("AwaitTargetReenabled"),
            ),
        );
        let (disable, drain, swap_back, detach, enable_again) = admit.undo;
        let attach = machine.covered_by(each::<SetQueueOrder>("AttachEnvironment").then_await("AwaitAttached"), detach);
        Self { admit, attach, disable, drain, swap_back, detach, enable_again }
    }
}
