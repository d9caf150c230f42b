//! `batch-delete`: drains a compute environment or a job queue, and deletes it.

mod done;
mod fields;
mod plan;
mod stages;

pub use fields::{BatchDelete, BatchTarget};
use serde_json::Value;
use stepback_batch::{Batch, Query};
use stepback_core::Workflow;
use stepback_rehearsal::{Footprint, ToCopy};

use self::stages::Stages;
use crate::batch::{self, Draft};

impl Workflow for BatchDelete {
    const NAME: &'static str = "batch-delete";
    const SUMMARY: &'static str =
        "Deletes a compute environment once its jobs have ended, and on request the queues that have no other.";
    const FAMILY: &'static str = batch::FAMILY;
    const IS_DELETION: bool = true;

    type Service = Batch;
    type Stages = Stages;

    fn query(&self) -> Query {
        match self.target.clone() {
            BatchTarget::ComputeEnvironment(name) => {
                Query { environments: vec![name], counts_jobs: true, ..Query::default() }
            }
            BatchTarget::JobQueue(name) => Query { queue: Some(name), ..Query::default() },
        }
    }

    fn plan(&self, draft: &mut Draft<'_>, stages: &Stages) {
        match &self.target {
            BatchTarget::ComputeEnvironment(name) => plan::delete_environment(draft, stages, self, name),
            BatchTarget::JobQueue(name) => plan::delete_queue(draft, stages, self, name),
        }
    }
}

impl Footprint for BatchDelete {
    fn footprint(fields: &Value, copy: &mut ToCopy) {
        copy.jobs_of(&fields["compute_environment"]);
        copy.jobs_of(&fields["job_queue"]);
    }
}
