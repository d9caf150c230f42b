//! The Resource Groups Tagging API.

use serde_json::{Value, json};
use stepback_sandbox::sample::*;

use crate::aws::Aws;

fn get(aws: &mut Aws, body: Value) -> Value {
    aws.json("ResourceGroupsTaggingAPI_20170126.GetResources", &body)
}

#[test]
fn keys_match_to_the_letter_pages_end_with_an_empty_token_and_the_terminated_stay() {
    let mut aws = Aws::lagging(0);
    for id in [API, STANDBY] {
        aws.all().tags_mut(id).unwrap().insert("ExpiresBy".into(), "never".into());
    }
    aws.all().instances.get_mut(STANDBY).unwrap().terminated = true;
    assert_eq!(get(&mut aws, json!({ "TagFilters": [{ "Key": "expiresby" }] }))["ResourceTagMappingList"], json!([]));

    let mut body = json!({ "TagFilters": [{ "Key": "ExpiresBy" }], "ResourcesPerPage": 1 });
    body["PaginationToken"] = get(&mut aws, body.clone())["PaginationToken"].take();
    let last = get(&mut aws, body);
    let arn = format!("arn:aws:ec2:{REGION}:{ACCOUNT}:instance/{STANDBY}");
    assert_eq!(json!([last["ResourceTagMappingList"][0]["ResourceARN"], last["PaginationToken"]]), json!([arn, ""]));
}

#[test]
fn parameters_out_of_range_are_refused() {
    let bodies = [
        json!({ "ResourcesPerPage": 101 }),
        json!({ "ResourcesPerPage": 0 }),
        json!({ "PaginationToken": "made up" }),
        json!({ "TagFilters": [{ "Values": ["a"] }] }),
        json!({ "TagFilters": [{ "Key": "a", "Values": vec!["a"; 21] }] }),
        json!({ "TagFilters": vec![json!({ "Key": "a" }); 51] }),
    ];
    for body in bodies {
        assert_eq!(get(&mut Aws::lagging(0), body.clone())["__type"], "InvalidParameterException", "{body}");
    }
}
