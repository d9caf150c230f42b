//! Enables, disables and deletes job queues.

use aws_sdk_batch::types::JqState;
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_model::batch::{Queue, Status, Switch};
use stepback_model::batch_op;
use stepback_model::effect::{AVAILABLE, Effect, Resource};
use stepback_model::error::Result;
use stepback_model::ids::{QueueName, StepKey};

use crate::api::batch;
use crate::errors::Accepted;
use crate::{iam, read};

pub struct SwitchQueue;
pub struct DeleteQueue;

/// Absent if it is gone, or going.
async fn standing_queue(turn: &Turn<'_>, name: &QueueName, made_by: Option<&StepKey>) -> Result<Option<Queue>> {
    Ok(read::queue(turn.cx, name)
        .await?
        .filter(|queue| queue.standing.status != Status::Deleting && read::is_meant(turn, made_by, &queue.standing)))
}

impl Write for SwitchQueue {
    const SPEC: Spec = Spec::new("SwitchQueue", "Enables or disables a job queue")
        .writes("batch:UpdateJobQueue", &[iam::QUEUES, iam::ENVIRONMENTS])
        .needs(&[read::PERMISSIONS]);
    type Op = batch_op::SwitchQueue;
    type Call = ();

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<()>> {
        let effect = Effect::switched(Resource::JobQueue, &op.queue, op.to);
        Ok(match standing_queue(turn, &op.queue, op.made_by.as_ref()).await? {
            None if op.to == Switch::Disabled && turn.job.undoes.is_some() => Look::Holds(Vec::new()),
            None => Look::Drifted(format!("Queue `{}` is gone", op.queue)),
            Some(queue) if queue.standing.state == op.to => Look::Holds(vec![effect]),
            Some(queue) => {
                read::check_settled(&op.queue, &queue.standing).map(|()| Look::Due((), Record::of([effect])))?
            }
        })
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), _: &mut Record) -> Result<()> {
        let call =
            batch(turn.cx).update_job_queue().job_queue(&op.queue).state(JqState::from(op.to.to_string().as_str()));
        call.send().await.accepted()
    }
}

impl Write for DeleteQueue {
    const SPEC: Spec =
        Spec::new("DeleteQueue", "Deletes a disabled job queue that has no jobs, or only this change's canary")
            .writes("batch:DeleteJobQueue", &[iam::QUEUES.when(iam::UNPROTECTED)])
            .needs(&[read::PERMISSIONS, read::JOB_PERMISSIONS]);
    type Op = batch_op::DeleteQueue;
    type Call = ();

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<()>> {
        let (name, effect) = (&op.queue, Effect::deleted(Resource::JobQueue, &op.queue, AVAILABLE));
        let Some(queue) = standing_queue(turn, name, op.made_by.as_ref()).await? else {
            return Ok(Look::Holds(vec![effect]));
        };
        read::check_settled(name, &queue.standing)?;
        if queue.standing.state == Switch::Enabled {
            return Ok(Look::Drifted(format!("Queue `{name}` is enabled")));
        } else if op.made_by.is_none() {
            turn.check_deletable(name, &queue.standing.marks)?;
            let jobs = read::jobs(turn.cx, name).await?;
            if jobs.running + jobs.waiting > 0 {
                return Ok(Look::Drifted(format!("Queue `{name}` has {jobs}, which deleting it would end")));
            }
        }
        Ok(Look::Due((), Record::of([effect])))
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), _: &mut Record) -> Result<()> {
        batch(turn.cx).delete_job_queue().job_queue(&op.queue).send().await.accepted()
    }
}
