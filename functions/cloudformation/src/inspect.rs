//! Reads a shared stack, its template and the claims on it, once the change holds the stack's lock.

use aws_sdk_cloudformation::types::TemplateStage;
use stepback_aws::unless_code;
use stepback_core::Context;
use stepback_ledger::NO_TABLE;
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::plan::Plan;

use crate::actions::UpdateStackOp;
use crate::claims::{Claims, ClaimsUpdate};
use crate::facts::{Output, StackFacts};
use crate::lists::Parameters;
use crate::planned_edit::PlannedEdit;
use crate::query::Query;
use crate::read;

/// Gives nothing if there is no such stack.
pub async fn inspect(cx: &Context, change: &Change, query: &Query) -> Result<Option<StackFacts>> {
    let Some(stack) = read::settled_stack(cx, change, &query.stack).await? else { return Ok(None) };
    let template = read::template(cx, &stack.id, TemplateStage::Original).await?;
    let claims = unless_code(Claims::read(&cx.ledger, stack.id.as_str()).await, NO_TABLE)?.unwrap_or_default();

    // Any other parameter may be confidential, so it stays out of the execution's history.
    let (mut lists, wanted, claimed) = (stack.parameters.clone(), query.wanted(), claims.parameters());
    lists.0.retain(|name, _| {
        Parameters::is_list(name) || claimed.contains(name) || wanted.iter().any(|entry| entry.parameter == *name)
    });
    let mut planned = match &change.undoes {
        Some(subject) => plan_undo(&cx.ledger.plan(subject).await?, &claims, &stack.parameters)?,
        None => PlannedEdit::new(query, &claims, &lists),
    };
    (planned.claims.stack, planned.claims.version) = (stack.id.to_string(), template.version());
    let output = |name: &String| Output {
        value: stack.outputs.get(name).cloned(),
        is_declared: template.declares_output(name),
        depends_on: template.behind_output(name),
    };
    Ok(Some(StackFacts {
        parameters: lists,
        outputs: query.outputs.iter().map(|name| (name.clone(), output(name))).collect(),
        version: template.version(),
        highest_version: claims.highest_version.clone(),
        has_language_extensions: template.has_transform("AWS::LanguageExtensions"),
        planned,
        ..StackFacts::from(&stack)
    }))
}

/// What undoing `plan` would edit now.
fn plan_undo(plan: &Plan, claims: &Claims, parameters: &Parameters) -> Result<PlannedEdit> {
    let undo = plan.steps.iter().flat_map(|step| &step.undo).find_map(|undo| undo.op.get::<UpdateStackOp>());
    let Some((undo, update)) = undo.zip(ClaimsUpdate::of(plan)?) else { return Ok(PlannedEdit::default()) };
    Ok(PlannedEdit::for_undo(parameters.lacking(&undo.edit), &update, claims))
}
