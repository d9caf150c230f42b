//! Terraform's arguments for Batch's compute environments and job queues.

use aws_sdk_batch::types::JobQueueDetail;
use serde_json::{Value, json};
use stepback_batch::facts::{Environment, Order};

/// Each field of Batch's API that Terraform has an argument for, with that argument.
const ARGUMENTS: &[(&str, &str)] = &[
    ("allocationStrategy", "allocation_strategy"),
    ("bidPercentage", "bid_percentage"),
    ("computeResources", "compute_resources"),
    ("ec2Configuration", "ec2_configuration"),
    ("ec2KeyPair", "ec2_key_pair"),
    ("eksClusterArn", "eks_cluster_arn"),
    ("eksConfiguration", "eks_configuration"),
    ("imageId", "image_id"),
    ("imageIdOverride", "image_id_override"),
    ("imageKubernetesVersion", "image_kubernetes_version"),
    ("imageType", "image_type"),
    ("instanceRole", "instance_role"),
    ("instanceTypes", "instance_type"),
    ("jobExecutionTimeoutMinutes", "job_execution_timeout_minutes"),
    ("kubernetesNamespace", "kubernetes_namespace"),
    ("launchTemplate", "launch_template"),
    ("launchTemplateId", "launch_template_id"),
    ("launchTemplateName", "launch_template_name"),
    ("maxvCpus", "max_vcpus"),
    ("minvCpus", "min_vcpus"),
    ("placementGroup", "placement_group"),
    ("securityGroupIds", "security_group_ids"),
    ("serviceRole", "service_role"),
    ("spotIamFleetRole", "spot_iam_fleet_role"),
    ("subnets", "subnets"),
    ("tags", "tags"),
    ("terminateJobsOnUpdate", "terminate_jobs_on_update"),
    ("type", "type"),
    ("updatePolicy", "update_policy"),
    ("version", "version"),
];

pub fn argument(field: &str) -> Option<&'static str> {
    ARGUMENTS.iter().find(|(own, _)| *own == field).map(|(_, argument)| *argument)
}

/// A value of Batch's API in Terraform's words, without the fields that Terraform does not have.
fn translated(value: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| {
        Some((argument(name)?, if name == "tags" { value.clone() } else { translated(value) }))
    };
    match value {
        Value::Object(fields) => fields.iter().filter_map(field).collect(),
        Value::Array(items) => items.iter().map(translated).collect(),
        other => other.clone(),
    }
}

pub fn environment(environment: &Environment) -> Value {
    let mut fields = json!(environment.definition);
    fields["updatePolicy"] = json!(environment.update_policy);
    let mut arguments = translated(&fields);
    (arguments["name"], arguments["state"]) = (json!(environment.name), json!(environment.readiness.state.to_string()));
    arguments
}

pub fn queue(queue: &JobQueueDetail) -> Value {
    let mut places = queue.compute_environment_order().to_vec();
    places.sort_by_key(|place| place.order());
    let places =
        places.iter().map(|one| json!({ "order": one.order(), "compute_environment": one.compute_environment() }));
    json!({
        "name": queue.job_queue_name(),
        "priority": queue.priority(),
        "state": queue.state().map(|state| state.as_str()),
        "scheduling_policy_arn": queue.scheduling_policy_arn(),
        "compute_environment_order": places.collect::<Value>(),
    })
}

/// A queue's order, as a journal has it.
pub fn order(queue: &JobQueueDetail) -> Order {
    let places = queue.compute_environment_order().iter();
    places.filter_map(|one| Some((one.order()?, one.compute_environment()?.rsplit('/').next()?.into()))).collect()
}
