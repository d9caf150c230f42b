//! `batch-replace`: gives a compute environment new settings, without losing a queue or a job.
//!
//! The plan either updates the environment in place, or switches its queues over to a successor. That successor is a
//! copy with the new settings, or an environment that exists already.

mod canary;
mod copy;
mod done;
mod fields;
mod images;
mod in_place;
mod old_environment;
mod plan;
mod rules;
mod stages;
mod switch_over;

pub use fields::{BatchReplace, Replacement, Strategy};
use serde_json::{Value, json};
use stepback_batch::{Batch, Query};
use stepback_core::{Samples, Workflow};
use stepback_rehearsal::{Footprint, ToCopy};

use self::stages::Stages;
use crate::batch::{self, Draft};

impl Workflow for BatchReplace {
    const NAME: &'static str = "batch-replace";
    const SUMMARY: &'static str =
        "Gives a compute environment new settings, in place or by moving its queues to a second one. No job is ended.";
    const FAMILY: &'static str = batch::FAMILY;

    type Service = Batch;
    type Stages = Stages;

    fn query(&self) -> Query {
        let mut query = Query {
            environments: vec![self.compute_environment.clone()],
            canary: self.canary.clone(),
            ..Query::default()
        };
        match &self.replacement {
            Replacement::To(successor) => query.environments.push(successor.clone()),
            Replacement::Set(set) => query.set.clone_from(set),
        }
        // With `to`, only the successor must exist. The old environment may have been replaced and deleted already.
        Query { required: query.environments.last().cloned(), ..query }
    }

    fn plan(&self, draft: &mut Draft<'_>, stages: &Stages) {
        plan::plan(draft, stages, self);
    }

    fn sample_outputs(samples: &Samples<'_>) -> Value {
        json!({ "compute_environment": samples.name("environment"), "queues": samples.list(samples.name("queue")) })
    }
}

impl Footprint for BatchReplace {
    fn footprint(fields: &Value, copy: &mut ToCopy) {
        copy.jobs_of(&fields["compute_environment"]);
        copy.jobs_of(&fields["to"]);
        copy.job_definition(&fields["canary"]);
    }
}
