//! Sets or removes the `ExpiresBy` tag of something that stepback made earlier.

use aws_sdk_ec2::types::Tag;
use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Spec, Written};
use stepback_model::effect::Property;
use stepback_model::error::Result;
use stepback_model::op::{ExpiryTag, Operation};
use stepback_model::tags::EXPIRES;
use stepback_model::vocabulary::Vocabulary;

use crate::calls::{action_per_call, ec2};
use crate::iam;
use crate::property::{Attribute, Resource};
use crate::read::properties;

/// Sets or removes the tag `ExpiresBy`, provided that it is still `from`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetExpiryOp {
    pub resource: Resource,
    pub id: String,
    pub from: Option<ExpiryTag>,
    pub to: Option<ExpiryTag>,
}

impl Operation for SetExpiryOp {
    const NAME: &str = "SetExpiry";
}

action_per_call!(SetExpiryOp => Tag {
    /// Carries out an op that has a `to`.
    SetExpiry = Spec::new("SetExpiry", "Sets the tag `ExpiresBy`")
        .writes("ec2:CreateTags", &[iam::OWN_EXPIRY])
        .needs(&[properties::PERMISSIONS]);
    /// Carries out an op that has no `to`.
    RemoveExpiry = Spec::new("RemoveExpiry", "Removes the tag `ExpiresBy`")
        .writes("ec2:DeleteTags", &[iam::OWN_EXPIRY])
        .needs(&[properties::PERMISSIONS]);
});

async fn look(attempt: &Attempt<'_>, op: &SetExpiryOp) -> Result<Look<Tag>> {
    // An undo may belong to a later change, so it takes the date from the journal, not from its own start.
    let written = attempt.undone_entry().and_then(|entry| entry.effects.first()?.after.clone());
    let text = |tag: &ExpiryTag| match tag {
        ExpiryTag::Requested(expiry) => written.clone().unwrap_or_else(|| expiry.tag_value(attempt.change.started_at)),
        ExpiryTag::Text(text) => text.clone(),
    };
    let effect =
        Property::new(op.resource, &op.id, Attribute::Expiry).set(op.from.as_ref().map(text), op.to.as_ref().map(text));
    if effect.before == effect.after {
        return Ok(Look::Needless);
    }
    Ok(match properties::value(attempt.cx, &effect.property).await? {
        None if attempt.job.undoes.is_some() => Look::AlreadyApplied(vec![effect]),
        None => Look::Gone(op.id.clone()),
        Some(current) if current == effect.after => Look::AlreadyApplied(vec![effect]),
        Some(current) if current == effect.before => {
            Look::Due(Tag::builder().key(EXPIRES).set_value(effect.after.clone()).build(), Written::of([effect]))
        }
        Some(_) => Look::Drifted(format!("The {} has been changed", attempt.cx.workflows.describe(&effect.property))),
    })
}

async fn send(attempt: &Attempt<'_>, op: &SetExpiryOp, tag: Tag) -> Result<()> {
    match op.to {
        Some(_) => ec2(attempt.cx).create_tags().resources(&op.id).tags(tag).send().await.classify().map(drop),
        None => ec2(attempt.cx).delete_tags().resources(&op.id).tags(tag).send().await.classify().map(drop),
    }
}
