//! How a request for `call` is read.

use stepback_model::request::Input;

use super::*;

fn problem(request: Value) -> String {
    let problems = workflows().request(&request).unwrap_err();
    format!("{}. {}", problems[0].message, problems[0].hint)
}

#[test]
fn a_bad_field_is_named() {
    let cases = [
        (json!({ "undo": null }), "`undo` is missing. Add it, as in `undo: { function: drop-snapshot }`. If the step"),
        (json!({ "undo": "drop-snapshot" }), "`undo` cannot be `drop-snapshot`. Write `{ function: NAME }`"),
        (json!({ "undo": {} }), "One of `function`, `state_machine` and `automation` is needed"),
        (json!({ "undo": { "function": "f", "input": ["${outputs.id}"] } }), "`undo.input` cannot use the step's own"),
        (json!({ "state_machine": "drain" }), "`function` and `state_machine` are given together"),
        (json!({ "function": "arn:aws:states:us-east-1:123456789012:stateMachine:x" }), "`function` cannot be"),
        (json!({ "function": "a:b:c" }), "`function` cannot be"),
        (json!({ "function": "" }), "`function` cannot be empty"),
        (json!({ "locks": null }), "`locks` is empty"),
        (json!({ "input": { "dump": "x".repeat(40_000) } }), "`input` has 40011 bytes; the limit is 32 KiB"),
        (json!({ "input": { "id": 9_007_199_254_740_993_u64 } }), "`input` has the number 9007199254740993"),
    ];
    for (fields, words) in cases {
        let found = problem(with(snapshot(), fields));
        assert!(found.starts_with(words), "{found}");
    }
    assert!(problem(json!({ "workflow": "wait", "for": "8d" })).starts_with("`for` cannot be `8d`"));
}

#[test]
fn an_input_keeps_its_numbers_and_booleans_and_its_order_means_nothing() {
    let read = |input: &str| {
        let text = format!("workflow: call\nfunction: f\nundo: none\ntags: {{ input: 1.10 }}\ninput: {input}");
        workflows().request_from_bytes(text.as_bytes()).unwrap()
    };
    let request = read("{ force: false, size: 2.0, 7: [0.5, '3', 007, no] }");
    assert_eq!(request.fields["input"], json!({ "force": false, "size": 2, "7": [0.5, "3", "007", "no"] }));
    assert_eq!(request.common.tags["input"], "1.10");
    assert_eq!(
        request.fingerprint(),
        read(r#"{"7": [0.5, "3", "007", "no"], "size": 2, "force": false}"#).fingerprint()
    );
}

#[test]
fn the_field_undo_is_not_taken_for_the_order_to_undo() {
    let read = |input: Value| workflows().input(&input, &"call".into()).unwrap();
    assert!(matches!(read(json!({ "function": "f", "undo": "none" })), Input::Request(_)));
    assert!(matches!(read(json!({ "undo": "none" })), Input::Undo { .. }));
}
