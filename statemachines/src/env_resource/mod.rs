//! The custom resource `Custom::StepbackEnvironment`, which joins a shared stack for as long as it exists.
//!
//! CloudFormation sends each request to the function `EnvironmentResource`, which records it in the ledger and starts
//! the state machine `env-resource`. There `AnswerResource` starts `env-join` or `env-leave`, and answers with the
//! result.

mod answer_resource;
mod outcome;
mod properties;
mod receive;
mod stacks;

use answer_resource::AnswerResource;
use receive::EnvironmentResource;
use serde_json::{Value, json};
use stepback_asl::task::{States, expression, task, with};
use stepback_asl::{frame, retry, rounds};
use stepback_core::{Action, Companion, Function, Spec, Workflow};
use stepback_sfn::resource_requests::RESOURCE_MACHINE;

use crate::env_join::EnvJoin;
use crate::env_leave::EnvLeave;

/// The state machine that serves the custom resource.
pub const COMPANION: Companion =
    Companion { name: RESOURCE_MACHINE, starts: &[EnvJoin::NAME, EnvLeave::NAME], definition };

/// The function that CloudFormation calls. No state machine does.
pub const SERVICE_TOKEN: Spec = EnvironmentResource::SPEC;

/// The custom resource's functions.
pub const FUNCTIONS: &[Function] = &[Function::of::<EnvironmentResource>(), Function::of::<AnswerResource>()];

const SUMMARY: &str = "Serves one request of Custom::StepbackEnvironment, and answers it before its ServiceTimeout.";

/// Calls `AnswerResource` until CloudFormation has its answer.
fn definition() -> Value {
    let mut states = States::new();
    let variables = with(rounds::variables(), json!({ "request": expression("$states.input.request") }));
    states.insert("Begin".into(), json!({ "Type": "Pass", "Assign": variables, "Next": "AnswerResource" }));
    let payload = with(rounds::payload(), json!({ "request": expression("$request") }));
    let comment = "If it fails for good, recovery starts another execution.";
    let answer = task(&AnswerResource::SPEC, comment, payload, retry::urgently());
    rounds::add(&mut states, "AnswerResource", answer, "Answered");
    states.insert("Answered".into(), json!({ "Type": "Succeed" }));
    with(frame::machine(SUMMARY, states), json!({ "StartAt": "Begin" }))
}
