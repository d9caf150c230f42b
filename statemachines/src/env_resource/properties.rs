//! Turns the custom resource's properties into a request for `env-join` or `env-leave`.

use serde_json::{Map, Value, json};
use stepback_cloudformation::custom_resource::{Event, RequestType};
use stepback_cloudformation::{ALIASES, Claim, StackName};
use stepback_core::{Workflow, Workflows};
use stepback_model::error::Error;
use stepback_model::ids::WorkflowName;
use stepback_model::request::{Origin, Request, Trigger, invalid};
use stepback_model::text::{listed, nearest, shortened};
use stepback_model::time::Seconds;

use crate::env_join::EnvJoin;
use crate::env_leave::EnvLeave;

/// Each property, with the field of `env-join` that it sets.
const PROPERTIES: [(&str, Option<&str>); 13] = [
    ("Stack", Some("stack")),
    ("Workload", Some("workload")),
    ("Uses", Some("uses")),
    ("Outputs", Some("outputs")),
    ("Aliases", Some("aliases")),
    ("MinVersion", Some("min_version")),
    ("Accept", Some("accept")),
    ("Revision", None),
    // The next three are Copilot's names. Like `Revision`, `EnvVersion` only serves to cause an Update.
    ("EnvStack", Some("stack")),
    ("Parameters", Some("uses")),
    ("EnvVersion", None),
    ("ServiceToken", None),
    ("ServiceTimeout", None),
];
const MOST_UNKNOWN_NAMED: usize = 5;

/// The workflow that serves the event.
pub fn workflow(event: &Event) -> WorkflowName {
    if event.request_type == RequestType::Delete { EnvLeave::NAME } else { EnvJoin::NAME }.into()
}

/// The shared stack that these properties name.
pub fn environment(properties: &Value) -> Option<StackName> {
    let mut names = ["Stack", "EnvStack"].iter().filter_map(|name| properties[name].as_str());
    names.find(|name| !name.is_empty())?.trim().parse().ok()
}

/// The request that serves the event, or every problem with its properties. `timeout` is the change's.
pub fn request(
    event: &Event,
    is_rollback: bool,
    timeout: Seconds,
    workflows: &Workflows,
) -> Result<Request, Vec<Error>> {
    let is_delete = event.request_type == RequestType::Delete;
    let is_wanted = |field: &str| match field {
        "stack" | "workload" | "accept" => true,
        // A rollback must not fail because the environment has been downgraded in the meantime.
        "min_version" if is_rollback => false,
        _ => !is_delete,
    };
    let (mut fields, mut problems) = (Map::new(), Vec::new());
    for (name, field) in with_fields().filter(|(_, field)| is_wanted(field)) {
        let Some(value) = event.resource_properties.get(name).and_then(|value| meant(name, value)) else { continue };
        if fields.insert(field.to_owned(), value).is_some() {
            let message = format!("`{name}` is another name for `{field}`, and both are set");
            problems.push(in_terms_of_properties(invalid(message, "Keep one of them")));
        }
    }
    let claim = Claim { holder: event.holder(), rollback: is_rollback, request: Some(event.id()) };
    let added = [
        ("workflow", json!(workflow(event))),
        ("id", json!(event.id())),
        ("timeout", json!(timeout)),
        ("claim", json!(claim)),
    ];
    fields.extend(added.map(|(name, value)| (name.to_owned(), value)));
    problems.extend(unknown(&event.resource_properties).filter(|_| !is_delete));
    let resource = format!("{:.128}/{:.255}", event.stack_id.short(), event.logical_resource_id);
    match workflows.request(&Origin::trigger(Trigger::Stack, resource).sign(fields.into())) {
        Ok(request) if problems.is_empty() => return Ok(request),
        Ok(_) => {}
        Err(more) => problems.extend(more.into_iter().map(in_terms_of_properties)),
    }
    Err(problems)
}

/// Each property that sets a field, with that field.
fn with_fields() -> impl Iterator<Item = (&'static str, &'static str)> {
    PROPERTIES.into_iter().filter_map(|(property, field)| Some((property, field?)))
}

fn unknown(properties: &Value) -> impl Iterator<Item = Error> {
    let known = PROPERTIES.map(|(name, _)| name);
    let names = properties.as_object().into_iter().flat_map(Map::keys);
    names.filter(move |name| !known.contains(&name.as_str())).take(MOST_UNKNOWN_NAMED).map(move |name| {
        let hint = match nearest(name, known) {
            Some(meant) => format!("Did you mean `{meant}`?"),
            None => format!("The properties are {}", listed(known)),
        };
        invalid(format!("Unknown property `{}`", shortened(name, 60)), hint)
    })
}

/// A property's value without the parts that mean nothing. A template says "none" with `!Ref` of an empty parameter.
fn meant(property: &str, value: &Value) -> Option<Value> {
    let counts = |item: &&Value| match (property, item.as_str()) {
        (_, Some("")) | ("Uses", Some(ALIASES)) => false,
        // Copilot's controller ignores any other name.
        ("Parameters", Some(name)) => name.ends_with("Workloads"),
        _ => true,
    };
    match value {
        Value::Array(items) => Some(items.iter().filter(counts).cloned().collect()),
        one => Some(one).filter(counts).cloned(),
    }
}

/// The same error, naming the properties that the template has instead of the request's fields.
fn in_terms_of_properties(mut error: Error) -> Error {
    for (property, field) in with_fields() {
        for text in [&mut error.message, &mut error.hint] {
            for end in ["`", "[", ":"] {
                *text = text.replace(&format!("`{field}{end}"), &format!("`{property}{end}"));
            }
        }
    }
    error
}
