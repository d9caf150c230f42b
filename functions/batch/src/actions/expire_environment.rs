//! Sets and removes an environment's tag `ExpiresBy`, by which the janitor later deletes a replaced environment.

use serde::{Deserialize, Serialize};
use stepback_core::{Attempt, Condition, Look, Scope, Spec, Write, Written};
use stepback_model::effect::Property;
use stepback_model::error::Result;
use stepback_model::ids::StepKey;
use stepback_model::op::Operation;
use stepback_model::tags::EXPIRES;

use super::check_successor::{expiry, is_proven};
use crate::api::batch;
use crate::errors::ClassifyByMessage;
use crate::ids::EnvironmentName;
use crate::resource::{Attribute, Resource};
use crate::{iam, read};

const ONLY_THE_EXPIRY: Scope = iam::ENVIRONMENTS.when(Condition::TouchesOnlyTag(EXPIRES));

/// The input of both actions. A step and its undo have the same input, and the undo restores `earlier`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireEnvironment {
    pub environment: EnvironmentName,
    /// A step of [`CheckSuccessor`](super::CheckSuccessor). If that has kept the environment, the tag is set to
    /// [`KEPT_FOR`](super::KEPT_FOR) after the check. Otherwise it is left alone.
    pub checked_by: Option<StepKey>,
    /// The tag's new value, if there is no such step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// The tag's value when the plan was made.
    pub earlier: Option<String>,
}

impl Operation for ExpireEnvironment {
    const NAME: &'static str = "ExpireEnvironment";
}

/// The environment's ARN, and the tag's new value.
type Call = (String, Option<String>);

pub struct SetEnvironmentExpiry;

impl Write for SetEnvironmentExpiry {
    const SPEC: Spec = Spec::new("SetEnvironmentExpiry", "Sets the tag `ExpiresBy` of a replaced environment")
        .writes("batch:TagResource", &[ONLY_THE_EXPIRY])
        .needs(&[read::PERMISSIONS]);
    type Op = ExpireEnvironment;
    type Call = Call;

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<Call>> {
        look(attempt, op).await
    }

    async fn send(attempt: &Attempt<'_>, _: &Self::Op, (arn, value): Call, _: &mut Written) -> Result<()> {
        let call = batch(attempt.cx).tag_resource().resource_arn(arn);
        call.tags(EXPIRES, value.unwrap_or_default()).send().await.accepted()
    }
}

pub struct RemoveEnvironmentExpiry;

impl Write for RemoveEnvironmentExpiry {
    const SPEC: Spec = Spec::new("RemoveEnvironmentExpiry", "Removes the tag `ExpiresBy` from a replaced environment")
        .writes("batch:UntagResource", &[ONLY_THE_EXPIRY])
        .needs(&[read::PERMISSIONS]);
    type Op = ExpireEnvironment;
    type Call = Call;

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<Call>> {
        look(attempt, op).await
    }

    async fn send(attempt: &Attempt<'_>, _: &Self::Op, (arn, _): Call, _: &mut Written) -> Result<()> {
        batch(attempt.cx).untag_resource().resource_arn(arn).tag_keys(EXPIRES).send().await.accepted()
    }
}

async fn look(attempt: &Attempt<'_>, op: &ExpireEnvironment) -> Result<Look<Call>> {
    let new = match &op.checked_by {
        Some(step) => match attempt.journal.done(step).filter(|_| !is_proven(attempt, step)) {
            Some(check) => Some(expiry(check.at)),
            None => return Ok(Look::Needless),
        },
        None => op.to.clone(),
    };
    let (is_undo, earlier) = (attempt.job.undoes.is_some(), op.earlier.clone());
    let tag = Property::new(Resource::ComputeEnvironment, &op.environment, Attribute::Expiry);
    let effect = if is_undo { tag.set(new, earlier) } else { tag.set(earlier, new) };
    let Some(environment) = read::environment(attempt.cx, &op.environment).await? else {
        return Ok(Look::AlreadyApplied(Vec::new()));
    };
    let current = &environment.marks.expires;
    Ok(if *current == effect.after {
        Look::AlreadyApplied(vec![effect])
    } else if *current == effect.before {
        Look::Due((environment.arn, effect.after.clone()), Written::of([effect]))
    } else {
        // Somebody has chosen another expiry meanwhile. Their choice stays, and is no reason to fail.
        Look::AlreadyApplied(Vec::new())
    })
}
