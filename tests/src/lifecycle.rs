//! What all workflows share: ids, plans, undo, resume, abandon, stop and events.

use serde_json::json;
use stepback_model::error::Kind;
use stepback_model::report::Outcome::*;
use stepback_model::time::Seconds;
use stepback_rehearsal::{differences, ledger_of};
use stepback_sandbox::sample::*;

use crate::stage::*;
use crate::transactions::transaction;

#[test]
fn the_same_id_gives_the_first_result_while_it_runs_and_after() {
    on_stage(async |stage| {
        let request = with(attach_web(), json!({ "id": "once" }));
        let (first, second) = (stage.start(request.clone()), stage.start(request.clone()));
        let mut results = [result(&first).await, result(&second).await, stage.run(request).await];
        assert_eq!(
            results.iter_mut().map(|report| std::mem::take(&mut report.replayed)).filter(|replayed| *replayed).count(),
            2
        );
        assert!(results.iter().all(|report| *report == results[0] && report.outcome == Done), "{results:#?}");
        assert_eq!(stage.events("stepback").len(), 1);
    });
}

#[test]
fn the_same_id_with_another_request_or_workflow_is_invalid() {
    on_stage(async |stage| {
        stage.done(with(attach_web(), json!({ "id": "once" }))).await;
        for other in [with(attach_web(), json!({ "name": "other" })), enable(&[APP_A])] {
            let run = stage.start(with(other, json!({ "id": "once" })));
            assert_eq!(run.ended().await.unwrap_err().error, "InvalidRequest");
        }
    });
}

#[test]
fn the_state_machine_checks_its_own_input_before_any_call() {
    on_stage(async |stage| {
        for input in [
            json!({ "subnet_id": APP_A }),
            json!([]),
            json!("text"),
            json!(null),
            json!({ "stop": "a b" }),
            attach_web(),
        ] {
            ending(result(&stage.start_on("egress-enable", input)).await, Invalid);
        }
        assert!(stage.take_calls().iter().all(|call| call.action == "events:PutEvents"));
    });
}

#[test]
fn a_request_for_another_account_or_region_is_refused() {
    on_stage(async |stage| {
        let request = with(attach_web(), json!({ "account": 210987654321_u64, "region": "eu-west-1" }));
        assert_eq!(stage.refusal(request).await, ["WrongAccount", "WrongRegion"]);
    });
}

#[test]
fn the_plan_that_was_agreed_to_is_the_one_that_runs() {
    on_stage(async |stage| {
        let digest =
            ending(stage.run(with(enable(&[APP_A, DATA_A]), json!({ "plan_only": true }))).await, Planned).plan_digest;
        let request = with(enable(&[APP_A, DATA_A]), json!({ "expect_plan": digest }));
        let other = stage.done(enable(&[APP_A])).await;
        assert_eq!(stage.refusal(request.clone()).await, ["PlanChanged"]);
        ending(stage.amend("undo", &other).await, Done);
        stage.done(request).await;
    });
}

#[test]
fn undo_refuses_while_a_later_change_depends_on_the_work() {
    on_stage(async |stage| {
        let before = stage.simulation.resources();
        let (first, second) = (stage.done(enable(&[APP_A])).await, stage.done(enable(&[DATA_A])).await);
        assert_eq!(ending(stage.amend("undo", &first).await, Refused).reasons[0].code, "LaterChangeDepends");
        ending(stage.amend("undo", &second).await, Done);
        let undo = ending(stage.amend("undo", &first).await, Done);
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
        ending(stage.amend("undo", &first).await, Unchanged);
        assert_eq!(ending(stage.amend("undo", &undo).await, Refused).reasons[0].code, "UndoOfUndo");
    });
}

#[test]
fn undo_refuses_when_somebody_else_has_come_to_depend_on_the_work() {
    on_stage(async |stage| {
        let change = stage.done(enable(&[APP_A])).await;
        let gateway = change.outputs["gateways"]["us-east-1a"].as_str().unwrap().to_owned();
        stage.simulation.edit(|all| {
            drop(all.route_tables.get_mut(MAIN_TABLE).unwrap().routes.insert("10.7.0.0/16".into(), gateway))
        });
        pause(60).await;
        assert_eq!(ending(stage.amend("undo", &change).await, Refused).reasons[0].code, "InUse");
    });
}

#[test]
fn undo_refuses_after_an_irreversible_step() {
    on_stage(async |stage| {
        let change = stage.done(json!({ "workflow": "eip-release", "address": IDLE_IP })).await;
        assert_eq!(ending(stage.amend("undo", &change).await, Refused).reasons[0].code, "Irreversible");
    });
}

async fn held(stage: &Stage) -> stepback_model::report::Report {
    stage.set_faults(&["route53:ChangeResourceRecordSets:deny@1"]);
    let stuck = ending(stage.run(with(attach_web(), json!({ "on_failure": "hold", "id": "held" }))).await, Stuck);
    assert_eq!(stuck.next_command.as_deref(), Some("stepback resume held --engine sandbox"));
    assert_eq!(stuck.left.len(), 2);
    stuck
}

#[test]
fn a_held_change_keeps_its_locks_and_resumes_forward() {
    on_stage(async |stage| {
        let stuck = held(stage).await;
        assert_eq!(stage.refusal(attach_web()).await, ["LockedByStuckChange"]);
        assert_eq!(ending(stage.amend("resume", &stuck).await, Done).cause, None);
        ending(stage.run(attach_web()).await, Unchanged);
    });
}

#[test]
fn a_held_change_can_be_undone() {
    on_stage(async |stage| {
        let before = stage.simulation.resources();
        ending(stage.amend("undo", &held(stage).await).await, Done);
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn abandoning_frees_the_locks_and_leaves_the_account() {
    on_stage(async |stage| {
        let stuck = held(stage).await;
        let left = stage.simulation.resources();
        assert!(ending(stage.amend("abandon", &stuck).await, Done).abandoned);
        assert_eq!(differences(&left, &stage.simulation.resources()), []);
        assert_eq!(stage.done(attach_web()).await.created, []);
    });
}

#[test]
fn a_stop_or_a_timeout_rolls_back() {
    for (more, is_stopped, code) in
        [(json!({ "on_failure": "hold" }), true, "Stopped"), (json!({ "timeout": "30s" }), false, "Timeout")]
    {
        on_stage(async |stage| {
            let before = stage.simulation.resources();
            let run = stage.start(with(with(enable(&[APP_A, APP_B]), more), json!({ "id": "slow" })));
            pause(30).await;
            if is_stopped {
                ending(result(&stage.start_on("egress-enable", json!({ "stop": "slow" }))).await, Done);
            }
            assert_eq!(ending(result(&run).await, RolledBack).cause.unwrap().error.code, code);
            assert_eq!(differences(&before, &stage.simulation.resources()), []);
        });
    }
}

#[test]
fn a_stop_is_refused_after_an_irreversible_step() {
    on_stage(async |stage| {
        stage.done(enable(&[APP_A])).await;
        pause(60).await;
        let run = stage.start(with(disable(&[APP_A]), json!({ "id": "going" })));
        pause(30).await;
        let stop = result(&stage.start_on("egress-disable", json!({ "stop": "going" }))).await;
        assert_eq!(ending(stop, Refused).reasons[0].code, "Irreversible");
        ending(result(&run).await, Done);
    });
}

#[test]
fn the_event_holds_the_result_and_a_failed_publish_is_tried_again() {
    on_stage(async |stage| {
        stage.set_faults(&["events:PutEvents:error@1-2"]);
        let report = stage.done(attach_web()).await;
        let machine = stage.runner.place.state_machine_arn("eip-attach");
        let expected =
            json!({ "source": "stepback", "detail-type": "Change Result", "resources": [machine], "detail": report });
        assert_eq!(stage.events("stepback"), [expected]);
    });
}

#[test]
fn a_publish_that_never_succeeds_leaves_a_good_change_standing() {
    on_stage(async |stage| {
        stage.set_faults(&["events:PutEvents:deny"]);
        let report = stage.done(attach_web()).await;
        assert_eq!(stage.holder(report.outputs["allocation_id"].as_str().unwrap()).unwrap(), WEB);
    });
}

#[test]
fn a_held_change_resumes_after_a_failed_gateway() {
    on_stage(async |stage| {
        stage.set_faults(&["ec2:CreateNatGateway:fail-later@1"]);
        let stuck = ending(stage.run(with(enable(&[APP_A]), json!({ "on_failure": "hold" }))).await, Stuck);
        ending(stage.amend("resume", &stuck).await, Done);
    });
}

#[test]
fn a_change_that_has_written_nothing_is_not_held() {
    let failover = json!({ "workflow": "eip-attach", "address": API_IP, "from": API, "target": STANDBY });
    for request in [transaction(std::slice::from_ref(&failover)), failover] {
        on_stage(async |stage| {
            stage.set_faults(&["ec2:AssociateAddress:deny@1"]);
            let request = with(request, json!({ "on_failure": "hold" }));
            assert_eq!(ending(stage.run(request.clone()).await, RolledBack).cause.unwrap().error.kind, Kind::Denied);
            stage.done(request).await;
        });
    }
}

#[test]
fn an_id_that_was_undone_wholly_or_in_part_is_refused() {
    for (faults, outcome) in [(&[][..], Done), (&["ec2:ReleaseAddress:deny"], Stuck)] {
        on_stage(async |stage| {
            let request = with(attach_web(), json!({ "id": "once" }));
            let change = stage.done(request.clone()).await;
            stage.set_faults(faults);
            ending(stage.amend("undo", &change).await, outcome);
            assert_eq!(stage.refusal(request).await, ["Undone"]);
            assert_eq!(ending(stage.amend("resume", &change).await, Refused).reasons[0].code, "Undone");
        });
    }
}

#[test]
fn nothing_starts_or_resumes_during_an_upgrade() {
    on_stage(async |stage| {
        let (stuck, ledger) = (held(stage).await, ledger_of(&stage.simulation));
        let in_a_while = || Seconds::minutes(15).after(stage.simulation.now());
        ledger.announce_upgrade(in_a_while()).await.unwrap();
        assert_eq!(stage.refusal(enable(&[APP_A])).await, ["Upgrading"]);
        assert_eq!(ending(stage.amend("resume", &stuck).await, Refused).reasons[0].code, "Upgrading");
        ledger.end_upgrade().await.unwrap();
        ending(stage.amend("resume", &stuck).await, Done);

        ledger.announce_upgrade(in_a_while()).await.unwrap();
        pause(15 * 60).await;
        stage.done(enable(&[APP_A])).await;
    });
}

#[test]
fn undoing_a_stuck_change_runs_only_the_plan_that_was_expected() {
    on_stage(async |stage| {
        held(stage).await;
        let undo = async |more| result(&stage.start_on("eip-attach", with(json!({ "undo": "held" }), more))).await;
        let digest = ending(undo(json!({ "plan_only": true })).await, Planned).plan_digest.unwrap();
        ending(undo(json!({ "expect_plan": "0000" })).await, Refused);
        ending(undo(json!({ "expect_plan": digest })).await, Done);
    });
}

#[test]
fn a_stuck_undo_says_what_it_has_taken_down() {
    on_stage(async |stage| {
        let change = stage.done(attach_web()).await;
        stage.set_faults(&["ec2:ReleaseAddress:deny"]);
        let stuck = ending(stage.amend("undo", &change).await, Stuck);
        assert_eq!((stuck.changed.len(), stuck.left.len()), (2, 1));
    });
}

#[test]
fn a_throttled_transaction_of_the_ledger_is_not_taken_for_contention() {
    on_stage(async |stage| {
        stage.set_faults(&["dynamodb:TransactWriteItems:throttle@1"]);
        let run = stage.start(attach_web());
        ending(result(&run).await, Done);
        let first = run.history().iter().find(|event| event.kind == "TaskFailed").unwrap().details["error"].clone();
        assert_eq!(first, "Throttled");
    });
}
