//! Users' own steps, and waits.

mod fields;
mod rules;
mod sweeps;
mod timing;

use serde_json::{Value, json};
use stepback_model::report::Outcome;
use stepback_model::vocabulary::Vocabulary;
use stepback_sandbox::sample::*;
use stepback_sandbox::{Script, TargetRun};

use crate::stage::*;

fn snapshot() -> Value {
    json!({ "workflow": "call", "function": "take-snapshot", "input": { "database": "orders" }, "undo": { "function": "drop-snapshot" } })
}

fn drain() -> Value {
    json!({ "workflow": "call", "state_machine": "drain", "undo": { "state_machine": "undrain" } })
}

fn maintenance() -> Value {
    let undo = json!({ "automation": "maintenance-mode" });
    json!({ "workflow": "call", "automation": "maintenance-mode", "input": { "InstanceId": API }, "undo": undo })
}

fn failover() -> Value {
    json!({ "workflow": "eip-attach", "address": API_IP, "from": "any", "target": STANDBY })
}

/// A transaction whose steps are named `a`, `b` and so on.
fn whole(steps: &[Value]) -> Value {
    let named = steps.iter().zip('a'..).map(|(step, name)| with(step.clone(), json!({ "step": name })));
    json!({ "workflow": "transaction", "steps": named.collect::<Value>() })
}

/// The same, with the id `whole`.
fn named_whole(steps: &[Value]) -> Value {
    with(whole(steps), json!({ "id": "whole" }))
}

impl Stage {
    fn script(&self, name: &str, edit: impl FnOnce(&mut Script)) {
        self.simulation.with_account(|account| edit(account.scripts.entry(name.into()).or_default()));
    }

    fn target_runs(&self) -> Vec<TargetRun> {
        let mut runs = self.simulation.with_account(|account| account.target_runs.clone());
        runs.sort_by_key(|run| run.started_at);
        runs
    }

    fn called(&self) -> Vec<String> {
        self.target_runs().into_iter().map(|run| run.target).collect()
    }
}

#[test]
fn a_step_and_its_undo_get_the_documented_events_and_later_steps_get_the_outputs() {
    on_stage(async |stage| {
        stage.script("take-snapshot", |script| script.reply = json!({ "snapshot": { "id": "s-1", "size": 20 } }));
        let input =
            json!({ "from": "${a.snapshot.id}", "note": "${a.snapshot.size} GiB", "size": "${a.snapshot.size}" });
        let report = stage.done(named_whole(&[snapshot(), with(drain(), json!({ "input": input }))])).await;
        assert_eq!(report.outputs["a"]["snapshot"]["id"], "s-1");
        assert_eq!(Vec::from_iter(report.changed.iter().map(|effect| &effect.property.id)), ["whole/a", "whole/b"]);
        ending(stage.amend("undo", &report).await, Outcome::Done);

        assert_eq!(stage.called(), ["take-snapshot", "drain", "undrain", "drop-snapshot"]);
        let events = Vec::from_iter(stage.target_runs().into_iter().map(|run| run.payload));
        let first = json!({ "action": "do", "change": "whole", "step": "a", "key": events[0]["key"], "input": { "database": "orders" }, "result": null });
        assert_eq!(events[0], first);
        assert_eq!(events[1]["input"], json!({ "from": "s-1", "note": "20 GiB", "size": 20 }));
        assert_ne!(events[0]["key"], events[3]["key"]);
        let undo = json!({ "action": "undo", "key": events[3]["key"], "result": report.outputs["a"] });
        assert_eq!(events[3], with(first, undo));
    });
}

#[test]
fn an_automation_gets_its_parameters_and_gives_outputs_by_step() {
    on_stage(async |stage| {
        stage.script("maintenance-mode", |script| {
            script.reply = json!({ "image": { "Id": "ami-1", "Disks": ["a", "b"] } })
        });
        let report = stage.done(with(maintenance(), json!({ "id": "one" }))).await;
        assert_eq!(report.outputs, json!({ "image": { "Id": "ami-1", "Disks": ["a", "b"] } }));
        let given = &stage.target_runs()[0].payload;
        assert_eq!([&given["InstanceId"], &given["StepbackChange"]], [&json!([API]), &json!(["one"])]);
        assert!(given.get("StepbackResult").is_none());

        for input in [json!({}), json!({ "InstanceId": API, "Typo": "x" }), json!("text")] {
            let request = with(maintenance(), json!({ "input": input, "undo": "none" }));
            assert_eq!(stage.refusal(request).await, ["BadParameters"]);
        }
    });
}

#[test]
fn a_step_that_fails_or_replies_too_much_is_undone_with_a_null_result() {
    type Edit = fn(&mut Script);
    let cases: [(Edit, &str, &str); 3] = [
        (|script| script.error = Some("Disk\u{1b}[2J full".into()), "StepFailed", "Disk\\u{1b}[2J full"),
        (|script| script.reply = json!({ "dump": "x".repeat(300_000) }), "ReplyTooLarge", "10 KiB"),
        (|script| script.reply = (0..100).fold(json!(1), |inner, _| json!([inner])), "ReplyTooLarge", "levels deep"),
    ];
    for (edit, code, words) in cases {
        for (request, names) in [(snapshot(), ["take-snapshot", "drop-snapshot"]), (drain(), ["drain", "undrain"])] {
            on_stage(async |stage| {
                stage.script(names[0], edit);
                let cause = ending(stage.run(request).await, Outcome::RolledBack).cause.unwrap().error;
                assert!(cause.code == code && cause.message.contains(words), "{cause}");
                assert_eq!(stage.called(), names);
                assert_eq!(stage.target_runs()[1].payload["result"], Value::Null);
            });
        }
    }
}

#[test]
fn ten_replies_of_the_largest_size_fit_into_a_result() {
    on_stage(async |stage| {
        stage.script("take-snapshot", |script| script.reply = json!({ "a": "x".repeat(10 * 1024 - 8) }));
        let report = stage.done(whole(&vec![snapshot(); 10])).await;
        assert_eq!(report.outputs["j"].to_string().len(), 10 * 1024);
    });
}

#[test]
fn a_reply_that_is_no_object_is_the_output_value_and_reaches_the_undo_as_it_was() {
    for (reply, outputs) in [(json!("s-1"), json!({ "value": "s-1" })), (Value::Null, json!({}))] {
        on_stage(async |stage| {
            stage.script("take-snapshot", |script| script.reply = reply.clone());
            let report = stage.done(snapshot()).await;
            ending(stage.amend("undo", &report).await, Outcome::Done);
            assert_eq!((report.outputs, &stage.target_runs()[1].payload["result"]), (outputs, &reply));
        });
    }
}

#[test]
fn an_undo_that_fails_leaves_its_step_listed_and_resuming_calls_it_again_with_the_same_key() {
    on_stage(async |stage| {
        stage.script("undrain", |script| script.error = Some("No capacity".into()));
        stage.set_faults(&["ec2:AssociateAddress:deny"]);
        // The two steps call the same targets, and must not pass for one.
        let stuck = ending(stage.run(named_whole(&[drain(), drain(), failover()])).await, Outcome::Stuck);
        assert_eq!(Vec::from_iter(stuck.left.iter().map(|effect| &effect.property.id)), ["whole/a", "whole/b"]);
        assert!(stuck.undo_errors[0].error.message.contains("No capacity"), "{stuck:?}");

        stage.script("undrain", |script| script.error = None);
        ending(stage.amend("resume", &stuck).await, Outcome::RolledBack);
        assert_eq!(stage.called(), ["drain", "drain", "undrain", "undrain", "undrain"]);
        let runs = stage.target_runs();
        assert!(runs[2].payload["key"] == runs[3].payload["key"] && runs[3].payload["key"] != runs[4].payload["key"]);
    });
}

#[test]
fn a_transaction_that_has_called_something_is_done_even_if_that_changes_nothing() {
    on_stage(async |stage| {
        let report = stage.done(whole(&[with(snapshot(), json!({ "undo": "none" }))])).await;
        assert!(report.changed.is_empty(), "{report:?}");
        ending(stage.amend("undo", &report).await, Outcome::Done);
        assert_eq!(stage.called(), ["take-snapshot"]);
    });
}

#[test]
fn a_step_that_has_failed_is_not_said_to_have_gone_unanswered() {
    on_stage(async |stage| {
        stage.set_faults(&["lambda:InvokeFunction:fail-later"]);
        let line = workflows().describe_effect(&ending(stage.run(snapshot()).await, Outcome::Stuck).left[0]);
        assert!(line.ends_with("perhaps: the call failed or never answered"), "{line}");
    });
}

#[test]
fn a_check_in_a_transaction_is_told_the_same_change_as_a_step_and_comes_before_an_irreversible_one() {
    on_stage(async |stage| {
        let last = with(snapshot(), json!({ "undo": "impossible", "verify": { "function": "smoke-test" } }));
        assert_warns(&stage.done(named_whole(&[failover(), last])).await, "before the irreversible steps");
        assert_eq!(stage.called(), ["smoke-test", "take-snapshot"]);
        assert!(stage.target_runs().iter().all(|run| run.payload["change"] == "whole"));
    });
}

#[test]
fn an_impossible_undo_comes_last_and_then_the_change_only_goes_forward() {
    let last = with(snapshot(), json!({ "undo": "impossible" }));
    let problems = workflows().request(&whole(&[last.clone(), failover()])).unwrap_err();
    assert!(problems[0].message.contains("irreversible"), "{problems:?}");
    on_stage(async |stage| {
        stage.set_faults(&["lambda:InvokeFunction:fail-later@1"]);
        let stuck = ending(stage.run(named_whole(&[failover(), last])).await, Outcome::Stuck);
        assert!(stuck.left.iter().any(|effect| effect.property.id == "whole/b"));
        let report = ending(stage.amend("resume", &stuck).await, Outcome::Done);
        assert_eq!(stage.refused_undo(&report).await, ["Irreversible"]);
    });
}

#[test]
fn steps_that_share_a_lock_take_turns_and_a_plan_calls_nothing() {
    on_stage(async |stage| {
        let request = with(drain(), json!({ "locks": ["orders"] }));
        let plan = ending(stage.run(with(request.clone(), json!({ "plan_only": true }))).await, Outcome::Planned).plan;
        assert_eq!(plan.unwrap().steps[0].undo.last().unwrap(), "Call the state machine `undrain`");
        assert_eq!(stage.called(), [""; 0]);

        for run in [stage.start(request.clone()), stage.start(request)] {
            ending(result(&run).await, Outcome::Done);
        }
        let runs = stage.target_runs();
        assert!(runs[0].ends_at <= runs[1].started_at);
    });
}

#[test]
fn an_undo_whose_target_is_gone_is_refused_and_a_later_call_is_no_obstacle() {
    on_stage(async |stage| {
        let (first, second) = (stage.done(snapshot()).await, stage.done(snapshot()).await);
        ending(stage.amend("undo", &first).await, Outcome::Done);
        stage.simulation.with_account(|account| account.scripts.remove("drop-snapshot"));
        assert_eq!(stage.refused_undo(&second).await, ["NoWayBack"]);
    });
}
