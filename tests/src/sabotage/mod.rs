//! The product is broken on purpose, once for each promise, and the checker must notice.

mod crowds;
mod losses;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::{Value, json};
use stepback_local::Sabotage;
use stepback_model::op::{Ref, ReleaseAddress};
use stepback_model::plan::Job;
use stepback_model::time::Timestamp;
use stepback_rehearsal::Promise::{self, *};
use stepback_rehearsal::{Subject, Trial, check, check_one_writer, ledger_of};
use stepback_sandbox::sample::*;

use crate::stage::*;
use crate::{network_subjects, subjects};

/// The same trial keeps every promise while the product is whole.
#[track_caller]
fn assert_caught(promise: Promise, subject: &Subject, trial: Trial, sabotage: Sabotage) {
    let broken = |trial: Trial| check(&trial.run(subject).unwrap());
    assert_eq!(broken(trial.clone()), []);
    let found = broken(Trial { sabotage: Some(sabotage), ..trial });
    assert!(found.iter().any(|violation| violation.promise == promise), "{found:?}");
}

fn with_fault(fault: &str) -> Trial {
    Trial::default().with(fault.parse().unwrap())
}

fn edit_undo(payload: &mut Value, edit: impl FnOnce(&mut Job)) {
    if let Some(mut job) = serde_json::from_value::<Job>(payload["job"].clone()).ok().filter(|job| job.undoes.is_some())
    {
        edit(&mut job);
        payload["job"] = json!(job);
    }
}

fn release_instead(function: &str, payload: &mut Value, op: ReleaseAddress) -> Option<Value> {
    if function == "ReleaseAddress" {
        edit_undo(payload, |job| job.task.op = op.into());
    }
    function.starts_with("Verify").then(|| json!("done"))
}

fn stray_from_plan(function: &str, payload: &mut Value) -> Option<Value> {
    let op = payload.pointer_mut("/job/op/SetRoute").filter(|_| function == "CreateRoute")?;
    op["destination"] = json!("0.0.0.0/1");
    None
}

fn release_nothing(function: &str, payload: &mut Value) -> Option<Value> {
    release_instead(function, payload, ReleaseAddress::Address(Ref::Existing("eipalloc-0f000000000000009".into())))
}

#[test]
fn p1_an_undo_is_removed() {
    assert_caught(AllOrNothing, &subjects::attach_new(), with_fault("ec2:AssociateAddress:deny"), release_nothing);
}

#[test]
fn p2_a_client_token_is_dropped() {
    static TRIES: AtomicI64 = AtomicI64::new(0);
    let trial = Trial { conditions: lagging(25), ..with_fault("ec2:CreateRouteTable:lose-reply@1") };
    assert_caught(NoLeak, &subjects::disable_shared(), trial.clone(), |function, payload| {
        // The token is made from this time.
        if function == "CreateRouteTable" {
            payload["change"]["started_at"] =
                json!(Timestamp::from_second(TRIES.fetch_add(1, Ordering::Relaxed)).unwrap());
        }
        None
    });
}

fn release_a_stranger(function: &str, payload: &mut Value) -> Option<Value> {
    release_instead(function, payload, ReleaseAddress::Address(Ref::Existing(IDLE_ADDRESS.into())))
}

#[test]
fn p3_an_undo_takes_an_address_that_was_there_before() {
    assert_caught(UndoOwnWork, &subjects::attach_new(), with_fault("ec2:AssociateAddress:deny"), release_a_stranger);
}

fn overlook_quota(function: &str, payload: &mut Value) -> Option<Value> {
    let quotas = payload.pointer_mut("/facts/quotas").filter(|_| function == "Plan")?.as_array_mut()?;
    quotas.iter_mut().for_each(|usage| usage["limit"] = json!(100));
    None
}

#[test]
fn p4_the_quota_is_not_checked() {
    let mut subject = subjects::enable_two_zones();
    subject.account.quotas.insert(ADDRESS_QUOTA.into(), 3);
    assert_caught(RefuseBeforeWriting, &subject, Trial::default(), overlook_quota);
}

fn skip_record_undo(_: &str, payload: &mut Value) -> Option<Value> {
    let mut is_of_record = false;
    edit_undo(payload, |job| {
        job.after.clear();
        is_of_record = job.task.key.state() == "UndoSetRecord";
    });
    is_of_record.then(|| json!("done"))
}

#[test]
fn p5_an_address_is_released_without_waiting_for_its_record() {
    let subject = subjects::attach_new();
    assert_caught(ServiceStaysUp, &subject, Trial::default().failing_last(&subject).unwrap(), skip_record_undo);
}

#[test]
fn p6_a_lock_is_skipped() {
    for is_skipped in [false, true] {
        on_stage(async |stage| {
            let ledger = ledger_of(&stage.simulation);
            stage.start(with(enable(&[APP_A]), json!({ "id": "first" })));
            pause(30).await;
            if is_skipped {
                ledger.hold(ledger.head(&"first".into()).await.unwrap().unwrap(), &BTreeMap::new()).await.unwrap();
            }
            stage.start(enable(&[APP_B]));
            stage.runner.idle().await;
            assert_eq!(check_one_writer(&stage.take_calls(), |_| "their VPC".to_owned()).is_empty(), !is_skipped);
        });
    }
}

fn never_close(function: &str, _: &mut Value) -> Option<Value> {
    (function == "Close").then(|| json!({ "report": null, "event": null }))
}

#[test]
fn p7_a_change_is_never_closed() {
    assert_caught(EveryChangeEnds, &network_subjects::route_from_main(), Trial::default(), never_close);
}

fn forget_first_error(_: &str, payload: &mut Value) -> Option<Value> {
    *payload.pointer_mut("/failures/0/caught")? = json!({ "Error": "States.TaskFailed", "Cause": "It failed" });
    None
}

#[test]
fn p8_the_first_error_is_lost() {
    assert_caught(
        CauseIsFirstError,
        &subjects::attach_new(),
        with_fault("ec2:AssociateAddress:deny"),
        forget_first_error,
    );
}
