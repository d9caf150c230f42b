//! Plans `batch-replace` and `batch-delete`.

mod canary;
pub mod delete;
mod images;
pub mod replace;
mod retire;
mod rules;
mod steps;
mod switch_over;
pub mod undo;

use std::collections::BTreeSet;

use super::draft::Draft;
use crate::batch::{BatchFacts, Environment, Queue, Status};
use crate::ids::{EnvironmentName, LockKey};
use crate::text::listed;

/// Batch's fixed quota of environments, and of queues.
const MOST_OF_EACH: usize = 50;

/// The one environment that `name` means. Several are a reason to refuse.
fn find<'a>(draft: &mut Draft<'a>, batch: &'a BatchFacts, name: &EnvironmentName) -> Option<&'a Environment> {
    let meant = batch.meant_by(name);
    if meant.len() > 1 {
        let message = format!(
            "Several environments go by the name `{name}`: {}",
            listed(meant.iter().map(|environment| &environment.name))
        );
        draft.refuse(
            "AmbiguousName",
            message,
            "Name one by its full name, or take the tag `stepback:name` off the others",
        );
    }
    meant.first().copied()
}

fn check_drainable(draft: &mut Draft<'_>, environment: &Environment) {
    let is_on_eks = environment.definition.contains_key("eksConfiguration");
    if is_on_eks || (environment.cluster.is_none() && environment.standing.status == Status::Valid) {
        let message = format!("`{}` has no ECS cluster, so nothing tells when its jobs have ended", environment.name);
        draft.refuse("NotOnEcs", message, "Drain an environment on EKS by hand");
    }
}

/// Batch takes a queue's list whole, and only if every environment in it is `VALID`.
fn check_editable(draft: &mut Draft<'_>, batch: &BatchFacts, queue: &Queue, leaving: &EnvironmentName) {
    draft.alters(&queue.name, &queue.standing.marks);
    let others =
        queue.order.names().filter(|name| *name != leaving).filter_map(|name| batch.environment(name.as_str()));
    for other in others.filter(|other| other.standing.status == Status::Invalid) {
        let message = format!(
            "Queue `{}` also uses `{}`, which is INVALID, so Batch would reject any update of it",
            queue.name, other.name
        );
        draft.refuse("InvalidEnvironment", message, "Repair or replace that environment first");
    }
}

pub fn lock_keys(names: &[&EnvironmentName], batch: &BatchFacts) -> BTreeSet<LockKey> {
    // A change that is still running may have made a successor, and holds only the name that it goes by.
    let named = batch.environments.iter().filter(|environment| names.iter().any(|name| environment.goes_by(name)));
    let known_as =
        named.filter_map(|environment| environment.standing.marks.name.as_deref()).map(EnvironmentName::from);
    let names: Vec<EnvironmentName> = names.iter().copied().cloned().chain(known_as).collect();
    let mut keys: BTreeSet<_> = names.iter().map(|name| LockKey::of("environment", name)).collect();
    for environment in
        batch.environments.iter().filter(|environment| names.iter().any(|name| environment.goes_by(name)))
    {
        keys.insert(LockKey::of("environment", &environment.name));
        keys.extend(super::locks::stack_key(&environment.standing.marks));
        keys.extend(batch.queues_of(&environment.name).map(|queue| LockKey::of("queue", &queue.name)));
    }
    keys
}
