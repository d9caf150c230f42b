//! Sets or removes the `ExpiresBy` tag of something that stepback made earlier.

use aws_sdk_ec2::types::Tag;
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{Attribute, Slot};
use stepback_model::error::Result;
use stepback_model::op::{self, ExpiryTag};
use stepback_model::tags::EXPIRES;

use crate::read::slots;
use crate::{ec2, iam};

pub struct SetExpiry;
pub struct RemoveExpiry;

impl Write for SetExpiry {
    const SPEC: Spec = Spec::new("SetExpiry", "Sets the tag `ExpiresBy`")
        .writes("ec2:CreateTags", &[iam::OWN_EXPIRY])
        .needs(&[slots::PERMISSIONS]);
    type Op = op::SetExpiry;
    type Call = Tag;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<Tag>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, tag: Tag, _: &mut Record) -> Result<()> {
        ec2(turn.cx).create_tags().resources(&op.id).tags(tag).send().await.classify().map(drop)
    }
}

impl Write for RemoveExpiry {
    const SPEC: Spec = Spec::new("RemoveExpiry", "Removes the tag `ExpiresBy`")
        .writes("ec2:DeleteTags", &[iam::OWN_EXPIRY])
        .needs(&[slots::PERMISSIONS]);
    type Op = op::SetExpiry;
    type Call = Tag;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<Tag>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, tag: Tag, _: &mut Record) -> Result<()> {
        ec2(turn.cx).delete_tags().resources(&op.id).tags(tag).send().await.classify().map(drop)
    }
}

async fn look(turn: &Turn<'_>, op: &op::SetExpiry) -> Result<Look<Tag>> {
    // An undo may belong to a later change, so it takes the date from the journal, not from its own start.
    let written = turn.undone_entry().and_then(|entry| entry.effects.first()?.after.clone());
    let text = |tag: &ExpiryTag| match tag {
        ExpiryTag::Requested(expiry) => written.clone().unwrap_or_else(|| expiry.tag_value(turn.change.started_at)),
        ExpiryTag::Text(text) => text.clone(),
    };
    let effect =
        Slot::new(op.resource, &op.id, Attribute::Expiry).set(op.from.as_ref().map(text), op.to.as_ref().map(text));
    if effect.before == effect.after {
        return Ok(Look::Needless);
    }
    Ok(match effect.slot.read(&slots::observe(turn.cx, &[&effect.slot]).await?) {
        None if turn.job.undoes.is_some() => Look::Holds(vec![effect]),
        None => Look::Gone(op.id.clone()),
        Some(current) if current == effect.after => Look::Holds(vec![effect]),
        Some(current) if current == effect.before => {
            Look::Due(Tag::builder().key(EXPIRES).set_value(effect.after.clone()).build(), Record::of([effect]))
        }
        Some(_) => Look::Drifted(format!("The {} has been changed", effect.slot)),
    })
}
