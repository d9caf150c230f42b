//! Managed policies for people and pipelines. None can write to the ledger or call a function: a
//! forged plan would run with the functions' rights.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stepback_model::place::Place;
use stepback_statemachines::{StateMachine, functions};

use crate::cfn::{Template, allow, document, here, reference};
use crate::policy::ledger_arn;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Viewer,
    Operator,
    Approver,
}

impl Audience {
    pub const ALL: [Self; 3] = [Self::Viewer, Self::Operator, Self::Approver];

    fn description(self) -> &'static str {
        match self {
            Self::Viewer => "Lists, shows and watches stepback's changes",
            Self::Operator => "Plans, runs, stops, undoes and recovers stepback's changes",
            Self::Approver => "Watches stepback's changes, and answers those that wait for a person",
        }
    }

    pub fn policy(self, place: &Place) -> Value {
        let machines: Value = StateMachine::all().map(|machine| place.state_machine_arn(machine)).collect();
        let executions: Value = StateMachine::all().map(|machine| place.execution_arn(machine, "*")).collect();
        let (mut on_machines, mut on_executions) = (
            vec!["states:DescribeStateMachine", "states:ListExecutions"],
            vec!["states:DescribeExecution", "states:GetExecutionHistory", "states:DescribeStateMachineForExecution"],
        );
        match self {
            Self::Viewer => {}
            Self::Operator => {
                on_machines.push("states:StartExecution");
                on_executions.push("states:StopExecution");
            }
            Self::Approver => on_machines.extend(["states:SendTaskSuccess", "states:SendTaskFailure"]),
        }
        let stack = place.arn("cloudformation", format!("stack/{}/*", place.prefix));
        // Whoever has a presigned URL can answer for a custom resource.
        let no_urls = json!({
            "Effect": "Deny",
            "Action": ["dynamodb:GetItem", "dynamodb:Query"],
            "Resource": ledger_arn(place),
            "Condition": { "ForAnyValue:StringEquals": { "dynamodb:LeadingKeys": [stepback_ledger::URL_PARTITION] } },
        });
        document(vec![
            allow(json!(on_machines), machines),
            allow(json!(on_executions), executions),
            allow(json!(["dynamodb:DescribeTable", "dynamodb:GetItem", "dynamodb:Query"]), json!(ledger_arn(place))),
            allow(json!("cloudformation:DescribeStacks"), json!(stack)),
            allow(json!(reads_of_the_account()), json!("*")),
            no_urls,
        ])
    }
}

/// `doctor` and `why` read the account with the functions' own code, so they need the functions' reads.
fn reads_of_the_account() -> BTreeSet<&'static str> {
    // Not the reads of functions, stacks, templates or jobs: their answers hold variables and parameters.
    const WITHOUT_SECRETS: &[&str] = &[
        "autoscaling:DescribeAutoScalingGroups",
        "cloudformation:DescribeStackResources",
        "cloudformation:ListImports",
        "ecs:DescribeClusters",
        "ecs:DescribeServices",
        "ecs:List",
        "ec2:Describe",
        "ec2:Get",
        "route53:Get",
        "route53:List",
        "servicequotas:Get",
        "rds:Describe",
        "batch:DescribeComputeEnvironments",
        "batch:DescribeJobQueues",
    ];
    let of_functions = functions().flat_map(|function| function.spec.permissions());
    let harmless = of_functions.filter(|action| WITHOUT_SECRETS.iter().any(|start| action.starts_with(start)));
    harmless.chain(["cloudtrail:LookupEvents", "states:ListStateMachines"]).collect()
}

/// What `--engine direct` needs of its caller, who runs every function with their own rights.
pub fn direct_policy() -> Value {
    let mut actions: BTreeSet<&str> = functions().flat_map(|function| function.spec.permissions()).collect();
    actions.extend(["dynamodb:CreateTable", "dynamodb:DescribeTable", "dynamodb:UpdateContinuousBackups"]);
    // Its executions run in its own process.
    actions.remove("states:StartExecution");
    let (on_ledger, others): (Vec<&str>, Vec<&str>) =
        actions.iter().partition(|action| action.starts_with("dynamodb:"));
    document(vec![
        allow(json!(on_ledger), json!("arn:*:dynamodb:*:*:table/*-ledger")),
        allow(json!(others), json!("*")),
    ])
}

pub fn add(template: &mut Template) {
    for audience in Audience::ALL {
        let id = format!("{audience:?}Policy");
        // IAM is global, and each region has an installation of its own.
        let name = here().name(format!("{}-{}", format!("{audience:?}").to_lowercase(), here().region));
        let policy = json!({ "ManagedPolicyName": name, "Description": audience.description(), "PolicyDocument": audience.policy(&here()) });
        template.resource(&id, "AWS::IAM::ManagedPolicy", None, policy);
        template.output(&id, audience.description(), reference(&id));
    }
}
