//! The answer that a custom resource gives CloudFormation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use stepback_model::text::shortened;

use super::event::Event;

/// CloudFormation rejects a longer answer.
pub const LONGEST_ANSWER_BYTES: usize = 4096;

/// How a request has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// It has succeeded, and the resource has these attributes.
    Success(BTreeMap<String, String>),
    /// It has succeeded, but has left an entry in its list for this reason.
    Kept(BTreeMap<String, String>, String),
    /// It has failed for this reason.
    Failed(String),
}

impl Answer {
    /// The JSON that is uploaded. A reason is shortened until the whole fits.
    pub fn body(&self, event: &Event) -> String {
        let mut body = self.full_body(event);
        if let Self::Failed(reason) | Self::Kept(_, reason) = self {
            let mut keep = reason.chars().count().min(LONGEST_ANSWER_BYTES);
            while body.len() > LONGEST_ANSWER_BYTES && keep > 0 {
                keep = keep * 9 / 10;
                let shorter = match self {
                    Self::Kept(data, _) if keep == 0 => Self::Success(data.clone()),
                    Self::Kept(data, _) => Self::Kept(data.clone(), shortened(reason, keep)),
                    _ => Self::Failed(shortened(reason, keep)),
                };
                body = shorter.full_body(event);
            }
        }
        body
    }

    fn full_body(&self, event: &Event) -> String {
        let mut body = json!({
            "Status": if matches!(self, Self::Failed(_)) { "FAILED" } else { "SUCCESS" },
            "PhysicalResourceId": event.physical_id(),
            "StackId": event.stack_id,
            "RequestId": event.request_id,
            "LogicalResourceId": event.logical_resource_id,
        });
        if let Self::Success(data) | Self::Kept(data, _) = self {
            body["Data"] = json!(data);
        }
        if let Self::Failed(reason) | Self::Kept(_, reason) = self {
            body["Reason"] = json!(reason);
        }
        body.to_string()
    }
}
