//! Decides whether a replaced environment may go: only once a job has succeeded on its successor.

use aws_sdk_batch::types::{JobDetail, JobStatus};
use serde_json::json;
use stepback_action::{Action, Context, JobInput, LedgerAccess, Permission, Progress, Spec, Turn};
use stepback_aws::Classify;
use stepback_model::batch::KEPT_FOR;
use stepback_model::batch_op;
use stepback_model::error::{Kind, Result};
use stepback_model::ids::{EnvironmentName, QueueName, StepKey};
use stepback_model::journal::{Entry, Status};
use stepback_model::request::Workflow;
use stepback_model::time::Timestamp;

use crate::api::batch;
use crate::read;

/// Of 100 jobs each, from all queues together. A success that is missed only keeps the old environment for longer.
const MOST_PAGES: usize = 40;

pub struct CheckSuccessor;

impl Action for CheckSuccessor {
    const SPEC: Spec = Spec::new("CheckSuccessor", "Notes whether a job has succeeded on the new environment")
        .needs(&[read::PERMISSIONS, read::JOB_PERMISSIONS, Permission::reads(&["batch:DescribeJobs"])])
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = JobInput;
    type Output = Progress;

    async fn run(cx: &Context, input: JobInput) -> Result<Progress> {
        Turn::take(cx, input, check).await
    }
}

/// Whether the check at `step` found a job that succeeded.
pub fn is_proven(turn: &Turn<'_>, step: &StepKey) -> bool {
    turn.journal.done(step).is_some_and(|entry| entry.receipt.id.is_some())
}

/// The `ExpiresBy` of an environment that was kept at that time.
pub fn expiry(checked_at: Timestamp) -> String {
    format!("{:.0}", KEPT_FOR.after(checked_at))
}

async fn check(mut turn: Turn<'_>) -> Result<Progress> {
    if turn.entry().is_some() {
        return Ok(Progress::Done);
    }
    let batch_op::CheckSuccessor { old_arn, successor } = turn.op()?;
    let (job, why) = match succeeded_job(&turn, &successor).await {
        Err(error) if error.kind == Kind::Denied => (None, format!("The jobs could not be read: {error}")),
        job => (job?, format!("No job has succeeded on `{successor}` yet")),
    };
    let mut entry = Entry { status: Status::Done, ..turn.entry_to_edit() };
    if job.is_none() {
        let (name, expires_by) = (old_arn.rsplit('/').next().unwrap_or_default(), expiry(entry.at));
        let (settings, request) =
            (&turn.cx.settings, json!({ "workflow": Workflow::BatchDelete, "compute_environment": old_arn }));
        let command = format!(
            "echo '{request}' | {}",
            settings.engine.command("run - --yes", &turn.change.region, &settings.prefix)
        );
        entry.receipt.warnings = vec![format!(
            "{why}. So `{name}` stays, disabled, and expires at {expires_by}. To delete it sooner: `{command}`"
        )];
        entry.receipt.outputs =
            Some(json!({ "compute_environment": old_arn, "expires_by": expires_by, "delete_with": command }));
    }
    entry.receipt.id = job;
    turn.enter(entry).await.map(|()| Progress::Done)
}

async fn succeeded_job(turn: &Turn<'_>, successor: &EnvironmentName) -> Result<Option<String>> {
    let all = read::everything(turn.cx).await?;
    let serving = all.environment(successor.as_str()).filter(|environment| environment.serves());
    let Some(cluster) = serving.and_then(|environment| environment.cluster.as_ref()?.rsplit('/').next()) else {
        return Ok(None);
    };
    let queues: Vec<&QueueName> = all.queues_of(successor).map(|queue| &queue.name).collect();
    let since = turn.change.started_at.as_millisecond();
    for queue in &queues {
        let call = batch(turn.cx).list_jobs().job_queue(*queue).job_status(JobStatus::Succeeded).max_results(100);
        let mut pages = call.into_paginator().send();
        for _ in 0..MOST_PAGES.div_ceil(queues.len()) {
            let Some(page) = pages.try_next().await.classify()? else { break };
            let recent = page.job_summary_list().iter().filter(|job| job.started_at().is_none_or(|at| at >= since));
            let ids: Vec<String> = recent.filter_map(|job| job.job_id.clone()).collect();
            // DescribeJobs takes 100.
            for ids in ids.chunks(100) {
                let reply = batch(turn.cx).describe_jobs().set_jobs(Some(ids.to_vec())).send().await.classify()?;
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
