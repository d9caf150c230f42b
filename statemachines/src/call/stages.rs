//! The stages of `call`.

use stepback_calls::actions::{CallOp, CallTarget, EndCall, EndOp};
use stepback_core::{Machine, Stage, follow};

pub struct Stages {
    /// Its undo is called only once the step itself has ended.
    pub call: Stage<CallOp, (Stage<EndOp>, Stage<CallOp>)>,
    /// For a step with `undo: impossible`.
    pub final_call: Stage<CallOp>,
}

impl stepback_core::Stages for Stages {
    fn add(machine: &mut Machine) -> Self {
        let undos = (follow::<EndCall>("EndCall"), follow::<CallTarget>("UndoCall"));
        Self {
            call: machine.reversible(follow::<CallTarget>("Call"), undos),
            final_call: machine.irreversible(follow::<CallTarget>("FinalCall")),
        }
    }
}
