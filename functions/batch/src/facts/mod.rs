//! Compute environments and job queues, as a change sees them.

mod environment;
mod queue;
mod readiness;

pub use environment::Environment;
pub use queue::{Jobs, Order, Queue};
pub use readiness::{Readiness, State, Status};
use serde::{Deserialize, Serialize};
use stepback_model::effect::{AVAILABLE, Observed, Property};
use stepback_model::error::Result;
use stepback_model::names::Names;

use crate::ids::EnvironmentName;
use crate::resource::{Attribute, Resource};
use crate::settings::setting_text;

/// All of a region's environments and queues.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub environments: Vec<Environment>,
    pub queues: Vec<Queue>,
    /// Whether the canary's job definition has an active revision.
    pub has_canary: bool,
    /// The names of the subnets and security groups that the request replaces or sets.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub names: Names,
}

impl Facts {
    /// The environment with exactly this name.
    pub fn environment(&self, name: &str) -> Option<&Environment> {
        self.environments.iter().find(|environment| environment.name.as_str() == name)
    }

    pub fn queue(&self, name: &str) -> Option<&Queue> {
        self.queues.iter().find(|queue| queue.name.as_str() == name)
    }

    /// The queues that use an environment.
    pub fn queues_of<'a>(&'a self, environment: &'a EnvironmentName) -> impl Iterator<Item = &'a Queue> {
        self.queues.iter().filter(move |queue| queue.order.has(environment))
    }

    /// The environments that a queue uses, in its order.
    pub fn environments_of<'a>(&'a self, queue: &'a Queue) -> impl Iterator<Item = &'a Environment> {
        queue.order.names().filter_map(|name| self.environment(name.as_str()))
    }

    /// Whether the queue's jobs would still be run without the environment `apart`.
    pub fn is_served_without(&self, queue: &Queue, apart: &EnvironmentName) -> bool {
        self.environments_of(queue).any(|environment| environment.name != *apart && environment.serves())
    }

    /// The environments that a request may mean by `name`.
    ///
    /// A replaced environment that was kept shares its name with its successor. So those in a queue are preferred,
    /// and then those that are enabled.
    pub fn meant_by(&self, name: &EnvironmentName) -> Vec<&Environment> {
        let rank = |one: &Environment| (self.queues_of(&one.name).next().is_some(), one.is_enabled());
        let named = || self.environments.iter().filter(|environment| environment.goes_by(name));
        let best = named().map(rank).max();
        named().filter(|environment| Some(rank(environment)) == best).collect()
    }

    /// Fails with `NotReady` while Batch is changing the queue, or one of its environments.
    pub(crate) fn check_settled_around(&self, queue: &Queue) -> Result<()> {
        queue.check_settled()?;
        self.environments_of(queue).try_for_each(Environment::check_settled)
    }
}

impl Observed for Facts {
    fn value(&self, property: &Property) -> Option<Option<String>> {
        let (resource, attribute) = Resource::parse(property)?;
        let name = property.id.as_str();
        let found = match resource {
            Resource::ComputeEnvironment => self.environment(name).map(|one| (one.readiness.state, &one.marks)),
            Resource::JobQueue => self.queue(name).map(|one| (one.readiness.state, &one.marks)),
        };
        Some(match attribute {
            Attribute::Existence => found.map(|_| AVAILABLE.to_owned()),
            Attribute::State => Some(found?.0.to_string()),
            Attribute::Expiry => found?.1.expires.clone(),
            Attribute::Environments => Some(self.queue(name)?.order.to_string()),
            Attribute::Setting { field } => setting_text(&field, self.environment(name)?.setting(&field)),
        })
    }
}
