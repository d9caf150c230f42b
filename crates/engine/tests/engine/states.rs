//! Pass, Wait, Choice, Succeed and Fail.

use serde_json::{Value, json};
use stepback_engine::Thrown;

use crate::host::{Fake, error_of, pass, run};

fn waited(field: &str, value: Value) -> Result<f64, String> {
    let host = Fake::default();
    let result = host.run(json!({ "Pause": { "Type": "Wait", field: "{% $states.input %}", "End": true } }), value);
    result.map(|_| host.seconds()).map_err(|thrown| thrown.error)
}

#[test]
fn output_and_assign_see_the_variables_from_before_the_state() {
    let states = json!({
        "Set": pass(json!({ "Assign": { "a": 1, "b": 2 }, "Next": "Swap" })),
        "Swap": pass(json!({ "Assign": { "a": "{% $b %}", "b": "{% $a %}" }, "Output": "{% $a %}", "Next": "Done" })),
        "Done": { "Type": "Succeed", "Output": "{% [$states.input, $a, $b] %}" },
    });
    let host = Fake::default();
    assert_eq!(host.run(states, json!({})), Ok(json!([1, 2, 1])));
    assert_eq!(host.details("PassStateExited")["assignedVariables"], json!({ "a": "2", "b": "1" }));
}

#[test]
fn a_null_output_differs_from_none() {
    assert_eq!(run(json!({ "Only": pass(json!({ "Output": null })) }), json!(1)), Ok(Value::Null));
    assert_eq!(run(json!({ "Only": pass(json!({})) }), json!(1)), Ok(json!(1)));
}

#[test]
fn a_wait_lasts_its_seconds_or_until_its_time() {
    assert_eq!(waited("Seconds", json!(90)), Ok(90.0));
    assert_eq!(waited("Timestamp", json!("2031-01-31T12:01:00Z")), Ok(60.0));
    assert_eq!(waited("Timestamp", json!("2020-01-01T00:00:00Z")), Ok(0.0));
}

#[test]
fn a_wait_refuses_what_is_no_time() {
    for (field, value) in
        [("Seconds", json!(-1)), ("Seconds", json!(1.5)), ("Seconds", json!("1")), ("Timestamp", json!("soon"))]
    {
        assert_eq!(waited(field, value), Err("States.QueryEvaluationError".into()));
    }
}

#[test]
fn a_choice_leaves_by_its_first_true_rule_or_else_by_default() {
    let rule = |least: u32| json!({ "Condition": format!("{{% $states.input >= {least} %}}"), "Output": least, "Next": "Done" });
    let states = json!({
        "Pick": { "Type": "Choice", "Choices": [rule(10), rule(5)], "Default": "Done", "Output": "neither" },
        "Done": { "Type": "Succeed" },
    });
    for (input, output) in [(11, json!(10)), (6, json!(5)), (1, json!("neither"))] {
        assert_eq!(run(states.clone(), json!(input)), Ok(output));
    }
}

#[test]
fn a_choice_fails_without_a_match_or_without_a_boolean() {
    let states = json!({
        "Pick": { "Type": "Choice", "Choices": [{ "Condition": "{% $states.input %}", "Next": "Done" }] },
        "Done": { "Type": "Succeed" },
    });
    assert_eq!(error_of(run(states.clone(), json!(false))), "States.NoChoiceMatched");
    assert_eq!(error_of(run(states, json!(1))), "States.QueryEvaluationError");
}

#[test]
fn a_fail_state_ends_with_its_error_and_cause() {
    let host = Fake::default();
    let states = json!({ "GiveUp": { "Type": "Fail", "Error": "Stuck", "Cause": "{% $states.input %}" } });
    assert_eq!(host.run(states.clone(), json!("why")), Err(Thrown::new("Stuck", "why")));
    assert_eq!(host.kinds(), ["ExecutionStarted", "FailStateEntered", "ExecutionFailed"]);
    assert_eq!(run(states, json!("é".repeat(40_000))), Err(Thrown::new("Stuck", "é".repeat(32_768))));
}

#[test]
fn a_failed_expression_in_a_fail_state_is_in_the_history() {
    let host = Fake::default();
    let states = json!({ "GiveUp": { "Type": "Fail", "Error": "Stuck", "Cause": "{% $nothing %}" } });
    assert_eq!(error_of(host.run(states, json!({}))), "States.QueryEvaluationError");
    assert_eq!(host.details("EvaluationFailed")["state"], "GiveUp");
}
