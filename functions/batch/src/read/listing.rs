//! Lists environments and queues as the items of an inventory.
//!
//! Finding out who uses an item takes further calls, so that is done only where `wants_user` asks for it.
//! A page ends with the first such item, so that little is lost if those calls are throttled. Its name is the
//! token for the next page.

use stepback_core::{Context, Permission};
use stepback_ec2::facts::{Item, Page, Presence};
use stepback_model::error::Result;

use super::{describe, jobs};
use crate::facts::{Environment, Queue, Status};
use crate::resource::Resource;

/// Allows both listings.
pub const PERMISSIONS: Permission = Permission::reads(&[
    "batch:DescribeComputeEnvironments",
    "batch:DescribeJobQueues",
    "batch:ListJobs",
    "ecs:DescribeClusters",
]);

/// A page of the environments whose names come after `after`.
pub async fn environments(cx: &Context, after: Option<&str>, wants_user: impl Fn(&Item) -> bool) -> Result<Page> {
    let all = describe::environments(cx, None).await?;
    let user = async |environment: &Environment| user_of_environment(cx, environment, &all).await;
    page(&all, environment_item, after, wants_user, user).await
}

/// A page of the queues whose names come after `after`.
pub async fn queues(cx: &Context, after: Option<&str>, wants_user: impl Fn(&Item) -> bool) -> Result<Page> {
    let all = describe::queues(cx, None).await?;
    page(&all, queue_item, after, wants_user, async |queue| user_of_queue(cx, queue).await).await
}

async fn page<T>(
    all: &[T],
    to_item: fn(&T) -> Item,
    after: Option<&str>,
    wants_user: impl Fn(&Item) -> bool,
    user: impl AsyncFnOnce(&T) -> Result<Option<String>>,
) -> Result<Page> {
    let mut items = Vec::new();
    for (one, item) in all.iter().map(|one| (one, to_item(one))).filter(|(_, item)| Some(item.id.as_str()) > after) {
        if wants_user(&item) {
            let token = item.id.clone();
            items.push(Item { user: user(one).await?, ..item });
            return Ok((items, Some(token)));
        }
        items.push(item);
    }
    Ok((items, None))
}

pub(crate) fn environment_item(environment: &Environment) -> Item {
    Item {
        marks: environment.marks.clone(),
        tags: environment.tags.clone(),
        presence: presence(environment.readiness.status),
        uses: environment.subnets().into_iter().map(str::to_owned).collect(),
        untagged_parts: vec![(environment.arn.clone(), Resource::ComputeEnvironment.in_cloudformation().to_owned())],
        ..Item::new(stepback_ec2::Resource::ComputeEnvironment, &environment.name)
    }
}

fn queue_item(queue: &Queue) -> Item {
    Item {
        marks: queue.marks.clone(),
        tags: queue.tags.clone(),
        presence: presence(queue.readiness.status),
        uses: queue.order.names().map(ToString::to_string).collect(),
        untagged_parts: vec![(queue.arn.clone(), Resource::JobQueue.in_cloudformation().to_owned())],
        ..Item::new(stepback_ec2::Resource::JobQueue, &queue.name)
    }
}

fn presence(status: Status) -> Presence {
    match status {
        Status::Valid | Status::Invalid => Presence::Ready,
        Status::Creating | Status::Updating => Presence::Coming,
        Status::Deleting => Presence::Going,
    }
}

async fn user_of_queue(cx: &Context, queue: &Queue) -> Result<Option<String>> {
    if queue.has_service_jobs {
        return Ok(Some("SageMaker, whose jobs cannot be counted".to_owned()));
    }
    let jobs = jobs::unfinished(cx, &queue.name).await?;
    Ok(jobs.any().then(|| jobs.to_string()))
}

async fn user_of_environment(cx: &Context, environment: &Environment, all: &[Environment]) -> Result<Option<String>> {
    let broken = all.iter().find(|other| other.is_namesake_of(environment) && other.is_invalid());
    if let Some(broken) = broken.filter(|_| environment.is_valid()) {
        return Ok(Some(format!("its INVALID successor `{}`, as the way back", broken.name)));
    }
    if environment.is_on_eks() {
        return Ok(Some("an EKS cluster, whose jobs cannot be counted".to_owned()));
    }
    let tasks = jobs::tasks_on(cx, environment).await?;
    Ok((tasks > 0).then(|| format!("{tasks} running jobs")))
}
