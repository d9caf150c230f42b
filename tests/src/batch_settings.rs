//! What Batch's documentation says of particular settings and kinds of environment.

use serde_json::{Value, json};
use stepback_model::report::Outcome::*;
use stepback_sandbox::resources::batch::{Batch, Status};
use stepback_sandbox::sample::*;

use crate::batch::{assert_undo_restores, checked, in_batch, planned, refusal};
use crate::batch_subjects::*;
use crate::stage::*;

#[test]
fn settings_past_their_bounds_are_refused() {
    let ids =
        |prefix: &str, count: usize| Vec::from_iter((0..count).map(|n| format!("{prefix}-0c0000000000000{n:02}")));
    let overrides = Vec::from_iter((0..11).map(|n| json!({ "target_instance_types": format!("m{n}") })));
    for set in [
        json!({ "scaling_policy": { "min_scale_down_delay_minutes": 19 } }),
        json!({ "launch_template": { "launch_template_name": "t", "launch_template_id": "lt-0c000000000000001" } }),
        json!({ "launch_template": { "launch_template_name": "t", "overrides": overrides } }),
        json!({ "security_group_ids": null }),
        json!({ "ec2_configuration": (["A", "B", "C"].map(|image| json!({ "image_type": image }))) }),
    ] {
        assert_eq!(refusal(as_it_is, replace(set)), ["InvalidSettings"]);
    }
    for set in [
        json!({ "scaling_policy": { "min_scale_down_delay_minutes": 20 } }),
        json!({ "security_group_ids": ids("sg", 6) }),
        json!({ "subnets": ids("subnet", 17) }),
    ] {
        assert_eq!(refusal(fargate, replace(set)), ["InvalidSettings"]);
    }
}

#[test]
fn jobs_that_cannot_be_counted_are_not_taken_for_none() {
    let on_eks = |batch: &mut Batch| {
        idle(spot)(batch);
        on_eks(batch);
    };
    assert_eq!(refusal(on_eks, in_place(json!({ "image_id": "ami-0c000000000000001" }))), ["NotOnEcs"]);
    let invalid = |batch: &mut Batch| {
        on_eks(batch);
        environment(batch).life.status = Status::Invalid;
    };
    assert_eq!(refusal(invalid, delete()), ["NotOnEcs"]);
    let for_sagemaker = idle(|batch| batch.queues.get_mut(QUEUE).unwrap().kind = Some("SAGEMAKER_TRAINING".into()));
    assert_eq!(refusal(for_sagemaker, json!({ "workflow": "batch-delete", "job_queue": QUEUE })), ["NotOnEcs"]);
}

#[test]
fn a_first_scaling_policy_is_undone_with_a_delay_of_zero() {
    in_batch(no_jobs, async |stage| {
        let before = stage.simulation.resources();
        let change = stage.done(replace(json!({ "scaling_policy": { "min_scale_down_delay_minutes": 30 } }))).await;
        assert_undo_restores(stage, &change, &before).await;
    });
}

#[test]
fn a_number_that_is_taken_away_reads_back_as_zero() {
    in_batch(idle(spot), async |stage| {
        stage.done(replace(json!({ "min_vcpus": 2 }))).await;
        for set in [json!({ "min_vcpus": null }), json!({ "bid_percentage": null })] {
            stage.done(in_place(set.clone())).await;
            ending(stage.run(in_place(set)).await, Unchanged);
        }
    });
}

#[test]
fn a_copy_on_fargate_goes_without_an_update_policy() {
    let with_policy = |batch: &mut Batch| {
        fargate(batch);
        environment(batch).definition["updatePolicy"] = json!({ "jobExecutionTimeoutMinutes": 60 });
    };
    in_batch(with_policy, async |stage| stage.done(with(add_group(2), json!({ "strategy": "blue-green" }))).await);
}

#[test]
fn managed_instances_are_copied_with_their_capacity_tags() {
    let managed = |batch: &mut Batch| {
        let provider = json!({ "infrastructureRoleArn": format!("arn:aws:iam::{ACCOUNT}:role/infrastructure") });
        environment(batch).definition["computeResources"] = json!({
            "type": "ECS_MANAGED_INSTANCES", "maxvCpus": 16, "managedInstancesProvider": provider, "capacityTags": { "team": "data" },
        });
    };
    ending(checked(managed, with(replace(json!({ "max_vcpus": 32 })), json!({ "strategy": "blue-green" })), &[]), Done);
}

const OLD_IMAGE: &str = "ami-0c000000000000001";
const NEW_IMAGE: &str = "ami-0c000000000000002";

fn with_resources(more: Value) -> impl Fn(&mut Batch) {
    move |batch| {
        idle(spot)(batch);
        let resources = &mut environment(batch).definition["computeResources"];
        *resources = with(resources.take(), more.clone());
    }
}

#[test]
fn the_image_that_is_asked_for_is_the_only_one_in_force() {
    let overriding = json!({ "ec2Configuration": [{ "imageType": "ECS_AL2023", "imageIdOverride": OLD_IMAGE }] });
    let set_override = json!({ "ec2_configuration": { "image_type": "ECS_AL2023", "image_id_override": NEW_IMAGE } });
    let set_image = json!({ "image_id": NEW_IMAGE });
    for (has, set) in [(overriding, &set_image), (json!({ "imageId": OLD_IMAGE }), &set_override)] {
        for request in [replace(set.clone()), in_place(set.clone())] {
            in_batch(with_resources(has.clone()), async |stage| {
                let (before, report) = (stage.simulation.resources(), stage.done(request.clone()).await);
                let name = report.outputs["compute_environment"].as_str().unwrap();
                let now = stage.simulation.resources().batch.environments[name].definition.to_string();
                assert_eq!((now.matches("ami-").count(), now.contains(NEW_IMAGE)), (1, true), "{now}");
                ending(stage.run(request).await, Unchanged);
                assert_undo_restores(stage, &report, &before).await;
            });
        }
    }
    assert_eq!(refusal(no_jobs, replace(with(set_image, set_override))), ["InvalidSettings"]);
}

#[test]
fn the_plan_names_what_a_copy_looks_up_anew_and_refresh_does_that_on_purpose() {
    let fixed = json!({ "imageId": OLD_IMAGE, "launchTemplate": { "launchTemplateName": "big-disk", "version": "3" } });
    for (has, moving) in
        [(json!({}), &["`$Default` version of launch template `big-disk`", "newest image"][..]), (fixed, &[])]
    {
        in_batch(with_resources(has), async |stage| {
            let warnings = planned(stage, add_group(2)).await.warnings;
            let said: Vec<_> = warnings.iter().filter(|warning| warning.starts_with("New instances")).collect();
            assert!(
                said.len() == moving.len() && said.iter().zip(moving).all(|(said, what)| said.contains(what)),
                "{said:?}"
            );

            let refresh = json!({ "workflow": "batch-replace", "compute_environment": ENVIRONMENT, "refresh": true });
            let report = ending(stage.run(refresh).await, if moving.is_empty() { Unchanged } else { Done });
            assert_eq!(report.outputs["compute_environment"] == ENVIRONMENT, moving.is_empty());
        });
    }
}

#[test]
fn a_maximum_below_the_desired_vcpus_is_not_tried_in_place() {
    let lower = json!({ "max_vcpus": 2 });
    assert_eq!(refusal(as_it_is, in_place(lower.clone())), ["NotInPlace"]);
    assert_ne!(ending(checked(as_it_is, replace(lower), &[]), Done).outputs["compute_environment"], ENVIRONMENT);
    in_batch(no_jobs, async |stage| {
        let raised = stage.done(replace(json!({ "max_vcpus": 128 }))).await;
        stage.simulation.edit(|all| environment(&mut all.batch).held_vcpus = Some(100));
        pause(60).await;
        assert_eq!(ending(stage.amend("undo", &raised).await, Refused).reasons[0].code, "NoWayBack");
    });
}
