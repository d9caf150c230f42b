//! The requests that a custom resource's provider gets, and what its answers do.

use serde_json::{Value, json};
use stepback_sandbox::resources::stacks::StackStatus::{self, *};
use stepback_sandbox::{Caller, Invocation, Request};

use crate::aws::Aws;

const TEMPLATE: &str = "
Parameters:
  Size: { Type: String, Default: 1 }
  Key: { Type: String, Default: known }
  Function: { Type: String, Default: f }
Resources:
  Thing:
    Type: Custom::Thing
    Properties: { ServiceToken: !Sub 'arn:aws:lambda:::function:${Function}', ServiceTimeout: 60, On: true, Size: !Ref Size }
  User: { Type: X::Y::Z, Properties: { Ip: !GetAtt Thing.Ip, Other: { Fn::ImportValue: !Ref Key } } }
";

fn answer(event: &Value, status: &str, id: &str) -> Value {
    json!({
        "Status": status, "Reason": "why", "PhysicalResourceId": id, "Data": { "Ip": "192.0.2.1" },
        "StackId": event["StackId"], "RequestId": event["RequestId"], "LogicalResourceId": event["LogicalResourceId"],
    })
}

fn put(aws: &mut Aws, upload: &Request) -> u16 {
    aws.sandbox.answer(aws.now, &Caller::default(), upload).unwrap().status
}

fn next(aws: &mut Aws) -> Invocation {
    loop {
        if let Some(invocation) = aws.sandbox.take_invocations(aws.now).pop() {
            return invocation;
        }
        aws.tick();
    }
}

/// Gives these statuses and ids in turn. Returns each request as `type, id, old size, size`, and how the stack ends.
fn serve(aws: &mut Aws, answers: &[(&str, &str)]) -> (Vec<String>, StackStatus) {
    let sent = aws.account().custom_requests.len();
    let mut seen = Vec::new();
    for (status, id) in answers {
        let invocation = next(aws);
        let event = &invocation.event;
        assert_eq!(put(aws, &invocation.upload(answer(event, status, id).to_string())), 200);
        let sizes = [&event["OldResourceProperties"]["Size"], &event["ResourceProperties"]["Size"]];
        let parts = [&event["RequestType"], &event["PhysicalResourceId"]].into_iter().chain(sizes);
        seen.push(parts.filter_map(Value::as_str).collect::<Vec<_>>().join(" "));
    }
    let status = aws.settle("app");
    assert_eq!(aws.account().custom_requests.len(), sent + answers.len());
    (seen, status)
}

fn creating() -> Aws {
    let mut aws = Aws::lagging(0);
    aws.account().exports.extend(["known", "other"].map(|name| (name.to_owned(), name.to_owned())));
    aws.create("app", TEMPLATE, &[]).unwrap();
    aws
}

fn created() -> Aws {
    let mut aws = creating();
    assert_eq!(serve(&mut aws, &[("SUCCESS", "a")]), (vec!["Create 1".into()], CreateComplete));
    aws
}

#[test]
fn updates_and_rollbacks_send_what_aws_sends() {
    let (ok, bad, size, doomed) = ("SUCCESS", "FAILED", ("Size", "2"), ("Key", "absent"));
    let cases: [(&[_], &[_], &[&str], _); 10] = [
        (&[("Key", "other")], &[], &[], UpdateComplete),
        (&[("Function", "g")], &[], &[], UpdateRollbackComplete),
        (&[size], &[(ok, "a")], &["Update a 1 2"], UpdateComplete),
        (&[size], &[(ok, "b"), (ok, "a")], &["Update a 1 2", "Delete a 1"], UpdateComplete),
        (&[size], &[(ok, "b"), (bad, "a")], &["Update a 1 2", "Delete a 1"], UpdateComplete),
        (&[size], &[(bad, "a"), (ok, "a")], &["Update a 1 2", "Update a 2 1"], UpdateRollbackComplete),
        (&[size], &[(bad, "a"), (bad, "a")], &["Update a 1 2", "Update a 2 1"], UpdateRollbackFailed),
        (&[size], &[(bad, "b"), (ok, "b")], &["Update a 1 2", "Delete b 2"], UpdateRollbackComplete),
        (&[size, doomed], &[(ok, "a"), (ok, "a")], &["Update a 1 2", "Update a 2 1"], UpdateRollbackComplete),
        (&[size, doomed], &[(ok, "b"), (ok, "b")], &["Update a 1 2", "Delete b 2"], UpdateRollbackComplete),
    ];
    for (parameters, answers, requests, status) in cases {
        let mut aws = created();
        aws.update("app", parameters).unwrap();
        let (seen, end) = serve(&mut aws, answers);
        assert_eq!((seen.join(", "), end), (requests.join(", "), status), "{parameters:?} {answers:?}");
    }
}

#[test]
fn a_failed_create_is_deleted_and_a_failed_delete_can_be_tried_again() {
    let (seen, status) = serve(&mut creating(), &[("FAILED", "a"), ("SUCCESS", "a")]);
    assert_eq!((seen.join(", ").as_str(), status), ("Create 1, Delete a 1", RollbackComplete));
    let mut aws = created();
    for (answer, status) in [("FAILED", DeleteFailed), ("SUCCESS", DeleteComplete)] {
        aws.cfn("DeleteStack", &[("StackName", "app")]).unwrap();
        assert_eq!(serve(&mut aws, &[(answer, "a")]).1, status);
    }
}

#[test]
fn silence_costs_the_timeout_twice() {
    let mut aws = creating();
    assert_eq!(next(&mut aws).event["ResourceProperties"]["On"], "true");
    assert_eq!(aws.settle("app"), RollbackFailed);
    assert!((120..130).contains(&aws.now.as_second()));
    aws.assert_events("app", &["Thing CREATE_FAILED CloudFormation did not receive a response"]);
}

#[test]
fn a_malformed_answer_fails_the_resource_and_a_second_does_not_mend_it() {
    let cases = [
        ("Reason", json!("x".repeat(4096)), "Thing CREATE_FAILED Response object is too long."),
        ("PhysicalResourceId", json!(""), "Thing CREATE_FAILED Invalid PhysicalResourceId"),
        ("RequestId", json!("other"), "Thing CREATE_FAILED Invalid RequestId"),
        ("Data", Value::Null, "Thing CREATE_FAILED Invalid Data"),
        (
            "Data",
            json!({}),
            "User CREATE_FAILED CustomResource attribute error: Vendor response doesn't contain Ip key",
        ),
    ];
    for (field, value, event) in cases {
        let mut aws = creating();
        let invocation = next(&mut aws);
        let good = answer(&invocation.event, "SUCCESS", "a");
        let mut bad = good.clone();
        bad[field] = value;
        assert_eq!([bad, good].map(|body| put(&mut aws, &invocation.upload(body.to_string()))), [200; 2]);
        aws.settle("app");
        aws.assert_events("app", &[event]);
        assert_eq!(aws.account().custom_requests[0].answers.len(), 2);
    }
}

#[test]
fn an_upload_needs_its_signature_and_faults_can_strike_it() {
    let mut aws = creating();
    let upload = next(&mut aws).upload("{}");
    assert_eq!(put(&mut aws, &Request { query: String::new(), ..upload.clone() }), 403);
    aws.sandbox.set_faults(["s3:PutObject:error@1".parse().unwrap()]);
    assert_eq!([put(&mut aws, &upload), put(&mut aws, &upload)], [500, 200]);
    assert_eq!(aws.account().custom_requests[0].answers.len(), 1);
}
