//! What `done` means for `batch-delete`.

use stepback_rehearsal::{Allowances, Done, Evidence};

use super::fields::{BatchDelete, BatchTarget};
use crate::batch::done::{COMPUTE_ENVIRONMENTS, drains_and_deletes, meant};

impl Done for BatchDelete {
    fn shortfalls(&self, evidence: &Evidence<'_>) -> Vec<String> {
        let (before, after) = (&evidence.before.batch, &evidence.after.batch);
        let environment = match &self.target {
            BatchTarget::ComputeEnvironment(environment) => environment,
            BatchTarget::JobQueue(name) => {
                let is_there = after.queues.get(name.as_str()).is_some_and(|queue| queue.life.is_there());
                return Vec::from_iter(is_there.then(|| format!("{name} is still there")));
            }
        };
        let Some((name, _)) = meant(before, environment.as_str()) else { return Vec::new() };
        let is_there = after.environments.get(name).is_some_and(|left| left.life.is_there());
        let mut found = Vec::from_iter(is_there.then(|| format!("{name} is still there")));
        for (queue_name, queue) in before.queues.iter().filter(|(_, queue)| queue.life.is_there()) {
            let mut rest = queue.clone();
            rest.order.retain(|_, environment| environment != name);
            let expected = (!queue.uses(name) || before.serving(&rest).is_some()).then_some(&rest.order);
            if after.queues.get(queue_name).filter(|now| now.life.is_there()).map(|now| &now.order) != expected {
                found.push(format!("queue {queue_name} is not as it should be"));
            }
        }
        found
    }

    fn allowances() -> Allowances {
        Allowances { rejects_jobs: true, ..drains_and_deletes() }
    }

    fn topics(&self) -> Vec<String> {
        Vec::from_iter(
            matches!(self.target, BatchTarget::ComputeEnvironment(_)).then(|| COMPUTE_ENVIRONMENTS.to_owned()),
        )
    }

    fn supersedes(&self) -> Vec<String> {
        self.topics()
    }
}
