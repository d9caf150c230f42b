//! The canary's queue, and its one job.

use aws_sdk_batch::types::{ComputeEnvironmentOrder, JobStatus, JqState};
use stepback_action::{ArnList, Look, Record, Scope, Spec, Turn, Write};
use stepback_aws::{Classify, present};
use stepback_model::batch_op;
use stepback_model::effect::{AVAILABLE, Effect, Resource};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::tags;

use crate::api::batch;
use crate::errors::{Accepted, by_message};
use crate::{iam, read};

/// The queues whose names begin with `CANARY_PREFIX`.
const CANARY_QUEUES: Scope = Scope::of("batch", &["job-queue/stepback-canary-*"]);
const RUNNABLE_JOB_DEFINITIONS: ArnList =
    ArnList { parameter: "RunnableJobDefinitions", what: "the job definitions that a change may run" };

pub struct CreateCanaryQueue;
pub struct SubmitCanary;

impl Write for CreateCanaryQueue {
    const SPEC: Spec = Spec::new("CreateCanaryQueue", "Creates a temporary queue on the new environment")
        .writes("batch:CreateJobQueue", &[CANARY_QUEUES.when(iam::TAGGED), iam::ENVIRONMENTS])
        .needs(&[
            read::PERMISSIONS,
            // Batch may check the right to tag on every resource that the call names.
            CANARY_QUEUES.when(iam::TAGGED).allows(&["batch:TagResource"]),
            iam::ENVIRONMENTS.when(iam::TAGGED).allows(&["batch:TagResource"]),
        ]);
    type Op = batch_op::CreateQueue;
    type Call = String;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<String>> {
        let (all, record) =
            (read::everything(turn.cx).await?, Record::made(Effect::created(Resource::JobQueue, &op.queue, AVAILABLE)));
        Ok(match (all.queue(op.queue.as_str()), all.environment(op.environment.as_str())) {
            (Some(queue), _) if turn.made(&turn.job.task.key, &queue.standing.marks) => Look::Made(record),
            (Some(_), _) => Look::Drifted(format!("Somebody else has created queue `{}`", op.queue)),
            (None, Some(environment)) if environment.serves() => Look::Due(environment.arn.clone(), record),
            (None, environment) => {
                environment
                    .into_iter()
                    .try_for_each(|environment| read::check_settled(&environment.name, &environment.standing))?;
                Look::Drifted(format!("`{}` is not VALID and ENABLED", op.environment))
            }
        })
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, environment: String, _: &mut Record) -> Result<()> {
        let place = ComputeEnvironmentOrder::builder().order(1).compute_environment(environment).build();
        let call = batch(turn.cx)
            .create_job_queue()
            .job_queue_name(&op.queue)
            .state(JqState::Enabled)
            .priority(1)
            .compute_environment_order(place);
        // It has to go again, whatever the request's tags say.
        let tags = turn.tags().into_iter().filter(|(key, _)| key != tags::PROTECT).collect();
        call.set_tags(Some(tags)).send().await.accepted()
    }
}

fn submitted(id: Option<&str>) -> Option<Record> {
    let mut record = Record::default();
    record.receipt.id = Some(present(id)?.to_owned());
    Some(record)
}

impl Write for SubmitCanary {
    const SPEC: Spec = Spec::new("SubmitCanary", "Submits the canary job, or adopts the one whose reply was lost")
        .writes("batch:SubmitJob", &[CANARY_QUEUES, Scope::of("batch", &["job/*"]), RUNNABLE_JOB_DEFINITIONS.scope()])
        .needs(&[read::JOB_PERMISSIONS]);
    const LACKS_TOKEN: bool = true;
    type Op = batch_op::SubmitCanary;
    type Call = ();

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<()>> {
        for status in
            read::UNFINISHED.into_iter().chain([JobStatus::Succeeded, JobStatus::Failed]).filter(|_| turn.is_in_doubt())
        {
            if let Some(record) =
                read::jobs_in(turn.cx, &op.queue, status).await?.first().and_then(|job| submitted(job.job_id()))
            {
                return Ok(Look::Made(record));
            }
        }
        Ok(Look::Due((), Record::default()))
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), record: &mut Record) -> Result<()> {
        let call =
            batch(turn.cx).submit_job().job_name(&op.queue).job_queue(&op.queue).job_definition(&op.job_definition);
        let reply = call.send().await.classify().map_err(by_message)?;
        *record = submitted(reply.job_id())
            .ok_or_else(|| Error::new(Kind::OutcomeUnknown, "IncompleteReply", "AWS answered without the job's id"))?;
        Ok(())
    }
}
