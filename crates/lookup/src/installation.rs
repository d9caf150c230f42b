//! Whether this installation made a resource.

use stepback_aws::unless_code;
use stepback_core::Context;
use stepback_ledger::NO_TABLE;
use stepback_model::error::Result;
use stepback_model::tags::Marks;

/// A resource without `stepback:origin` counts only if the journal of the change that it names has its id.
pub async fn made_here(cx: &Context, id: &str, marks: &Marks) -> Result<bool> {
    let Some(change) = marks.change.as_deref().filter(|_| marks.origin.is_none()) else {
        return Ok(marks.made_here(&cx.settings.prefix));
    };
    let journal = unless_code(cx.ledger.journal(&change.into()).await, NO_TABLE)?;
    Ok(journal.is_some_and(|journal| journal.0.values().any(|entry| entry.receipt.id.as_deref() == Some(id))))
}
