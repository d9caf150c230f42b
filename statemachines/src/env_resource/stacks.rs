//! What a request does not say, and has to be read from the resource's own stack or from the shared one.

use stepback_cloudformation::custom_resource::Event;
use stepback_cloudformation::{Claims, read};
use stepback_core::Context;
use stepback_model::error::Result;

use super::properties;

/// Whether the resource has a claim in the environment that it names. Gives nothing if that cannot be read.
pub async fn has_claim(cx: &Context, event: &Event) -> Result<Option<bool>> {
    match read_claim(cx, event).await {
        Err(error) if error.is_transient() => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

async fn read_claim(cx: &Context, event: &Event) -> Result<bool> {
    let Some(name) = properties::environment(&event.resource_properties) else { return Ok(false) };
    let Some(stack) = read::stack(cx, &name).await? else { return Ok(false) };
    Ok(Claims::read(&cx.ledger, stack.id.as_str()).await?.by_holder.contains_key(&event.holder()))
}

/// Whether the resource's stack, or the stack that it is nested in, is rolling back. If that cannot be read, it
/// counts as a rollback, because a rollback removes fewer entries.
pub async fn is_rolling_back(cx: &Context, event: &Event) -> Result<bool> {
    let mut next = Some(event.stack_id.clone());
    while let Some(name) = next.take() {
        let stack = match read::stack(cx, &name).await {
            Ok(Some(stack)) => stack,
            Err(error) if error.is_transient() => return Err(error),
            _ => return Ok(true),
        };
        // With `--on-failure DELETE`, a stack rolls back by being deleted. So does a nested stack.
        if stack.status.contains("ROLLBACK") || stack.reason.contains("failed to create") {
            return Ok(true);
        }
        next = stack.root.filter(|root| *root != name);
    }
    Ok(false)
}
