//! Compute environments, queues, and their unfinished jobs as far as reads show those.

use std::collections::BTreeMap;

use aws_sdk_batch::types::{JobQueueDetail, JobStatus};
use jiff::Timestamp;
use serde_json::Value;
use stepback_aws::Classify;
use stepback_batch::RawReply;
use stepback_batch::settings::without_empties;
use stepback_model::tags;
use stepback_model::time::Seconds;
use stepback_rehearsal::{AccountPart, ToCopy};
use stepback_sandbox::resources::Tags;
use stepback_sandbox::resources::batch::{Batch, Environment, Job, JobState, Life, Queue, Status};

use super::{Replica, check_count, gather, owned, unreadable};
use crate::client::Client;
use crate::error::Result;

/// This is a guess, since no read tells how long a job will run.
const JOB_TIME: Seconds = Seconds::minutes(5);
const CANARY_TIME: Seconds = Seconds::minutes(1);
/// How many jobs of each status are copied from a queue. More jobs would not make a drain take longer.
const MOST_JOBS: i32 = 10;
const UNFINISHED: [JobStatus; 5] =
    [JobStatus::Running, JobStatus::Starting, JobStatus::Runnable, JobStatus::Pending, JobStatus::Submitted];
const DEFINING_FIELDS: &str =
    "type unmanagedvCpus computeResources serviceRole eksConfiguration context ecsSettings updatePolicy";

pub async fn copy(client: &Client, needs: &ToCopy, replica: &mut Replica) -> Result<()> {
    let (sdk, now) = (aws_sdk_batch::Client::new(&client.config), replica.account.clock);
    let has_jobs_that_matter =
        |name: &str| needs.parts.contains(&AccountPart::AllJobs) || needs.with_jobs.contains(name);
    let described = describe_environments(&sdk).await?;
    let queues = gather("job queues", sdk.describe_job_queues().into_paginator().items().send()).await?;
    let mut batch = Batch {
        environments: described.iter().filter_map(environment).collect(),
        queues: queues.iter().filter_map(queue).collect(),
        ..Batch::default()
    };
    let is_named = |name: &str| {
        let alias = batch.environments.get(name).and_then(|own| own.life.tags.get(tags::NAME));
        has_jobs_that_matter(name) || alias.is_some_and(|alias| has_jobs_that_matter(alias))
    };
    let (ecs, mut tasks) = (aws_sdk_ecs::Client::new(&client.config), BTreeMap::new());
    for own in described.iter().filter(|own| own["eksConfiguration"].is_null()) {
        let name = owned(own["computeEnvironmentName"].as_str()).filter(|name| is_named(name));
        if let Some((name, cluster)) = name.zip(owned(own["ecsClusterArn"].as_str())) {
            tasks.insert(name, count_tasks(&ecs, cluster).await?);
        }
    }
    let mut jobs = Vec::new();
    for (name, queue) in &batch.queues {
        if has_jobs_that_matter(name) || queue.order.values().any(|environment| is_named(environment)) {
            let unfinished = unfinished_jobs(&sdk, name).await?;
            jobs.extend(unfinished.iter().map(|job| place(job, (name, queue), &batch, &mut tasks, now)));
        }
    }
    // An environment's remaining tasks belong to jobs that were not listed, or to a queue that it has left.
    let busy = tasks.into_iter().filter(|(name, count)| *count > 0 && batch.environments.contains_key(name));
    jobs.extend(busy.map(|(name, _)| job("task", "", Some(name), now)));
    if !jobs.is_empty() {
        replica.notes.push(format!("Each unfinished job is taken to run for another {JOB_TIME}, and no more arrive"));
    }
    batch.jobs = jobs.into_iter().enumerate().map(|(number, job)| (format!("copied-{number}"), job)).collect();
    for wanted in &needs.job_definitions {
        if is_active(&sdk, wanted).await? {
            batch.job_definitions.insert(wanted.trim_end_matches(":1").to_owned(), CANARY_TIME.0);
        }
    }
    replica.account.resources_mut().batch = batch;
    Ok(())
}

async fn describe_environments(sdk: &aws_sdk_batch::Client) -> Result<Vec<Value>> {
    const WHAT: &str = "compute environments";
    let (mut all, mut token) = (Vec::new(), None);
    loop {
        let raw = RawReply::default();
        let call = sdk.describe_compute_environments().set_next_token(token).customize().interceptor(raw.clone());
        token = owned(call.send().await.classify().map_err(unreadable(WHAT))?.next_token());
        all.extend(raw.json()["computeEnvironments"].as_array().into_iter().flatten().cloned());
        check_count(WHAT, all.len())?;
        if token.is_none() {
            return Ok(all);
        }
    }
}

/// Gives the state that it is about to have: gone if it is being deleted, and valid if it is being made or updated.
fn life(state: Option<&str>, status: Option<&str>, reason: Option<&str>, tags: Tags) -> Option<Life> {
    let defect = (status == Some("INVALID")).then(|| reason.unwrap_or_default().to_owned());
    let is_going = matches!(status, Some("DELETING" | "DELETED"));
    let status = if defect.is_some() { Status::Invalid } else { Status::Valid };
    (!is_going).then_some(Life { disabled: state == Some("DISABLED"), status, until: None, defect, tags })
}

fn environment(described: &Value) -> Option<(String, Environment)> {
    let text = |field: &str| described[field].as_str();
    let mut definition: Value = DEFINING_FIELDS.split(' ').map(|field| (field, described[field].clone())).collect();
    // Batch sets these itself.
    if let Some(resources) = definition["computeResources"].as_object_mut() {
        resources.shift_remove("desiredvCpus");
        let images = resources.get_mut("ec2Configuration").and_then(Value::as_array_mut).into_iter().flatten();
        images.filter_map(Value::as_object_mut).for_each(|image| drop(image.shift_remove("batchImageStatus")));
    }
    let tags = serde_json::from_value(described["tags"].clone()).unwrap_or_default();
    let life = life(text("state"), text("status"), text("statusReason"), tags)?;
    let held_vcpus = described["computeResources"]["desiredvCpus"].as_u64().filter(|desired| *desired > 0);
    let copy = Environment { life, definition: without_empties(&definition), attached_until: None, held_vcpus };
    Some((owned(text("computeEnvironmentName"))?, copy))
}

fn queue(queue: &JobQueueDetail) -> Option<(String, Queue)> {
    let (state, status) = (queue.state().map(|state| state.as_str()), queue.status().map(|status| status.as_str()));
    let life = life(state, status, queue.status_reason(), queue.tags().cloned().into_iter().flatten().collect())?;
    let order = queue.compute_environment_order().iter().filter_map(|place| {
        Some((i64::from(place.order()?), place.compute_environment()?.rsplit('/').next()?.to_owned()))
    });
    let kind = queue.job_queue_type().map(ToString::to_string);
    let copy = Queue { life, priority: queue.priority().unwrap_or(0).into(), order: order.collect(), kind };
    Some((owned(queue.job_queue_name())?, copy))
}

async fn count_tasks(ecs: &aws_sdk_ecs::Client, cluster: String) -> Result<i32> {
    let reply = ecs.describe_clusters().clusters(cluster).send().await.classify().map_err(unreadable("clusters"))?;
    Ok(reply.clusters().first().map_or(0, |own| own.running_tasks_count().saturating_add(own.pending_tasks_count())))
}

/// Gives the jobs' names, the running ones first.
async fn unfinished_jobs(sdk: &aws_sdk_batch::Client, queue: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for status in UNFINISHED {
        let page = sdk.list_jobs().job_queue(queue).job_status(status).max_results(MOST_JOBS).send().await;
        let jobs = page.classify().map_err(unreadable("jobs"))?.job_summary_list.unwrap_or_default();
        names.extend(jobs.into_iter().filter_map(|job| job.job_name));
    }
    Ok(names)
}

/// A job does not say where it runs. It takes one of the `tasks` of its queue's environments, or else starts now.
fn place(
    name: &str,
    (queue_name, queue): (&str, &Queue),
    batch: &Batch,
    tasks: &mut BTreeMap<String, i32>,
    now: Timestamp,
) -> Job {
    let busy = queue.order.values().find(|environment| tasks.get(*environment).is_some_and(|count| *count > 0));
    if let Some(count) = busy.and_then(|environment| tasks.get_mut(environment)) {
        *count -= 1;
    }
    job(name, queue_name, busy.or(batch.serving(queue)).cloned(), now)
}

fn job(name: &str, queue: &str, environment: Option<String>, now: Timestamp) -> Job {
    let until = environment.is_some().then(|| JOB_TIME.after(now));
    let state = if environment.is_some() { JobState::Running } else { JobState::Runnable };
    Job { state, environment, until, ..Job::expected(name, queue, now, JOB_TIME.0) }
}

async fn is_active(sdk: &aws_sdk_batch::Client, wanted: &str) -> Result<bool> {
    let (name, revision) = wanted.split_once(':').map_or((wanted, None), |(name, own)| (name, own.parse().ok()));
    let call = sdk.describe_job_definitions().job_definition_name(name).status("ACTIVE");
    let found = gather("job definitions", call.into_paginator().items().send()).await?;
    Ok(found.iter().any(|own| revision.is_none() || own.revision() == revision))
}
