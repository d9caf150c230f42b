//! One deletion of a run, as a request for the workflow that carries it out.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepback_core::Workflow;
use stepback_ec2::Resource;
use stepback_ec2::facts::Item;
use stepback_model::ids::{LockKey, StepKey, WorkflowName};
use stepback_model::place::Place;
use stepback_model::request::Sweep;

use crate::batch_delete::BatchDelete;
use crate::eip_release::EipRelease;
use crate::network_delete::NetworkDelete;

/// The name of the ledger's list that holds a run's deletions.
pub const DELETIONS: &str = "deletions";
/// The workflows through which the janitor deletes.
pub const WORKFLOWS: [&str; 3] = [EipRelease::NAME, NetworkDelete::NAME, BatchDelete::NAME];

/// A deletion that a run has decided on. The plan's digest is made from these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deletion {
    pub resource: Resource,
    pub id: String,
    pub workflow: WorkflowName,
    pub request: Value,
    /// The positions of the earlier deletions that must succeed first, because they remove its users.
    pub after: Vec<usize>,
    /// The locks that its change will take. It would not wait for them, so two that share one must not run together.
    pub locks: Vec<LockKey>,
}

impl Deletion {
    pub fn new(item: &Item, place: &Place, after: Vec<usize>, locks: Vec<LockKey>) -> Self {
        let id = &item.id;
        let (workflow, field, value) = match item.resource {
            Resource::Address => (EipRelease::NAME, "address", id.clone()),
            Resource::Vpc => (NetworkDelete::NAME, "vpc_id", id.clone()),
            Resource::JobQueue => (BatchDelete::NAME, "job_queue", id.clone()),
            // An environment's name could also mean its successor, while its ARN cannot.
            Resource::ComputeEnvironment => {
                (BatchDelete::NAME, "compute_environment", place.arn("batch", format!("compute-environment/{id}")))
            }
            _ => (NetworkDelete::NAME, "gateway_id", id.clone()),
        };
        let request =
            json!({ "workflow": workflow, field: value, "sweep": Sweep { expires_by: item.marks.expires_by() } });
        Self { resource: item.resource, id: id.clone(), workflow: workflow.into(), request, after, locks }
    }

    /// The key under which the run's journal has the deletion at this position.
    pub fn step(position: usize) -> StepKey {
        StepKey::of("Delete", Some(&position.to_string()))
    }
}
