//! How a transaction's plan and journal store its steps. Each key ends in the step's name, as in `RunStep/network`.

use serde::{Deserialize, Serialize};
use stepback_model::ids::StepKey;
use stepback_model::op::Operation;

const RUN: &str = "RunStep";
pub const UNDO: &str = "UndoRunStep";
const UNDONE: &str = "Undone";

/// One step in the transaction's plan. The step's fields are in the transaction's request.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunStep {
    pub name: String,
    /// The digest of the step's own plan, if that could be made before any step had run.
    pub plan_digest: Option<String>,
}

impl Operation for RunStep {
    const NAME: &str = "RunStep";
}

/// The key of the entry for the step's change.
pub fn run_key(step: &str) -> StepKey {
    StepKey::of(RUN, Some(step))
}

/// The key of the entry for the change that undoes the step. That entry says only whether the undo has finished.
pub fn undo_key(step: &str) -> StepKey {
    StepKey::of(UNDO, Some(step))
}

/// The key of the entry that lists what has been undone of the step so far.
pub fn undone_key(step: &str) -> StepKey {
    StepKey::of(UNDONE, Some(step))
}
