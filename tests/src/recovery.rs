//! What `recover` takes over, and what it leaves alone. The sweeps stop every state.

use std::time::Duration;

use serde_json::json;
use stepback_engine::Thrown;
use stepback_model::report::Outcome::*;
use stepback_rehearsal::{differences, ledger_of};
use stepback_sandbox::sample::*;

use crate::network_subjects::two_tiers;
use crate::stage::*;
use crate::transactions::transaction;

async fn recovered(stage: &Stage, trigger: serde_json::Value) -> Vec<String> {
    let output = stage.runner.start_recovery(trigger).unwrap().ended().await.unwrap();
    output["interrupted"].as_array().unwrap().iter().map(|found| found["change"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn it_takes_only_changes_whose_execution_has_ended() {
    on_stage(async |stage| {
        let live = stage.start(with(enable(&[APP_A]), json!({ "id": "live" })));
        let dead = stage.start(with(attach_web(), json!({ "id": "dead" })));
        pause(15).await;
        dead.stop(Thrown::default()).await;
        assert_eq!(recovered(stage, json!({ "plan_only": true })).await, ["dead"]);
        assert_eq!(recovered(stage, json!({ "only": ["live"] })).await, [""; 0]);
        assert_eq!(recovered(stage, json!({})).await, ["dead"]);
        assert_eq!(recovered(stage, json!({})).await, [""; 0]);
        ending(result(&live).await, Done);
        stage.runner.idle().await;
        let report = ledger_of(&stage.simulation).result(&"dead".into()).await.unwrap();
        assert_eq!(ending(report, RolledBack).cause.unwrap().error.code, "Interrupted");
    });
}

#[test]
fn a_live_execution_that_is_taken_for_dead_is_fenced_off() {
    on_stage(async |stage| {
        let before = stage.simulation.resources();
        let run = stage.start(enable(&[APP_A, APP_B]));
        pause(60).await;
        recovered(stage, json!({ "detail": { "executionArn": run.start.execution_arn, "status": "ABORTED" } })).await;
        assert_eq!(run.ended().await.unwrap_err().error, "Fenced");
        stage.runner.idle().await;
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn a_recovery_or_an_undo_that_is_stopped_is_recovered_in_turn() {
    for stops_undo in [false, true] {
        on_stage(async |stage| {
            stage.runner.sends_status_events.set(true);
            let before = stage.simulation.resources();
            let run = stage.start(with(enable(&[APP_A]), json!({ "id": "first" })));
            if stops_undo {
                ending(result(&run).await, Done);
                stage.start_on("egress-enable", json!({ "undo": "first" }));
                pause(30).await;
            } else {
                pause(30).await;
                run.stop(Thrown::default()).await;
                pause(80).await;
            }
            let last = stage.runner.runs().pop().unwrap();
            last.stop(Thrown::default()).await;
            assert_eq!(last.status(), "ABORTED");
            stage.runner.idle().await;
            assert_eq!(differences(&before, &stage.simulation.resources()), []);
            assert!(ledger_of(&stage.simulation).open_headers().await.unwrap().is_empty());
        });
    }
}

#[test]
fn what_an_unanswered_create_made_is_listed_when_its_undo_is_denied() {
    let cases = [
        (attach_web(), "AllocateAddress", "ReleaseAddress"),
        (enable(&[APP_A]), "CreateNatGateway", "DeleteNatGateway"),
        (two_tiers("lab"), "CreateVpc", "DeleteVpc"),
        (two_tiers("lab"), "CreateSubnet", "DeleteSubnet"),
        (two_tiers("lab"), "CreateInternetGateway", "DeleteInternetGateway"),
        (two_tiers("lab"), "CreateRouteTable", "DeleteRouteTable"),
    ];
    for (alone, create, delete) in cases {
        for request in [transaction(std::slice::from_ref(&alone)), alone] {
            on_stage(async |stage| {
                let before = stage.simulation.resources();
                stage.set_faults(&[&format!("ec2:{create}:lose-reply@1"), &format!("ec2:{delete}:deny")]);
                let run = stage.start(with(request, json!({ "id": "lost" })));
                let lost = loop {
                    assert!(run.result().is_none(), "{create}");
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    if let Some(call) = stage.take_calls().into_iter().find(|call| call.trouble.is_some()) {
                        break call;
                    }
                };
                for run in stage.runner.runs() {
                    run.stop(Thrown::default()).await;
                }
                recovered(stage, json!({})).await;
                stage.runner.idle().await;

                let report = ending(ledger_of(&stage.simulation).result(&"lost".into()).await.unwrap(), Stuck);
                let made = differences(&lost.before, &lost.after);
                let is_made = |id: &str| made.iter().any(|new| new.creates() && new.id == id);
                let listed = report.left.iter().filter(|left| left.creates() && is_made(&left.property.id));
                assert_eq!(listed.count(), 1, "{create}: {report:#?}");

                stage.set_faults(&[]);
                ending(stage.amend("resume", &report).await, RolledBack);
                assert_eq!(differences(&before, &stage.simulation.resources()), [], "{create}");
            });
        }
    }
}

#[test]
fn a_change_that_cannot_reach_the_ledger_is_recovered_when_it_can() {
    on_stage(async |stage| {
        let before = stage.simulation.resources();
        let run = stage.start(enable(&[APP_A]));
        pause(30).await;
        stage.set_faults(&["dynamodb:*:error"]);
        assert_eq!(run.ended().await.unwrap_err().error, "Interrupted");
        assert!(stage.runner.start_recovery(json!({})).unwrap().ended().await.is_err());
        stage.set_faults(&[]);
        assert_eq!(recovered(stage, json!({})).await.len(), 1);
        stage.runner.idle().await;
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn an_execution_counts_as_dead_after_thirty_silent_seconds() {
    on_stage(async |stage| {
        let (ledger, now) = (ledger_of(&stage.simulation), stage.simulation.now());
        let after = |seconds| stepback_model::time::Seconds(seconds).after(now);
        ledger.beat("arn", now).await.unwrap();
        assert!(!ledger.has_fallen_silent("arn", after(29)).await.unwrap());
        assert!(ledger.has_fallen_silent("arn", after(30)).await.unwrap());
    });
}

#[test]
fn recoveries_that_fail_do_not_start_more() {
    on_stage(async |stage| {
        let runs = [stage.start(enable(&[APP_A])), stage.start(attach_web())];
        pause(15).await;
        for run in runs {
            run.stop(Thrown::default()).await;
        }
        stage.runner.sends_status_events.set(true);
        stage.set_faults(&["dynamodb:PutItem:deny"]);
        recovered(stage, json!({})).await;
        pause(5).await;
        let statuses: Vec<&str> = stage.runner.runs()[2..].iter().map(|run| run.status()).collect();
        assert_eq!(statuses, ["SUCCEEDED", "FAILED", "FAILED", "SUCCEEDED", "SUCCEEDED"]);
    });
}
