//! The inputs of the Batch actions. They are stored with the plan, so a field may be added but never changed.

use serde::{Deserialize, Serialize};

use crate::batch::{Order, Settings, Switch};
use crate::ids::{EnvironmentName, QueueName, StepKey};
use crate::time::Seconds;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateEnvironment {
    pub name: EnvironmentName,
    pub definition: Settings,
}

/// Sets these settings, provided that they are still `from`. Null means absent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpdateEnvironment {
    pub environment: EnvironmentName,
    pub from: Settings,
    pub to: Settings,
    /// Such an update would kill long jobs, so none may be running.
    pub replaces_instances: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SwitchEnvironment {
    pub environment: EnvironmentName,
    pub to: Switch,
    /// The only queues that disabling it may leave without compute.
    pub may_stall: Vec<QueueName>,
    /// For this change's own creation, which may have come to nothing or to somebody else's name.
    pub made_by: Option<StepKey>,
    /// An environment that was `INVALID` before may stay so.
    pub may_be_invalid: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeleteEnvironment {
    pub environment: EnvironmentName,
    pub made_by: Option<StepKey>,
    /// It stays unless this [`CheckSuccessor`] has found a job that succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub if_proven_by: Option<StepKey>,
}

/// Notes whether a job has succeeded on the successor. If none has, it tells the result that the old one stays.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckSuccessor {
    pub old_arn: String,
    pub successor: EnvironmentName,
}

/// Sets or removes an environment's `ExpiresBy`. As an undo, it restores `earlier`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExpireEnvironment {
    pub environment: EnvironmentName,
    /// If set, it gets a week from this [`CheckSuccessor`], provided that the check has kept it.
    pub checked_by: Option<StepKey>,
    /// Otherwise, the new value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    pub earlier: Option<String>,
}

/// Notes that the environment is fit to take jobs, and that from now on it may have some.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AdmitEnvironment {
    pub environment: EnvironmentName,
}

/// Sets a queue's environments, provided that they are still `from`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetOrder {
    pub queue: QueueName,
    pub from: Order,
    pub to: Order,
    /// Instead of `to`, if an environment that only `to` has is `INVALID`: Batch would reject that list.
    pub fallback: Option<Order>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CreateQueue {
    pub queue: QueueName,
    pub environment: EnvironmentName,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SwitchQueue {
    pub queue: QueueName,
    pub to: Switch,
    pub made_by: Option<StepKey>,
}

/// Unless the change made the queue, it must have no jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeleteQueue {
    pub queue: QueueName,
    pub made_by: Option<StepKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubmitCanary {
    pub queue: QueueName,
    pub job_definition: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    /// Until it runs no task.
    Environment(EnvironmentName),
    /// Until they have no job left.
    Queues(Vec<QueueName>),
    /// Until the job that this step submitted has succeeded.
    Canary(StepKey),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AwaitJobs {
    pub of: Awaited,
    pub timeout: Seconds,
}
