//! The settings that Batch would reject, so that a plan can refuse them before anything is created.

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

/// The processor architectures of the instance types, each once.
fn architectures(settings: &Settings) -> Vec<&'static str> {
    // Graviton families have a `g` after their generation: `m7g`, `c6gn`, `g5g`.
    let is_arm = |name: &str| {
        let family = name.split('.').next().unwrap_or_default();
        family == "a1"
            || family.ends_with("arm64")
            || family.trim_start_matches(char::is_alphabetic).trim_start_matches(char::is_numeric).starts_with('g')
    };
    let types = settings.get("instanceTypes").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let mut found: Vec<_> = types.map(|name| if is_arm(name) { "arm64" } else { "x86_64" }).collect();
    found.sort_unstable();
    found.dedup();
    found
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
pub fn faults(settings: &Settings) -> Vec<(&str, &'static str)> {
    let count = |name: &str| settings.get(name).and_then(Value::as_u64);
    let required: &[&str] = match text(settings, "type") {
        "EC2" | "SPOT" => &["maxvCpus", "subnets", "instanceTypes", "instanceRole"],
        "FARGATE" | "FARGATE_SPOT" => &["maxvCpus", "subnets", "securityGroupIds"],
        _ => &["type"],
    };
    let mut faults: Vec<_> =
        required.iter().filter(|name| !settings.contains_key(**name)).map(|name| (*name, "is required")).collect();
    let misplaced = ONLY_FOR_INSTANCES.into_iter().filter(|name| is_fargate(settings) && settings.contains_key(*name));
    faults.extend(misplaced.map(|name| (name, "does not apply to Fargate")));
    faults.extend((count("minvCpus") > count("maxvCpus")).then_some(("minvCpus", "is above `max_vcpus`")));
    faults.extend((count("bidPercentage") > Some(100)).then_some(("bidPercentage", "is above 100")));
    faults.extend((architectures(settings).len() > 1).then_some(("instanceTypes", "mixes arm64 and x86_64")));
    let strategy = text(settings, "allocationStrategy");
    faults.extend(
        (text(settings, "type") == "EC2" && strategy.starts_with("SPOT_"))
            .then_some(("allocationStrategy", "is for Spot only")),
    );
    let needs_fleet = text(settings, "type") == "SPOT"
        && matches!(strategy, "" | "BEST_FIT")
        && !settings.contains_key("spotIamFleetRole");
    faults.extend(needs_fleet.then_some(("spotIamFleetRole", "is required for Spot with BEST_FIT")));
    faults.extend(out_of_bounds(settings));
    faults
}

fn out_of_bounds(settings: &Settings) -> impl Iterator<Item = (&'static str, &'static str)> {
    let field = |name: &str| settings.get(name).unwrap_or(&Value::Null);
    let length = |list: &Value| list.as_array().map_or(0, Vec::len);
    let (template, groups, on_fargate) =
        (field("launchTemplate"), length(field("securityGroupIds")), is_fargate(settings));
    let delay = field("scalingPolicy")["minScaleDownDelayMinutes"].as_u64().unwrap_or(0);
    let is_named_twice = template["launchTemplateId"].is_string() && template["launchTemplateName"].is_string();
    let lacks_groups = matches!(text(settings, "type"), "EC2" | "SPOT") && groups == 0 && template.is_null();
    [
        (
            delay != 0 && !(20..=10_080).contains(&delay),
            "scalingPolicy",
            "needs a delay of 0, or of 20 to 10,080 minutes",
        ),
        (is_named_twice, "launchTemplate", "has both an id and a name"),
        (length(&template["overrides"]) > 10, "launchTemplate", "has more than 10 overrides"),
        (lacks_groups, "securityGroupIds", "is required without a launch template"),
        (on_fargate && groups > 5, "securityGroupIds", "has more than Fargate's 5"),
        (on_fargate && length(field("subnets")) > 16, "subnets", "has more than Fargate's 16"),
        (length(field("ec2Configuration")) > 2, "ec2Configuration", "has more than 2 entries"),
    ]
    .into_iter()
    .filter_map(|(is_breached, field, fault)| is_breached.then_some((field, fault)))
}
