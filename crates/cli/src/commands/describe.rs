//! `graph` and `schema`, which describe a workflow and need no account.

use stepback_client::{Error, Result};
use stepback_model::request::{Workflow, schema};
use stepback_statemachines::StateMachine;

use crate::status::Status;
use crate::{graph, terminal};

const OUR_FAULT: &str = "This is a fault in stepback: please report it";

pub fn graph(workflow: Workflow) -> Result<Status> {
    let definition = serde_json::from_str(StateMachine::Workflow(workflow).definition())
        .map_err(|error| Error::new(format!("The definition of `{workflow}` cannot be read: {error}"), OUR_FAULT))?;
    terminal::print(graph::flowchart(&definition));
    Ok(0)
}

pub fn schema(workflow: Option<Workflow>) -> Result<Status> {
    let all: Vec<_> = Workflow::ALL.iter().map(|workflow| workflow.form()).collect();
    let document = workflow.map_or_else(|| schema::of_any(&all), |workflow| schema::of_one(&workflow.form(), &all));
    terminal::print_json(&document);
    Ok(0)
}
