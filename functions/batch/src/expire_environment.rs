//! Tags a replaced environment that is kept, so that the janitor deletes it later, and takes that tag back.

use stepback_action::{Condition, Look, Record, Scope, Spec, Turn, Write};
use stepback_model::batch_op;
use stepback_model::effect::{Attribute, Resource, Slot};
use stepback_model::error::Result;
use stepback_model::tags::EXPIRES;

use crate::api::batch;
use crate::check_successor::{expiry, is_proven};
use crate::errors::Accepted;
use crate::{iam, read};

const EXPIRY: Scope = iam::ENVIRONMENTS.when(Condition::TouchesOnlyTag(stepback_model::tags::EXPIRES));

pub struct SetEnvironmentExpiry;
pub struct RemoveEnvironmentExpiry;

/// The environment's ARN, and the tag's new value.
type Call = (String, Option<String>);

impl Write for SetEnvironmentExpiry {
    const SPEC: Spec = Spec::new("SetEnvironmentExpiry", "Sets the tag `ExpiresBy` of a replaced environment")
        .writes("batch:TagResource", &[EXPIRY])
        .needs(&[read::PERMISSIONS]);
    type Op = batch_op::ExpireEnvironment;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<Call>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, _: &Self::Op, (arn, value): Call, _: &mut Record) -> Result<()> {
        batch(turn.cx).tag_resource().resource_arn(arn).tags(EXPIRES, value.unwrap_or_default()).send().await.accepted()
    }
}

impl Write for RemoveEnvironmentExpiry {
    const SPEC: Spec = Spec::new("RemoveEnvironmentExpiry", "Removes the tag `ExpiresBy` from a replaced environment")
        .writes("batch:UntagResource", &[EXPIRY])
        .needs(&[read::PERMISSIONS]);
    type Op = batch_op::ExpireEnvironment;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<Call>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, _: &Self::Op, (arn, _): Call, _: &mut Record) -> Result<()> {
        batch(turn.cx).untag_resource().resource_arn(arn).tag_keys(EXPIRES).send().await.accepted()
    }
}

async fn look(turn: &Turn<'_>, op: &batch_op::ExpireEnvironment) -> Result<Look<Call>> {
    let new = match &op.checked_by {
        Some(step) => match turn.journal.done(step).filter(|_| !is_proven(turn, step)) {
            Some(check) => Some(expiry(check.at)),
            None => return Ok(Look::Needless),
        },
        None => op.to.clone(),
    };
    let (is_undo, earlier) = (turn.job.undoes.is_some(), op.earlier.clone());
    let slot = Slot::new(Resource::ComputeEnvironment, &op.environment, Attribute::Expiry);
    let effect = if is_undo { slot.set(new, earlier) } else { slot.set(earlier, new) };
    let Some(environment) = read::environment(turn.cx, &op.environment).await? else {
        return Ok(Look::Holds(Vec::new()));
    };
    let current = &environment.standing.marks.expires;
    Ok(if *current == effect.after {
        Look::Holds(vec![effect])
    } else if *current == effect.before {
        Look::Due((environment.arn, effect.after.clone()), Record::of([effect]))
    } else {
        // Somebody has chosen another expiry meanwhile. That stands, and is no reason to fail.
        Look::Holds(Vec::new())
    })
}
