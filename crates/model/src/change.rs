//! What the state machine carries from one function to the next.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Cause, Error, Kind};
use crate::ids::{ChangeId, StepKey};
use crate::request::{Request, Within};
use crate::time::{Seconds, Timestamp};

/// A change, as the execution that owns it knows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub id: ChangeId,
    /// A function writes only while the ledger has this same number.
    pub epoch: u32,
    /// Set when this change undoes a finished one. The request is then that one's.
    pub undoes: Option<ChangeId>,
    pub account: String,
    pub region: String,
    pub started_at: Timestamp,
    pub request: Request,
    /// Set once a person has approved its plan.
    #[serde(default)]
    pub approval: Option<crate::report::Approval>,
}

impl Change {
    /// The change whose plan and journal this one works from.
    pub fn subject(&self) -> &ChangeId {
        self.undoes.as_ref().unwrap_or(&self.id)
    }

    pub fn plan_only(&self) -> bool {
        self.request.common.options.plan_only
    }

    /// Set if the change is a step of a transaction.
    pub fn within(&self) -> Option<&Within> {
        self.request.common.options.within.as_ref()
    }

    pub fn settle(&self) -> Seconds {
        self.request.common.settle()
    }
}

/// What a Catch caught, and where.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub step: String,
    /// The job, if the state had one.
    #[serde(default)]
    pub key: Option<StepKey>,
    /// Step Functions' `Error` and `Cause`.
    pub caught: Value,
    /// When the state's last try failed.
    #[serde(default)]
    pub at: Option<Timestamp>,
    /// Advice that replaces the error's own hint.
    #[serde(default)]
    pub hint: Option<String>,
}

impl Failure {
    pub fn cause(&self) -> Cause {
        let name = self.caught["Error"].as_str().unwrap_or("Unknown");
        let text = self.caught["Cause"].as_str().unwrap_or_default();
        let wrapped = serde_json::from_str::<Value>(text).ok();
        let message = wrapped.as_ref().and_then(|wrapped| wrapped["errorMessage"].as_str()).unwrap_or(text);
        let mut error = serde_json::from_str(message).unwrap_or_else(|_| {
            let kind = match name {
                "Lambda.TooManyRequestsException" => Kind::Throttled,
                "Lambda.AccessDeniedException" => Kind::Denied,
                "States.Timeout" => Kind::OutcomeUnknown,
                _ if ["Lambda.", "Sandbox.", "Runtime."].iter().any(|source| name.starts_with(source)) => {
                    Kind::OutcomeUnknown
                }
                _ => name.parse().unwrap_or(Kind::Failed),
            };
            Error::new(kind, name, if message.is_empty() { "The function did not answer" } else { message })
        });
        if name == "Lambda.ResourceNotFoundException" {
            error.hint =
                "This function is not installed. Enable the workflow that needs it with `install`, then try again"
                    .into();
        }
        error.hint = self.hint.clone().unwrap_or(error.hint);
        Cause { step: self.step.clone(), error }
    }

    /// The rejection that this failure is, if it is one.
    pub fn decision(&self) -> Option<crate::report::Decision> {
        let cause: Value = serde_json::from_str(self.caught["Cause"].as_str()?).ok()?;
        serde_json::from_value(cause.get("decision")?.clone()).ok()
    }

    /// The failure that came first, among several from steps that ran side by side.
    pub fn first(failures: &[Self]) -> Option<&Self> {
        failures.iter().min_by_key(|failure| failure.at.unwrap_or(Timestamp::MAX))
    }
}
