//! What Batch's errors mean, and what to do about them.

use std::fmt::Display;

use serde_json::Value;
use stepback_aws::Classify;
use stepback_model::error::{Error, Kind, Result};

use crate::facts::{Environment, Readiness, Status};

/// Phrases with which Batch rejects a write that it would accept once an earlier one has been carried out.
const TOO_EARLY: [&str; 6] = [
    "is being modified",
    "existing JobQueue relationship",
    "state to DISABLED",
    "must be valid",
    "created and valid",
    "already exists",
];

/// Batch has one error code for all that a client can get wrong, so only the message tells such errors apart.
pub trait ClassifyByMessage<T>: Classify<T> + Sized {
    fn classify_by_message(self) -> Result<T> {
        self.classify().map_err(|error| {
            let says = |phrase: &str| error.message.contains(phrase);
            match error.kind {
                Kind::Failed if TOO_EARLY.into_iter().any(says) => error.into_kind(Kind::NotReady),
                Kind::Failed if says(":batch:") && error.message.ends_with("does not exist") => {
                    error.into_kind(Kind::NotFound)
                }
                Kind::Denied if says("iam:PassRole") => {
                    error.hint("List that role in the installation's `PassableRoles`, then try again")
                }
                Kind::Denied if says("batch:SubmitJob") => {
                    error.hint("List the job definition in the installation's `RunnableJobDefinitions`, then try again")
                }
                _ => error,
            }
        })
    }

    /// The same, for a write whose reply says only that Batch has accepted it.
    fn accepted(self) -> Result<()> {
        self.classify_by_message().map(drop)
    }
}

impl<T, R: Classify<T>> ClassifyByMessage<T> for R {}

/// The error for an environment or a queue that Batch has found `INVALID`. Batch's reason begins with a code.
pub fn invalid(name: impl Display, Readiness { reason, .. }: &Readiness) -> Error {
    let code = reason.split_once(" - ").map_or("INVALID", |(code, _)| code);
    let message =
        if reason.is_empty() { format!("`{name}` is INVALID, and AWS gave no reason") } else { reason.clone() };
    Error::new(Kind::Failed, code, message)
        .hint(format!("Batch found `{name}` INVALID. Correct what the message names, then try again"))
}

/// Adds the likely repair to an error about an environment that Batch has failed to delete so far.
pub fn with_repair(error: Error, environment: &Environment) -> Error {
    if !matches!(environment.readiness.status, Status::Deleting | Status::Invalid) {
        return error;
    }
    let role = environment.definition.get("serviceRole").and_then(Value::as_str).unwrap_or("AWSServiceRoleForBatch");
    let command = format!("aws batch delete-compute-environment --compute-environment {}", environment.name);
    error.hint(format!(
        "Batch deletes it with the service role `{role}`. See that the role exists with its policy, \
         run `{command}`, then go on"
    ))
}
