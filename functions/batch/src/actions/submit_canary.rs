//! Submits the job that tries a new environment out.

use aws_sdk_batch::types::JobStatus;
use serde::{Deserialize, Serialize};
use stepback_aws::present;
use stepback_core::{ArnList, Attempt, Look, Scope, Spec, Write, Written};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::op::Operation;

use crate::api::batch;
use crate::errors::ClassifyByMessage;
use crate::ids::QueueName;
use crate::{iam, read};

const JOBS: Scope = Scope::of("batch", &["job/*"]);
const RUNNABLE_JOB_DEFINITIONS: ArnList =
    ArnList { parameter: "RunnableJobDefinitions", what: "the job definitions that a change may run" };

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SubmitCanaryOp {
    pub queue: QueueName,
    pub job_definition: String,
}

impl Operation for SubmitCanaryOp {
    const NAME: &'static str = "SubmitCanary";
}

pub struct SubmitCanary;

impl Write for SubmitCanary {
    const SPEC: Spec = Spec::new("SubmitCanary", "Submits the canary job, or adopts the one whose reply was lost")
        .writes("batch:SubmitJob", &[iam::CANARY_QUEUES, JOBS, RUNNABLE_JOB_DEFINITIONS.scope()])
        .needs(&[read::jobs::PERMISSIONS]);
    const NOT_IDEMPOTENT: bool = true;
    type Op = SubmitCanaryOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<()>> {
        if attempt.is_in_doubt() {
            // Nobody else uses this queue, so any job in it is the one whose reply was lost.
            for status in read::jobs::UNFINISHED.into_iter().chain([JobStatus::Succeeded, JobStatus::Failed]) {
                let jobs = read::jobs::first_page(attempt.cx, &op.queue, status).await?;
                if let Some(written) = jobs.first().and_then(|job| submitted(job.job_id())) {
                    return Ok(Look::Made(written));
                }
            }
        }
        Ok(Look::Due((), Written::default()))
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), written: &mut Written) -> Result<()> {
        let call = batch(attempt.cx).submit_job().job_name(&op.queue).job_queue(&op.queue);
        let reply = call.job_definition(&op.job_definition).send().await.classify_by_message()?;
        *written = submitted(reply.job_id())
            .ok_or_else(|| Error::new(Kind::OutcomeUnknown, "IncompleteReply", "AWS answered without the job's id"))?;
        Ok(())
    }
}

fn submitted(job_id: Option<&str>) -> Option<Written> {
    let mut written = Written::default();
    written.receipt.id = Some(present(job_id)?.to_owned());
    Some(written)
}
