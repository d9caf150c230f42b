//! Creates the temporary queue through which a canary job reaches a new environment.

use aws_sdk_batch::types::{ComputeEnvironmentOrder, JqState};
use serde::{Deserialize, Serialize};
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::effect::{AVAILABLE, Effect};
use stepback_model::error::Result;
use stepback_model::op::Operation;
use stepback_model::tags;

use crate::api::batch;
use crate::errors::ClassifyByMessage;
use crate::facts::Environment;
use crate::ids::{EnvironmentName, QueueName};
use crate::resource::Resource;
use crate::{iam, read};

/// The name of a canary's queue begins with this. stepback may create no other queue.
pub const CANARY_PREFIX: &str = "stepback-canary-";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateQueue {
    pub queue: QueueName,
    pub environment: EnvironmentName,
}

impl Operation for CreateQueue {
    const NAME: &'static str = "CreateQueue";
}

pub struct CreateCanaryQueue;

impl Write for CreateCanaryQueue {
    const SPEC: Spec = Spec::new("CreateCanaryQueue", "Creates a temporary queue on the new environment")
        .writes("batch:CreateJobQueue", &[iam::CANARY_QUEUES.when(iam::TAGGED), iam::ENVIRONMENTS])
        .needs(&[
            read::PERMISSIONS,
            // Batch may check the right to tag on every resource that the call names.
            iam::CANARY_QUEUES.when(iam::TAGGED).allows(&["batch:TagResource"]),
            iam::ENVIRONMENTS.when(iam::TAGGED).allows(&["batch:TagResource"]),
        ]);
    type Op = CreateQueue;
    /// The environment's ARN.
    type Call = String;

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<String>> {
        let facts = read::everything(attempt.cx).await?;
        let written = Written::made(Effect::created(Resource::JobQueue, &op.queue, AVAILABLE));
        Ok(match (facts.queue(op.queue.as_str()), facts.environment(op.environment.as_str())) {
            (Some(queue), _) if attempt.made(&attempt.job.task.key, &queue.marks) => Look::Made(written),
            (Some(_), _) => Look::Drifted(format!("Somebody else has created queue `{}`", op.queue)),
            (None, Some(environment)) if environment.serves() => Look::Due(environment.arn.clone(), written),
            (None, environment) => {
                environment.map_or(Ok(()), Environment::check_settled)?;
                Look::Drifted(format!("`{}` is not VALID and ENABLED", op.environment))
            }
        })
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, environment: String, _: &mut Written) -> Result<()> {
        // The change must be able to delete this queue again, even if the request protects what it creates.
        let tags = attempt.tags().into_iter().filter(|(key, _)| key != tags::PROTECT).collect();
        batch(attempt.cx)
            .create_job_queue()
            .job_queue_name(&op.queue)
            .state(JqState::Enabled)
            .priority(1)
            .compute_environment_order(
                ComputeEnvironmentOrder::builder().order(1).compute_environment(environment).build(),
            )
            .set_tags(Some(tags))
            .send()
            .await
            .accepted()
    }
}
