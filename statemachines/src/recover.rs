//! `recover`: hands each interrupted change to a new execution of its own workflow.

use serde_json::{Value, json};
use stepback_action::Action;
use stepback_sfn::FindInterrupted;

use crate::retry;
use crate::task::{States, catcher, choice, expression, task, with};

pub fn definition() -> Value {
    let payload =
        json!({ "execution": expression("$states.context.Execution.Id"), "trigger": expression("$states.input") });
    let find = task(&FindInterrupted::SPEC, "", payload, vec![retry::crowded(), retry::unanswered()]);
    let assign = json!({ "found": expression("$states.result.Payload") });

    let mut states = States::new();
    states.insert(
        "FindInterrupted".into(),
        with(find, json!({ "Assign": assign, "Output": expression("$states.input"), "Next": "AfterFind" })),
    );
    let is_through = "$count($found) = 0 or $states.input.plan_only = true".to_owned();
    let output = json!({ "interrupted": expression("$found") });
    let mut after_find = choice(&[(is_through, "Succeeded")], "EachStartRecovery");
    after_find["Choices"][0]["Output"] = output.clone();
    states.insert("AfterFind".into(), after_find);
    states.insert(
        "EachStartRecovery".into(),
        json!({
            "Type": "Map",
            "Items": expression("$found"),
            "MaxConcurrency": 4,
            "ItemProcessor": { "ProcessorConfig": { "Mode": "INLINE" }, "StartAt": "StartRecovery", "States": start_one() },
            "Assign": { "failures": expression("[$states.result[$exists(Error)]]") },
            "Output": output,
            "Next": "AfterStart",
        }),
    );
    states.insert("AfterStart".into(), choice(&[("$count($failures) > 0".to_owned(), "NotStarted")], "Succeeded"));
    states.insert("Succeeded".into(), json!({ "Type": "Succeed" }));
    states.insert(
        "NotStarted".into(),
        json!({ "Type": "Fail", "Error": "NotStarted", "Cause": expression("$string($failures[0])") }),
    );
    json!({
        "Comment": "Ends the changes whose execution was stopped, timed out or died. Status events and a schedule start it.",
        "QueryLanguage": "JSONata",
        "StartAt": "FindInterrupted",
        "States": states,
    })
}

fn start_one() -> Value {
    let field = |name: &str| expression(format!("$states.input.{name}"));
    json!({
        "StartRecovery": {
            "Type": "Task",
            "Comment": "The new execution takes the change over only if no other has, so a second one does no harm.",
            "Resource": "arn:aws:states:::states:startExecution",
            "Arguments": { "StateMachineArn": field("state_machine"), "Name": field("name"), "Input": field("input") },
            "TimeoutSeconds": 30,
            "Retry": [retry::briefly()],
            "Catch": [catcher(&["States.ALL"], json!({ "Next": "StartRecoveryFailed" }))],
            "Output": {},
            "End": true,
        },
        "StartRecoveryFailed": { "Type": "Pass", "End": true },
    })
}
