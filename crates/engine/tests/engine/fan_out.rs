//! Map and Parallel.

use serde_json::{Value, json};
use stepback_engine::Thrown;

use crate::host::{Fake, error_of, graph, map, pass, run, task};

fn calling(more: Value) -> Value {
    json!({ "Each": map(json!({ "Call": task(json!({})) }), more) })
}

#[test]
fn a_map_runs_no_more_than_its_concurrency_and_keeps_the_order_of_its_items() {
    let (host, items) =
        (Fake::default(), json!([{ "seconds": 10 }, { "seconds": 1 }, { "seconds": 2 }, { "seconds": 3 }]));
    assert_eq!(host.run(calling(json!({ "MaxConcurrency": 2 })), items.clone()), Ok(items));
    assert_eq!((host.call_times(), host.seconds()), (vec![0.0, 0.0, 1.0, 3.0], 10.0));
}

#[test]
fn a_map_without_a_limit_runs_forty_at_once() {
    let host = Fake::default();
    assert!(host.run(calling(json!({})), vec![json!({ "seconds": 1 }); 41].into()).is_ok());
    assert_eq!(host.call_times(), [vec![0.0; 40], vec![1.0]].concat());
}

#[test]
fn a_map_over_nothing_gives_an_empty_array() {
    assert_eq!(run(calling(json!({ "Items": "{% [$nothing] %}" })), json!({})), Ok(json!([])));
}

#[test]
fn a_map_refuses_items_that_are_no_array() {
    assert_eq!(error_of(run(calling(json!({})), json!({ "a": 1 }))), "States.QueryEvaluationError");
}

#[test]
fn the_item_selector_sees_the_item_its_index_and_the_states_input() {
    let selector =
        json!(["{% $states.context.Map.Item.Index %}", "{% $states.context.Map.Item.Value %}", "{% $states.input %}"]);
    let states = calling(json!({ "Items": ["a", "b"], "ItemSelector": selector }));
    assert_eq!(run(states, json!("in")), Ok(json!([[0, "a", "in"], [1, "b", "in"]])));
}

#[test]
fn iterations_read_outer_variables_and_keep_their_own_to_themselves() {
    let inner = json!({
        "Keep": pass(json!({ "Assign": { "own": "{% $states.input %}" }, "Next": "Pause" })),
        "Pause": { "Type": "Wait", "Seconds": "{% $own %}", "Output": "{% $outer + $own %}", "End": true },
    });
    let states = json!({
        "Set": pass(json!({ "Assign": { "outer": 10 }, "Next": "Each" })),
        "Each": map(inner, json!({ "Next": "After" })),
        "After": pass(json!({ "Output": ["{% $states.input %}", "{% $exists($own) %}"] })),
    });
    assert_eq!(run(states, json!([2, 1])), Ok(json!([[12, 11], false])));
}

#[test]
fn a_failing_iteration_aborts_those_that_run_and_starts_no_more() {
    let host = Fake::default();
    let items = json!([{}, { "seconds": 9 }, { "seconds": 1, "throw": "A" }, {}]);
    assert_eq!(host.run(calling(json!({ "MaxConcurrency": 2 })), items), Err(Thrown::new("A", "why")));
    assert_eq!((host.call_times().len(), host.seconds()), (3, 1.0));
    let events = host.events.take();
    let failure = events.iter().find(|event| event.kind == "TaskFailed").expect("a failed task").id;
    let after = events.iter().filter(|event| event.id > failure);
    assert_eq!(
        after.map(|event| (&*event.kind, event.details["index"].as_u64(), event.previous_id)).collect::<Vec<_>>(),
        [
            ("MapIterationFailed", Some(2), failure),
            ("TaskStateAborted", None, failure),
            ("MapIterationAborted", Some(1), failure),
            ("TaskStateAborted", None, failure),
            ("MapStateFailed", None, failure),
            ("ExecutionFailed", None, failure + 5),
        ]
    );
}

#[test]
fn retrying_a_map_runs_every_iteration_again() {
    let host = Fake::default();
    let states = calling(json!({ "MaxConcurrency": 1, "Retry": [{ "ErrorEquals": ["A"], "MaxAttempts": 1 }] }));
    assert_eq!(error_of(host.run(states, json!([{}, { "throw": "A" }]))), "A");
    assert_eq!(host.call_times(), [0.0, 0.0, 1.0, 1.0]);
}

#[test]
fn branches_get_the_same_arguments_and_run_side_by_side() {
    let branch = |name: &str, seconds| {
        graph(
            json!({ name: { "Type": "Wait", "Seconds": seconds, "Output": format!("{{% $states.input & '{name}' %}}"), "End": true } }),
        )
    };
    let host = Fake::default();
    let both =
        json!({ "Type": "Parallel", "Arguments": "to ", "Branches": [branch("a", 5), branch("b", 3)], "End": true });
    assert_eq!(host.run(json!({ "Both": both }), json!({})), Ok(json!(["to a", "to b"])));
    assert_eq!(host.seconds(), 5.0);
    assert_eq!(host.kinds()[1..3], ["ParallelStateEntered", "ParallelStateStarted"]);
    assert_eq!(host.kinds()[7..9], ["ParallelStateSucceeded", "ParallelStateExited"]);
}

#[test]
fn a_failing_branch_stops_the_others_and_can_be_caught() {
    let branches = [
        graph(json!({ "Pause": { "Type": "Wait", "Seconds": 5, "End": true } })),
        graph(json!({ "GiveUp": { "Type": "Fail", "Error": "A", "Cause": "why" } })),
    ];
    let both = json!({ "Type": "Parallel", "Branches": branches, "Catch": [{ "ErrorEquals": ["A"], "Next": "Caught" }], "End": true });
    let host = Fake::default();
    let result = host.run(json!({ "Both": both, "Caught": pass(json!({})) }), json!({}));
    assert_eq!((result, host.seconds()), (Ok(json!({ "Error": "A", "Cause": "why" })), 0.0));
    assert_eq!(host.kinds()[5..8], ["WaitStateAborted", "ParallelStateFailed", "ParallelStateExited"]);
}
