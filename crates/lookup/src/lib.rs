//! Finds out who owns a resource, where its own service does not say.

mod stacks;

pub use stacks::{STACK_PERMISSIONS, stack_owning, stacks_owning};
use stepback_aws::unless_code;
use stepback_core::Context;
use stepback_ledger::NO_TABLE;
use stepback_model::error::Result;
use stepback_model::tags::Marks;

/// Whether this installation made a resource. One without the tag `stepback:origin` counts only if its id is in the
/// journal of the change that its tags name.
pub async fn made_here(cx: &Context, id: &str, marks: &Marks) -> Result<bool> {
    let Some(change) = marks.change.as_deref().filter(|_| marks.origin.is_none()) else {
        return Ok(marks.made_here(&cx.settings.prefix));
    };
    let journal = unless_code(cx.ledger.journal(&change.into()).await, NO_TABLE)?;
    Ok(journal.is_some_and(|journal| journal.0.values().any(|entry| entry.receipt.id.as_deref() == Some(id))))
}
