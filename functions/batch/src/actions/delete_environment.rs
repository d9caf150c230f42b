//! Deletes a compute environment.

use serde::{Deserialize, Serialize};
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::effect::{AVAILABLE, Effect};
use stepback_model::error::Result;
use stepback_model::ids::StepKey;
use stepback_model::op::Operation;

use super::check_successor::is_proven;
use crate::api::batch;
use crate::errors::ClassifyByMessage;
use crate::facts::Status;
use crate::ids::EnvironmentName;
use crate::resource::Resource;
use crate::{iam, read};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteEnvironmentOp {
    pub environment: EnvironmentName,
    /// The step that was to create it. If somebody else has taken the name instead, their environment is left alone.
    pub made_by: Option<StepKey>,
    /// A step of [`CheckSuccessor`](super::CheckSuccessor). Unless that has found a job, the environment stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub if_proven_by: Option<StepKey>,
}

impl Operation for DeleteEnvironmentOp {
    const NAME: &'static str = "DeleteEnvironment";
    const IS_DELETION: bool = true;
}

pub struct DeleteEnvironment;

impl Write for DeleteEnvironment {
    const SPEC: Spec =
        Spec::new("DeleteEnvironment", "Deletes a compute environment that no queue uses and no job runs on")
            .writes("batch:DeleteComputeEnvironment", &[iam::ENVIRONMENTS.when(iam::UNPROTECTED)])
            .needs(&[read::PERMISSIONS, read::jobs::TASK_PERMISSIONS]);
    type Op = DeleteEnvironmentOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<()>> {
        if op.if_proven_by.as_ref().is_some_and(|check| !is_proven(attempt, check)) {
            return Ok(Look::Needless);
        }
        let (name, facts) = (&op.environment, read::everything(attempt.cx).await?);
        let effect = Effect::deleted(Resource::ComputeEnvironment, name, AVAILABLE);
        let found = facts.environment(name.as_str()).filter(|found| found.readiness.status != Status::Deleting);
        let Some(environment) = found.filter(|found| read::is_meant(attempt, op.made_by.as_ref(), &found.marks)) else {
            return Ok(Look::AlreadyApplied(vec![effect]));
        };
        attempt.check_deletable(name, &environment.marks)?;
        environment.check_settled()?;
        if let Some(queue) = facts.queues_of(name).next() {
            queue.check_settled()?;
            return Ok(Look::Drifted(format!("Queue `{}` uses `{name}`", queue.name)));
        }
        if environment.is_enabled() {
            return Ok(Look::Drifted(format!("`{name}` is enabled")));
        }
        read::jobs::check_drained(attempt.cx, environment).await?;
        Ok(Look::Due((), Written::of([effect])))
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), _: &mut Written) -> Result<()> {
        batch(attempt.cx).delete_compute_environment().compute_environment(&op.environment).send().await.accepted()
    }
}
