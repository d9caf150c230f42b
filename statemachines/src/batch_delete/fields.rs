//! The fields of `batch-delete`.

use serde::{Deserialize, Serialize};
use stepback_batch::fields::drain_timeout;
use stepback_batch::ids::{EnvironmentName, QueueName};
use stepback_model::declare;
use stepback_model::request::{Field, FieldType, Fields, OneOf};
use stepback_model::time::Seconds;

declare! {
    /// Drains an AWS Batch compute environment or job queue, and deletes it.
    pub struct BatchDelete {
        /// What is deleted.
        pub target: BatchTarget = OneOf::new("compute_environment: my-environment")
            .field(
                "compute_environment",
                EnvironmentName::format().map(BatchTarget::ComputeEnvironment),
                "The environment's name or ARN. Where a kept environment and its successor share the name, give an
                 ARN, which means exactly that environment. If it is not there, the change ends `unchanged`.",
            )
            .field(
                "job_queue",
                QueueName::format().map(BatchTarget::JobQueue),
                "Instead of `compute_environment`: one queue, by name or ARN, which is disabled, drained and deleted.",
            ),
        /// Allows deleting the queues that no other environment serves. Without it, such a queue refuses the
        /// change, and the refusal counts its jobs up to 100 in each status.
        pub delete_queues: Option<bool> = Field::optional().check(only_for_an_environment),
        /// How long to wait for running jobs, `30d` at most. It applies once to those queues and once to the
        /// environment.
        pub drain_timeout: Seconds = drain_timeout(),
    }
}

/// What `batch-delete` deletes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchTarget {
    ComputeEnvironment(EnvironmentName),
    JobQueue(QueueName),
}

/// The flag means nothing for a single queue, so it must not alter that request's fingerprint.
fn only_for_an_environment(delete_queues: &mut Option<bool>, fields: &mut Fields<'_>) {
    *delete_queues = fields.has("compute_environment").then_some(delete_queues.unwrap_or(false));
}
