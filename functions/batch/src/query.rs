//! What a request is about in Batch. That decides what is read for it, and what is locked.

use std::collections::BTreeSet;

use stepback_model::ids::LockKey;

use crate::facts::{Environment, Facts};
use crate::ids::{EnvironmentName, QueueName};
use crate::settings::Settings;

/// What a workflow wants read of Batch for one request.
#[derive(Debug, Default)]
pub struct Query {
    /// The environments that the request names. Their tasks are counted.
    pub environments: Vec<EnvironmentName>,
    /// The one of them that must exist. If it does not, the read waits in case it has only just been created.
    pub required: Option<EnvironmentName>,
    /// Whether the jobs in the queues of those environments are counted.
    pub counts_jobs: bool,
    /// The queue that the request names. Its jobs are counted.
    pub queue: Option<QueueName>,
    /// A job definition, as `name` or `name:revision`, that must be active.
    pub canary: Option<String>,
    /// The settings that the request changes. The subnets and security groups in them are read for their names.
    pub set: Settings,
}

impl Query {
    pub(crate) fn names(&self, environment: &Environment) -> bool {
        self.environments.iter().any(|name| environment.goes_by(name))
    }

    /// The locks on what it names, and on the namesakes, queues and stacks of its environments.
    pub fn locks(&self, facts: &Facts) -> BTreeSet<LockKey> {
        // A running change that has made a successor holds a lock only on the name which that successor inherits.
        let named = facts.environments.iter().filter(|environment| self.names(environment));
        let inherited = named.filter_map(|environment| environment.marks.name.as_deref()).map(EnvironmentName::from);
        let names: Vec<_> = self.environments.iter().cloned().chain(inherited).collect();

        let mut keys: BTreeSet<_> = names.iter().map(|name| LockKey::of("environment", name)).collect();
        for environment in facts.environments.iter().filter(|one| names.iter().any(|name| one.goes_by(name))) {
            keys.insert(LockKey::of("environment", &environment.name));
            keys.extend(stepback_ec2::stack_lock(&environment.marks));
            keys.extend(facts.queues_of(&environment.name).map(|queue| LockKey::of("queue", &queue.name)));
        }
        keys.extend(self.queue.iter().map(|queue| LockKey::of("queue", queue)));
        keys
    }
}
