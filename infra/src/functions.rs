//! A Lambda, a role and a log group for each function.

use serde_json::json;
use stepback_action::Spec;
use stepback_model::request::Workflow;
use stepback_statemachines::{BINARIES, SERVICE_TOKEN, StateMachine};

use crate::cfn::{Template, any_of, arn_of, here, reference};
use crate::parameters::condition_of;
use crate::policy::{function_policy, log_group};
use crate::{SERVICE_TOKEN_EXPORT, zip_key};

pub fn id_of(spec: &Spec) -> String {
    format!("{}Function", spec.name)
}

pub fn add(template: &mut Template) {
    let calls: Vec<_> =
        StateMachine::all().filter_map(|machine| Some((machine.enabled_by()?, machine.functions()))).collect();
    for (binary, functions) in BINARIES {
        for spec in functions.iter().map(|function| &function.spec) {
            let users =
                calls.iter().filter(|(_, called)| called.iter().any(|function| function.spec.name == spec.name));
            let users = users
                .map(|(workflow, _)| *workflow)
                .chain((spec.name == SERVICE_TOKEN.name).then_some(Workflow::EnvJoin));
            let condition = needed_if(template, spec, users.map(condition_of).collect());
            add_one(template, binary, spec, condition.as_deref());
        }
    }
    let token = template.output(
        "EnvironmentServiceToken",
        "The ServiceToken of Custom::StepbackEnvironment",
        arn_of(&id_of(&SERVICE_TOKEN)),
    );
    token["Condition"] = json!(condition_of(Workflow::EnvJoin));
    token["Export"] = json!({ "Name": { "Fn::Sub": here().name(SERVICE_TOKEN_EXPORT) } });
}

/// The condition that one of the function's workflows is enabled. Recovery's own function has none.
fn needed_if(template: &mut Template, spec: &Spec, mut enabled: Vec<String>) -> Option<String> {
    if enabled.len() < 2 {
        return enabled.pop();
    }
    let name = format!("{}Needed", spec.name);
    let enabled: Vec<_> = enabled.iter().map(|condition| json!({ "Condition": condition })).collect();
    template.conditions.insert(name.clone(), any_of(&enabled));
    Some(name)
}

fn add_one(template: &mut Template, binary: &str, spec: &Spec, condition: Option<&str>) {
    let (logs, role) = (format!("{}Logs", spec.name), format!("{}Role", spec.name));
    let group = json!({ "LogGroupName": log_group(spec, &here()), "RetentionInDays": reference("LogRetentionDays") });
    template.resource(&logs, "AWS::Logs::LogGroup", condition, group);
    template.role(&role, condition, "lambda", function_policy(spec, &here()));
    let function = json!({
        "FunctionName": here().name(spec.name),
        "Description": spec.summary,
        "Runtime": "provided.al2023",
        "Handler": "bootstrap",
        "Architectures": [reference("Architecture")],
        "MemorySize": reference("MemorySize"),
        "Timeout": spec.timeout.0,
        "Role": arn_of(&role),
        "Code": { "S3Bucket": reference("ArtifactBucket"), "S3Key": format!("${{ArtifactPrefix}}/{}", zip_key("${Architecture}", binary)) },
        "Environment": { "Variables": {
            "STEPBACK_ACTION": spec.name,
            "STEPBACK_PREFIX": reference("Prefix"),
            "STEPBACK_MANAGED_TAGS": reference("ManagedTags"),
            "STEPBACK_APPROVAL_WORKFLOWS": reference("ApprovalWorkflows"),
        } },
    });
    template.resource(&id_of(spec), "AWS::Lambda::Function", condition, function)["DependsOn"] = json!(logs);
}
