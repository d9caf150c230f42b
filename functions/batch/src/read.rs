//! Reads Batch into facts, and counts the tasks of an environment's ECS cluster.

use aws_sdk_batch::types::{JobQueueDetail, JobQueueType, JobStatus, JobSummary, JqState};
use serde_json::Value;
use stepback_action::{Context, Permission, Turn};
use stepback_aws::{Classify, present};
use stepback_model::batch::{BatchFacts, Environment, Jobs, Queue, Standing, Status, Switch, without_empties};
use stepback_model::error::{Error, Result};
use stepback_model::facts::Facts;
use stepback_model::ids::{EnvironmentName, QueueName, StepKey};
use stepback_model::tags::Marks;

use crate::api::{RawReply, batch};
use crate::errors::by_message;

pub const PERMISSIONS: Permission =
    Permission::reads(&["batch:DescribeComputeEnvironments", "batch:DescribeJobQueues"]);
pub const JOB_PERMISSIONS: Permission = Permission::reads(&["batch:ListJobs"]);
pub const TASK_PERMISSIONS: Permission = Permission::reads(&["ecs:DescribeClusters"]);

/// What `CreateComputeEnvironment` takes besides a name and a state.
const DEFINING_FIELDS: [&str; 8] =
    ["type", "unmanagedvCpus", "computeResources", "serviceRole", "tags", "eksConfiguration", "context", "ecsSettings"];

/// In the order in which a job passes through them, so that one that moves on between two reads is seen.
pub const UNFINISHED: [JobStatus; 5] =
    [JobStatus::Submitted, JobStatus::Pending, JobStatus::Runnable, JobStatus::Starting, JobStatus::Running];

pub async fn everything(cx: &Context) -> Result<BatchFacts> {
    let (environments, queues) = futures::try_join!(environments(cx, None), queues(cx, None))?;
    Ok(BatchFacts { environments, queues, has_canary: false })
}

pub async fn facts(cx: &Context) -> Result<Facts> {
    Ok(Facts { batch: Some(everything(cx).await?), ..Facts::default() })
}

pub async fn environment(cx: &Context, name: &EnvironmentName) -> Result<Option<Environment>> {
    Ok(environments(cx, Some(vec![name.into()])).await?.into_iter().find(|environment| environment.name == *name))
}

pub async fn queue(cx: &Context, name: &QueueName) -> Result<Option<Queue>> {
    Ok(queues(cx, Some(vec![name.into()])).await?.into_iter().find(|queue| queue.name == *name))
}

pub async fn environments(cx: &Context, names: Option<Vec<String>>) -> Result<Vec<Environment>> {
    let (mut all, mut token) = (Vec::new(), None);
    loop {
        let raw = RawReply::default();
        let call =
            batch(cx).describe_compute_environments().set_compute_environments(names.clone()).set_next_token(token);
        token = call
            .customize()
            .interceptor(raw.clone())
            .send()
            .await
            .classify()?
            .next_token
            .filter(|token| !token.is_empty());
        all.extend(
            raw.json()["computeEnvironments"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|described| convert_environment(cx, described)),
        );
        if token.is_none() {
            all.sort_by(|a, b| a.name.cmp(&b.name));
            return Ok(all);
        }
    }
}

/// Absent for `DELETED`. A status that this version does not know counts as a change in progress.
fn status(text: Option<&str>) -> Option<Status> {
    (text != Some("DELETED")).then(|| text.and_then(|text| text.parse().ok()).unwrap_or(Status::Updating))
}

fn convert_environment(cx: &Context, described: &Value) -> Option<Environment> {
    let text = |field: &str| present(described[field].as_str());
    let tags = described["tags"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()));
    let mut definition: stepback_model::batch::Settings = DEFINING_FIELDS
        .iter()
        .filter_map(|field| {
            Some(((*field).to_owned(), described.get(field).filter(|value| !without_empties(value).is_null())?.clone()))
        })
        .collect();
    if let Some(resources) = definition.get_mut("computeResources").and_then(Value::as_object_mut) {
        // Batch sets these itself.
        resources.retain(|name, value| name != "desiredvCpus" && !without_empties(value).is_null());
        let images = resources.get_mut("ec2Configuration").and_then(Value::as_array_mut).into_iter().flatten();
        images.filter_map(Value::as_object_mut).for_each(|image| drop(image.shift_remove("batchImageStatus")));
    }
    // No other tool will manage the copy.
    let copied_tags = definition.get_mut("tags").and_then(Value::as_object_mut).into_iter();
    let claims = |key: &str, value: &Value| {
        Marks::read([(key, value.as_str().unwrap_or_default())], &cx.settings.managed_tags).managed_by.is_some()
    };
    copied_tags.for_each(|tags| tags.retain(|key, value| !claims(key, value)));
    Some(Environment {
        name: text("computeEnvironmentName")?.into(),
        arn: text("computeEnvironmentArn")?.to_owned(),
        standing: Standing {
            state: if text("state") == Some("DISABLED") { Switch::Disabled } else { Switch::Enabled },
            status: status(text("status"))?,
            reason: text("statusReason").unwrap_or_default().to_owned(),
            tags: tags.clone().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            marks: Marks::read(tags, &cx.settings.managed_tags),
        },
        cluster: text("ecsClusterArn").filter(|_| !definition.contains_key("eksConfiguration")).map(str::to_owned),
        definition,
        update_policy: Some(without_empties(&described["updatePolicy"])).filter(|policy| !policy.is_null()),
        tasks: 0,
        desired_vcpus: described["computeResources"]["desiredvCpus"].as_u64().unwrap_or(0),
        tag_count: described["tags"].as_object().map_or(0, serde_json::Map::len),
    })
}

pub async fn queues(cx: &Context, names: Option<Vec<String>>) -> Result<Vec<Queue>> {
    let described = batch(cx)
        .describe_job_queues()
        .set_job_queues(names)
        .into_paginator()
        .items()
        .send()
        .try_collect()
        .await
        .classify()?;
    let mut all: Vec<Queue> = described.iter().filter_map(|queue| convert_queue(cx, queue)).collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}

fn convert_queue(cx: &Context, queue: &JobQueueDetail) -> Option<Queue> {
    let tags = queue.tags().into_iter().flatten().map(|(key, value)| (key.as_str(), value.as_str()));
    let places = queue.compute_environment_order().iter();
    Some(Queue {
        name: present(queue.job_queue_name())?.into(),
        arn: queue.job_queue_arn().unwrap_or_default().to_owned(),
        standing: Standing {
            state: if queue.state() == Some(&JqState::Disabled) { Switch::Disabled } else { Switch::Enabled },
            status: status(queue.status().map(|status| status.as_str()))?,
            reason: queue.status_reason().unwrap_or_default().to_owned(),
            tags: tags.clone().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            marks: Marks::read(tags, &cx.settings.managed_tags),
        },
        order: places
            .filter_map(|place| Some((place.order()?, place.compute_environment()?.rsplit('/').next()?.into())))
            .collect(),
        has_service_jobs: queue.job_queue_type() == Some(&JobQueueType::SagemakerTraining),
        jobs: Jobs::default(),
    })
}

/// The first page only. That tells whether there are any, and a queue may hold millions.
pub async fn jobs_in(cx: &Context, queue: &QueueName, status: JobStatus) -> Result<Vec<JobSummary>> {
    let mut pages = batch(cx).list_jobs().job_queue(queue).job_status(status).max_results(100).into_paginator().send();
    while let Some(page) = pages.try_next().await.classify().map_err(by_message)? {
        if !page.job_summary_list().is_empty() {
            return Ok(page.job_summary_list.unwrap_or_default());
        }
    }
    Ok(Vec::new())
}

/// Counts up to 100 in each status.
pub async fn jobs(cx: &Context, queue: &QueueName) -> Result<Jobs> {
    let mut jobs = Jobs::default();
    for status in UNFINISHED {
        let count = if matches!(status, JobStatus::Starting | JobStatus::Running) {
            &mut jobs.running
        } else {
            &mut jobs.waiting
        };
        let found = jobs_in(cx, queue, status).await?;
        *count += u32::try_from(found.len()).unwrap_or(0);
        jobs.examples.extend(found.into_iter().filter_map(|job| job.job_name));
        jobs.examples.truncate(3);
    }
    Ok(jobs)
}

/// Jobs do not say where they run, so this is the only sign that an environment is drained.
pub async fn tasks(cx: &Context, environment: &Environment) -> Result<u32> {
    let Some(cluster) = &environment.cluster else { return Ok(0) };
    let reply = cx.client(aws_sdk_ecs::Client::new).describe_clusters().clusters(cluster).send().await.classify()?;
    match (reply.clusters().first(), reply.failures().first().and_then(|failure| failure.reason())) {
        (Some(cluster), _) => {
            Ok(cluster.running_tasks_count().unsigned_abs() + cluster.pending_tasks_count().unsigned_abs())
        }
        (None, Some("MISSING")) => Ok(0),
        (None, reason) => Err(Error::not_ready(format!(
            "The cluster of `{}` cannot be read: {}",
            environment.name,
            reason.unwrap_or("no reason")
        ))),
    }
}

/// Whether a job may touch it: anything that the plan names, but as the change's own only what it really made.
pub fn is_meant(turn: &Turn<'_>, made_by: Option<&StepKey>, standing: &Standing) -> bool {
    // Without an origin it is known by its name, which the journal has once the create has answered.
    let marks = &standing.marks;
    let is_unclaimed =
        marks.origin.is_none() && marks.change.as_deref().is_none_or(|id| id == turn.change.subject().as_str());
    made_by.is_none_or(|step| turn.made(step, marks) || (turn.journal.done(step).is_some() && is_unclaimed))
}

/// Batch rejects a write to something that is in the middle of another.
pub fn check_settled(name: impl std::fmt::Display, standing: &Standing) -> Result<()> {
    if standing.status.is_settled() {
        Ok(())
    } else {
        Err(Error::not_ready(format!("`{name}` is {}", standing.status)))
    }
}
