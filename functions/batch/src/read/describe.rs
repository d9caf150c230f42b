//! Reads environments and queues into facts.

use aws_sdk_batch::types::{JobQueueDetail, JobQueueType, JqState};
use serde_json::Value;
use stepback_aws::{Classify, present};
use stepback_core::Context;
use stepback_model::error::Result;
use stepback_model::tags::{Marks, Tags};

use crate::api::{RawReply, batch};
use crate::facts::{Environment, Jobs, Queue, Readiness, State, Status};
use crate::ids::{EnvironmentName, QueueName};
use crate::settings::{Settings, without_empties};

/// What `CreateComputeEnvironment` takes besides a name and a state.
const DEFINING_FIELDS: [&str; 8] =
    ["type", "unmanagedvCpus", "computeResources", "serviceRole", "tags", "eksConfiguration", "context", "ecsSettings"];

/// All environments in the order of their names, or `only` one.
pub async fn environments(cx: &Context, only: Option<&EnvironmentName>) -> Result<Vec<Environment>> {
    let call = batch(cx).describe_compute_environments().set_compute_environments(only.map(|name| vec![name.into()]));
    let (mut all, mut token) = (Vec::new(), None);
    loop {
        let raw = RawReply::default();
        let reply = call.clone().set_next_token(token).customize().interceptor(raw.clone()).send().await.classify()?;
        let page = raw.json()["computeEnvironments"].as_array().into_iter().flatten();
        all.extend(page.filter_map(|described| environment(cx, described)));
        token = reply.next_token.filter(|token| !token.is_empty());
        if token.is_none() {
            all.sort_by(|a, b| a.name.cmp(&b.name));
            return Ok(all);
        }
    }
}

/// All queues in the order of their names, or `only` one.
pub async fn queues(cx: &Context, only: Option<&QueueName>) -> Result<Vec<Queue>> {
    let call = batch(cx).describe_job_queues().set_job_queues(only.map(|name| vec![name.into()]));
    let described = call.into_paginator().items().send().try_collect().await.classify()?;
    let mut all: Vec<Queue> = described.iter().filter_map(|described| queue(cx, described)).collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}

fn environment(cx: &Context, described: &Value) -> Option<Environment> {
    let text = |field: &str| present(described[field].as_str());
    let tags = described["tags"].as_object().into_iter().flatten();
    let tags = tags.map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()));
    let definition = definition(cx, described);
    Some(Environment {
        name: text("computeEnvironmentName")?.into(),
        arn: text("computeEnvironmentArn")?.to_owned(),
        readiness: readiness(text("state") == Some("DISABLED"), text("status"), text("statusReason"))?,
        marks: Marks::read(tags.clone(), &cx.settings.managed_tags),
        tag_count: tags.clone().count(),
        tags: owned(tags),
        cluster: text("ecsClusterArn").filter(|_| !definition.contains_key("eksConfiguration")).map(str::to_owned),
        definition,
        update_policy: Some(without_empties(&described["updatePolicy"])).filter(|policy| !policy.is_null()),
        tasks: 0,
        desired_vcpus: described["computeResources"]["desiredvCpus"].as_u64().unwrap_or(0),
    })
}

/// The part of an environment's description from which a copy is created.
fn definition(cx: &Context, described: &Value) -> Settings {
    let is_set = |value: &Value| !without_empties(value).is_null();
    let fields = DEFINING_FIELDS.into_iter().filter(|field| is_set(&described[field]));
    let mut definition: Settings = fields.map(|field| (field.to_owned(), described[field].clone())).collect();
    if let Some(resources) = definition.get_mut("computeResources").and_then(Value::as_object_mut) {
        // Batch sets `desiredvCpus` and `batchImageStatus` itself.
        resources.retain(|name, value| name != "desiredvCpus" && is_set(value));
        let images = resources.get_mut("ec2Configuration").and_then(Value::as_array_mut).into_iter().flatten();
        for image in images.filter_map(Value::as_object_mut) {
            image.shift_remove("batchImageStatus");
        }
    }
    if let Some(tags) = definition.get_mut("tags").and_then(Value::as_object_mut) {
        // A tool that manages the original will not manage the copy, so its tags are left out.
        tags.retain(|key, value| {
            let tag = (key.as_str(), value.as_str().unwrap_or_default());
            Marks::read([tag], &cx.settings.managed_tags).managed_by.is_none()
        });
    }
    definition
}

fn queue(cx: &Context, queue: &JobQueueDetail) -> Option<Queue> {
    let tags = queue.tags().into_iter().flatten().map(|(key, value)| (key.as_str(), value.as_str()));
    let (status, places) = (queue.status().map(|status| status.as_str()), queue.compute_environment_order().iter());
    Some(Queue {
        name: present(queue.job_queue_name())?.into(),
        arn: queue.job_queue_arn().unwrap_or_default().to_owned(),
        readiness: readiness(queue.state() == Some(&JqState::Disabled), status, queue.status_reason())?,
        marks: Marks::read(tags.clone(), &cx.settings.managed_tags),
        tags: owned(tags),
        order: places
            .filter_map(|place| Some((place.order()?, place.compute_environment()?.rsplit('/').next()?.into())))
            .collect(),
        has_service_jobs: queue.job_queue_type() == Some(&JobQueueType::SagemakerTraining),
        jobs: Jobs::default(),
    })
}

/// Gives nothing for a `DELETED` resource. A status that this version does not know counts as a change in progress.
fn readiness(is_disabled: bool, status: Option<&str>, reason: Option<&str>) -> Option<Readiness> {
    (status != Some("DELETED")).then(|| Readiness {
        state: if is_disabled { State::Disabled } else { State::Enabled },
        status: status.and_then(|text| text.parse().ok()).unwrap_or(Status::Updating),
        reason: reason.unwrap_or_default().to_owned(),
    })
}

fn owned<'a>(tags: impl Iterator<Item = (&'a str, &'a str)>) -> Tags {
    tags.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
