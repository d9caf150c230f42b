//! The stages of both workflows. A plan has a step for only one of the two.

use stepback_cloudformation::CloudFormation;
use stepback_cloudformation::actions::{AwaitStack, UpdateStack, UpdateStackOp};
use stepback_core::{Machine, Service, Stage, one};

/// The stages of `env-join` and of `env-leave`.
pub struct Stages {
    /// An update that destroys nothing, and so can be taken back.
    pub(super) update: Stage<UpdateStackOp, Stage<UpdateStackOp>>,
    /// An update that removes or replaces a resource.
    pub(super) shrink: Stage<UpdateStackOp>,
}

impl stepback_core::Stages for Stages {
    fn add(machine: &mut Machine) -> Self {
        let update = |name, wait| one::<UpdateStack>(name).then::<AwaitStack>(wait, CloudFormation::POLLING);
        Self {
            update: machine
                .reversible(update("UpdateStack", "AwaitStack"), update("UndoUpdateStack", "AwaitStackAfterUndo")),
            shrink: machine.irreversible(update("ShrinkStack", "AwaitShrunkStack")),
        }
    }
}
