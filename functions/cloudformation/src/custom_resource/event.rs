//! The request that CloudFormation sends to a custom resource's service token.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepback_model::ids::ChangeId;
use stepback_model::text::sha256;
use stepback_model::time::{Seconds, Timestamp};

use crate::fields::StackName;

const LONGEST_TIMEOUT_SECONDS: u32 = 3600;

/// What CloudFormation is doing with the resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequestType {
    Create,
    Update,
    Delete,
}

/// CloudFormation's request. It has no field for the presigned URL, so that no copy of it can leak that URL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Event {
    pub request_type: RequestType,
    /// The ARN of the stack that has the resource.
    pub stack_id: StackName,
    pub request_id: String,
    pub logical_resource_id: String,
    #[serde(default)]
    pub physical_resource_id: Option<String>,
    #[serde(default)]
    pub resource_properties: Value,
    #[serde(default)]
    pub old_resource_properties: Value,
}

impl Event {
    /// The request's id in the ledger, which is also the id of the change that serves it. A request that is delivered
    /// twice has the same id both times.
    pub fn id(&self) -> ChangeId {
        let name: String = self.stack_id.short().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
        let unique = sha256(json!([self.stack_id, self.logical_resource_id, self.request_id]).to_string());
        format!("cfn-{name:.40}-{unique:.16}").as_str().into()
    }

    /// The resource's physical id. It never changes, because CloudFormation would send a Delete for the old one.
    pub(super) fn physical_id(&self) -> String {
        self.physical_resource_id.clone().filter(|id| !id.is_empty()).unwrap_or_else(|| self.id().to_string())
    }

    /// The name under which the resource holds its claim. It depends on the physical id, so that a Delete for any
    /// other id finds no claim.
    pub fn holder(&self) -> String {
        let unique = sha256(json!([self.stack_id, self.physical_id()]).to_string());
        format!("resource {:.128} of stack {:.128} ({unique:.12})", self.logical_resource_id, self.stack_id.short())
    }

    /// The resource's `ServiceTimeout`.
    fn timeout_seconds(&self) -> u32 {
        let given = &self.resource_properties["ServiceTimeout"];
        let seconds = given.as_u64().or_else(|| given.as_str()?.trim().parse().ok());
        let seconds = seconds.and_then(|seconds| u32::try_from(seconds).ok());
        seconds.unwrap_or(LONGEST_TIMEOUT_SECONDS).clamp(1, LONGEST_TIMEOUT_SECONDS)
    }

    /// Whether `ServiceTimeout` is long enough for an outage, and then for recovery, which runs every 15 minutes.
    pub fn can_wait_for_recovery(&self) -> bool {
        self.timeout_seconds() >= 1800
    }

    /// The latest time for the answer. The margin is for the delivery of the request and of the answer.
    pub fn answer_by(&self, received_at: Timestamp) -> Timestamp {
        let timeout = self.timeout_seconds();
        Seconds(timeout - (timeout / 4).min(90)).after(received_at)
    }

    /// The latest time at which an update may begin. It is earlier than the answer's, so that none begins after that.
    pub fn work_until(&self, received_at: Timestamp) -> Timestamp {
        let timeout = self.timeout_seconds();
        Seconds(timeout - (timeout / 2).min(150)).after(received_at)
    }
}
