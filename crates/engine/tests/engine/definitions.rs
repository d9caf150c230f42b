//! What is refused before anything runs.

use serde_json::{Value, json};
use stepback_engine::Definition;

use crate::host::{graph, map, pass, task, text_of, with};

#[track_caller]
fn assert_rejected(text: &str, words: &str) {
    let message = Definition::parse(text).expect_err(words).to_string();
    assert!(message.contains(words), "`{message}` lacks `{words}`");
}

fn inner() -> Value {
    json!({ "Inner": pass(json!({})) })
}

#[test]
fn what_a_state_uses_and_the_engine_lacks_is_named() {
    let distributed = with(graph(inner()), json!({ "ProcessorConfig": { "Mode": "DISTRIBUTED" } }));
    for (state, words) in [
        (pass(json!({ "ResultPath": "$.a" })), "state `Only`: the field `ResultPath` is not supported"),
        (task(json!({ "HeartbeatSeconds": 5 })), "`HeartbeatSeconds` is not supported"),
        (task(json!({ "Resource": "arn:aws:states:::sqs:sendMessage" })), "`arn:aws:states:::sqs:sendMessage`"),
        (task(json!({ "Retry": [{ "ErrorEquals": ["A"], "Attempts": 1 }] })), "`Attempts`"),
        (task(json!({ "Catch": [{ "ErrorEquals": ["A"], "ResultPath": null, "Next": "Only" }] })), "`ResultPath`"),
        (
            json!({ "Type": "Choice", "Choices": [{ "Variable": "$.a", "Next": "Only" }] }),
            "`Variable` is not supported",
        ),
        (map(inner(), json!({ "ItemProcessor": distributed })), "Distributed Map is not supported"),
        (map(inner(), json!({ "ToleratedFailureCount": 1 })), "`ToleratedFailureCount` is not supported"),
        (map(inner(), json!({ "MaxConcurrency": "{% 1 %}" })), "`MaxConcurrency` is not supported"),
        (pass(json!({ "Output": { "id": "{% $uuid() %}" } })), "the function `$uuid` is not supported"),
        (json!({ "Type": "Sleep" }), "`Sleep`"),
    ] {
        assert_rejected(&text_of(json!({ "Only": state })), words);
    }
}

#[test]
fn what_a_whole_definition_uses_and_the_engine_lacks_is_named() {
    assert_rejected(&graph(inner()).to_string(), "JSONPath is not supported");
    let timed = with(graph(inner()), json!({ "QueryLanguage": "JSONata", "TimeoutSeconds": 5 }));
    assert_rejected(&timed.to_string(), "`TimeoutSeconds` is not supported");
    assert_rejected(&text_of(json!({ "Only": pass(json!({ "Comment": "x".repeat(1 << 20) })) })), "1 MiB");
}

#[test]
fn a_state_that_aws_would_refuse_is_refused() {
    let all = json!({ "ErrorEquals": ["States.ALL"] });
    for (state, words) in [
        (json!({ "Type": "Pass" }), "either `Next` or `End`"),
        (json!({ "Type": "Wait", "End": true }), "either `Seconds` or `Timestamp`"),
        (json!({ "Type": "Task", "End": true }), "`Resource` is missing"),
        (pass(json!({ "Next": "Nowhere" })), "no state `Nowhere`"),
        (pass(json!({ "Output": " {% 1 %}" })), "exactly"),
        (pass(json!({ "Output": "{% 1 + %}" })), "is not JSONata"),
        (pass(json!({ "Assign": "{% {'a': 1} %}" })), "`Assign` must be an object"),
        (pass(json!({ "Assign": { "states": 1 } })), "`states` cannot be assigned"),
        (task(json!({ "Catch": [all] })), "lacks `Next`"),
        (task(json!({ "Retry": [all, { "ErrorEquals": ["A"] }] })), "alone and last"),
        (task(json!({ "Retry": [{ "ErrorEquals": ["A", "States.ALL"] }] })), "alone and last"),
        (map(json!({ "Only": pass(json!({})) }), json!({})), "`Only` is used twice"),
        (
            map(json!({ "Inner": pass(json!({ "Assign": { "a": 1 } })) }), json!({ "Assign": { "a": 2 } })),
            "`a` cannot be assigned",
        ),
    ] {
        assert_rejected(&text_of(json!({ "Only": state })), words);
    }
    assert_rejected(&text_of(json!({ "First": pass(json!({})), "Lost": pass(json!({})) })), "`Lost` cannot be reached");
}
