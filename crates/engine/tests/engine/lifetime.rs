//! Stopping, redriving, and the limits that end an execution.

use std::pin::pin;
use std::time::Duration;

use futures::future::select;
use serde_json::{Value, json};
use stepback_engine::{Host, LONGEST_PAYLOAD_BYTES, MOST_EVENTS, Thrown};

use crate::host::{Fake, definition, error_of, map, pass, run, task};

const TOO_LARGE: &str = "States.DataLimitExceeded";

/// A string that takes this many bytes as JSON.
fn text(bytes: usize) -> Value {
    "x".repeat(bytes - 2).into()
}

#[test]
fn a_redrive_resumes_at_the_failed_state_with_its_input_variables_and_fresh_retries() {
    let host = Fake::throwing(&["A", "A", "A"]);
    let definition = definition(json!({
        "Set": pass(json!({ "Assign": { "kept": 7 }, "Output": "in", "Next": "Call" })),
        "Call": task(json!({
            "Retry": [{ "ErrorEquals": ["A"], "MaxAttempts": 1 }],
            "Output": "{% [$states.result.Payload, $kept] %}",
        })),
    }));
    let execution = host.execution(&definition, json!({}));
    assert_eq!(error_of(host.block_on(execution.run())), "A");
    assert_eq!(host.block_on(execution.run()), Ok(json!(["in", 7])));
    assert_eq!(host.kinds().iter().filter(|kind| *kind == "PassStateEntered").count(), 1);
    assert_eq!(host.details("ExecutionRedriven"), json!({ "redriveCount": 1 }));
    assert!(host.events.take().iter().zip(1..).all(|(event, id)| event.id == id));
}

#[test]
fn a_stop_runs_no_catch_and_can_be_redriven() {
    let host = Fake::default();
    let definition = definition(json!({
        "Call": task(json!({ "Catch": [{ "ErrorEquals": ["States.ALL"], "Next": "Caught" }] })),
        "Caught": pass(json!({})),
    }));
    let execution = host.execution(&definition, json!({ "seconds": 9 }));
    host.block_on(async {
        select(pin!(execution.run()), pin!(host.sleep(Duration::from_secs(1)))).await;
    });
    execution.abort(&Thrown::new("Stopped", "by hand"));
    assert_eq!(host.kinds()[3..], ["TaskStarted", "ExecutionAborted"]);
    assert_eq!(host.details("ExecutionAborted"), json!({ "error": "Stopped", "cause": "by hand" }));
    assert_eq!(host.block_on(execution.run()), Ok(json!({ "seconds": 9 })));
    assert_eq!(host.call_times(), [0.0, 1.0]);
}

#[test]
fn an_input_may_have_256_kib_and_no_more() {
    let states = json!({ "Only": pass(json!({})) });
    assert!(run(states.clone(), text(LONGEST_PAYLOAD_BYTES)).is_ok());
    assert_eq!(error_of(run(states, text(LONGEST_PAYLOAD_BYTES + 1))), TOO_LARGE);
}

#[test]
fn whatever_a_state_makes_too_large_can_be_caught_by_name() {
    let twice = json!({ "a": "{% $states.input %}", "b": "{% $states.input %}" });
    let catch = json!([{ "ErrorEquals": [TOO_LARGE], "Output": "caught", "Next": "Caught" }]);
    let fat = json!({ "Fat": pass(json!({ "Output": "{% $states.context.Execution.Input %}" })) });
    for state in [
        task(json!({ "Arguments": twice, "Catch": catch })),
        task(json!({ "Output": twice, "Catch": catch })),
        task(json!({ "Assign": twice, "Catch": catch })),
        map(fat, json!({ "Items": [1, 2], "Output": {}, "Catch": catch })),
    ] {
        let result = run(json!({ "Grow": state, "Caught": pass(json!({})) }), text(LONGEST_PAYLOAD_BYTES / 2));
        assert!(result == Ok(json!("caught")), "{state}");
    }
}

#[test]
fn an_oversize_result_fails_the_task() {
    let host = Fake::default();
    // The arguments just fit, and the result has more fields around the same payload.
    let result = host.run(json!({ "Call": task(json!({})) }), text(LONGEST_PAYLOAD_BYTES - 40));
    assert_eq!(error_of(result), TOO_LARGE);
    assert_eq!(host.details("TaskFailed")["error"], TOO_LARGE);
}

#[test]
fn an_endless_loop_fails_at_the_history_limit_whatever_it_catches() {
    let catch = json!([{ "ErrorEquals": ["States.ALL"], "Next": "Again" }]);
    let retry = json!([{ "ErrorEquals": ["States.ALL"], "MaxAttempts": 30_000, "MaxDelaySeconds": 1 }]);
    for more in [json!({ "Catch": catch, "Next": "Again" }), json!({ "Arguments": "{% $nothing %}", "Retry": retry })] {
        let host = Fake::default();
        assert_eq!(error_of(host.run(json!({ "Again": task(more) }), json!({}))), "States.Runtime");
        let last = host.events.take().pop().expect("a history");
        assert_eq!((last.id, &*last.kind), (MOST_EVENTS, "ExecutionFailed"));
    }
}
