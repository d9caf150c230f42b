//! The state machines, each with a role that can call its own functions and nothing else.

use serde_json::{Value, json};
use stepback_model::request::Workflow;
use stepback_statemachines::StateMachine;

use crate::cfn::{Template, allow, arn_of, document, here, pascal, reference};
use crate::parameters::condition_of;
use crate::{definition_key, functions};

pub fn id_of(machine: StateMachine) -> String {
    format!("{}StateMachine", pascal(machine))
}

pub fn workflow_arns() -> Value {
    Workflow::ALL.iter().map(|workflow| here().state_machine_arn(workflow)).collect()
}

pub fn add(template: &mut Template) {
    for machine in StateMachine::all() {
        let (id, called) = (id_of(machine), machine.functions());
        let arns =
            called.iter().map(|function| here().arn("lambda", format!("function:{}", here().name(function.spec.name))));
        let mut statements = vec![allow(json!("lambda:InvokeFunction"), arns.collect())];
        if !machine.children().is_empty() {
            statements.push(allow(
                json!("states:StartExecution"),
                machine.children().iter().map(|child| here().state_machine_arn(child)).collect(),
            ));
        }
        let condition = machine.enabled_by().map(condition_of);
        let role = format!("{id}Role");
        template.role(&role, condition.as_deref(), "states", document(statements));
        let mut substitutions = json!({ "Partition": reference("AWS::Partition") });
        for spec in called.iter().map(|function| function.spec) {
            substitutions[spec.placeholder()] = json!(here().name(spec.name));
        }
        let properties = json!({
            "StateMachineName": here().name(machine),
            "StateMachineType": "STANDARD",
            "RoleArn": arn_of(&role),
            "DefinitionS3Location": { "Bucket": reference("ArtifactBucket"), "Key": format!("${{ArtifactPrefix}}/{}", definition_key(machine)) },
            "DefinitionSubstitutions": substitutions,
        });
        // Nobody can start it before its functions exist.
        template.resource(&id, "AWS::StepFunctions::StateMachine", condition.as_deref(), properties)["DependsOn"] =
            called.iter().map(|function| functions::id_of(&function.spec)).collect();
    }
}
