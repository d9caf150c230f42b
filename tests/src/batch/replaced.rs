//! When the environment that `batch-replace` has replaced goes, and when it stays.

use serde_json::{Value, json};
use stepback_model::report::Outcome::*;
use stepback_model::time::{Seconds, Timestamp};
use stepback_sandbox::resources::batch::{Batch, Job, Status};
use stepback_sandbox::sample::*;

use crate::batch::{assert_undo_restores, checked, in_batch, refusal};
use crate::batch_subjects::*;
use crate::janitor::Cleanup;
use crate::stage::*;

fn is_there(stage: &Stage) -> bool {
    stage.simulation.resources().batch.environments.get(ENVIRONMENT).is_some_and(|old| old.life.is_there())
}

#[test]
fn an_idle_one_stays_for_a_week_and_the_result_tells_how_to_delete_it() {
    in_batch(no_jobs, async |stage| {
        let report = stage.done(add_group(2)).await;
        let (old, kept) = (&stage.simulation.resources().batch.environments[ENVIRONMENT].life, &report.outputs["kept"]);
        assert!(old.disabled && report.deleted.is_empty());
        assert_eq!(kept["expires_by"], old.tags["ExpiresBy"]);
        let expires: Timestamp = old.tags["ExpiresBy"].parse().unwrap();
        assert_eq!(Seconds::between(report.started_at, expires).0 / 3600, 7 * 24);

        let command = kept["delete_with"].as_str().unwrap();
        assert_warns(&report, command);
        let request: Value = serde_json::from_str(command.split('\'').nth(1).unwrap()).unwrap();
        assert_eq!(stage.done(request).await.deleted[0].property.id, ENVIRONMENT);
    });
}

#[test]
fn the_janitor_deletes_it_after_that_week() {
    in_batch(no_jobs, async |stage| {
        stage.done(add_group(2)).await;
        for (days, stays) in [(6, true), (2, false)] {
            pause(days * 86_400).await;
            stage.run(json!({ "workflow": "janitor", "mode": "delete", "grace": "0s" })).await;
            assert_eq!(is_there(stage), stays);
        }
    });
}

#[test]
fn undo_puts_it_back_in_service_with_the_expiry_that_it_had() {
    for earlier in [None, Some("2040-01-01")] {
        in_batch(idle(tagged("ExpiresBy", earlier)), async |stage| {
            let before = stage.simulation.resources();
            assert_undo_restores(stage, &stage.done(add_group(2)).await, &before).await;
        });
    }
}

#[test]
fn it_goes_after_a_job_or_a_canary_has_succeeded_or_on_request() {
    let deleted = |edit: fn(&mut Batch), more| ending(checked(edit, with(add_group(2), more), &[]), Done).deleted.len();
    assert_eq!(deleted(as_it_is, json!({})), 1);
    assert_eq!(deleted(no_jobs, json!({ "canary": JOB_DEFINITION })), 1);
    assert_eq!(deleted(no_jobs, json!({ "keep_old": false })), 1);
    assert_eq!(deleted(no_jobs, json!({})), 0);
}

#[test]
fn a_job_that_failed_or_ran_elsewhere_or_cannot_be_read_proves_nothing() {
    let only_on_the_old = |batch: &mut Batch| batch.jobs.retain(|name, _| name.starts_with("nightly"));
    let all_fail = |batch: &mut Batch| batch.jobs.values_mut().for_each(|job: &mut Job| job.fails = true);
    for edit in [only_on_the_old, all_fail] {
        assert_eq!(ending(checked(edit, add_group(2), &[]), Done).deleted, []);
    }
    let unread = ending(checked(as_it_is, add_group(2), &["batch:DescribeJobs:deny"]), Done);
    assert!(unread.deleted.is_empty() && unread.warnings.iter().any(|warning| warning.contains("could not be read")));
}

#[test]
fn a_protected_one_stays() {
    assert_eq!(ending(checked(tagged("stepback:protect", Some("")), add_group(2), &[]), Done).deleted, []);
}

#[test]
fn tags_that_would_not_fit_refuse_it() {
    let full = |batch: &mut Batch| environment(batch).life.tags.extend((0..49).map(|n| (format!("key{n}"), "".into())));
    assert_eq!(refusal(full, add_group(2)), ["TooManyTags"; 2]);
}

#[test]
fn one_that_never_expires_keeps_that_tag() {
    in_batch(idle(tagged("ExpiresBy", Some("never"))), async |stage| {
        stage.done(add_group(2)).await;
        assert_eq!(stage.simulation.resources().batch.environments[ENVIRONMENT].life.tags["ExpiresBy"], "never");
    });
}

#[test]
fn the_janitor_keeps_it_while_its_successor_is_invalid() {
    in_batch(no_jobs, async |stage| {
        let successor = stage.done(add_group(2)).await.outputs["compute_environment"].as_str().unwrap().to_owned();
        stage.simulation.edit(|all| all.batch.environments.get_mut(&successor).unwrap().life.status = Status::Invalid);
        pause(8 * 86_400).await;
        Cleanup::of(stage).await.keeps(ENVIRONMENT, "the way back");
    });
}

#[test]
fn going_back_to_it_gives_it_its_first_expiry_again() {
    for first in [None, Some("2040-01-01")] {
        in_batch(idle(tagged("ExpiresBy", first)), async |stage| {
            let outputs = stage.done(add_group(2)).await.outputs;
            let before = stage.simulation.resources();
            let (successor, kept) = (&outputs["compute_environment"], &outputs["kept"]["compute_environment"]);
            let back =
                stage.done(json!({ "workflow": "batch-replace", "compute_environment": successor, "to": kept })).await;
            let all = stage.simulation.resources();
            assert_eq!(all.batch.environments[ENVIRONMENT].life.tags.get("ExpiresBy").map(String::as_str), first);
            assert_undo_restores(stage, &back, &before).await;
        });
    }
}
