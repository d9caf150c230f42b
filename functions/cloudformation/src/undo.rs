//! Checks whether an update of a stack can still be undone, and what undoing it would take away.

use stepback_core::{Undo, UndoFindings};
use stepback_model::error::Error;
use stepback_model::plan::Task;

use crate::actions::UpdateStackOp;
use crate::changes::Preview;
use crate::facts::StackFacts;
use crate::hazards::Hazard;

pub fn check(undo: &Undo<'_>, stack: Option<&StackFacts>) -> UndoFindings {
    // A transaction's later steps may be what stands in the way. The stack is read again once they have been undone.
    let is_next = undo.undone_first.is_empty();
    let impossible = |task: &Task| Some(Undo::no_way_back(task, why_impossible(&task.op.get()?, stack)?));
    let mut obstacles: Vec<Error> = undo.tasks().filter(|_| is_next).filter_map(impossible).collect();

    let is_certain = |hazard: &&Hazard| is_next || hazard.is_data_of_last_user() || hazard.is_unrelated_change();
    // `why_impossible` has already refused any removal of a resource that the change did not add.
    let hazards = stack.into_iter().flat_map(|stack| &stack.hazards).filter(|hazard| !hazard.is_unasked_removal());
    obstacles.extend(hazards.filter(is_certain).map(|hazard| hazard.reason.clone()));
    UndoFindings { obstacles, differences: stack.map(StackFacts::differences).unwrap_or_default(), deletes_after: None }
}

/// Why an undo that was planned earlier cannot be done now.
fn why_impossible(op: &UpdateStackOp, stack: Option<&StackFacts>) -> Option<String> {
    let Some(stack) = stack.filter(|stack| stack.id == op.stack) else { return Some("the stack is gone".into()) };
    if !stack.is_updatable() {
        Some(format!("the stack is {}", stack.status))
    } else if let Some(Preview::Failed(reason)) = &stack.preview {
        Some(reason.clone())
    } else if let Some(change) = stack.changes().iter().find(|change| op.forbids(change)) {
        Some(format!("it would {change}, which the change did not add"))
    } else {
        stack.planned.staying.first().map(|(entry, why)| format!("{entry} must stay, because {why}"))
    }
}
