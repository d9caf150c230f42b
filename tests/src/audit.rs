//! `started_by`, `reason`, the acts upon a change, and `not_self`.

use serde_json::{Value, json};
use stepback_engine::Thrown;
use stepback_ledger::Header;
use stepback_model::audit::{Act, Verb};
use stepback_model::report::Outcome::*;
use stepback_model::report::Report;
use stepback_model::request::Origin;
use stepback_model::time::Seconds;
use stepback_rehearsal::{is_resource_write, ledger_of};
use stepback_sandbox::sample::*;

use crate::network_subjects::move_to;
use crate::stage::*;
use crate::transactions::transaction;

const ANA: &str = "arn:aws:sts::123456789012:assumed-role/operator/ana";

fn by(who: &str, input: Value) -> Value {
    with(input, json!({ "started_by": who, "reason": format!("{who} says so") }))
}

fn origin(who: &str) -> Origin {
    Origin { started_by: Some(who.into()), reason: Some(format!("{who} says so")) }
}

fn acts(acts: &[Act]) -> Vec<(Verb, Origin)> {
    acts.iter().map(|act| (act.act, act.origin.clone())).collect()
}

async fn header(stage: &Stage, id: &str) -> Header {
    ledger_of(&stage.simulation).header(&id.into()).await.unwrap().unwrap().value
}

async fn order(stage: &Stage, who: &str, input: Value) -> Report {
    result(&stage.start_on("eip-attach", by(who, input))).await
}

fn web() -> Value {
    with(attach_web(), json!({ "id": "web" }))
}

#[test]
fn neither_field_alters_a_digest_or_makes_a_resent_request_differ() {
    for request in [attach_web(), transaction(&[attach_web()])] {
        on_stage(async |stage| {
            let planned = ending(stage.run(with(request.clone(), json!({ "plan_only": true }))).await, Planned);
            let request = with(request, json!({ "id": "web", "expect_plan": planned.plan_digest }));
            assert_eq!(stage.done(by("ana", request.clone())).await.origin, origin("ana"));
            for again in [by("bo", request.clone()), request] {
                let report = stage.done(again).await;
                assert_eq!((report.replayed, report.origin), (true, origin("ana")));
            }
        });
    }
}

#[test]
fn an_undo_has_its_own_origin_and_is_noted_in_the_change_that_it_undoes() {
    on_stage(async |stage| {
        let first = stage.done(by("ana", web())).await;
        assert_eq!(ending(order(stage, "bo", json!({ "undo": "web" })).await, Done).origin, origin("bo"));
        assert_eq!(acts(&header(stage, "web").await.acts), [(Verb::Undo, origin("bo"))]);

        let second = stage.done(by("ana", attach_web())).await;
        assert_ne!(second.id, first.id);
        assert_eq!(ending(stage.amend("undo", &second).await, Done).origin, Origin::default());
    });
}

#[test]
fn each_act_on_a_stuck_change_is_kept_once_even_if_the_ledger_loses_its_reply() {
    on_stage(async |stage| {
        let denials = ["route53:ChangeResourceRecordSets:deny", "ec2:ReleaseAddress:deny"];
        stage.set_faults(&denials);
        ending(stage.run(by("ana", web())).await, Stuck);
        for (who, verb) in [("bo", "resume"), ("bo", "resume"), ("cy", "undo")] {
            stage.set_faults(&[denials[0], denials[1], "dynamodb:PutItem:lose-reply@1"]);
            ending(order(stage, who, json!({ verb: "web" })).await, Stuck);
        }
        let report = ending(order(stage, "di", json!({ "abandon": "web" })).await, Done);
        let expected = [(Verb::Resume, "bo"), (Verb::Resume, "bo"), (Verb::Undo, "cy"), (Verb::Abandon, "di")];
        assert_eq!(acts(&report.acts), expected.map(|(verb, who)| (verb, origin(who))));
        assert_eq!(report.origin, origin("ana"));
    });
}

#[test]
fn a_stop_and_a_recovery_name_who_did_it() {
    on_stage(async |stage| {
        stage.runner.sends_status_events.set(true);
        let run = stage.start(with(enable(&[APP_A]), json!({ "id": "slow" })));
        pause(20).await;
        ending(result(&stage.start_on("egress-enable", by("bo", json!({ "stop": "slow" })))).await, Done);
        run.stop(Thrown::default()).await;
        stage.runner.idle().await;
        let report = ending(ledger_of(&stage.simulation).result(&"slow".into()).await.unwrap(), RolledBack);
        let recovery = Origin { started_by: Some("recovery:event".into()), reason: None };
        assert_eq!(acts(&report.acts), [(Verb::Stop, origin("bo")), (Verb::Recover, recovery)]);
    });
}

#[test]
fn a_transaction_and_the_janitor_name_themselves_and_pass_their_reason_on() {
    on_stage(async |stage| {
        stage.done(by("ana", with(transaction(&[attach_web()]), json!({ "id": "whole" })))).await;
        ending(result(&stage.start_on("transaction", by("bo", json!({ "undo": "whole", "id": "back" })))).await, Done);
        let sweep = json!({ "id": "tidy", "mode": "delete", "grace": "0s", "include": IDLE_ADDRESS, "untagged_after": "0s", "reason": "Costs" });
        ending(
            result(&stage.start_on("janitor", json!({ "trigger": "schedule:nightly", "request": sweep }))).await,
            Done,
        );
        let headers = ledger_of(&stage.simulation).headers().await.unwrap();
        let expected = [
            ("ana", "ana says so"),
            ("transaction:whole", "ana says so"),
            ("bo", "bo says so"),
            ("transaction:back", "bo says so"),
            ("schedule:nightly", "Costs"),
            ("janitor:tidy", "Costs"),
        ];
        assert_eq!(
            Vec::from_iter(headers.into_iter().map(|header| header.origin)),
            expected.map(|(who, why)| Origin { started_by: Some(who.into()), reason: Some(why.into()) })
        );
    });
}

#[test]
fn a_long_history_keeps_its_beginning_and_its_end_and_fits_the_ledger() {
    on_stage(async |stage| {
        let mut report = stage.done(web()).await;
        let ledger = ledger_of(&stage.simulation);
        let mut stored = ledger.header(&"web".into()).await.unwrap().unwrap();
        let origin = Origin { started_by: Some("\"".repeat(700)), reason: Some("\u{1}".repeat(500)) };
        let act = |act, second| Act::new(act, Seconds(second).after(report.ended_at), origin.clone());
        (0..200).for_each(|second| stored.note(act(Verb::Resume, second)));
        (200..300).for_each(|second| stored.note(act(Verb::Recover, second)));
        ledger.save_header(&stored).await.unwrap();
        assert_eq!(stored.acts[0], act(Verb::Resume, 0));
        assert_eq!(stored.acts[48..], [act(Verb::Resume, 199), act(Verb::Recover, 200)]);
        assert_eq!(stored.acts[25], Act { dropped_before: Some(151), ..act(Verb::Resume, 176) });
        report.acts.clone_from(&stored.acts);
        assert!(json!(report.fitted()).to_string().len() < 32_768);
    });
}

#[test]
fn what_cannot_be_kept_is_invalid() {
    let problems = |input: Value| {
        let workflow = input["workflow"].as_str().unwrap_or("eip-attach").into();
        Vec::from_iter(workflows().input(&input, &workflow).unwrap_err().into_iter().map(|problem| problem.message))
    };
    let cases = [
        (with(web(), json!({ "reason": "x".repeat(501) })), "`reason` cannot be"),
        (json!({ "resume": "web", "reason": ["a"] }), "`reason` cannot be"),
        (json!({ "undo": "web", "started_by": "a\nb" }), "`started_by` cannot be"),
        (with(web(), json!({ "approval": {} })), "`approval.not_self` is missing"),
        (with(web(), json!({ "approval": { "not_self": null } })), "`approval.not_self` is missing"),
        (transaction(&[with(attach_web(), json!({ "reason": "Mine" }))]), "`reason` is not for a single step"),
    ];
    for (input, expected) in cases {
        let problems = problems(input);
        assert!(problems.len() == 1 && problems[0].contains(expected), "{problems:?}");
    }
}

#[test]
fn not_self_refuses_the_starter_and_anybody_unknown_before_any_write() {
    let guarded = || with(move_to(DATA_A, APP_A_TABLE), json!({ "id": "asked", "approval": { "not_self": true } }));
    let answers = [
        (json!({ "by": "arn:aws:sts::123456789012:assumed-role/approver/ana" }), Some("SelfApproval")),
        (json!({}), Some("UnknownApprover")),
        (json!({ "by": "bo", "reason": "bo says so" }), None),
    ];
    for (answer, code) in answers {
        on_stage(async |stage| {
            let run = stage.start(by(ANA, guarded()));
            pause(120).await;
            let proposal = ledger_of(&stage.simulation).proposal(&"asked".into()).await.unwrap().unwrap();
            assert_eq!(proposal.report.plan.as_ref().unwrap().safeguards["approval"], json!({ "not_self": true }));
            assert!(stage.runner.answer_task(proposal.task_token.as_ref().unwrap(), Ok(answer)));
            let report = result(&run).await;
            assert_eq!(report.cause.as_ref().map(|cause| cause.error.code.as_str()), code);
            assert_eq!(stage.take_calls().iter().any(is_resource_write), code.is_none());
            if code.is_none() {
                assert_eq!(acts(&report.acts), [(Verb::Approve, origin("bo"))]);
            }
        });
    }
    on_stage(async |stage| {
        assert_eq!(stage.refusal(with(guarded(), json!({ "plan_only": true }))).await, ["UnknownStarter"]);
        assert_eq!(stage.refusal(with(guarded(), json!({ "started_by": " " }))).await, ["UnknownStarter"]);
    });
}
