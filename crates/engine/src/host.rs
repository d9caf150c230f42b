//! What an execution needs from outside.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::Event;

/// An error as Retry and Catch see it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thrown {
    pub error: String,
    pub cause: String,
}

impl Thrown {
    pub fn new(error: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { error: error.into(), cause: cause.into() }
    }

    /// How Step Functions reports a function's own error.
    pub fn from_function(error_type: &str, message: &str) -> Self {
        Self::new(error_type, serde_json::json!({ "errorType": error_type, "errorMessage": message }).to_string())
    }

    /// The error as an event's details. AWS leaves out the fields that are empty.
    pub(crate) fn details(&self) -> Value {
        [("error", &self.error), ("cause", &self.cause)]
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| (name, text.as_str()))
            .collect()
    }

    pub(crate) fn is_matched_by(&self, names: &[String]) -> bool {
        // AWS's guide and its recordings disagree on whether `States.ALL` catches an oversize
        // result, so a definition has to name it to be safe.
        let is_ordinary = !matches!(self.error.as_str(), "States.Runtime" | "States.DataLimitExceeded");
        names.iter().any(|name| match name.as_str() {
            "States.ALL" => is_ordinary,
            "States.TaskFailed" => is_ordinary && self.error != "States.Timeout",
            name => name == self.error && name != "States.Runtime",
        })
    }
}

pub trait Host {
    fn now(&self) -> Timestamp;

    /// A number from 0 to 1, for jitter.
    fn random(&self) -> f64;

    /// The time that it takes to enter a state. An execution can be stopped there.
    fn transition(&self) -> impl Future<Output = ()> {
        async {}
    }

    /// The pause of a Wait state or before a retry. A host may cut it short.
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()>;

    /// Sleeps until a task's time-out has passed.
    fn time_out(&self, duration: Duration) -> impl Future<Output = ()>;

    /// Runs a Lambda function, and gives its payload.
    fn invoke(&self, function: &str, payload: Value) -> impl Future<Output = Result<Value, Thrown>>;

    /// A token that no other task has.
    fn task_token(&self) -> String {
        format!("{:016x}{:016x}", self.random().to_bits(), self.random().to_bits())
    }

    /// Ends when somebody answers the token, which they may from the moment of this call. `payload` is the function's.
    fn task_answer(&self, _token: &str, _payload: &Value) -> impl Future<Output = Result<Value, Thrown>> {
        std::future::pending()
    }

    /// Starts another execution without waiting for it. `arguments` and the result are the API's.
    fn start_execution(&self, arguments: Value) -> impl Future<Output = Result<Value, Thrown>>;

    fn record(&self, event: Event);
}
