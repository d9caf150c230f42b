//! `recover`: hands each interrupted change to a new execution of its own workflow.

use serde_json::{Value, json};
use stepback_core::Action;
use stepback_sfn::actions::FindInterrupted;

use crate::retry;
use crate::rounds::start_one;
use crate::task::{States, choice, expression, task, with};

pub fn definition() -> Value {
    let payload =
        json!({ "execution": expression("$states.context.Execution.Id"), "trigger": expression("$states.input") });
    let find = task(&FindInterrupted::SPEC, "", payload, retry::through_outage());
    let assign = json!({ "found": expression("$states.result.Payload") });

    let mut states = States::new();
    states.insert(
        "FindInterrupted".into(),
        with(find, json!({ "Assign": assign, "Output": expression("$states.input"), "Next": "AfterFind" })),
    );
    let is_through = "$count($found) = 0 or $states.input.plan_only = true".to_owned();
    let output = json!({ "interrupted": expression("[$found[$exists(change)]]") });
    let mut after_find = choice(&[(is_through, "Succeeded")], "EachStartRecovery");
    after_find["Choices"][0]["Output"] = output.clone();
    states.insert("AfterFind".into(), after_find);
    let comment = "The new execution takes the change over only if no other has, so a second one does no harm.";
    states.insert(
        "EachStartRecovery".into(),
        json!({
            "Type": "Map",
            "Items": expression("$found"),
            "MaxConcurrency": 4,
            "ItemProcessor": start_one("StartRecovery", comment, json!({})),
            "Assign": { "failures": expression("[$states.result[$exists(Error)]]") },
            "Output": output,
            "Next": "AfterStart",
        }),
    );
    states.insert("AfterStart".into(), choice(&[("$count($failures) > 0", "NotStarted")], "Succeeded"));
    states.insert("Succeeded".into(), json!({ "Type": "Succeed" }));
    states.insert(
        "NotStarted".into(),
        json!({ "Type": "Fail", "Error": "NotStarted", "Cause": expression("$string($failures[0])") }),
    );
    json!({
        "Comment": "Ends the changes whose execution was stopped, timed out or died, resumes those that an outage left stuck, and starts the reverts that are due. Status events and schedules start it.",
        "QueryLanguage": "JSONata",
        "StartAt": "FindInterrupted",
        "States": states,
    })
}
