//! What is kept: CloudTrail's history, DynamoDB's items, and the stored account.

use serde_json::{Value, json};
use stepback_sandbox::sample::*;
use stepback_sandbox::{Account, Caller, texts_of};

use crate::aws::Aws;

fn lookup(aws: &mut Aws, id: &str, token: &Value) -> Value {
    let attribute = json!({ "AttributeKey": "ResourceName", "AttributeValue": id });
    aws.json("CloudTrail_20131101.LookupEvents", &json!({ "LookupAttributes": [attribute], "NextToken": token }))
}

#[test]
fn the_trail_says_who_wrote_but_only_minutes_later() {
    let mut aws = Aws::lagging(0);
    let caller = Caller { role: "deploy".into(), session: "ci".into(), policy: None };
    let reply = aws.sandbox.call(aws.now, &caller, "ec2", "AllocateAddress", &[]).unwrap();
    let id = texts_of(&reply, "allocationId").concat();
    aws.call(&format!("AssociateAddress&AllocationId={id}&InstanceId=i-0"));
    aws.wait(200);
    assert_eq!(lookup(&mut aws, &id, &Value::Null)["Events"], json!([]));
    aws.wait(130);
    let events = lookup(&mut aws, &id, &Value::Null)["Events"].take();
    let record =
        |index: usize| serde_json::from_str::<Value>(events[index]["CloudTrailEvent"].as_str().unwrap()).unwrap();
    assert_eq!([&events[0]["Username"], &events[1]["Username"]], ["someone", "ci"]);
    assert_eq!(record(0)["errorCode"], "Client.InvalidInstanceID.NotFound");
    assert_eq!(record(1)["userIdentity"]["sessionContext"]["sessionIssuer"]["userName"], "deploy");
    lookup(&mut aws, &id, &Value::Null);
    assert_eq!(lookup(&mut aws, &id, &Value::Null)["__type"], "ThrottlingException");
}

#[test]
fn the_trail_keeps_two_hundred_events_in_pages_of_fifty() {
    let mut aws = Aws::lagging(0);
    (0..230).for_each(|_| drop(aws.call(&format!("DeleteVpc&VpcId={VPC}"))));
    let (mut sizes, mut token) = (Vec::new(), Value::Null);
    while sizes.is_empty() || !token.is_null() {
        aws.wait(330);
        let page = lookup(&mut aws, VPC, &token);
        sizes.push(page["Events"].as_array().unwrap().len());
        token = page["NextToken"].clone();
    }
    assert_eq!(sizes, [50; 4]);
}

#[test]
fn a_query_ends_its_page_after_a_megabyte() {
    let mut aws = Aws::lagging(0);
    aws.account().ensure_table("t", "pk", "sk");
    for number in 10..25 {
        let item =
            json!({ "pk": { "S": "p" }, "sk": { "S": number.to_string() }, "text": { "S": "x".repeat(100_000) } });
        aws.json("DynamoDB_20120810.PutItem", &json!({ "TableName": "t", "Item": item }));
    }
    let mut query = json!({
        "TableName": "t", "KeyConditionExpression": "pk = :p", "ExpressionAttributeValues": { ":p": { "S": "p" } },
    });
    let first = aws.json("DynamoDB_20120810.Query", &query);
    query["ExclusiveStartKey"] = first["LastEvaluatedKey"].clone();
    let second = aws.json("DynamoDB_20120810.Query", &query);
    assert_eq!([&first["Count"], &second["Count"]], [11, 4]);
    assert!(second.get("LastEvaluatedKey").is_none());
}

#[test]
fn what_earlier_versions_stored_is_written_back_unchanged() {
    let value = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    for stored in [
        include_str!("../../../../tests/stored/format-1.json"),
        include_str!("../../../../tests/stored/format-1-batch.json"),
    ] {
        assert_eq!(value(&Account::from_json(stored.as_bytes()).unwrap().to_json()), value(stored));
    }
}
