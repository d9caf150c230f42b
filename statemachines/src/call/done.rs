//! What `done` means for `call`.

use stepback_rehearsal::{Allowances, Done, Evidence};

use super::fields::{Call, Undoing};

impl Done for Call {
    fn shortfalls(&self, evidence: &Evidence<'_>) -> Vec<String> {
        let mut runs = evidence.calls.iter().filter_map(|call| call.run.as_ref());
        let has_run = runs.any(|run| run.target == self.target.name() && run.has_succeeded());
        Vec::from_iter((!has_run).then(|| format!("the {} has not succeeded", self.target)))
    }

    fn allowances() -> Allowances {
        let unforeseeable_errors = &["StepFailed", "StepTooLong", "ReplyTooLarge", "Timeout"];
        Allowances { unforeseeable_errors, ..Allowances::default() }
    }

    fn harmless_steps(&self) -> Vec<String> {
        Vec::from_iter((self.undo == Undoing::None).then(|| "call".to_owned()))
    }
}
