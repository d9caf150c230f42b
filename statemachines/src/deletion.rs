//! The extra checks of a deletion that the janitor has asked for. None of them refuses anybody else's request.
//!
//! Time passes between the janitor's decision and the change that deletes. So the change checks again, under its
//! locks, that the resource has still expired and is still idle.

use std::fmt::Display;

use stepback_core::Draft;
use stepback_model::tags::Marks;

const HINT: &str = "Nothing to do: the janitor looks at it again in its next run";

/// Refuses to delete a resource whose tag `ExpiresBy` is no longer what the janitor saw.
pub fn check_expiry_unchanged<F>(draft: &mut Draft<'_, F>, id: impl Display, marks: &Marks) {
    let tag = marks.expires_by();
    if draft.common.sweep.as_ref().is_some_and(|seen| seen.expires_by != tag) {
        let now = tag.map_or("has lost its `ExpiresBy`".to_owned(), |tag| format!("now has `ExpiresBy: {tag}`"));
        draft.refuse("ExpiryChanged", format!("`{id}` {now}"), HINT);
    }
}

/// Refuses the deletion if the tags of a resource that it affects ask for that resource to stay.
pub fn check_expired<F>(draft: &mut Draft<'_, F>, id: impl Display, marks: &Marks) {
    if let (Some(_), Err(why)) = (&draft.common.sweep, marks.check_expired(draft.context.now)) {
        draft.refuse("NotExpired", format!("`{id}` {why}"), HINT);
    }
}

/// Refuses to take a resource away from its `user`, even where the workflow could do so for a person.
pub fn check_idle<F>(draft: &mut Draft<'_, F>, id: impl Display, user: Option<impl Display>) {
    if let (Some(_), Some(user)) = (&draft.common.sweep, user) {
        draft.refuse("InUse", format!("`{id}` is in use by {user}"), HINT);
    }
}
