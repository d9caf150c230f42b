//! Deletes a job queue.

use serde::{Deserialize, Serialize};
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::effect::{AVAILABLE, Effect};
use stepback_model::error::Result;
use stepback_model::ids::StepKey;
use stepback_model::op::Operation;

use crate::api::batch;
use crate::errors::ClassifyByMessage;
use crate::ids::QueueName;
use crate::resource::Resource;
use crate::{iam, read};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteQueueOp {
    pub queue: QueueName,
    /// The step that was to create it. If somebody else has taken the name instead, their queue is left alone.
    pub made_by: Option<StepKey>,
}

impl Operation for DeleteQueueOp {
    const NAME: &'static str = "DeleteQueue";
}

/// Deletes a disabled queue. That ends its jobs, so it must have none, unless this change created it.
pub struct DeleteQueue;

impl Write for DeleteQueue {
    const SPEC: Spec =
        Spec::new("DeleteQueue", "Deletes a disabled job queue that has no jobs, or only this change's canary")
            .writes("batch:DeleteJobQueue", &[iam::QUEUES.when(iam::UNPROTECTED)])
            .needs(&[read::PERMISSIONS, read::jobs::PERMISSIONS]);
    type Op = DeleteQueueOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<()>> {
        let name = &op.queue;
        let effect = Effect::deleted(Resource::JobQueue, name, AVAILABLE);
        let Some(queue) = read::queue_to_change(attempt, name, op.made_by.as_ref()).await? else {
            return Ok(Look::AlreadyApplied(vec![effect]));
        };
        queue.check_settled()?;
        if queue.is_enabled() {
            return Ok(Look::Drifted(format!("Queue `{name}` is enabled")));
        }
        if op.made_by.is_none() {
            attempt.check_deletable(name, &queue.marks)?;
            let jobs = read::jobs::unfinished(attempt.cx, name).await?;
            if jobs.any() {
                return Ok(Look::Drifted(format!("Queue `{name}` has {jobs}, which deleting it would end")));
            }
        }
        Ok(Look::Due((), Written::of([effect])))
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), _: &mut Written) -> Result<()> {
        batch(attempt.cx).delete_job_queue().job_queue(&op.queue).send().await.accepted()
    }
}
