//! Draws a workflow as a Mermaid flowchart.

mod stages;
mod tasks;

use stepback_core::{WorkflowEntry, WorkflowKind, Workflows};

/// A workflow that starts others has no stages, so the tasks of its definition are drawn instead.
pub fn flowchart(workflow: &WorkflowEntry, all: &Workflows) -> Vec<String> {
    let body = match workflow.kind {
        WorkflowKind::Staged(staged) => stages::draw(&staged.machine()),
        WorkflowKind::Coordinator(coordinator) => tasks::draw(&coordinator.definition(all)),
    };
    ["flowchart TD".to_owned()].into_iter().chain(body.iter().map(|line| format!("  {line}"))).collect()
}

/// Gives a state's name without what Mermaid would read as syntax.
fn plain(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}
