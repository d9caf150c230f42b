//! Counts the jobs in a queue, and those on an environment.

use aws_sdk_batch::types::{JobStatus, JobSummary};
use stepback_aws::Classify;
use stepback_core::{Context, Permission};
use stepback_model::error::{Error, Result};

use crate::api::batch;
use crate::errors::ClassifyByMessage;
use crate::facts::{Environment, Jobs};
use crate::ids::QueueName;

pub const PERMISSIONS: Permission = Permission::reads(&["batch:ListJobs"]);
pub const TASK_PERMISSIONS: Permission = Permission::reads(&["ecs:DescribeClusters"]);

/// The statuses of unfinished jobs, in the order in which a job passes through them. Reading them in that order
/// finds a job even if it moves on between two reads.
pub(crate) const UNFINISHED: [JobStatus; 5] =
    [JobStatus::Submitted, JobStatus::Pending, JobStatus::Runnable, JobStatus::Starting, JobStatus::Running];

/// The first page of a queue's jobs in one status. A queue may hold millions, and one page shows if it has any.
pub(crate) async fn first_page(cx: &Context, queue: &QueueName, status: JobStatus) -> Result<Vec<JobSummary>> {
    let mut pages = batch(cx).list_jobs().job_queue(queue).job_status(status).max_results(100).into_paginator().send();
    while let Some(page) = pages.try_next().await.classify_by_message()? {
        if !page.job_summary_list().is_empty() {
            return Ok(page.job_summary_list.unwrap_or_default());
        }
    }
    Ok(Vec::new())
}

/// Counts a queue's unfinished jobs, up to 100 in each status.
pub async fn unfinished(cx: &Context, queue: &QueueName) -> Result<Jobs> {
    let mut jobs = Jobs::default();
    for status in UNFINISHED {
        let is_running = matches!(status, JobStatus::Starting | JobStatus::Running);
        let count = if is_running { &mut jobs.running } else { &mut jobs.waiting };
        let found = first_page(cx, queue, status).await?;
        *count += u32::try_from(found.len()).unwrap_or(0);
        jobs.examples.extend(found.into_iter().filter_map(|job| job.job_name));
        jobs.examples.truncate(3);
    }
    Ok(jobs)
}

/// Counts the tasks in an environment's ECS cluster. Jobs do not say where they run, so nothing else tells
/// whether the environment is drained.
pub async fn tasks_on(cx: &Context, environment: &Environment) -> Result<u32> {
    let Some(cluster) = &environment.cluster else { return Ok(0) };
    let reply = cx.client(aws_sdk_ecs::Client::new).describe_clusters().clusters(cluster).send().await.classify()?;
    match (reply.clusters().first(), reply.failures().first().and_then(|failure| failure.reason())) {
        (Some(cluster), _) => {
            Ok(cluster.running_tasks_count().unsigned_abs() + cluster.pending_tasks_count().unsigned_abs())
        }
        (None, Some("MISSING")) => Ok(0),
        (None, reason) => {
            let (name, reason) = (&environment.name, reason.unwrap_or("no reason"));
            Err(Error::not_ready(format!("The cluster of `{name}` cannot be read: {reason}")))
        }
    }
}

/// Fails with `NotReady` while jobs are running on the environment.
pub(crate) async fn check_drained(cx: &Context, environment: &Environment) -> Result<()> {
    match tasks_on(cx, environment).await? {
        0 => Ok(()),
        _ => Err(Error::not_ready(format!("Jobs are still running on `{}`", environment.name))),
    }
}
