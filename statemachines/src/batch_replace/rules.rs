//! The settings that Batch would reject, so that a plan can refuse them before anything is created.

use std::collections::BTreeSet;

use serde_json::Value;
use stepback_batch::settings::Settings;

/// Batch's fixed quota of environments in a region, and also of queues.
pub const MOST_IN_REGION: usize = 50;
/// The most environments that one queue can have.
pub const MOST_IN_QUEUE: usize = 3;

const ONLY_FOR_INSTANCES: [&str; 13] = [
    "allocationStrategy",
    "bidPercentage",
    "ec2Configuration",
    "ec2KeyPair",
    "imageId",
    "instanceRole",
    "instanceTypes",
    "launchTemplate",
    "minvCpus",
    "placementGroup",
    "scalingPolicy",
    "spotIamFleetRole",
    "tags",
];

/// A setting that is text. It is empty if the setting is absent.
pub fn text<'a>(settings: &'a Settings, name: &str) -> &'a str {
    settings.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// Whether this is the role that Batch uses by default.
pub fn is_service_linked(role: &str) -> bool {
    role.ends_with("/AWSServiceRoleForBatch")
}

pub fn is_fargate(settings: &Settings) -> bool {
    text(settings, "type").starts_with("FARGATE")
}

pub fn has_instances(settings: &Settings) -> bool {
    matches!(text(settings, "type"), "EC2" | "SPOT")
}

/// `BEST_FIT` is also Batch's default.
pub fn is_best_fit(settings: &Settings) -> bool {
    matches!(text(settings, "allocationStrategy"), "" | "BEST_FIT")
}

/// The processor architectures of the instance types.
fn architectures(settings: &Settings) -> BTreeSet<&'static str> {
    // Graviton families have a `g` after their generation: `m7g`, `c6gn`, `g5g`.
    let is_arm = |name: &str| {
        let family = name.split('.').next().unwrap_or_default();
        family == "a1"
            || family.ends_with("arm64")
            || family.trim_start_matches(char::is_alphabetic).trim_start_matches(char::is_numeric).starts_with('g')
    };
    let types = settings.get("instanceTypes").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    types.map(|name| if is_arm(name) { "arm64" } else { "x86_64" }).collect()
}

/// Why Batch would not put environments with these two sets of compute resources in one queue.
pub fn forbidden_mix(one: &Settings, other: &Settings) -> Option<&'static str> {
    let (ours, theirs) = (architectures(one), architectures(other));
    if is_fargate(one) != is_fargate(other) {
        Some("Fargate and EC2 cannot serve one queue")
    } else {
        (!ours.is_empty() && !theirs.is_empty() && ours != theirs).then_some("arm64 and x86_64 cannot serve one queue")
    }
}

/// What Batch would reject in these compute resources, with the field at fault.
pub fn faults(settings: &Settings) -> Vec<(&'static str, &'static str)> {
    let required: &[&str] = match text(settings, "type") {
        "EC2" | "SPOT" => &["maxvCpus", "subnets", "instanceTypes", "instanceRole"],
        "FARGATE" | "FARGATE_SPOT" => &["maxvCpus", "subnets", "securityGroupIds"],
        _ => &["type"],
    };
    let missing = required.iter().filter(|name| !settings.contains_key(**name)).map(|name| (*name, "is required"));
    let misplaced = ONLY_FOR_INSTANCES.into_iter().filter(|name| is_fargate(settings) && settings.contains_key(*name));
    missing.chain(misplaced.map(|name| (name, "does not apply to Fargate"))).chain(bad_values(settings)).collect()
}

fn bad_values(settings: &Settings) -> impl Iterator<Item = (&'static str, &'static str)> {
    let field = |name: &str| settings.get(name).unwrap_or(&Value::Null);
    let length = |list: &Value| list.as_array().map_or(0, Vec::len);
    let (kind, strategy) = (text(settings, "type"), text(settings, "allocationStrategy"));
    let (template, groups) = (field("launchTemplate"), length(field("securityGroupIds")));
    let delay = field("scalingPolicy")["minScaleDownDelayMinutes"].as_u64().unwrap_or(0);
    let has_bad_delay = delay != 0 && !(20..=10_080).contains(&delay);
    let lacks_fleet_role = kind == "SPOT" && is_best_fit(settings) && !settings.contains_key("spotIamFleetRole");
    let is_named_twice = template["launchTemplateId"].is_string() && template["launchTemplateName"].is_string();
    let lacks_groups = has_instances(settings) && groups == 0 && template.is_null();
    [
        (field("minvCpus").as_u64() > field("maxvCpus").as_u64(), "minvCpus", "is above `max_vcpus`"),
        (field("bidPercentage").as_u64() > Some(100), "bidPercentage", "is above 100"),
        (architectures(settings).len() > 1, "instanceTypes", "mixes arm64 and x86_64"),
        (kind == "EC2" && strategy.starts_with("SPOT_"), "allocationStrategy", "is for Spot only"),
        (lacks_fleet_role, "spotIamFleetRole", "is required for Spot with BEST_FIT"),
        (has_bad_delay, "scalingPolicy", "needs a delay of 0, or of 20 to 10,080 minutes"),
        (is_named_twice, "launchTemplate", "has both an id and a name"),
        (length(&template["overrides"]) > 10, "launchTemplate", "has more than 10 overrides"),
        (lacks_groups, "securityGroupIds", "is required without a launch template"),
        (is_fargate(settings) && groups > 5, "securityGroupIds", "has more than Fargate's 5"),
        (is_fargate(settings) && length(field("subnets")) > 16, "subnets", "has more than Fargate's 16"),
        (length(field("ec2Configuration")) > 2, "ec2Configuration", "has more than 2 entries"),
    ]
    .into_iter()
    .filter_map(|(is_bad, field, fault)| is_bad.then_some((field, fault)))
}
