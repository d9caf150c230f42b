//! Change sets: what they foresee, and when they can be executed.

use serde_json::json;
use stepback_sandbox::resources::stacks::StackStatus;
use stepback_sandbox::{Caller, texts_of};

use crate::aws::Aws;
use crate::cloudformation::Pairs;
use crate::stacks::with_parent;

fn propose(aws: &mut Aws, stack: &str, name: &str, parameters: Pairs<'_>) -> Result<String, String> {
    let params = [
        ("StackName", stack),
        ("ChangeSetName", name),
        ("UsePreviousTemplate", "true"),
        ("IncludeNestedStacks", "true"),
    ];
    aws.deploy("CreateChangeSet", &params, parameters).map(|reply| texts_of(&reply, "Id").concat())
}

fn read(aws: &mut Aws, id: &str, element: &str) -> Vec<String> {
    texts_of(&aws.cfn("DescribeChangeSet", &[("ChangeSetName", id)]).unwrap(), element)
}

fn execute(aws: &mut Aws, id: &str) -> Result<String, String> {
    aws.cfn("ExecuteChangeSet", &[("ChangeSetName", id), ("ClientRequestToken", "mine")])
}

#[test]
fn a_preview_shows_replacements_and_removals_and_changes_nothing() {
    let mut aws = Aws::with_environment(&[("Web", "api")]);
    aws.wait(3600);
    let before = aws.account().resources.clone();
    let replacing = propose(&mut aws, "env", "a", &[("Web", "api"), ("Scheme", "internet-facing")]).unwrap();
    let swapping = propose(&mut aws, "env", "b", &[("Nat", "api")]).unwrap();
    assert!(propose(&mut aws, "env", "a", &[]).unwrap_err().starts_with("AlreadyExistsException"));
    assert!(execute(&mut aws, &replacing).unwrap_err().ends_with("status of [CREATE_PENDING]"));
    aws.wait(10);
    assert_eq!(read(&mut aws, &replacing, "Replacement"), ["True", "Conditional"]);
    assert_eq!(read(&mut aws, &swapping, "Action"), ["Remove", "Add", "Add", "Remove", "Add"]);
    assert_eq!(read(&mut aws, &swapping, "PolicyAction"), ["Delete"; 2]);
    aws.cfn("DeleteChangeSet", &[("StackName", "env"), ("ChangeSetName", "a")]).unwrap();
    assert_eq!((aws.account().change_sets.len(), &aws.account().resources), (1, &before));
}

#[test]
fn a_changed_output_is_a_change_and_an_unused_parameter_is_none() {
    let mut aws = Aws::with_environment(&[]);
    let empty = propose(&mut aws, "env", "a", &[("Unused", "x")]).unwrap();
    let output = propose(&mut aws, "env", "b", &[("Note", "x")]).unwrap();
    aws.wait(10);
    assert!(read(&mut aws, &empty, "StatusReason")[0].starts_with("The submitted information didn't contain changes."));
    assert!(read(&mut aws, &output, "Action").is_empty());
    execute(&mut aws, &output).unwrap();
    assert!(execute(&mut aws, &output).unwrap_err().starts_with("InvalidChangeSetStatus"));
    assert!(execute(&mut aws, &empty).unwrap_err().starts_with("ChangeSetNotFound"));
    assert_eq!(aws.settle("env"), StackStatus::UpdateComplete);
    assert_eq!(read(&mut aws, &output, "ExecutionStatus"), ["EXECUTE_COMPLETE"]);
    let events = aws.cfn("DescribeStackEvents", &[("StackName", "env")]).unwrap();
    assert_eq!(texts_of(&events, "ClientRequestToken"), ["mine"; 3]);
}

#[test]
fn somebody_else_s_update_makes_it_obsolete() {
    let mut aws = Aws::with_environment(&[]);
    let id = propose(&mut aws, "env", "a", &[("Web", "api")]).unwrap();
    aws.update("env", &[("Note", "theirs")]).unwrap();
    aws.wait(60);
    assert!(execute(&mut aws, &id).unwrap_err().ends_with("execution status of [OBSOLETE]"));
}

#[test]
fn previous_values_are_kept_but_capabilities_are_not() {
    let mut aws = Aws::with_environment(&[("Web", "api")]);
    let params = [
        ("StackName", "env"),
        ("ChangeSetName", "a"),
        ("ClientToken", "t"),
        ("UsePreviousTemplate", "true"),
        ("Parameters.member.1.ParameterKey", "Web"),
        ("Parameters.member.1.UsePreviousValue", "true"),
    ];
    assert!(aws.cfn("CreateChangeSet", &params).unwrap_err().starts_with("InsufficientCapabilitiesException"));
    let reply = aws.deploy("CreateChangeSet", &params, &[]).unwrap();
    assert_eq!(aws.deploy("CreateChangeSet", &params, &[]).unwrap(), reply);
    assert_eq!(read(&mut aws, &texts_of(&reply, "Id").concat(), "ParameterValue").last().unwrap(), "api");
}

#[test]
fn a_nested_stack_s_removals_are_in_a_change_set_of_its_own() {
    let (mut aws, _) = with_parent("api");
    let root = propose(&mut aws, "top", "a", &[]).unwrap();
    aws.wait(10);
    assert_eq!(read(&mut aws, &root, "Action"), ["Modify"]);
    let nested = read(&mut aws, &root, "ChangeSetId").pop().unwrap();
    assert_eq!(read(&mut aws, &nested, "Action"), ["Remove"; 2]);
    assert!(execute(&mut aws, &nested).is_err());
    aws.cfn("DeleteChangeSet", &[("ChangeSetName", &root)]).unwrap();
    assert!(aws.account().change_sets.is_empty());
}

#[test]
fn a_policy_can_name_the_stack_and_the_change_set() {
    let mut aws = Aws::with_environment(&[]);
    let statement = json!({
        "Effect": "Allow",
        "Action": "cloudformation:DeleteChangeSet",
        "Resource": "arn:aws:cloudformation:*:*:stack/env/*",
        "Condition": { "StringLike": { "cloudformation:ChangeSetName": "ours-*" } },
    });
    let caller = Caller { policy: Some(json!({ "Statement": [statement] }).into()), ..Caller::default() };
    let denials = [("env", "ours-1"), ("env", "theirs"), ("other", "ours-1")].map(|(stack, name)| {
        let params = [("StackName", stack), ("ChangeSetName", name)];
        let reply = aws.sandbox.call(aws.now, &caller, "cloudformation", "DeleteChangeSet", &params);
        reply.is_err_and(|error| error.starts_with("AccessDenied"))
    });
    assert_eq!(denials, [false, true, true]);
}
