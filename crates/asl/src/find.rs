//! The state that replaces the tags in a request by ids.

use serde_json::json;
use stepback_core::{Action, Polling};
use stepback_ec2::Ec2;
use stepback_lifecycle::FindTagged;

use crate::frame::planning_task;
use crate::retry;
use crate::task::{States, assign_from_payload, expression, put, with};

/// Adds a detour from `AfterOpen` to the state at which planning begins. A request that has only ids never takes it.
pub fn add(states: &mut States) {
    let (function, mut planning) = (FindTagged::<Ec2>::SPEC, Vec::new());
    if let Some(rules) = states.get_mut("AfterOpen").and_then(|choice| choice["Choices"].as_array_mut()) {
        planning.extend(rules.iter().find(|rule| rule["Condition"] == expression("$next = 'resolve'")).cloned());
        rules.push(json!({ "Condition": expression("$next = 'find'"), "Next": function.name }));
    }
    let find = planning_task(function.name, &function, json!({}), retry::not_ready(Polling::READ));
    let exit =
        json!({ "Assign": assign_from_payload(&["next", "change", "verdict"]), "Output": {}, "Next": "AfterFind" });
    put(states, function.name, with(find, exit));
    put(states, "AfterFind", json!({ "Type": "Choice", "Choices": planning, "Default": "Close" }));
}
