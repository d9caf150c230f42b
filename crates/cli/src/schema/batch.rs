//! The fields of `batch-replace` and `batch-delete`.

use serde_json::{Value, json};
use stepback_model::batch::ALLOCATION_STRATEGIES;
use stepback_model::request::Strategy;
use strum::VariantNames;

use super::values::{
    Object, count, duration, flag, id_pattern, list, list_matching, tags, text, text_matching, with, word,
};

const LARGEST_COUNT: u32 = 10_000_000;
const DRAIN: &str = "How long to wait for running jobs: `1d` by default, `30d` at most.";

fn name_or_arn(kind: &str) -> Value {
    text_matching(&format!("(arn:.*:{kind}/)?[A-Za-z0-9_-]{{1,128}}"))
}

pub fn replace() -> Object {
    let given =
        |name: &str| json!({ "required": [name], "properties": { name: { "not": { "enum": [null, false] } } } });
    Object::about("Gives an AWS Batch compute environment new settings, without losing a queue or a job.")
        .required("compute_environment", name_or_arn("compute-environment"), "The environment's name or ARN.")
        .optional("set", settings(), "The settings that change. Each replaces the old value, and null takes one away.")
        .optional("to", name_or_arn("compute-environment"), "Instead of `set`: an environment that takes over.")
        .keyword("oneOf", json!([given("to"), { "anyOf": [given("set"), given("refresh")] }]))
        .optional("refresh", flag(), "Makes a copy for the newest image and launch template version. `set` may be left out.")
        .optional(
            "strategy",
            word(Strategy::VARIANTS),
            "`auto`, the default, updates in place only what replaces no instance.",
        )
        .optional("keep_old", flag(), "Leaves the old environment, disabled. If left out: with `to` always, else until a job has succeeded on the new one.")
        .optional("drain_timeout", duration(), DRAIN)
        .optional(
            "canary",
            text_matching("(arn:.*:job-definition/)?[A-Za-z0-9_.-]{1,128}(:[0-9]+)?"),
            "A job definition that must succeed on the new environment before any queue is touched.",
        )
}

pub fn delete() -> Object {
    Object::about("Drains an AWS Batch compute environment or job queue, and deletes it.")
        .optional("compute_environment", name_or_arn("compute-environment"), "The environment's name or ARN.")
        .optional("job_queue", name_or_arn("job-queue"), "Instead of `compute_environment`: a queue to delete.")
        .exactly_one_of(&["compute_environment", "job_queue"])
        .optional("delete_queues", flag(), "Also deletes the queues that have no other environment.")
        .optional("drain_timeout", duration(), DRAIN)
}

fn template() -> Object {
    Object::default()
        .optional("launch_template_id", text(), "The template's id.")
        .optional("launch_template_name", text(), "Instead of its id: its name.")
        .optional("version", text(), "A number, `$Latest` or `$Default`.")
        .optional("userdata_type", text(), "For EKS, the kind of user data.")
}

fn settings() -> Value {
    let exception = template().optional("target_instance_types", list(text()), "The instance types that use it.");
    let template = template().optional("overrides", list(exception.into()), "Templates for some instance types.");
    let image = Object::default().optional("image_type", text(), "Such as `ECS_AL2023`.").optional(
        "image_id_override",
        text(),
        "The AMI for that type.",
    );
    let scaling = Object::default().optional(
        "min_scale_down_delay_minutes",
        count(LARGEST_COUNT),
        "How long an idle instance is kept.",
    );
    let settings = Object::default()
        .optional("type", word(&["EC2", "SPOT", "FARGATE", "FARGATE_SPOT"]), "The kind of capacity.")
        .optional("allocation_strategy", word(ALLOCATION_STRATEGIES), "How Batch chooses among instance types.")
        .optional("min_vcpus", count(LARGEST_COUNT), "The vCPUs that run even without jobs.")
        .optional("max_vcpus", count(LARGEST_COUNT), "The most vCPUs.")
        .optional("instance_types", list(text()), "Instance types or families.")
        .optional("image_id", text(), "The instances' AMI.")
        .optional("subnets", list_matching(&id_pattern("subnet")), "Where jobs run.")
        .optional("security_group_ids", list_matching(&id_pattern("sg")), "The instances' or tasks' security groups.")
        .optional("ec2_key_pair", text(), "The instances' key pair.")
        .optional("instance_role", text(), "An instance profile's name or ARN.")
        .optional("tags", tags(), "Tags for the instances.")
        .optional("placement_group", text(), "The instances' placement group.")
        .optional("bid_percentage", count(LARGEST_COUNT), "The highest Spot price, as a share of the On-Demand price.")
        .optional("spot_iam_fleet_role", text(), "The ARN of Spot Fleet's role.")
        .optional("launch_template", template, "The instances' launch template.")
        .optional("ec2_configuration", list(image.into()), "Chooses the instances' images.")
        .optional("scaling_policy", scaling, "When instances are taken away.");
    with(settings.into(), json!({ "minProperties": 1 }))
}
