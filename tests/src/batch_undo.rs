//! Going back from `batch-replace` when something has gone wrong with the successor, or beside it.

use serde_json::{Value, json};
use stepback_model::report::Outcome::*;
use stepback_rehearsal::differences;
use stepback_sandbox::resources::Resources;
use stepback_sandbox::resources::batch::Status;
use stepback_sandbox::sample::*;

use crate::batch::{assert_undo_restores, in_batch, rollback_error};
use crate::batch_subjects::*;
use crate::stage::*;

fn keeping_old() -> Value {
    with(add_group(2), json!({ "keep_old": true }))
}

fn invalidate_successor(all: &mut Resources) {
    for (_, successor) in all.batch.environments.iter_mut().filter(|(name, _)| *name != ENVIRONMENT) {
        (successor.life.status, successor.life.defect) =
            (Status::Invalid, Some("CLIENT_ERROR - No instance joined".into()));
    }
}

#[test]
fn a_successor_that_turns_invalid_during_the_drain_rolls_back_soon() {
    in_batch(long_job(80_000), async |stage| {
        let before = stage.simulation.resources();
        let run = stage.start(add_group(2));
        pause(300).await;
        stage.simulation.edit(invalidate_successor);
        let report = ending(result(&run).await, RolledBack);
        assert!(report.ended_at.duration_since(report.started_at).as_mins() < 20);
        assert_eq!(report.cause.unwrap().error.message, "CLIENT_ERROR - No instance joined");
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn undo_goes_back_to_a_kept_environment_from_an_invalid_successor() {
    in_batch(as_it_is, async |stage| {
        let before = stage.simulation.resources();
        let change = stage.done(keeping_old()).await;
        stage.simulation.edit(invalidate_successor);
        pause(10).await;
        assert_undo_restores(stage, &change, &before).await;
    });
}

#[test]
fn a_kept_environment_is_not_mistaken_for_its_successor() {
    in_batch(no_jobs, async |stage| {
        let successor = stage.done(keeping_old()).await.outputs["compute_environment"].clone();
        assert_eq!(stage.refusal(delete()).await, ["AmbiguousName"]);
        let by_arn = |region: &str| {
            let arn = format!("arn:aws:batch:{region}:{ACCOUNT}:compute-environment/etl");
            with(delete(), json!({ "compute_environment": arn }))
        };
        ending(stage.run(by_arn("eu-west-1")).await, Unchanged);

        let back = stage
            .done(json!({ "workflow": "batch-replace", "compute_environment": successor, "to": ENVIRONMENT }))
            .await;
        assert_eq!(stage.simulation.resources().batch.queues[QUEUE].order[&1], ENVIRONMENT);
        ending(stage.amend("undo", &back).await, Done);
        let deleted = stage.done(by_arn(REGION)).await.deleted;
        assert_eq!(deleted.iter().map(|effect| effect.property.id.as_str()).collect::<Vec<_>>(), [ENVIRONMENT]);
    });
}

#[test]
fn the_copy_of_another_tool_s_environment_can_be_undone() {
    in_batch(tagged("ManagedBy", Some("terraform")), async |stage| {
        let change = stage.done(with(keeping_old(), json!({ "allow_managed": true }))).await;
        ending(stage.amend("undo", &change).await, Done);
    });
}

#[test]
fn the_undo_of_a_slow_update_waits_for_that_update() {
    in_batch(idle(spot), async |stage| {
        let report = stage.run(with(add_group(2), json!({ "strategy": "in-place", "timeout": "30s" }))).await;
        assert!(report.ended_at.duration_since(report.started_at).as_mins() > 25);
        assert_eq!(rollback_error(report).code, "Timeout");
    });
}
