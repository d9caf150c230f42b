//! The CloudFormation template: AWS's limits, which emulators do not enforce, and least privilege.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stepback_infra::{Audience, TEMPLATE, deployed_policy, function_policy, parse_prefix};
use stepback_model::place::Place;
use stepback_sandbox::sample::*;
use stepback_sandbox::{Caller, Conditions, Request, Sandbox};
use stepback_statemachines::{StateMachine, functions};

use crate::stage::sample_account;

const LONGEST_PREFIX: &str = "a2345678901234567890";

fn template() -> Value {
    serde_json::from_str(TEMPLATE).unwrap()
}

/// With the longest values that the placeholders can have.
fn resolved(value: &Value) -> Value {
    match value {
        Value::Object(fields) if fields.contains_key("Fn::Sub") => {
            let longest = [
                ("${Prefix}", LONGEST_PREFIX),
                ("${AWS::Partition}", "aws-us-gov"),
                ("${AWS::Region}", "ap-southeast-10"),
                ("${AWS::AccountId}", ACCOUNT),
            ];
            longest
                .iter()
                .fold(fields["Fn::Sub"].as_str().unwrap().to_owned(), |text, (name, value)| text.replace(name, value))
                .into()
        }
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), resolved(value))).collect(),
        Value::Array(items) => items.iter().map(resolved).collect(),
        other => other.clone(),
    }
}

fn place() -> Place {
    Place { partition: "aws".into(), account: ACCOUNT.into(), region: REGION.into(), prefix: "stepback".into() }
}

#[test]
fn the_template_its_policies_and_its_names_are_within_aws_limits() {
    assert!(parse_prefix(LONGEST_PREFIX).is_ok() && parse_prefix(&format!("{LONGEST_PREFIX}1")).is_err());
    let template = resolved(&template());
    assert!(TEMPLATE.len() <= 1_000_000);
    for (section, most) in [("Resources", 500), ("Parameters", 200), ("Conditions", 200), ("Outputs", 200)] {
        assert!(template[section].as_object().unwrap().len() <= most, "{section}");
    }
    let limits = [
        ("AWS::Lambda::Function", "/FunctionName", 64),
        ("AWS::Lambda::Function", "/Description", 256),
        ("AWS::Lambda::Function", "/Environment", 4096),
        ("AWS::Logs::LogGroup", "/LogGroupName", 512),
        ("AWS::IAM::Role", "/Policies", 10_240),
        ("AWS::IAM::Role", "/AssumeRolePolicyDocument", 2048),
        ("AWS::IAM::ManagedPolicy", "/PolicyDocument", 6144),
        ("AWS::IAM::ManagedPolicy", "/ManagedPolicyName", 128),
        ("AWS::StepFunctions::StateMachine", "/StateMachineName", 80),
        ("AWS::Events::Rule", "/Name", 64),
        ("AWS::Events::Rule", "/EventPattern", 2048),
        ("AWS::Scheduler::Schedule", "/Name", 64),
        ("AWS::SNS::Topic", "/TopicName", 256),
        ("AWS::CloudWatch::Alarm", "/AlarmName", 255),
    ];
    for (kind, path, most) in limits {
        let resources = template["Resources"].as_object().unwrap().values().filter(|resource| resource["Type"] == kind);
        let values = resources.map(|resource| resource["Properties"].pointer(path).unwrap());
        let longest = values.map(|value| value.as_str().map_or(value.to_string().len(), str::len)).max().unwrap();
        assert!(longest <= most, "{kind}{path} has {longest} characters");
    }
    assert!(
        StateMachine::all().all(|machine| machine.definition().replace("${Prefix}", LONGEST_PREFIX).len() <= 1 << 20)
    );
    assert!(format!("{LONGEST_PREFIX}-artifacts-{ACCOUNT}-ap-southeast-10").len() <= 63);
}

#[test]
fn a_disabled_workflow_leaves_no_role_that_only_it_needs() {
    let template = template();
    fn is_on(template: &Value, condition: &Value) -> bool {
        let Some(name) = condition.as_str() else { return true };
        match template["Conditions"][name]["Fn::Or"].as_array() {
            Some(any) => any.iter().any(|one| is_on(template, &one["Condition"])),
            None => name == "EipAttachEnabled",
        }
    }
    let exists = |id: &str| is_on(&template, &template["Resources"].get(id).unwrap()["Condition"]);
    assert!(
        ["AllocateAddressRole", "OpenRole", "FindInterruptedRole", "EipAttachStateMachineRole"].into_iter().all(exists)
    );
    assert!(
        !["CreateRouteRole", "DeleteNatGatewayRole", "EipReleaseStateMachineRole", "EgressEnableStateMachine"]
            .into_iter()
            .any(exists)
    );
}

#[test]
fn no_function_may_write_to_every_resource_or_use_a_wildcard_action() {
    for function in functions() {
        for statement in deployed_policy(&function.spec, &place(), &[])["Statement"].as_array().unwrap() {
            for action in statement["Action"]
                .as_array()
                .map_or(std::slice::from_ref(&statement["Action"]), Vec::as_slice)
                .iter()
                .map(|action| action.as_str().unwrap())
            {
                let is_read = [":Describe", ":Get", ":List"].iter().any(|verb| action.contains(verb));
                assert!(
                    !action.contains('*') && (is_read || statement["Resource"] != json!(["*"])),
                    "{}: {action}",
                    function.spec.name
                );
            }
        }
    }
}

#[test]
fn the_canary_may_be_tagged_wherever_it_may_be_created() {
    let spec = functions().map(|function| function.spec).find(|spec| spec.writes == Some("batch:CreateJobQueue"));
    let policy = function_policy(&spec.unwrap(), &place());
    let resources_of = |action: &str| -> BTreeSet<&str> {
        let statements = policy["Statement"].as_array().unwrap().iter();
        let allowing = statements.filter(|statement| statement["Action"].to_string().contains(action));
        allowing.flat_map(|statement| statement["Resource"].as_array().unwrap()).filter_map(Value::as_str).collect()
    };
    assert_eq!(resources_of("batch:CreateJobQueue").len(), 2);
    assert_eq!(resources_of("batch:TagResource"), resources_of("batch:CreateJobQueue"));
}

#[test]
fn a_role_may_be_passed_only_if_the_installer_lists_it() {
    let spec = functions().find(|function| function.spec.name == "CreateEnvironment").unwrap().spec;
    let policy = function_policy(&spec, &place());
    let passing: Vec<_> = policy["Statement"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|statement| statement.to_string().contains("PassRole"))
        .collect();
    let allow = json!({ "Effect": "Allow", "Action": "iam:PassRole", "Resource": { "Fn::Split": [",", { "Ref": "PassableRoles" }] } });
    assert_eq!(passing, [&json!({ "Fn::If": ["HasPassableRoles", allow, { "Ref": "AWS::NoValue" }] })]);
    for name in ["PassableRoles", "UpdatableStacks", "RunnableJobDefinitions"] {
        assert_eq!(template()["Parameters"][name]["Default"], "");
    }
}

#[test]
fn people_can_neither_write_to_the_ledger_nor_call_a_function_and_only_operators_start_changes() {
    for audience in Audience::ALL {
        let policy = audience.policy(&place()).to_string();
        assert!(!["PutItem", "DeleteItem", "UpdateItem", "lambda:", "iam:"].iter().any(|power| policy.contains(power)));
        assert_eq!(policy.contains("StartExecution"), audience == Audience::Operator);
    }
}

#[test]
fn the_sandbox_holds_each_function_to_its_policy() {
    let is_denied = |function: &str, call: String| {
        let spec = functions().find(|known| known.spec.name == function).unwrap().spec;
        let caller = Caller { policy: Some(function_policy(&spec, &place()).into()), ..Caller::default() };
        let mut account = sample_account();
        account
            .resources_mut()
            .tags_mut(IDLE_ADDRESS)
            .unwrap()
            .extend([("stepback:change".into(), "c".into()), ("stepback:protect".into(), String::new())]);
        let request = Request { body: format!("Version=2016-11-15&Action={call}").into(), ..Request::default() };
        Sandbox::new(account.clone(), Conditions::default()).answer(account.clock, &caller, &request).unwrap().status
            == 403
    };
    let tag = |id: &str, key: &str| format!("CreateTags&ResourceId.1={id}&Tag.1.Key={key}&Tag.1.Value=x");
    assert!(!is_denied("SetExpiry", tag(IDLE_ADDRESS, "ExpiresBy")));
    assert!(is_denied("SetExpiry", tag(API_ADDRESS, "ExpiresBy")));
    assert!(is_denied("SetExpiry", tag(IDLE_ADDRESS, "team")));
    assert!(is_denied("AllocateAddress", tag(API_ADDRESS, "stepback:change")));
    assert!(is_denied("AllocateAddress", "AllocateAddress".into()));
    assert!(is_denied("RemoveExpiry", format!("DeleteTags&ResourceId.1={IDLE_ADDRESS}")));
    assert!(is_denied("ReleaseAddress", format!("ReleaseAddress&AllocationId={IDLE_ADDRESS}")));
    assert!(is_denied("DeleteRouteTable", format!("DeleteRouteTable&RouteTableId={APP_A_TABLE}")));
    assert!(is_denied("Inspect", format!("ReleaseAddress&AllocationId={API_ADDRESS}")));
}

#[test]
fn a_viewer_may_make_every_read_that_the_functions_make_in_ec2_and_route_53() {
    let policy = Audience::Viewer.policy(&place()).to_string();
    let actions = functions().flat_map(|function| function.spec.permissions());
    for read in actions.filter(|action| action.starts_with("ec2:Describe") || action.starts_with("route53:List")) {
        assert!(policy.contains(&format!("\"{read}\"")), "{read}");
    }
}

#[test]
fn the_janitor_does_not_run_while_the_stack_is_being_created() {
    let template = template();
    assert!(template["Parameters"]["JanitorSchedule"]["Default"].as_str().unwrap().starts_with("cron("));
    assert!(
        template["Resources"]["JanitorScheduler"]["DependsOn"].as_array().unwrap().contains(&json!("RecoveryRule"))
    );
}
