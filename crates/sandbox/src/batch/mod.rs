//! AWS Batch, and the one call of ECS that counts an environment's tasks.

mod access;
mod describe;
mod environments;
mod progress;
mod queues;
mod tags;

use std::collections::BTreeMap;

pub use access::{accesses, named};
pub use describe::clusters;
pub use progress::{apply_due_changes, next_due};
use serde_json::Value;

use crate::http::{Answer, Rejection};
use crate::resources::Tags;
use crate::resources::batch::{Batch, Life, Status};
use crate::world::World;
use crate::{Account, Trouble};

/// Batch's fixed quota of environments, and of queues.
const MOST_OF_EACH: usize = 50;
/// The two kinds of resource, as their ARNs name them.
const ENVIRONMENT: &str = "compute-environment";
const QUEUE: &str = "job-queue";

/// One call in progress.
pub struct Call<'a> {
    world: &'a mut World,
    body: &'a Value,
    fails_later: bool,
}

type Handler = fn(&mut Call<'_>) -> Answer;

pub const CALLS: &[(&str, Handler)] = &[
    ("CreateComputeEnvironment", environments::create),
    ("UpdateComputeEnvironment", environments::update),
    ("DeleteComputeEnvironment", environments::delete),
    ("CreateJobQueue", queues::create),
    ("UpdateJobQueue", queues::update),
    ("DeleteJobQueue", queues::delete),
    ("TagResource", tags::add),
    ("UntagResource", tags::remove),
    ("SubmitJob", queues::submit),
    ("DescribeComputeEnvironments", describe::environments),
    ("DescribeJobQueues", describe::queues),
    ("DescribeJobDefinitions", describe::job_definitions),
    ("DescribeJobs", describe::jobs),
    ("ListJobs", describe::list_jobs),
];

/// The call that a path names.
pub fn call_at(path: &str) -> Option<&str> {
    let word = path.strip_prefix("/v1/")?;
    Some(CALLS.iter().map(|(name, _)| *name).find(|name| name.eq_ignore_ascii_case(word)).unwrap_or(word))
}

pub fn perform(world: &mut World, name: &str, body: &Value, trouble: Option<Trouble>) -> Answer {
    let call = CALLS.iter().find(|(known, _)| *known == name);
    let (_, handler) = call.ok_or_else(|| Rejection::unsupported(format!("batch:{name}")))?;
    let answer = handler(&mut Call { world, body, fails_later: trouble == Some(Trouble::FailLater) });
    progress::place_jobs(world);
    answer
}

fn refuse<T>(message: impl Into<String>) -> Answer<T> {
    Err(Rejection::new("ClientException", message))
}

/// The name of a resource that a request gives by its name or its ARN.
fn short(value: &Value) -> &str {
    value.as_str().and_then(|text| text.rsplit('/').next()).unwrap_or_default()
}

fn arn(account: &Account, kind: &str, name: &str) -> String {
    account.arn("batch", &format!("{kind}/{name}"))
}

/// The entries of a list. Anything else has none.
fn entries(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// All environments, or all queues, by name.
fn lives<'a>(batch: &'a Batch, kind: &str) -> BTreeMap<&'a str, &'a Life> {
    match kind {
        QUEUE => batch.queues.iter().map(|(name, queue)| (name.as_str(), &queue.life)).collect(),
        _ => batch.environments.iter().map(|(name, environment)| (name.as_str(), &environment.life)).collect(),
    }
}

impl Call<'_> {
    fn batch(&self) -> &Batch {
        &self.world.resources().batch
    }

    fn batch_mut(&mut self) -> &mut Batch {
        &mut self.world.resources_mut().batch
    }

    /// The first state of a new environment or queue, provided that its name is valid and unused.
    fn new_life(&self, kind: &str, name: &str) -> Answer<Life> {
        let others = lives(self.batch(), kind);
        let tags: Tags = serde_json::from_value(self.body["tags"].clone()).unwrap_or_default();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !(1..=128).contains(&name.len()) || !name.bytes().all(is_allowed) {
            refuse("The name must have 1 to 128 letters, numbers, hyphens and underscores")
        } else if others.get(name).is_some_and(|life| life.is_there()) {
            Err(Rejection::with_status(409, "ConflictException", "Object already exists"))
        } else if others.values().filter(|life| life.is_there()).count() >= MOST_OF_EACH {
            refuse("The maximum number has been reached")
        } else {
            tags::check(&tags)?;
            Ok(Life { disabled: self.body["state"] == "DISABLED", status: Status::Creating, tags, ..Life::default() })
        }
    }

    fn check_updatable(&self, kind: &str, name: &str) -> Answer<()> {
        let arn = arn(&self.world.account, kind, name);
        match lives(self.batch(), kind).get(name).map(|life| life.status) {
            None | Some(Status::Deleted) => refuse(format!("{arn} does not exist")),
            Some(Status::Valid | Status::Invalid) => Ok(()),
            Some(_) => refuse(format!("Cannot update, {} {arn} is being modified.", kind.replace('-', " "))),
        }
    }

    fn check_deletable(&self, kind: &str, name: &str) -> Answer<()> {
        match lives(self.batch(), kind).get(name) {
            Some(life) if matches!(life.status, Status::Creating | Status::Updating | Status::Deleting) => {
                refuse("Cannot delete, resource is being modified")
            }
            Some(life) if !life.disabled => {
                refuse(format!("Cannot delete an enabled {}, set the state to DISABLED first.", kind.replace('-', " ")))
            }
            _ => self.check_updatable(kind, name),
        }
    }

    fn switch(&self, life: &mut Life) {
        life.disabled = self.body["state"].as_str().map_or(life.disabled, |state| state == "DISABLED");
        life.status = Status::Updating;
    }
}
