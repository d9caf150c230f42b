//! What the workflows for AWS Batch share.

pub mod done;
pub mod retirement;

use stepback_batch::WRITE_POLLING;
use stepback_batch::actions::AwaitBatch;
use stepback_batch::facts::{Environment, Facts, Queue};
use stepback_batch::ids::EnvironmentName;
use stepback_core::{Call, Stage};
use stepback_model::op::Operation;
use stepback_model::text::listed;

pub const FAMILY: &str = "batch";

/// A plan in the making, with Batch's facts.
pub type Draft<'a> = stepback_core::Draft<'a, Facts>;

/// A stage whose one undo takes the same type of input as the stage.
pub type Reversible<O> = Stage<O, Stage<O>>;

/// Batch answers a write at once, and carries it out later.
pub trait ThenAwait {
    /// Afterwards the state `name` waits until Batch has carried the write out.
    fn then_await(self, name: &'static str) -> Self;
}

impl<O: Operation> ThenAwait for Call<O> {
    fn then_await(self, name: &'static str) -> Self {
        self.then::<AwaitBatch>(name, WRITE_POLLING)
    }
}

/// The one environment that `name` means. If it means several, the request is refused.
pub fn find<'a>(draft: &mut Draft<'a>, name: &EnvironmentName) -> Option<&'a Environment> {
    let meant = draft.facts.meant_by(name);
    if meant.len() > 1 {
        let names = listed(meant.iter().map(|environment| &environment.name));
        draft.refuse(
            "AmbiguousName",
            format!("Several environments go by the name `{name}`: {names}"),
            "Name one by its full name, or take the tag `stepback:name` off the others",
        );
    }
    meant.first().copied()
}

/// Refuses to drain an environment whose jobs cannot be counted.
pub fn check_drainable(draft: &mut Draft<'_>, environment: &Environment) {
    if environment.is_on_eks() || (environment.cluster.is_none() && environment.is_valid()) {
        let message = format!("`{}` has no ECS cluster, so nothing tells when its jobs have ended", environment.name);
        draft.refuse("NotOnEcs", message, "Drain an environment on EKS by hand");
    }
}

/// Declares that the plan takes `leaving` out of a queue. Batch accepts the new list only if all in it are `VALID`.
pub fn check_editable(draft: &mut Draft<'_>, queue: &Queue, leaving: &EnvironmentName) {
    draft.alters(&queue.name, &queue.marks);
    for other in draft.facts.environments_of(queue).filter(|other| other.name != *leaving && other.is_invalid()) {
        let message = format!(
            "Queue `{}` also uses `{}`, which is INVALID, so Batch would reject any update of it",
            queue.name, other.name
        );
        draft.refuse("InvalidEnvironment", message, "Repair or replace that environment first");
    }
}
