//! Decides whether a replaced environment may be deleted. It may once a job has succeeded on its successor.

use aws_sdk_batch::types::{JobDetail, JobStatus};
use serde::{Deserialize, Serialize};
use serde_json::json;
use stepback_aws::Classify;
use stepback_core::{Action, Attempt, Context, JobInput, LedgerAccess, Permission, Progress, Spec};
use stepback_model::error::{Kind, Result};
use stepback_model::ids::StepKey;
use stepback_model::journal::{Entry, Status};
use stepback_model::op::Operation;
use stepback_model::time::{Seconds, Timestamp};

use crate::api::batch;
use crate::ids::{EnvironmentName, QueueName};
use crate::read;

/// How long a replaced environment stays if no job has succeeded on its successor.
pub const KEPT_FOR: Seconds = Seconds(7 * 86_400);

/// The most pages of 100 jobs that are searched, over all queues. If a success is missed, the old one stays.
const MOST_PAGES: usize = 40;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckSuccessorOp {
    pub old_arn: String,
    pub successor: EnvironmentName,
}

impl Operation for CheckSuccessorOp {
    const NAME: &'static str = "CheckSuccessor";
}

/// Notes a job that has succeeded on the successor. If there is none, it warns that the old environment stays.
pub struct CheckSuccessor;

impl Action for CheckSuccessor {
    const SPEC: Spec = Spec::new("CheckSuccessor", "Notes whether a job has succeeded on the new environment")
        .needs(&[read::PERMISSIONS, read::jobs::PERMISSIONS, Permission::reads(&["batch:DescribeJobs"])])
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = JobInput<CheckSuccessorOp>;
    type Output = Progress;

    async fn run(cx: &Context, input: Self::Input) -> Result<Progress> {
        Attempt::take(cx, input, check).await
    }
}

/// Whether the check at `step` found a job that succeeded.
pub(super) fn is_proven(attempt: &Attempt<'_>, step: &StepKey) -> bool {
    attempt.journal.done(step).is_some_and(|entry| entry.receipt.id.is_some())
}

/// The `ExpiresBy` of an environment that a check at this time has kept.
pub(super) fn expiry(checked_at: Timestamp) -> String {
    format!("{:.0}", KEPT_FOR.after(checked_at))
}

async fn check(mut attempt: Attempt<'_>, op: CheckSuccessorOp) -> Result<Progress> {
    let CheckSuccessorOp { old_arn, successor } = op;
    if attempt.entry().is_some() {
        return Ok(Progress::Done);
    }
    let (job, why) = match succeeded_job(&attempt, &successor).await {
        Err(error) if error.kind == Kind::Denied => (None, format!("The jobs could not be read: {error}")),
        job => (job?, format!("No job has succeeded on `{successor}` yet")),
    };
    let mut entry = Entry { status: Status::Done, ..attempt.entry_to_edit() };
    if job.is_none() {
        let (name, expires_by) = (old_arn.rsplit('/').next().unwrap_or_default(), expiry(entry.at));
        let request = json!({ "workflow": "batch-delete", "compute_environment": old_arn });
        let command = format!("echo '{request}' | {}", attempt.cx.command("run - --yes", &attempt.change.region));
        entry.receipt.warnings = vec![format!(
            "{why}. So `{name}` stays, disabled, and expires at {expires_by}. To delete it sooner: `{command}`"
        )];
        entry.receipt.outputs =
            Some(json!({ "compute_environment": old_arn, "expires_by": expires_by, "delete_with": command }));
    }
    entry.receipt.id = job;
    attempt.enter(entry).await.map(|()| Progress::Done)
}

/// The id of a job that has succeeded on `successor` since the change began.
async fn succeeded_job(attempt: &Attempt<'_>, successor: &EnvironmentName) -> Result<Option<String>> {
    let (client, facts) = (batch(attempt.cx), read::everything(attempt.cx).await?);
    let serving = facts.environment(successor.as_str()).filter(|environment| environment.serves());
    let Some(cluster) = serving.and_then(|environment| environment.cluster.as_ref()?.rsplit('/').next()) else {
        return Ok(None);
    };
    let queues: Vec<&QueueName> = facts.queues_of(successor).map(|queue| &queue.name).collect();
    let since = attempt.change.started_at.as_millisecond();
    for queue in &queues {
        let call = client.list_jobs().job_queue(*queue).job_status(JobStatus::Succeeded).max_results(100);
        let mut pages = call.into_paginator().send();
        for _ in 0..MOST_PAGES.div_ceil(queues.len()) {
            let Some(page) = pages.try_next().await.classify()? else { break };
            let recent = page.job_summary_list().iter().filter(|job| job.started_at().is_none_or(|at| at >= since));
            let ids: Vec<String> = recent.filter_map(|job| job.job_id.clone()).collect();
            // DescribeJobs takes at most 100 ids.
            for ids in ids.chunks(100) {
                let reply = client.describe_jobs().set_jobs(Some(ids.to_vec())).send().await.classify()?;
                if let Some(job) = reply.jobs().iter().find(|job| ran_in(job, cluster)) {
                    return Ok(job.job_id.clone());
                }
            }
        }
    }
    Ok(None)
}

/// A job does not name its environment, but the ARN of its task names the environment's cluster.
fn ran_in(job: &JobDetail, cluster: &str) -> bool {
    let of_ecs = job.ecs_properties().into_iter().flat_map(|ecs| ecs.task_properties()).map(|task| task.task_arn());
    let mut tasks = job.container().map(|container| container.task_arn()).into_iter().chain(of_ecs).flatten();
    tasks.any(|arn| arn.split('/').nth(1) == Some(cluster))
}
