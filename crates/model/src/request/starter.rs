//! A commented request to start from, made from the declarations of a workflow's fields.

use serde_json::{Value, json};

use super::common::Common;
use super::declaration::{Declaration, FieldDeclaration, without_links};
use super::declared::Declared;
use super::fields::Fields;
use super::form::Form;

const COLUMNS: usize = 100;

/// The lines of a valid request in YAML. What it needs has example values, and its other fields are commented out.
///
/// A list of steps gets one, for the first workflow of `all` that may be a step.
pub fn yaml(form: &Form, all: &[Form]) -> Vec<String> {
    let mut lines = comment(&form.own().doc);
    lines.push(format!("workflow: {}", form.name));
    for field in form.own().fields.iter().filter(|field| is_for_people(field)) {
        lines.push(String::new());
        lines.extend(comment(&field.doc));
        if field.holds_steps {
            lines.push(format!("{}:", field.name));
            lines.extend(all.iter().find(|form| form.may_be_step).into_iter().flat_map(step));
        } else {
            lines.push(needed(field, form.own()).unwrap_or_else(|| optional(field)));
        }
    }
    let common = Common::declaration().fields.iter().filter(|field| is_for_people(field) && !refuses(form, field.name));
    let names = Vec::from_iter(common.map(|field| field.name)).join(", ");
    lines.push(String::new());
    lines.extend(comment(&format!("These fields are common to requests, and the schema describes them: {names}.")));
    lines
}

/// By convention, the doc of a field that only stepback itself sets says so first.
fn is_for_people(field: &FieldDeclaration) -> bool {
    !field.doc.starts_with("Set by ")
}

/// Whether the workflow's own rules refuse a common field. If so, adding the field to a request adds a problem.
fn refuses(form: &Form, name: &'static str) -> bool {
    let problems = |request: &Value| {
        let mut fields = Fields::new(request).ok()?;
        fields.take(name);
        let own = form.read_own(&mut fields);
        fields.finish(own).err().map(|problems| problems.len())
    };
    problems(&json!({ name: true })) > problems(&json!({}))
}

/// The field with an example, if a request needs it, or needs one of a group in which it is the usual choice.
fn needed(field: &FieldDeclaration, object: &Declaration) -> Option<String> {
    let start = format!("{}: ", field.name);
    let choice = object.usual_choices.iter().find(|choice| choice.starts_with(&start)).map(ToString::to_string);
    // An example that closes the hint's code span goes on to other values.
    let example = field.example.filter(|_| field.is_required).and_then(|example| example.split('`').next());
    choice.or(example.map(|example| start + example))
}

fn optional(field: &FieldDeclaration) -> String {
    let inner = Declaration { fields: field.inner.clone(), ..Declaration::default() };
    let value = (field.default_text().or(field.example.map(str::to_owned)))
        .or(inner.fields.iter().any(|own| own.example.is_some()).then(|| inner.example()))
        .or((field.schema["type"][0] == "boolean").then(|| "true".to_owned()));
    format!("# {}: {}", field.name, value.unwrap_or_default()).trim_end().to_owned()
}

fn step(form: &Form) -> Vec<String> {
    let fields = form.own().fields.iter().filter_map(|field| needed(field, form.own()));
    let fields = [format!("workflow: {}", form.name)].into_iter().chain(fields).map(|line| format!("    {line}"));
    ["  - step: first".to_owned()].into_iter().chain(fields).collect()
}

fn comment(markdown: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in without_links(markdown).split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < COLUMNS) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("# {word}")),
        }
    }
    lines
}
