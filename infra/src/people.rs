//! Managed policies for people and pipelines. None can write to the ledger or call a function: a
//! forged plan would run with the functions' rights.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use stepback_asl::StateMachine;
use stepback_model::place::Place;

use crate::cfn::{INSTALLATION_TAG, Template, allow, document, here, only_if, pascal, reference};
use crate::contents::{Contents, Function};
use crate::member::{FLEET_ROLES, FLEET_VIEWER_ROLE, is_of_the_hub, role_arn};
use crate::parameters::{any_enabled, is_needed_by_default};
use crate::parts::{Part, Users};
use crate::policy::{reading_the_ledger, reading_the_stack};

/// What everybody may do with the state machines.
const WATCHING_MACHINES: &[&str] = &["states:DescribeStateMachine", "states:ListExecutions"];
/// What everybody may do with their executions.
const WATCHING_EXECUTIONS: &[&str] =
    &["states:DescribeExecution", "states:GetExecutionHistory", "states:DescribeStateMachineForExecution"];
const ANSWERING: &[&str] = &["states:SendTaskSuccess", "states:SendTaskFailure"];

/// Each policy's name, its description, and what else it allows on the state machines and on their executions.
const POLICIES: [(&str, &str, &[&str], &[&str]); 3] = [
    ("viewer", "Lists, shows and watches stepback's changes", &[], &[]),
    (
        "operator",
        "Plans, runs, stops, undoes and recovers stepback's changes",
        &["states:StartExecution"],
        &["states:StopExecution"],
    ),
    ("approver", "Watches stepback's changes, and answers those that wait for a person", ANSWERING, ANSWERING),
];

pub fn add(template: &mut Template, contents: &Contents, parts: &[Part]) {
    let place = here();
    let reads = reads_of_the_account(template, parts);
    let is_hub = contents.all_functions().any(|function| is_of_the_hub(&function.spec));
    let viewing = allow(json!("sts:AssumeRole"), json!(role_arn("*", FLEET_VIEWER_ROLE)));
    let viewing_members = is_hub.then(|| only_if(&template.is_set(FLEET_ROLES), viewing));
    for (name, description, on_machines, on_executions) in POLICIES {
        let mut statements = vec![
            on_own_machines(&[WATCHING_MACHINES, on_machines].concat(), contents),
            on_own_executions(&[WATCHING_EXECUTIONS, on_executions].concat()),
            allow(json!(reads), json!("*")),
        ];
        statements.extend(reading_the_stack(&place));
        statements.extend(reading_the_ledger(&place).into_iter().chain(viewing_members.clone()));
        add_policy(template, name, description, statements);
    }
    add_policy(template, "planner", "Plans requests, and can change nothing", planning(contents));
}

fn add_policy(template: &mut Template, name: &str, description: &str, statements: Vec<Value>) {
    let policy = json!({
        // IAM is global, and each region has an installation of its own.
        "ManagedPolicyName": here().name(format!("{name}-{}", here().region)),
        "Description": description,
        "PolicyDocument": document(statements),
    });
    let id = format!("{}Policy", pascal(name));
    template.resource(&id, "AWS::IAM::ManagedPolicy", None, policy);
    template.output(&id, description, reference(&id));
}

/// All that `stepback plan` needs. Whoever opens a pull request may have it, so it reads neither the ledger nor
/// the account.
fn planning(contents: &Contents) -> Vec<Value> {
    let (place, plan) = (here(), StateMachine::PLAN);
    let following = json!(["states:DescribeExecution", "states:GetExecutionHistory"]);
    // The command asks for the workflow's own state machine, to tell whether the workflow is enabled.
    let workflows = contents.workflows.iter().map(|workflow| place.state_machine_arn(&workflow.name));
    vec![
        allow(json!("states:StartExecution"), json!(place.state_machine_arn(plan))),
        allow(following, json!(place.execution_arn(plan, "*"))),
        allow(json!("states:DescribeStateMachine"), workflows.collect()),
    ]
}

/// Allows the actions on the installation's state machines.
///
/// A managed policy holds only 6,144 characters. So a condition names the region and the account once, and the ARNs
/// leave them out.
fn on_own_machines(actions: &[&str], contents: &Contents) -> Value {
    let anywhere = Place { partition: "*".into(), account: "*".into(), region: "*".into(), ..here() };
    let arns = contents.machines.iter().map(|machine| anywhere.state_machine_arn(&machine.name));
    let mut statement = allow(json!(actions), arns.collect());
    statement["Condition"] = json!({
        "StringEquals": { "aws:RequestedRegion": here().region },
        "StringEqualsIfExists": { "aws:ResourceAccount": here().account },
    });
    statement
}

/// Allows the actions on the executions of those state machines, by the tag that they inherit.
///
/// The state machines themselves are named, so that a missing one is reported as missing and not as forbidden.
fn on_own_executions(actions: &[&str]) -> Value {
    let mut statement = allow(json!(actions), json!(here().execution_arn("*", "*")));
    statement["Condition"]["StringEquals"][format!("aws:ResourceTag/{INSTALLATION_TAG}")] = reference("Prefix");
    statement
}

/// `doctor` and `why` read the account with the functions' own code, so people get the functions' reads.
/// They get the further reads of a workflow that is disabled by default only once it is enabled.
fn reads_of_the_account(template: &mut Template, parts: &[Part]) -> Vec<Value> {
    let functions = || parts.iter().flat_map(|part| &part.functions);
    let by_default = functions().filter(|(_, users)| is_needed_by_default(users));
    let mut always: BTreeSet<&str> = by_default.flat_map(|(function, _)| harmless_reads(function)).collect();
    always.extend(["cloudtrail:LookupEvents", "states:ListStateMachines"]);

    let mut further = BTreeMap::<&str, Users>::new();
    for (function, users) in functions() {
        for read in harmless_reads(function).filter(|read| !always.contains(read)) {
            further.entry(read).or_default().extend(users);
        }
    }
    let further = further.iter().filter_map(|(read, users)| {
        Some(only_if(&any_enabled(template, &pascal(&read.replace(':', "-")), users)?, json!(read)))
    });
    always.iter().map(|read| json!(read)).chain(further).collect()
}

/// Leaves out the reads of functions, stacks, templates, jobs, distributions and instances' attributes. Their answers
/// hold variables, parameters, headers and user data.
fn harmless_reads(function: &Function) -> impl Iterator<Item = &'static str> {
    const WITHOUT_SECRETS: &[&str] = &[
        "autoscaling:DescribeAutoScalingGroups",
        "cloudformation:DescribeStackResources",
        "cloudformation:ListImports",
        "ecs:DescribeClusters",
        "ecs:DescribeServices",
        "ecs:List",
        "ec2:Describe",
        "ec2:Get",
        "elasticfilesystem:Describe",
        "elasticloadbalancing:Describe",
        "organizations:Describe",
        "organizations:List",
        "route53:Get",
        "route53:List",
        "servicequotas:Get",
        "rds:Describe",
        "batch:DescribeComputeEnvironments",
        "batch:DescribeJobQueues",
    ];
    let is_harmless = |action: &&str| WITHOUT_SECRETS.iter().any(|start| action.starts_with(start));
    function
        .spec
        .permissions()
        .into_iter()
        .filter(is_harmless)
        .filter(|action| *action != "ec2:DescribeInstanceAttribute")
}

/// What `--engine direct` needs of its caller, who runs every function with their own rights.
pub fn direct_policy(contents: &Contents) -> Value {
    let mut actions: BTreeSet<&str> =
        contents.all_functions().flat_map(|function| function.spec.permissions()).collect();
    actions.extend(["dynamodb:CreateTable", "dynamodb:DescribeTable", "dynamodb:UpdateContinuousBackups"]);
    let left_out = [
        // Only the user knows which targets their own steps may start and stop, and which roles a rollout may assume.
        "lambda:InvokeFunction",
        "ssm:StartAutomationExecution",
        "ssm:StopAutomationExecution",
        "states:StartExecution",
        "states:StopExecution",
        "sts:AssumeRole",
        // Its changes are reverted by `recover`.
        "scheduler:CreateSchedule",
        // Its executions are woken through the ledger.
        "states:SendTaskFailure",
    ];
    actions.retain(|action| !left_out.contains(action));
    let (on_ledger, others): (Vec<&str>, Vec<&str>) =
        actions.iter().partition(|action| action.starts_with("dynamodb:"));
    document(vec![
        allow(json!(on_ledger), json!("arn:*:dynamodb:*:*:table/*-ledger")),
        allow(json!(others), json!("*")),
    ])
}
