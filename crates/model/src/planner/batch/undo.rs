//! What stands in the way of undoing a finished `batch-replace`.

use crate::batch::{BatchFacts, Status, Switch};
use crate::effect::{Attribute, Resource, Slot};
use crate::op::Op;

/// Why an environment that the change created cannot go.
pub fn dependants(name: &str, batch: &BatchFacts, wrote: &impl Fn(Slot) -> bool) -> Vec<String> {
    let is_ours = |queue: &str| wrote(Slot::new(Resource::JobQueue, queue, Attribute::Environments));
    let name = name.into();
    batch
        .queues_of(&name)
        .filter(|queue| !is_ours(queue.name.as_str()))
        .map(|queue| format!("now serves queue `{}`", queue.name))
        .collect()
}

/// What an undo would go back to, and cannot.
pub fn missing_ground(op: &Op, batch: &BatchFacts) -> Option<String> {
    let unfit = |name: &str| match batch.environment(name) {
        None => Some(format!("`{name}` is gone")),
        Some(environment) => {
            let status = environment.standing.status;
            matches!(status, Status::Invalid | Status::Deleting).then(|| format!("`{name}` is {status}"))
        }
    };
    match op {
        Op::SetOrder(op) if batch.queue(op.queue.as_str()).is_none() => Some(format!("queue `{}` is gone", op.queue)),
        Op::SetOrder(op) => op.fallback.as_ref().unwrap_or(&op.to).names().find_map(|name| unfit(name.as_str())),
        Op::SwitchEnvironment(op) if op.to == Switch::Enabled && !op.may_be_invalid => unfit(op.environment.as_str()),
        Op::UpdateEnvironment(op) => match batch.environment(op.environment.as_str()) {
            Some(environment) if environment.is_scaled_above(&op.to) => {
                Some(format!("Batch has scaled it to {} vCPUs, beyond the old maximum", environment.desired_vcpus))
            }
            Some(environment) => (op.replaces_instances && environment.tasks > 0)
                .then(|| "it would replace instances on which jobs are running".to_owned()),
            None => unfit(op.environment.as_str()),
        },
        _ => None,
    }
}
