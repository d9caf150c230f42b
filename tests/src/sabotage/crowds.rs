//! The product is broken while another change shares the account, and the checker must blame the right one.

use serde_json::{Value, json};
use stepback_local::Sabotage;
use stepback_rehearsal::Promise::{self, *};
use stepback_sandbox::Account;
use stepback_sandbox::sample::*;

use super::{
    forget_first_error, never_close, overlook_quota, release_a_stranger, release_nothing, skip_record_undo,
    stray_from_plan,
};
use crate::network_subjects::four_resources;
use crate::stage::*;

const DENIAL: &[&str] = &["ec2:AssociateAddress:deny"];

/// Runs `request` while a bystander builds a network. The whole product keeps every promise, and the broken one does not.
#[track_caller]
fn assert_caught_on(account: &Account, promise: Promise, request: Value, faults: &[&str], sabotage: Sabotage) {
    let broken = |sabotage| {
        on_stage_with(account.clone(), lagging(5), async |stage| {
            let before = stage.simulation.resources();
            stage.runner.sabotage.set(sabotage);
            stage.set_faults(faults);
            stage.start(with(four_resources("lab"), json!({ "id": "bystander" })));
            stage.start(with(request.clone(), json!({ "id": "culprit" })));
            stage.runner.idle().await;
            pause(900).await;
            let calls = stage.simulation.sandbox().take_log();
            stage.broken_promises(&before, calls, None).await
        })
    };
    assert_eq!(broken(None), []);
    let found = broken(Some(sabotage));
    assert!(found.iter().any(|own| own.promise == promise && !own.detail.contains("bystander")), "{found:?}");
}

#[track_caller]
fn assert_caught(promise: Promise, request: Value, faults: &[&str], sabotage: Sabotage) {
    assert_caught_on(&sample_account(), promise, request, faults, sabotage);
}

#[test]
fn p1_an_undo_is_removed() {
    assert_caught(AllOrNothing, attach_web(), DENIAL, release_nothing);
}

#[test]
fn p1_a_step_is_skipped() {
    assert_caught(AllOrNothing, attach_web(), &[], |function, _| {
        ["SetRecord", "AwaitSync", "Verify"].iter().any(|name| function.starts_with(name)).then(|| json!("done"))
    });
}

#[test]
fn p2_an_address_is_left_behind() {
    assert_caught(NoLeak, attach_web(), DENIAL, release_nothing);
}

#[test]
fn p3_an_undo_takes_an_address_that_was_there_before() {
    assert_caught(UndoOwnWork, attach_web(), DENIAL, release_a_stranger);
}

#[test]
fn p4_the_quota_is_not_checked_and_a_throttle_is_no_excuse() {
    let mut account = sample_account();
    account.quotas.insert(ADDRESS_QUOTA.into(), 3);
    let throttle = ["ec2:AllocateAddress:throttle@1"];
    assert_caught_on(&account, RefuseBeforeWriting, enable(&[APP_A, APP_B]), &throttle, overlook_quota);
}

#[test]
fn p5_an_address_is_released_without_waiting_for_its_record() {
    assert_caught(ServiceStaysUp, attach_web(), &["route53:GetChange:deny@1"], skip_record_undo);
}

#[test]
fn p7_a_change_is_never_closed() {
    assert_caught(EveryChangeEnds, attach_web(), &[], never_close);
}

#[test]
fn p8_the_first_error_is_lost() {
    assert_caught(CauseIsFirstError, attach_web(), DENIAL, forget_first_error);
}

#[test]
fn p9_a_step_strays_from_the_plan() {
    assert_caught(NoUnnamedLoss, enable(&[APP_A]), &[], stray_from_plan);
}

#[test]
fn p9_the_janitor_starts_a_deletion_that_is_not_due() {
    let mut account = sample_account();
    account.resources_mut().tags_mut(IDLE_ADDRESS).unwrap().insert("ExpiresBy".into(), "2029-12-31".into());
    let janitor = json!({ "workflow": "janitor", "mode": "delete", "grace": "7d" });
    assert_caught_on(&account, NoUnnamedLoss, janitor, &[], |_, payload| {
        *payload.pointer_mut("/change/request/grace")? = json!("0s");
        None
    });
}
