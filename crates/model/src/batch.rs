//! Compute environments and job queues, as a change sees them.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::effect::Resource;
use crate::ids::{EnvironmentName, QueueName};
use crate::tags::Marks;
use crate::time::Seconds;

/// Fields by the names that Batch's API gives them.
pub type Settings = Map<String, Value>;

/// The one setting that stands beside the compute resources, rather than among them.
pub const UPDATE_POLICY: &str = "updatePolicy";

pub const ALLOCATION_STRATEGIES: &[&str] = &[
    "BEST_FIT",
    "BEST_FIT_PROGRESSIVE",
    "BEST_FIT_PROGRESSIVE_ORDERED",
    "SPOT_CAPACITY_OPTIMIZED",
    "SPOT_CAPACITY_OPTIMIZED_PRIORITIZED",
    "SPOT_PRICE_CAPACITY_OPTIMIZED",
];
pub(crate) const MOST_IN_QUEUE: usize = 3;

/// How long a replaced environment stays if no job has succeeded on its successor.
pub const KEPT_FOR: Seconds = Seconds(7 * 86_400);

/// Begins the name of a canary's queue. IAM narrows on it.
pub const CANARY_PREFIX: &str = "stepback-canary-";

/// The `state`, which its owner sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Switch {
    Enabled,
    Disabled,
}

/// The `status`, which AWS sets. What is `DELETED` counts as absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Status {
    Creating,
    Updating,
    Valid,
    Invalid,
    Deleting,
}

impl Status {
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Valid | Self::Invalid)
    }
}

/// What environments and queues have in common.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub state: Switch,
    pub status: Status,
    pub reason: String,
    pub marks: Marks,
    /// Only the function that has read them has them.
    #[serde(skip)]
    pub tags: crate::tags::Tags,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub name: EnvironmentName,
    pub arn: String,
    pub standing: Standing,
    /// The ECS cluster that runs its jobs. One on EKS has none.
    pub cluster: Option<String>,
    /// What `CreateComputeEnvironment` would take for a copy, apart from the name and the state.
    pub definition: Settings,
    pub update_policy: Option<Value>,
    /// Its running and starting tasks, where they were counted.
    pub tasks: u32,
    /// What Batch has scaled it to. Batch rejects a maximum below this.
    #[serde(default)]
    pub desired_vcpus: u64,
    #[serde(default)]
    pub tag_count: usize,
}

impl Environment {
    pub fn serves(&self) -> bool {
        self.standing.state == Switch::Enabled && self.standing.status == Status::Valid
    }

    pub fn goes_by(&self, name: &EnvironmentName) -> bool {
        self.name == *name || self.arn == name.as_str() || self.standing.marks.name.as_deref() == Some(name.as_str())
    }

    /// The name that the first environment had, which each of its successors goes by.
    pub(crate) fn known_as(&self) -> &str {
        self.standing.marks.name.as_deref().unwrap_or(self.name.as_str())
    }

    /// Whether one of the two has replaced the other, or both have replaced a third.
    pub fn is_namesake_of(&self, other: &Self) -> bool {
        self.name != other.name && self.known_as() == other.known_as()
    }

    /// Absent for one whose instances Batch does not manage.
    pub(crate) fn resources(&self) -> Option<&Settings> {
        self.definition.get("computeResources")?.as_object()
    }

    pub fn setting(&self, name: &str) -> Option<&Value> {
        if name == UPDATE_POLICY { self.update_policy.as_ref() } else { self.resources()?.get(name) }
    }

    /// Whether Batch would reject an update to these settings, because it has scaled beyond their maximum.
    pub fn is_scaled_above(&self, settings: &Settings) -> bool {
        settings.get("maxvCpus").and_then(Value::as_u64).is_some_and(|most| most < self.desired_vcpus)
    }

    /// Where its instances or tasks start.
    pub fn subnets(&self) -> Vec<&str> {
        let of_provider = self
            .setting("managedInstancesProvider")
            .and_then(|provider| provider.pointer("/instanceLaunchTemplate/networkConfiguration/subnets"));
        let lists = self.setting("subnets").into_iter().chain(of_provider).filter_map(Value::as_array);
        lists.flatten().filter_map(Value::as_str).collect()
    }
}

/// A setting as text that is equal for equal values. An empty one is absent, and so is a zero that stands for none.
pub fn setting_text(name: &str, value: Option<&Value>) -> Option<String> {
    let is_unset = |value: &Value| match name {
        "bidPercentage" => *value == 0,
        "scalingPolicy" => value["minScaleDownDelayMinutes"] == 0,
        _ => false,
    };
    let mut value = value.map(without_empties).filter(|value| !value.is_null() && !is_unset(value))?;
    value.sort_all_objects();
    // The order of instance types may be a preference; that of these means nothing.
    if let (Some(ids), "subnets" | "securityGroupIds") = (value.as_array_mut(), name) {
        ids.sort_by_key(ToString::to_string);
    }
    Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// Null if nothing is left.
pub fn without_empties(value: &Value) -> Value {
    let kept: Value = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), without_empties(value)))
            .filter(|(_, value)| !value.is_null())
            .collect(),
        Value::Array(items) => items.iter().map(without_empties).filter(|item| !item.is_null()).collect(),
        other => other.clone(),
    };
    let is_empty =
        kept == "" || kept.as_array().is_some_and(Vec::is_empty) || kept.as_object().is_some_and(Map::is_empty);
    if is_empty { Value::Null } else { kept }
}

/// A queue's environments with their order numbers, lowest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order(Vec<(i32, EnvironmentName)>);

impl Order {
    pub fn places(&self) -> &[(i32, EnvironmentName)] {
        &self.0
    }

    pub fn names(&self) -> impl Iterator<Item = &EnvironmentName> {
        self.0.iter().map(|(_, name)| name)
    }

    pub(crate) fn number_of(&self, name: &EnvironmentName) -> Option<i32> {
        self.0.iter().find(|(_, other)| other == name).map(|(number, _)| *number)
    }

    pub fn has(&self, name: &EnvironmentName) -> bool {
        self.number_of(name).is_some()
    }

    #[must_use]
    pub(crate) fn without(&self, name: &EnvironmentName) -> Self {
        self.0.iter().filter(|(_, other)| other != name).cloned().collect()
    }

    #[must_use]
    pub(crate) fn with(&self, number: i32, name: &EnvironmentName) -> Self {
        self.without(name).0.into_iter().chain([(number, name.clone())]).collect()
    }
}

impl FromIterator<(i32, EnvironmentName)> for Order {
    fn from_iter<I: IntoIterator<Item = (i32, EnvironmentName)>>(places: I) -> Self {
        let mut places = Vec::from_iter(places);
        places.sort();
        Self(places)
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(|(number, name)| format!("{number}:{name}")).collect::<Vec<_>>().join(", "))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queue {
    pub name: QueueName,
    #[serde(default)]
    pub arn: String,
    pub standing: Standing,
    pub order: Order,
    /// Whether it is for SageMaker, whose jobs `ListJobs` does not show.
    #[serde(default)]
    pub has_service_jobs: bool,
    /// Where they were counted.
    pub jobs: Jobs,
}

/// The jobs of a queue that have not ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jobs {
    pub running: u32,
    pub waiting: u32,
    /// The names of a few.
    pub examples: Vec<String>,
}

impl fmt::Display for Jobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.running, self.waiting) {
            (0, 0) => f.write_str("no jobs"),
            (running, waiting) => write!(
                f,
                "{running} running and {waiting} waiting jobs, such as {}",
                crate::text::listed(&self.examples)
            ),
        }
    }
}

/// All of a region's environments and queues. There are at most 50 of each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BatchFacts {
    pub environments: Vec<Environment>,
    pub queues: Vec<Queue>,
    /// Whether the canary's job definition has an active revision.
    pub has_canary: bool,
}

impl BatchFacts {
    pub fn environment(&self, name: &str) -> Option<&Environment> {
        self.environments.iter().find(|environment| environment.name.as_str() == name)
    }

    pub fn queue(&self, name: &str) -> Option<&Queue> {
        self.queues.iter().find(|queue| queue.name.as_str() == name)
    }

    pub fn standing(&self, resource: Resource, name: &str) -> Option<&Standing> {
        match resource {
            Resource::JobQueue => Some(&self.queue(name)?.standing),
            _ => Some(&self.environment(name)?.standing),
        }
    }

    pub fn queues_of<'a>(&'a self, environment: &'a EnvironmentName) -> impl Iterator<Item = &'a Queue> {
        self.queues.iter().filter(move |queue| queue.order.has(environment))
    }

    /// Whether an environment in `order` other than `apart` takes jobs.
    pub fn is_served_without(&self, order: &Order, apart: &EnvironmentName) -> bool {
        order
            .names()
            .filter(|name| *name != apart)
            .any(|name| self.environment(name.as_str()).is_some_and(Environment::serves))
    }

    /// The environments that go by `name` and are most in use. A replaced one that was kept is not.
    pub fn meant_by(&self, name: &EnvironmentName) -> Vec<&Environment> {
        let rank = |environment: &Environment| {
            (self.queues_of(&environment.name).next().is_some(), environment.standing.state == Switch::Enabled)
        };
        let named = || self.environments.iter().filter(|environment| environment.goes_by(name));
        let best = named().map(rank).max();
        named().filter(|environment| Some(rank(environment)) == best).collect()
    }
}
