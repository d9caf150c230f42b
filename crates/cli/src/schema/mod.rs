//! JSON Schema for requests, so that editors complete them. The parser has the last word: it also
//! checks what fields mean for each other.

mod batch;
mod common;
mod values;
mod workflows;

use serde_json::{Value, json};
use stepback_model::request::Workflow;
use strum::VariantNames;

use values::{Object, text, word};

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

/// For one workflow's request, or for any.
pub fn document(workflow: Option<Workflow>) -> Option<Value> {
    let (title, schema) = match workflow.map(|workflow| workflow.to_string()) {
        Some(name) => (format!("stepback request: {name}"), request(&name)?.into()),
        None => ("stepback request".to_owned(), by_workflow(Workflow::VARIANTS, |name| Some(request(name)?.into()))),
    };
    Some(values::with(json!({ "$schema": DRAFT, "title": title }), schema))
}

/// Here `workflow` is optional, since a state machine implies it.
fn request(workflow: &str) -> Option<Object> {
    let own = workflows::fields(workflow)?.optional("workflow", word(&[workflow]), "The workflow to run.");
    let request = common::add_fields(own).optional("$schema", text(), "Where an editor finds this schema.");
    Some(request.never_null(workflow.parse::<Workflow>().ok()?.guards()))
}

/// An object that follows the schema of the workflow that it names.
fn by_workflow(names: &[&str], schema_of: impl Fn(&str) -> Option<Value>) -> Value {
    let case = |name: &&str| {
        let is_named = json!({ "required": ["workflow"], "properties": { "workflow": word(&[name]) } });
        Some(json!({ "if": is_named, "then": schema_of(name)? }))
    };
    json!({
        "type": ["object"],
        "required": ["workflow"],
        "properties": { "workflow": values::with(json!({ "description": "The workflow to run." }), word(names)) },
        "allOf": names.iter().filter_map(case).collect::<Value>(),
    })
}

/// One step of a transaction.
fn step() -> Value {
    let names: Vec<&str> =
        Workflow::VARIANTS.iter().copied().filter(|name| !matches!(*name, "transaction" | "janitor")).collect();
    by_workflow(&names, |name| {
        let about = "Names this step. A later one reads its outputs as `${step.path}`.";
        let mut schema = request(name)?.required("step", text(), about).into();
        allow_references(&mut schema);
        Some(schema)
    })
}

/// Lets `${step.path}` stand wherever a string may.
fn allow_references(schema: &mut Value) {
    if let Some(Value::String(pattern)) = schema.get_mut("pattern") {
        pattern.push_str(r"|\$\{[^}]+\}");
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(allow_references),
        Value::Array(items) => items.iter_mut().for_each(allow_references),
        _ => {}
    }
}
