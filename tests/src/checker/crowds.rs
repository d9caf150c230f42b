//! What the checker must see of undos among other changes, and of changes that a safeguard has ended.

use serde_json::json;
use stepback_model::report::Outcome;
use stepback_rehearsal::Promise::*;
use stepback_rehearsal::{Crowd, check_crowd};
use stepback_sandbox::sample::*;

use super::Forgery;
use crate::batch::{checked, in_batch};
use crate::batch_subjects::{add_group, idle, no_jobs};
use crate::network_subjects::{four_resources, move_to};
use crate::stage::*;
use crate::subjects::subject_on;
use crate::transactions::transaction;

#[test]
fn an_undo_that_does_nothing_is_caught_among_other_changes() {
    on_stage(async |stage| {
        let (before, distribution) = (stage.simulation.resources(), distribution());
        stage.start(four_resources("lab"));
        let moved = stage.done(move_to(APP_B, APP_A_TABLE)).await;
        stage.runner.idle().await;
        ending(stage.amend("undo", &moved).await, Outcome::Done);
        let observing =
            Crowd::observe(&distribution, &stage.simulation, &stage.runner, &before, stage.take_calls(), None);
        let mut crowd = observing.await.unwrap();
        assert_eq!(check_crowd(&crowd), []);
        let undo = crowd.changes.iter_mut().find(|seen| seen.undo.is_some()).unwrap();
        undo.settled = undo.before.clone();
        let broken = check_crowd(&crowd);
        assert!(!broken.is_empty() && broken.iter().all(|own| own.detail.contains(APP_B)), "{broken:?}");
    });
}

#[test]
fn a_successor_may_be_in_no_queue_and_may_take_the_name_of_one_that_was_just_deleted() {
    let unqueued = checked(idle(|batch| batch.queues.clear()), add_group(2), &[]);
    assert_eq!(unqueued.outcome, Outcome::Done);
    in_batch(no_jobs, async |stage| {
        let before = stage.simulation.resources();
        stage.set_faults(&["batch:UpdateJobQueue:deny"]);
        for _ in 0..2 {
            ending(stage.run(add_group(2)).await, Outcome::RolledBack);
        }
        stage.runner.idle().await;
        assert_eq!(stage.broken_promises(&before, stage.take_calls()).await, []);
    });
}

#[test]
fn a_step_that_is_held_may_have_failed_by_the_timeout_of_its_transaction() {
    on_stage(async |stage| {
        let before = stage.simulation.resources();
        let steps = transaction(&[move_to(APP_B, APP_A_TABLE), enable(&[DATA_A])]);
        let held = stage.run(with(steps, json!({ "timeout": "60s", "on_failure": "hold" }))).await;
        assert_eq!(held.cause.as_ref().unwrap().error.code, "Timeout");
        ending(stage.amend("undo", &held).await, Outcome::Done);
        stage.runner.idle().await;
        assert_eq!(stage.broken_promises(&before, stage.take_calls()).await, []);
    });
}

#[test]
fn a_timeout_excuses_a_rollback_only_once_it_has_passed() {
    let hasty = Forgery::of(subject_on(sample_account(), &with(enable(&[APP_A]), json!({ "timeout": "30s" }))), false);
    assert_eq!(hasty.honest.outcome(), Some(Outcome::RolledBack));
    hasty.breaks(RefuseBeforeWriting, |seen| seen.request.common.timeout = "1h".parse().ok());
}
