//! What `done` means for both of Batch's workflows.

use stepback_batch::actions::CANARY_PREFIX;
use stepback_model::tags;
use stepback_rehearsal::Allowances;
use stepback_sandbox::resources::batch::{Batch, Environment, Life};

/// The topic of every request that names a compute environment.
pub const COMPUTE_ENVIRONMENTS: &str = "compute environments";

/// Each workflow drains an environment before deleting it, and no read tells how long its jobs will run.
pub fn drains_and_deletes() -> Allowances {
    Allowances {
        deletes: true,
        scratch_queue_prefix: Some(CANARY_PREFIX),
        unforeseeable_errors: &["DrainTimeout"],
        ..Allowances::default()
    }
}

/// The environment that a name means: among several, the one in a queue.
pub fn meant<'a>(batch: &'a Batch, wanted: &str) -> Option<(&'a String, &'a Environment)> {
    let goes_by = |name: &String, life: &Life| {
        life.is_there() && (name == wanted || life.tags.get(tags::NAME).is_some_and(|tag| tag == wanted))
    };
    let named = batch.environments.iter().filter(|(name, environment)| goes_by(name, &environment.life));
    named.max_by_key(|(name, environment)| {
        (batch.queues.values().any(|queue| queue.uses(name)), !environment.life.disabled)
    })
}
