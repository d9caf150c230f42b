//! The calls that start an operation on a stack directly.

use serde_json::json;

use super::blueprint::Blueprint;
use super::preview::preview;
use super::run::{self, Run};
use super::settings::{AUTO_EXPAND, check_updatable, check_update, lacking};
use super::{Call, invalid};
use crate::http::{Answer, Rejection};
use crate::resources::stacks::{Settings, StackStatus};

/// A call that makes no change set must acknowledge the template's transform.
fn check_transforms(settings: &Settings) -> Answer<()> {
    let is_allowed = settings.template.transforms().is_empty() || settings.capabilities.contains(AUTO_EXPAND);
    is_allowed.then_some(()).ok_or_else(|| lacking(format!("Requires capabilities : [{AUTO_EXPAND}]")))
}

pub fn create(call: &mut Call<'_>) -> Answer {
    let (name, settings) = (call.new_name("StackName")?, call.settings(None)?);
    check_transforms(&settings)?;
    if call.stack().is_ok() {
        return Err(Rejection::new("AlreadyExistsException", format!("Stack [{name}] already exists")));
    }
    let id = run::new_stack_id(call.world, name);
    Blueprint::new(&call.world.account, &id, &settings).map_err(invalid)?;
    let operation = call.operation(&id)?;
    run::create(call.world, &id, None, settings, operation);
    Ok(json!({ "StackId": id }))
}

pub fn update(call: &mut Call<'_>) -> Answer {
    let ((id, stack), account) = (call.stack()?, &call.world.account);
    let (id, operation) = (id.clone(), call.operation(id)?);
    check_updatable(&id, stack).map_err(invalid)?;
    let settings = call.settings(Some(&stack.settings))?;
    check_transforms(&settings)?;
    check_update(account, &id, stack, &settings).map_err(invalid)?;
    let preview = preview(account, &id, settings, None).map_err(invalid)?;
    if preview.is_empty {
        return Err(invalid("No updates are to be performed."));
    }
    Run::on(call.world, &id, |run| run.update(preview.settings, operation));
    Ok(json!({ "StackId": id }))
}

/// A stack that does not exist counts as deleted.
pub fn delete(call: &mut Call<'_>) -> Answer {
    call.required("StackName")?;
    let Ok((id, stack)) = call.stack() else { return Ok(json!({})) };
    let status = stack.status;
    if status.is_in_progress() && !matches!(status, StackStatus::CreateInProgress | StackStatus::DeleteInProgress) {
        return Err(invalid(format!("Stack [{}] cannot be deleted while in status {status}", stack.name)));
    }
    let (id, token) = (id.clone(), call.operation(id)?.token);
    Run::on(call.world, &id, |run| run.delete(token));
    Ok(json!({}))
}
