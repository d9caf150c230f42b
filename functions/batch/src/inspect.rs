//! Reads all that a plan, or an undo, depends on.

use serde_json::Value;
use stepback_aws::Classify;
use stepback_core::{Context, Permission};
use stepback_ec2::Resource::{SecurityGroup, Subnet};
use stepback_ec2::read::listing;
use stepback_model::change::Change;
use stepback_model::effect::RecentWrite;
use stepback_model::error::{Error, Result};
use stepback_model::names::Names;
use stepback_model::tags::Manager;
use stepback_model::time::Timestamp;

use crate::api::batch;
use crate::errors::with_repair;
use crate::facts::{Environment, Facts};
use crate::query::Query;
use crate::read;
use crate::resource::Resource;

pub const PERMISSIONS: &[Permission] = &[
    read::PERMISSIONS,
    read::jobs::PERMISSIONS,
    read::jobs::TASK_PERMISSIONS,
    Permission::reads(&["batch:DescribeJobDefinitions", "ec2:DescribeSecurityGroups", "ec2:DescribeSubnets"]),
    stepback_lookup::STACK_PERMISSIONS,
];

pub async fn inspect(cx: &Context, change: &Change, query: &Query, recent: &[RecentWrite]) -> Result<Facts> {
    let began = cx.now();
    let mut facts = read::everything(cx).await?;
    cx.check_fresh(&facts, recent, began)?;
    check_settled(change, query, &facts, began)?;
    for environment in &mut facts.environments {
        if query.names(environment) {
            environment.tasks = read::jobs::tasks_on(cx, environment).await?;
        } else {
            trim(environment);
        }
    }
    find_stacks(cx, query, &mut facts).await?;
    count_jobs(cx, query, &mut facts).await?;
    if let Some(job_definition) = query.canary.as_ref().filter(|_| change.undoes.is_none()) {
        facts.has_canary = is_active(cx, job_definition).await?;
    }
    if change.undoes.is_none() {
        facts.names = names(cx, query, &facts).await;
    }
    Ok(facts)
}

/// The names of the subnets and security groups, old and new, in the settings that change. A name that cannot be
/// read is left out, since no decision depends on it.
async fn names(cx: &Context, query: &Query, facts: &Facts) -> Names {
    let mut names = Names::default();
    for (setting, resource) in [("subnets", Subnet), ("securityGroupIds", SecurityGroup)] {
        let Some(new) = query.set.get(setting) else { continue };
        let old = facts.environments.iter().filter(|one| query.names(one)).filter_map(|one| one.setting(setting));
        let ids: Vec<&str> = old.chain([new]).filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect();
        let found = listing::by_ids(cx, resource, &ids).await.unwrap_or_default();
        names.extend(found.into_iter().filter_map(|item| Some((item.id, item.marks.name_tag?))));
    }
    names
}

/// Waits while Batch is changing a named environment, one of its queues, or another environment of those queues.
fn check_settled(change: &Change, query: &Query, facts: &Facts, now: Timestamp) -> Result<()> {
    // A pipeline may have created an environment just before it started this change.
    let earlier_may_still_show = !change.plan_only() && now < change.settle().after(change.started_at);
    for name in &query.environments {
        let meant = facts.meant_by(name);
        if meant.is_empty() && earlier_may_still_show && query.required.as_ref() == Some(name) {
            return Err(Error::not_ready(format!("Waiting for Batch to show `{name}`")));
        }
        for environment in meant {
            environment.check_settled().map_err(|error| with_repair(error, environment))?;
            facts.queues_of(&environment.name).try_for_each(|queue| facts.check_settled_around(queue))?;
        }
    }
    Ok(())
}

/// Keeps only the settings that tell whether it can share a queue, because the facts must fit in 256 KiB.
fn trim(environment: &mut Environment) {
    environment.definition.retain(|name, _| name == "computeResources");
    for resources in environment.definition.values_mut().filter_map(Value::as_object_mut) {
        resources.retain(|name, _| name == "type" || name == "instanceTypes");
    }
}

/// Finds the stacks that own what the change may alter. CloudFormation puts no tags on Batch's resources.
async fn find_stacks(cx: &Context, query: &Query, facts: &mut Facts) -> Result<()> {
    let environments = facts.environments.iter().filter(|environment| query.names(environment));
    let queues = facts.queues.iter().filter(|queue| {
        query.queue.as_ref() == Some(&queue.name) || environments.clone().any(|named| queue.order.has(&named.name))
    });
    let asked: Vec<_> = (environments.clone())
        .map(|environment| (environment.arn.as_str(), Resource::ComputeEnvironment.in_cloudformation()))
        .chain(queues.map(|queue| (queue.arn.as_str(), Resource::JobQueue.in_cloudformation())))
        .collect();
    let owners = stepback_lookup::stacks_owning(cx, &asked).await?;

    let environments = facts.environments.iter_mut().map(|one| (&one.arn, &mut one.marks));
    for (arn, marks) in environments.chain(facts.queues.iter_mut().map(|one| (&one.arn, &mut one.marks))) {
        if let Some(stack) = owners.get(arn) {
            marks.managed_by = Some(Manager::Stack(stack.clone()));
        }
    }
    Ok(())
}

async fn count_jobs(cx: &Context, query: &Query, facts: &mut Facts) -> Result<()> {
    let names = query.environments.iter().filter(|_| query.counts_jobs);
    let meant: Vec<_> = names.filter_map(|name| Some(facts.meant_by(name).first()?.name.clone())).collect();
    for queue in &mut facts.queues {
        let is_named = query.queue.as_ref() == Some(&queue.name) && !queue.has_service_jobs;
        if is_named || meant.iter().any(|name| queue.order.has(name)) {
            queue.check_settled()?;
            queue.jobs = read::jobs::unfinished(cx, &queue.name).await?;
        }
    }
    Ok(())
}

async fn is_active(cx: &Context, job_definition: &str) -> Result<bool> {
    let (name, revision) =
        job_definition.split_once(':').map_or((job_definition, None), |(name, revision)| (name, revision.parse().ok()));
    let mut found =
        batch(cx).describe_job_definitions().job_definition_name(name).status("ACTIVE").into_paginator().items().send();
    while let Some(definition) = found.try_next().await.classify()? {
        if definition.job_definition_name() == Some(name) && (revision.is_none() || definition.revision() == revision) {
            return Ok(true);
        }
    }
    Ok(false)
}
