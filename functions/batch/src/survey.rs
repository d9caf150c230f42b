//! Lists Batch as an inventory's items.

use stepback_action::{Context, Permission};
use stepback_model::batch::{Environment, Queue, Standing, Status};
use stepback_model::effect::Resource;
use stepback_model::error::Result;
use stepback_model::inventory::{Item, Presence};
use stepback_model::janitor::Found;
use stepback_model::request::Janitor;
use stepback_model::time::Seconds;

use crate::inspect::{ENVIRONMENT_TYPE, QUEUE_TYPE};
use crate::read;

pub const SURVEY_PERMISSIONS: Permission = Permission::reads(&[
    "batch:DescribeComputeEnvironments",
    "batch:DescribeJobQueues",
    "batch:ListJobs",
    "ecs:DescribeClusters",
]);

/// What expires between the survey and the judgement is asked too.
const SOON: Seconds = Seconds::minutes(60);

fn item(resource: Resource, name: impl std::fmt::Display, standing: &Standing) -> Item {
    let presence = match standing.status {
        Status::Valid | Status::Invalid => Presence::Ready,
        Status::Creating | Status::Updating => Presence::Coming,
        Status::Deleting => Presence::Going,
    };
    Item { marks: standing.marks.clone(), tags: standing.tags.clone(), presence, ..Item::new(resource, name) }
}

pub fn environment_item(environment: &Environment) -> Item {
    let uses = environment.subnets().into_iter().map(str::to_owned).collect();
    let untagged_parts = vec![(environment.arn.clone(), ENVIRONMENT_TYPE.to_owned())];
    Item { uses, untagged_parts, ..item(Resource::ComputeEnvironment, &environment.name, &environment.standing) }
}

/// Only what could be due is asked for its jobs.
fn may_be_due(cx: &Context, request: &Janitor, item: &Item) -> bool {
    let found = Found::new(request, item.clone());
    let has_evidence = item.marks.expires_by().is_some() || request.untagged_after.is_some();

    found.is_included && !found.is_excluded && has_evidence && item.marks.check_expired(SOON.after(cx.now())).is_ok()
}

/// The environments or queues whose names come after `after`, and the last name if there are more.
/// A page ends with the first that takes further calls, so that throttling loses little.
pub async fn survey(
    cx: &Context,
    request: &Janitor,
    resource: Resource,
    after: Option<&str>,
) -> Result<(Vec<Item>, Option<String>)> {
    let mut items = Vec::new();
    if resource == Resource::JobQueue {
        for queue in read::queues(cx, None).await?.iter().filter(|queue| Some(queue.name.as_str()) > after) {
            let uses = queue.order.names().map(ToString::to_string).collect();
            let untagged_parts = vec![(queue.arn.clone(), QUEUE_TYPE.to_owned())];
            let item = Item { uses, untagged_parts, ..item(resource, &queue.name, &queue.standing) };
            if may_be_due(cx, request, &item) {
                return Ok(ended_by(items, Item { user: user_of_queue(cx, queue).await?, ..item }));
            }
            items.push(item);
        }
    } else {
        let all = read::environments(cx, None).await?;
        for environment in all.iter().filter(|one| Some(one.name.as_str()) > after) {
            let item = environment_item(environment);
            if may_be_due(cx, request, &item) {
                return Ok(ended_by(items, Item { user: user_of_environment(cx, environment, &all).await?, ..item }));
            }
            items.push(item);
        }
    }
    Ok((items, None))
}

fn ended_by(mut items: Vec<Item>, last: Item) -> (Vec<Item>, Option<String>) {
    let token = last.id.clone();
    items.push(last);
    (items, Some(token))
}

async fn user_of_queue(cx: &Context, queue: &Queue) -> Result<Option<String>> {
    if queue.has_service_jobs {
        return Ok(Some("SageMaker, whose jobs cannot be counted".to_owned()));
    }
    let jobs = read::jobs(cx, &queue.name).await?;
    Ok((jobs.running + jobs.waiting > 0).then(|| jobs.to_string()))
}

async fn user_of_environment(cx: &Context, environment: &Environment, all: &[Environment]) -> Result<Option<String>> {
    if let Some(broken) =
        all.iter().find(|one| one.is_namesake_of(environment) && one.standing.status == Status::Invalid)
        && environment.standing.status == Status::Valid
    {
        return Ok(Some(format!("its INVALID successor `{}`, as the way back", broken.name)));
    }
    if environment.definition.contains_key("eksConfiguration") {
        return Ok(Some("an EKS cluster, whose jobs cannot be counted".to_owned()));
    }
    let tasks = read::tasks(cx, environment).await?;
    Ok((tasks > 0).then(|| format!("{tasks} running jobs")))
}
