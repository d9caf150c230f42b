//! Compute environments, which take their time and may end `INVALID`.

use serde_json::{Value, json};

use super::{Call, ENVIRONMENT, arn, entries, refuse, short};
use crate::conditions::delay;
use crate::http::Answer;
use crate::resources::batch::{Environment, Status};

const SERVICE_LINKED_ROLE: &str = "role/aws-service-role/batch.amazonaws.com/AWSServiceRoleForBatch";

/// An infrastructure update leaves running jobs this long.
const GRACE_SECONDS: i64 = 1800;

pub fn is_fargate(definition: &Value) -> bool {
    definition["computeResources"]["type"].as_str().is_some_and(|kind| kind.starts_with("FARGATE"))
}

fn check(definition: &Value) -> Answer<()> {
    let resources = &definition["computeResources"];
    let required: &[&str] = match definition["type"].as_str() {
        Some("UNMANAGED") => &[],
        _ if resources["type"] == "ECS_MANAGED_INSTANCES" => &["maxvCpus", "managedInstancesProvider"],
        _ if is_fargate(definition) => &["maxvCpus", "subnets", "securityGroupIds"],
        _ => &["type", "maxvCpus", "subnets", "instanceTypes", "instanceRole"],
    };
    let misplaced = [
        "minvCpus",
        "desiredvCpus",
        "instanceTypes",
        "instanceRole",
        "allocationStrategy",
        "ec2Configuration",
        "scalingPolicy",
    ];
    if let Some(field) = required.iter().find(|field| resources[**field].is_null()) {
        refuse(format!("Error executing request, Exception : {field} is required."))
    } else if let Some(field) = misplaced.iter().find(|field| is_fargate(definition) && !resources[**field].is_null()) {
        refuse(format!("Error executing request, Exception : {field} is not applicable for Fargate."))
    } else if resources["minvCpus"].as_u64() > resources["maxvCpus"].as_u64() {
        refuse("Error executing request, Exception : maxvCpus should be greater than or equal to minvCpus")
    } else if let Some(field) = out_of_bounds(definition) {
        refuse(format!("Error executing request, Exception : {field} is not valid."))
    } else {
        Ok(())
    }
}

fn out_of_bounds(definition: &Value) -> Option<&'static str> {
    let (resources, on_fargate) = (&definition["computeResources"], is_fargate(definition));
    let (template, length) = (&resources["launchTemplate"], |list: &Value| entries(list).len());
    let delay = resources["scalingPolicy"]["minScaleDownDelayMinutes"].as_u64();
    let has_instances = resources["type"] == "EC2" || resources["type"] == "SPOT";
    let breaches = [
        ("scalingPolicy", delay.is_some_and(|delay| delay != 0 && !(20..=10_080).contains(&delay))),
        ("launchTemplate", template["launchTemplateId"].is_string() && template["launchTemplateName"].is_string()),
        ("launchTemplate", length(&template["overrides"]) > 10),
        ("securityGroupIds", has_instances && template.is_null() && length(&resources["securityGroupIds"]) == 0),
        ("securityGroupIds", on_fargate && length(&resources["securityGroupIds"]) > 5),
        ("subnets", on_fargate && length(&resources["subnets"]) > 16),
        ("ec2Configuration", length(&resources["ec2Configuration"]) > 2),
    ];
    breaches.into_iter().find_map(|(field, is_breached)| is_breached.then_some(field))
}

/// A mistake in a definition that Batch accepts at first, and that later makes the environment `INVALID`.
fn defect(call: &Call<'_>, definition: &Value) -> Option<String> {
    let mut subnets = entries(&definition["computeResources"]["subnets"]).iter().map(short);
    let missing = subnets
        .find(|id| !call.world.resources().subnets.contains_key(*id))
        .map(|id| format!("CLIENT_ERROR - The subnet ID '{id}' does not exist"));
    missing.or(call.fails_later.then(|| "CLIENT_ERROR - Not authorized to perform sts:AssumeRole".to_owned()))
}

fn save(call: &mut Call<'_>, name: &str, environment: Environment) -> Answer {
    call.batch_mut().environments.insert(name.to_owned(), environment);
    Ok(json!({ "computeEnvironmentName": name, "computeEnvironmentArn": arn(&call.world.account, ENVIRONMENT, name) }))
}

pub fn create(call: &mut Call<'_>) -> Answer {
    let name = call.body["computeEnvironmentName"].as_str().unwrap_or_default();
    let mut life = call.new_life(ENVIRONMENT, name)?;
    let known =
        ["type", "unmanagedvCpus", "computeResources", "serviceRole", "eksConfiguration", "context", "ecsSettings"];
    let mut definition: Value =
        known.iter().filter_map(|field| Some((*field, call.body.get(field)?.clone()))).collect();
    check(&definition)?;
    if definition["serviceRole"].is_null() {
        definition["serviceRole"] = json!(format!("arn:aws:iam::{}:{SERVICE_LINKED_ROLE}", call.world.account.id));
    }
    (life.defect, life.until) = (defect(call, &definition), Some(call.world.later(delay::ENVIRONMENT_CHANGE)));
    save(call, name, Environment { life, definition, ..Environment::default() })
}

/// Applies an update of the compute resources, and says whether it replaces the instances.
fn apply(definition: &mut Value, changes: &serde_json::Map<String, Value>) -> Answer<bool> {
    let is_scaling = |field: &String| {
        ["minvCpus", "maxvCpus", "desiredvCpus", "scalingPolicy"].contains(&field.as_str())
            || (is_fargate(definition) && ["subnets", "securityGroupIds"].contains(&field.as_str()))
    };
    let replaces = !changes.keys().all(is_scaling);
    let strategy = definition["computeResources"]["allocationStrategy"].as_str().unwrap_or("BEST_FIT");
    let has_linked_role = definition["serviceRole"].as_str().is_some_and(|role| role.ends_with(SERVICE_LINKED_ROLE));
    if replaces && (strategy == "BEST_FIT" || !has_linked_role) {
        return refuse(
            "Error executing request, Exception : These fields can be updated only with the Batch service-linked role and an allocation strategy other than BEST_FIT",
        );
    }
    let Some(resources) = definition["computeResources"].as_object_mut() else {
        return refuse("The compute environment is not managed");
    };
    // Only a delay of zero takes a scaling policy away.
    let has_effect = |(field, value): &(String, Value)| field != "scalingPolicy" || *value != json!({});
    resources.extend(changes.clone().into_iter().filter(has_effect));
    let erasers =
        [json!(""), json!([]), json!({}), json!({ "launchTemplateId": "" }), json!({ "minScaleDownDelayMinutes": 0 })];
    resources.retain(|_, value| !erasers.contains(value));
    check(definition).map(|()| replaces)
}

pub fn update(call: &mut Call<'_>) -> Answer {
    let name = short(&call.body["computeEnvironment"]);
    call.check_updatable(ENVIRONMENT, name)?;
    let mut environment = call.batch().environments.get(name).cloned().unwrap_or_default();
    let mut duration = delay::ENVIRONMENT_CHANGE;
    if let Some(changes) = call.body["computeResources"].as_object() {
        let most = changes.get("maxvCpus").and_then(Value::as_u64).filter(|_| !is_fargate(&environment.definition));
        if most.is_some_and(|most| most < call.batch().desired_vcpus(name)) {
            return refuse("Error executing request, Exception : desiredvCpus should be between minvCpus and maxvCpus");
        }
        if apply(&mut environment.definition, changes)? {
            let last_moment = call.world.now().as_second() + GRACE_SECONDS;
            call.batch_mut().kill(|job| {
                job.environment.as_deref() == Some(name) && job.until.is_some_and(|end| end.as_second() > last_moment)
            });
            duration = delay::INSTANCE_REPLACEMENT;
        }
        environment.life.defect = defect(call, &environment.definition);
    }
    if let Some(policy) = call.body.get("updatePolicy") {
        if is_fargate(&environment.definition) {
            return refuse("Error executing request, Exception : updatePolicy can't be updated for Fargate.");
        } else if ["state", "computeResources", "serviceRole"].iter().all(|field| call.body[field].is_null()) {
            return refuse("One of [state | compute-resources | service-role | unmanaged-vcpus] is required.");
        }
        environment.definition["updatePolicy"] = policy.clone();
    }
    call.switch(&mut environment.life);
    environment.life.until = Some(call.world.later(duration));
    save(call, name, environment)
}

pub fn delete(call: &mut Call<'_>) -> Answer {
    let name = short(&call.body["computeEnvironment"]);
    call.check_deletable(ENVIRONMENT, name)?;
    let mut environment = call.batch().environments.get(name).cloned().unwrap_or_default();
    if call.batch().queues.values().any(|queue| queue.uses(name)) || environment.attached_until > Some(call.world.now())
    {
        return refuse("Cannot delete, found existing JobQueue relationship");
    }
    call.batch_mut().kill(|job| job.environment.as_deref() == Some(name));
    // Without its service role's policy, it stays DELETING.
    environment.life.until = (!call.fails_later).then(|| call.world.later(delay::BATCH_DELETION));
    environment.life.status = Status::Deleting;
    save(call, name, environment).map(|_| json!({}))
}
