//! Finds what a step has created, also when the reply to its call was lost.

use stepback_core::{Attempt, Look, Written};
use stepback_model::effect::{AVAILABLE, Effect, UNKNOWN_ID};
use stepback_model::error::Result;
use stepback_model::ids::StepKey;
use stepback_model::tags;

use crate::calls::required_id;
use crate::facts::Item;
use crate::property::Resource;
use crate::read::listing;

/// The `look` of a create that takes no token. After a lost reply, it searches for the resource by its tags.
pub async fn look(attempt: &Attempt<'_>, resource: Resource) -> Result<Look<()>> {
    if attempt.is_in_doubt()
        && let Some(item) = made_by(attempt, resource, &attempt.job.task.key).await?.first()
    {
        return Ok(Look::Made(made(resource, Some(&item.id))?));
    }
    Ok(Look::Due((), unanswered(resource)))
}

/// What the journal keeps of a create until its reply has come.
pub fn unanswered(resource: Resource) -> Written {
    Written::of([Effect::created(resource, UNKNOWN_ID, AVAILABLE)])
}

/// What the journal keeps of a create whose reply has this id.
pub fn made(resource: Resource, id: Option<&str>) -> Result<Written> {
    Ok(Written::made(Effect::created(resource, required_id(id)?, AVAILABLE)))
}

/// All resources of one type that carry the tags of `step`.
pub async fn made_by(attempt: &Attempt<'_>, resource: Resource, step: &StepKey) -> Result<Vec<Item>> {
    let mut found = listing::by_tag(attempt.cx, resource, tags::CHANGE, attempt.change.subject().as_str()).await?;
    found.retain(|item| attempt.made(step, &item.marks));
    Ok(found)
}

/// The id of the resource that `step` went on with. Any other that has its tags is a twin.
pub fn kept<'a>(attempt: &'a Attempt<'_>, step: &StepKey) -> Option<&'a str> {
    attempt.journal.done(step)?.receipt.id.as_deref()
}

/// Whether a call of `step` went unanswered, so that it may have made a twin.
pub fn may_have_twins(attempt: &Attempt<'_>, step: &StepKey) -> bool {
    attempt.journal.get(step).is_some_and(|entry| entry.unanswered > 0)
}

/// Whether an undo's reads may still miss what its step has created.
pub fn may_be_unseen(attempt: &Attempt<'_>) -> bool {
    attempt.undone_entry().is_some_and(|entry| !attempt.is_settled_since(entry.at))
}
