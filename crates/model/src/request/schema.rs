//! The JSON Schema of requests, with which editors complete them. The parser has the last word, because it also
//! checks what fields mean for each other.

use serde_json::{Value, json};

use super::declaration::{Declaration, FieldDeclaration, with, without_links};
use super::fields::FOR_EDITORS;
use super::form::Form;
use super::format::{FieldType, word_schema};

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";
const VARIABLE: &str = r"\$\{vars\.[^}]+\}";
/// Such as `${network.vpc_id}`, in a step.
const PLACEHOLDER: &str = r"\$\{[^}]+\}";
const DOC_OF_WORKFLOW: &str = "The workflow to run.";

/// The schema of a request for any of these workflows.
pub fn of_any(all: &[Form]) -> Value {
    with(json!({ "$schema": DRAFT, "title": "stepback request" }), by_workflow(all, |form| request(form, &[], all)))
}

/// The schema of one workflow's request. The steps of a transaction may be for any of `all`.
pub fn of_one(form: &Form, all: &[Form]) -> Value {
    with(json!({ "$schema": DRAFT, "title": format!("stepback request: {}", form.name) }), request(form, &[], all))
}

/// Here `workflow` is optional, because a state machine implies it. `more` are the fields that a step has in addition.
fn request(form: &Form, more: &[FieldDeclaration], all: &[Form]) -> Value {
    let optional = |name, schema, doc: &str| FieldDeclaration { name, schema, doc: doc.into(), ..Default::default() };
    let mut declaration = Declaration::default();
    declaration.fields.push(optional("workflow", word_schema(&[form.name]), DOC_OF_WORKFLOW));
    declaration.fields.extend(more.iter().filter(|field| field.name != "workflow").cloned());
    declaration.extend(&form.declaration());
    declaration.fields.push(optional(FOR_EDITORS, String::format().schema, "Where an editor finds this schema."));
    declaration.fields.iter_mut().for_each(|field| allow(VARIABLE, &mut field.schema));
    for field in declaration.fields.iter_mut().filter(|field| field.holds_steps) {
        let (items, most) = (step(&field.inner, all), &field.schema["maxItems"]);
        field.schema = json!({ "type": ["array"], "items": items, "minItems": 1, "maxItems": most });
    }
    with(json!({ "description": without_links(&form.own().doc) }), declaration.schema())
}

/// An object that follows the schema of the workflow that it names.
fn by_workflow(forms: &[Form], schema_of: impl Fn(&Form) -> Value) -> Value {
    let names: Vec<_> = forms.iter().map(|form| form.name).collect();
    let case = |form: &Form| {
        let is_named = json!({ "required": ["workflow"], "properties": { "workflow": word_schema(&[form.name]) } });
        json!({ "if": is_named, "then": schema_of(form) })
    };
    json!({
        "type": ["object"],
        "required": ["workflow"],
        "properties": { "workflow": with(json!({ "description": DOC_OF_WORKFLOW }), word_schema(&names)) },
        "allOf": forms.iter().map(case).collect::<Value>(),
    })
}

/// One step of a transaction, which has the fields `own` beside those of its workflow.
fn step(own: &[FieldDeclaration], all: &[Form]) -> Value {
    let forms: Vec<Form> = all.iter().copied().filter(|form| form.may_be_step).collect();
    by_workflow(&forms, |form| {
        let mut schema = request(form, own, &[]);
        allow(PLACEHOLDER, &mut schema);
        schema
    })
}

/// Lets a text that holds the pattern `extra` stand wherever a string may.
fn allow(extra: &str, schema: &mut Value) {
    if let Some(Value::String(pattern)) = schema.get_mut("pattern") {
        *pattern = format!("{pattern}|{extra}");
    }
    match schema {
        Value::Object(keywords) => keywords.values_mut().for_each(|inner| allow(extra, inner)),
        Value::Array(items) => items.iter_mut().for_each(|inner| allow(extra, inner)),
        _ => {}
    }
}
