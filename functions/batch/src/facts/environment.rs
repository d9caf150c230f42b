//! A compute environment, as Batch describes it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepback_model::error::Result;
use stepback_model::tags::{Marks, Tags};

use super::readiness::{Readiness, State, Status};
use crate::ids::EnvironmentName;
use crate::settings::{Settings, UPDATE_POLICY};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub name: EnvironmentName,
    pub arn: String,
    pub readiness: Readiness,
    pub marks: Marks,
    /// All of its tags. They are not passed on to other functions.
    #[serde(skip)]
    pub tags: Tags,
    pub tag_count: usize,
    /// The ECS cluster that runs its jobs. An environment on EKS has none.
    pub cluster: Option<String>,
    /// What `CreateComputeEnvironment` would take for a copy, apart from the name and the state.
    pub definition: Settings,
    pub update_policy: Option<Value>,
    /// Its running and starting tasks. They are counted only for the environments that a request names.
    pub tasks: u32,
    /// How far Batch has scaled it. Batch rejects a maximum below this.
    pub desired_vcpus: u64,
}

impl Environment {
    pub fn is_enabled(&self) -> bool {
        self.readiness.state == State::Enabled
    }

    pub fn is_valid(&self) -> bool {
        self.readiness.status == Status::Valid
    }

    pub fn is_invalid(&self) -> bool {
        self.readiness.status == Status::Invalid
    }

    /// Whether Batch places new jobs on it.
    pub fn serves(&self) -> bool {
        self.is_enabled() && self.is_valid()
    }

    pub fn is_on_eks(&self) -> bool {
        self.definition.contains_key("eksConfiguration")
    }

    pub(crate) fn check_settled(&self) -> Result<()> {
        self.readiness.check_settled(&self.name)
    }

    /// Whether `name` is its name, its ARN, or the name that it has inherited from an environment that it replaced.
    pub fn goes_by(&self, name: &EnvironmentName) -> bool {
        self.name == *name || self.arn == name.as_str() || self.marks.name.as_deref() == Some(name.as_str())
    }

    /// The name of the first environment in a line of replacements. Each successor inherits it as a tag.
    pub fn known_as(&self) -> &str {
        self.marks.name.as_deref().unwrap_or(self.name.as_str())
    }

    /// Whether one of the two has replaced the other, or both have replaced a third.
    pub fn is_namesake_of(&self, other: &Self) -> bool {
        self.name != other.name && self.known_as() == other.known_as()
    }

    /// Its `computeResources`. An environment whose instances Batch does not manage has none.
    pub fn resources(&self) -> Option<&Settings> {
        self.definition.get("computeResources")?.as_object()
    }

    /// One of its compute resources, or its update policy.
    pub fn setting(&self, name: &str) -> Option<&Value> {
        if name == UPDATE_POLICY { self.update_policy.as_ref() } else { self.resources()?.get(name) }
    }

    /// Whether Batch would reject an update to these settings, because it has scaled beyond their maximum.
    pub fn is_scaled_above(&self, settings: &Settings) -> bool {
        settings.get("maxvCpus").and_then(Value::as_u64).is_some_and(|most| most < self.desired_vcpus)
    }

    /// The subnets in which its instances or tasks start.
    pub fn subnets(&self) -> Vec<&str> {
        let of_provider = self
            .setting("managedInstancesProvider")
            .and_then(|provider| provider.pointer("/instanceLaunchTemplate/networkConfiguration/subnets"));
        let lists = self.setting("subnets").into_iter().chain(of_provider).filter_map(Value::as_array);
        lists.flatten().filter_map(Value::as_str).collect()
    }
}
