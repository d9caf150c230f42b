//! The checks of a transaction's steps.
//!
//! In a step's checks, `${outputs.x}` is an output of that step, and so is left for the step's own change to fill in.
//! The transaction's `verify` runs as part of its last step, which is the only one that may be irreversible.

use serde_json::{Map, Value, json};
use stepback_lifecycle::checks::line;
use stepback_model::checks::Checks;
use stepback_model::placeholders::{Placeholder, fill};
use stepback_model::plan::{PlanView, StepView};
use stepback_model::request::{Check, Request, entries};

/// A step's fields with their placeholders resolved, and for the last step with the transaction's `verify`.
pub fn fill_step(
    name: &str,
    fields: &Map<String, Value>,
    whole: &Request,
    resolve: &mut impl FnMut(&Placeholder) -> Result<Value, String>,
) -> Result<Value, String> {
    let mut document = Value::from(Map::new());
    for (field, value) in fields {
        document[field] = match field.as_str() {
            "require" | "verify" => fill(value, &mut |placeholder| match placeholder.step == Check::OUTPUTS {
                true => Ok(own_output(&placeholder.path)),
                false => resolve(placeholder).map(|value| escaped(&value, "${")),
            })?,
            _ => fill(value, resolve)?,
        };
    }
    let is_last =
        whole.fields.get("steps").and_then(|steps| entries(steps).last()).is_some_and(|last| last["step"] == name);
    // A blank `verify` of the step's own is left as it is, to be refused.
    let own = document.get("verify").map(entries);
    if is_last && !whole.common.verify.is_empty() && !matches!(own, Some([] | [Value::Null])) {
        // Filling takes one `$` off each `$${`, and the step's change takes off another.
        let of_whole = fill(&escaped(&json!(whole.common.verify), "$${"), &mut |placeholder| match placeholder
            .path
            .split_first()
        {
            Some((step, path)) if step == name && !path.is_empty() => Ok(own_output(path)),
            Some((step, path)) if !path.is_empty() => {
                resolve(&Placeholder { step: step.clone(), path: path.to_vec() }).map(|value| escaped(&value, "${"))
            }
            _ => Err(format!("`{placeholder}` must name a step and its output, as in `${{outputs.{name}.public_ip}}`")),
        })?;
        document["verify"] = [own.unwrap_or_default(), entries(&of_whole)].concat().into();
    }
    Ok(document)
}

fn own_output(path: &[String]) -> Value {
    format!("${{{}.{}}}", Check::OUTPUTS, path.join(".")).into()
}

/// Puts a `$` before each `opening` in the texts of `value`, so that the next filling reads it as text.
fn escaped(value: &Value, opening: &str) -> Value {
    match value {
        Value::String(text) => text.replace(opening, &format!("${opening}")).into(),
        Value::Array(items) => items.iter().map(|item| escaped(item, opening)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), escaped(field, opening))).collect(),
        other => other.clone(),
    }
}

/// The line for the transaction's `verify`, where its last step has no plan yet that would show it.
pub fn line_of_whole(whole: &Request) -> Option<StepView> {
    line(&Checks::after_writes(&whole.common.verify))
}

/// Shows the checks of a step that has nothing to do. By itself it would run none, but as a step it does.
pub fn show_if_idle(plan: &mut PlanView, step: &Request) {
    if plan.steps.is_empty() {
        let require = Checks { checks: step.common.require.clone(), before_writes: Some([].into()) };
        plan.steps.extend([require, Checks::after_writes(&step.common.verify)].iter().filter_map(line));
    }
}
