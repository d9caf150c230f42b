//! `new`, `graph` and `schema`, which describe a workflow and need no account.

use stepback_client::{Result, Workflows};
use stepback_model::ids::WorkflowName;
use stepback_model::request::{schema, starter};

use crate::status::Status;
use crate::{graph, terminal};

pub fn new(workflows: &Workflows, name: &WorkflowName) -> Result<Status> {
    terminal::print(starter::yaml(&workflows.entry(name)?.form, &workflows.forms()));
    Ok(0)
}

pub fn graph(workflows: &Workflows, name: &WorkflowName) -> Result<Status> {
    terminal::print(graph::flowchart(workflows.entry(name)?, workflows));
    Ok(0)
}

pub fn schema(workflows: &Workflows, name: Option<&WorkflowName>) -> Result<Status> {
    let all = workflows.forms();
    terminal::print_json(&match name {
        Some(name) => schema::of_one(&workflows.entry(name)?.form, &all),
        None => schema::of_any(&all),
    });
    Ok(0)
}
