//! What `done` means for `env-leave`.

use stepback_rehearsal::{Done, Evidence, Harm, RouteOfSubnet};

use super::fields::EnvLeave;
use crate::shared_stack::done as shared_stack;

impl Done for EnvLeave {
    fn shortfalls(&self, evidence: &Evidence<'_>) -> Vec<String> {
        let id = format!("{}/{}", self.stack.short(), self.workload);
        let wrong =
            shared_stack::listings(evidence.after, &id).into_iter().map(|one| format!("{id} is still in {one}"));
        wrong.chain(shared_stack::side_effects(&self.stack, &id, evidence)).collect()
    }

    fn implies(&self, harm: &Harm, evidence: &Evidence<'_>) -> bool {
        shared_stack::implies(harm, evidence)
    }

    fn may_change_route(&self, route: &RouteOfSubnet<'_>) -> bool {
        shared_stack::may_change_route(route)
    }

    fn topics(&self) -> Vec<String> {
        vec![format!("stack {}", self.stack)]
    }

    fn supersedes(&self) -> Vec<String> {
        self.topics()
    }
}
