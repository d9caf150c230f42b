//! What a transaction can tell of a user's step before the outputs that it uses are known.

use serde_json::{Value, json};
use stepback_calls::{BAD_PARAMETERS, is_refusal};
use stepback_core::{Workflow, Workflows};
use stepback_model::error::Error;
use stepback_model::request::Request;

use super::fields::TransactionStep;
use crate::call::Call;

/// The step's call and its undo, with each placeholder left as text. Planning that request shows before any write
/// whether their targets may be called. There is none for another workflow, or if a placeholder names a target.
pub fn stand_in(step: &TransactionStep, whole: &Request, workflows: &Workflows) -> Option<Request> {
    let mut bare = Some(step).filter(|step| step.workflow == Call::NAME)?.clone();
    bare.fields.retain(|name, value| match name.as_str() {
        "function" | "state_machine" | "automation" | "input" | "undo" => true,
        "locks" => !value.to_string().contains("${"),
        _ => false,
    });
    let mut whole = whole.clone();
    whole.common.verify.clear();
    bare.request(&whole, workflows, |placeholder| Ok(json!(placeholder.to_string()))).ok()
}

/// Whether this reason to refuse a step will still hold when the earlier steps have run.
pub fn is_lasting(step: &TransactionStep, reason: &Error) -> bool {
    let inputs = [step.fields.get("input"), step.fields.get("undo").map(|undo| &undo["input"])];
    let has_unknown_input = inputs.into_iter().flatten().any(Value::is_string);
    // A reason that quotes a placeholder is about its stand-in, as with a role that an earlier step supplies.
    is_refusal(reason) && !reason.message.contains("${") && !(has_unknown_input && reason.code == BAD_PARAMETERS)
}
