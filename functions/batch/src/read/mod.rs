//! The calls that read Batch.

mod describe;
pub mod jobs;
pub mod listing;

pub use describe::{environments, queues};
use stepback_core::{Attempt, Context, Permission};
use stepback_model::error::Result;
use stepback_model::ids::StepKey;
use stepback_model::tags::Marks;

use crate::facts::{Environment, Facts, Queue, Status};
use crate::ids::{EnvironmentName, QueueName};

pub const PERMISSIONS: Permission =
    Permission::reads(&["batch:DescribeComputeEnvironments", "batch:DescribeJobQueues"]);

/// All environments and queues, without their jobs.
pub async fn everything(cx: &Context) -> Result<Facts> {
    let (environments, queues) = futures::try_join!(environments(cx, None), queues(cx, None))?;
    Ok(Facts { environments, queues, ..Facts::default() })
}

pub(crate) async fn environment(cx: &Context, name: &EnvironmentName) -> Result<Option<Environment>> {
    Ok(environments(cx, Some(name)).await?.into_iter().find(|environment| environment.name == *name))
}

/// The queue that a job is to change, unless it is gone or is being deleted.
pub(crate) async fn queue_to_change(
    attempt: &Attempt<'_>,
    name: &QueueName,
    made_by: Option<&StepKey>,
) -> Result<Option<Queue>> {
    let queue = queues(attempt.cx, Some(name)).await?.into_iter().find(|queue| queue.name == *name);
    Ok(queue.filter(|queue| queue.readiness.status != Status::Deleting && is_meant(attempt, made_by, &queue.marks)))
}

/// Whether the resource with these marks is the one that a job means, and does not merely have its name.
///
/// If the job is about what the step `made_by` was to create, somebody else may have taken that name first.
pub(crate) fn is_meant(attempt: &Attempt<'_>, made_by: Option<&StepKey>, marks: &Marks) -> bool {
    // If Batch has confirmed the create, the name is proof enough, unless the tags name another change.
    let is_unclaimed =
        marks.origin.is_none() && marks.change.as_deref().is_none_or(|id| id == attempt.change.subject().as_str());
    made_by.is_none_or(|step| attempt.made(step, marks) || (attempt.journal.done(step).is_some() && is_unclaimed))
}
