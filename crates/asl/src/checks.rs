//! The states that run `require`. Those of `verify` are in the chain of stages.

use serde_json::json;
use stepback_checks::actions::RunChecks;
use stepback_core::{Action, Polling};
use stepback_lifecycle::checks::REQUIRE_STATE;

use crate::frame::planning_task;
use crate::retry;
use crate::task::{States, add_timer, expression};

/// The way to `require`, for the Choice that follows the state which plans. That state must assign `$jobs`.
pub const TO_REQUIRE: (&str, &str) = ("require", REQUIRE_STATE);

/// Adds the states that run `require`. A failure refuses the change. Otherwise it is planned afresh, from `next`.
pub fn add_require(states: &mut States, next: &str) {
    let job = json!({ "job": expression(format!("$jobs.{REQUIRE_STATE}[0]")) });
    let task = planning_task(REQUIRE_STATE, &RunChecks::SPEC, job, retry::not_ready(Polling::READ));
    add_timer(states, REQUIRE_STATE, task, next);
}
