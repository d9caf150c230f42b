//! Gives a new expiry to what stepback made in EC2 earlier, when a request is sent again with `expires`.

use std::fmt::Display;

use stepback_core::{Draft, Machine, Stage, each, one};
use stepback_ec2::Resource;
use stepback_ec2::actions::{RemoveExpiry, SetExpiry, SetExpiryOp};
use stepback_ec2::facts::Facts;
use stepback_model::op::ExpiryTag;
use stepback_model::tags::Marks;

/// The stage that sets the tag `ExpiresBy`. Its first undo restores the old value, and its second removes the tag.
pub struct ExpiryStage(Stage<SetExpiryOp, (Stage<SetExpiryOp>, Stage<SetExpiryOp>)>);

impl ExpiryStage {
    /// Adds the stage to a machine whose plans renew one resource at most.
    pub fn for_one(machine: &mut Machine) -> Self {
        let undos = (one::<SetExpiry>("UndoSetExpiry"), one::<RemoveExpiry>("RemoveExpiry"));
        Self(machine.reversible(one::<SetExpiry>("SetExpiry"), undos))
    }

    /// Adds the stage to a machine whose plans may renew several resources.
    pub fn for_each(machine: &mut Machine) -> Self {
        let undos = (each::<SetExpiry>("UndoSetExpiry"), each::<RemoveExpiry>("RemoveExpiry"));
        Self(machine.reversible(each::<SetExpiry>("SetExpiry"), undos))
    }

    /// Declares that the result relies on an existing resource. If stepback made it, it gets the request's expiry.
    pub fn keep(&self, draft: &mut Draft<'_, Facts>, resource: Resource, id: impl Display, marks: &Marks) {
        let (Self(stage), id) = (self, id.to_string());
        draft.uses(&id);
        let Some(expiry) = draft.common.expires.filter(|_| marks.made_by_stepback()) else { return };
        let is_planned = draft.plan.steps.iter().any(|step| *step.key() == stage.key(Some(&id)));
        if is_planned || marks.expires == Some(expiry.to_string()) {
            return;
        }
        let (old, new) = (marks.expires.clone().map(ExpiryTag::Text), Some(ExpiryTag::Requested(expiry)));
        let (restore, remove) = stage.undo;
        let undo = if old.is_some() { restore } else { remove };
        let set = |from, to| SetExpiryOp { resource, id: id.clone(), from, to };
        let summary = format!("Let `{id}` expire {}", expiry.phrase());
        let step = stage.step(Some(&id), summary, set(old.clone(), new.clone()));
        draft.add(step.undone_by(undo, format!("Give `{id}` its earlier expiry back"), set(new, old)));
    }
}
