//! Deletes a stack's leftovers, each after those that need it.

use super::run::Run;
use super::{in_ec2, kinds};
use crate::conditions::delay;
use crate::resources::stacks::StackResource;
use crate::resources::stacks::StackStatus::*;
use crate::resources::stacks::operation::{Verb, Wait};

impl Run<'_> {
    pub fn clean_up(&mut self) {
        let is_waiting_for_nested = self.release_nested();
        self.collect();
        while let Some((name, resource)) = self.next_leftover() {
            self.remove(name, &resource);
            self.collect();
        }
        if !self.operation.tasks.is_empty() || is_waiting_for_nested {
            return;
        }
        let failures = self.failures();
        let tolerated = |outcome: &str| {
            failures.as_ref().map(|_| format!("{outcome}. One or more resources could not be deleted."))
        };
        match self.stack.status {
            UpdateCompleteCleanupInProgress => self.enter(UpdateComplete, tolerated("Update successful")),
            UpdateRollbackCompleteCleanupInProgress => {
                self.enter(UpdateRollbackComplete, tolerated("Update successfully rolled back"));
            }
            RollbackInProgress if failures.is_some() => self.enter(RollbackFailed, failures),
            RollbackInProgress => self.enter(RollbackComplete, None),
            _ if failures.is_some() => self.enter(DeleteFailed, failures),
            _ => {
                self.stack.outputs.clear();
                self.enter(DeleteComplete, None);
            }
        }
    }

    fn next_leftover(&self) -> Option<(String, StackResource)> {
        let (all, operation) = (&self.stack.leftovers, &self.operation);
        let is_stuck = |name| operation.failures.contains_key(name) && !self.stack.status.is_cleanup();
        let mut waiting = all.iter().filter(|(name, _)| !operation.tasks.contains_key(name) && !is_stuck(name));
        let free = waiting.find(|(name, _)| !all.iter().any(|(_, other)| other.needs.contains(name)));
        // Leftovers of two templates can need each other in a circle.
        let is_deadlocked = operation.tasks.is_empty() && !all.iter().any(|(name, _)| is_stuck(name));
        free.or(all.first().filter(|_| is_deadlocked)).cloned()
    }

    fn remove(&mut self, name: String, resource: &StackResource) {
        if resource.physical_id.is_empty() || resource.is_retained {
            self.report(&name, Verb::Delete, if resource.is_retained { "SKIPPED" } else { "COMPLETE" }, None);
            return self.settle(name, Verb::Delete);
        }
        let wait = if resource.is_custom() {
            self.ask(&name, Verb::Delete, resource, None)
        } else if resource.is_stack() {
            let token = self.operation.token.clone();
            Run::on(self.world, &resource.physical_id, |nested| nested.delete(token));
            Ok(Wait::NestedStack(resource.physical_id.clone()))
        } else {
            let is_gateway = self.world.resources().nat_gateways.contains_key(&resource.physical_id);
            let seconds = if is_gateway { delay::GATEWAY_AND_ADDRESS_FREED } else { kinds::duration(resource) };
            in_ec2::delete(self.world, resource).map(|()| Wait::Until(self.world.later(seconds)))
        };
        self.begin(&name, Verb::Delete, wait);
    }
}
