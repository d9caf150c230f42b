//! Enables or disables a job queue.

use aws_sdk_batch::types::JqState;
use serde::{Deserialize, Serialize};
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::error::Result;
use stepback_model::ids::StepKey;
use stepback_model::op::Operation;

use crate::api::batch;
use crate::errors::ClassifyByMessage;
use crate::facts::State;
use crate::ids::QueueName;
use crate::resource::Resource;
use crate::{iam, read};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SwitchQueueOp {
    pub queue: QueueName,
    pub to: State,
    /// The step that was to create it. If somebody else has taken the name instead, their queue is left alone.
    pub made_by: Option<StepKey>,
}

impl Operation for SwitchQueueOp {
    const NAME: &'static str = "SwitchQueue";
}

/// Enables or disables a queue. A disabled queue takes no submissions, but still runs the jobs that it has.
pub struct SwitchQueue;

impl Write for SwitchQueue {
    const SPEC: Spec = Spec::new("SwitchQueue", "Enables or disables a job queue")
        .writes("batch:UpdateJobQueue", &[iam::QUEUES, iam::ENVIRONMENTS])
        .needs(&[read::PERMISSIONS]);
    type Op = SwitchQueueOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<()>> {
        let effect = op.to.effect_on(Resource::JobQueue, &op.queue);
        Ok(match read::queue_to_change(attempt, &op.queue, op.made_by.as_ref()).await? {
            None if op.to == State::Disabled && attempt.job.undoes.is_some() => Look::AlreadyApplied(Vec::new()),
            None => Look::Drifted(format!("Queue `{}` is gone", op.queue)),
            Some(queue) if queue.readiness.state == op.to => Look::AlreadyApplied(vec![effect]),
            Some(queue) => {
                queue.check_settled()?;
                Look::Due((), Written::of([effect]))
            }
        })
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), _: &mut Written) -> Result<()> {
        let call = batch(attempt.cx).update_job_queue().job_queue(&op.queue);
        call.state(JqState::from(op.to.to_string().as_str())).send().await.accepted()
    }
}
