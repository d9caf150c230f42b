//! Change sets that were recorded on AWS, read through the SDK.

use serde_json::Value;
use stepback_cloudformation::read::stack as describe_stack;
use stepback_cloudformation::{DeletionPolicy, Described, Preview, ResourceAction, describe_change_set};

use super::read;
use crate::recorded::answered;

/// A reply as boto3 parsed it, back in the form in which it was sent.
fn xml(name: &str, value: &Value) -> String {
    let content = match value {
        _ if name == "ResponseMetadata" => return String::new(),
        Value::Object(_) if name.ends_with("Context") => return xml(name, &value.to_string().into()),
        Value::Object(fields) => fields.iter().map(|(name, field)| xml(name, field)).collect(),
        Value::Array(items) => items.iter().map(|item| xml("member", item)).collect(),
        Value::String(text) if text == "datetime" => "2025-08-05T14:25:30.000Z".to_owned(),
        Value::String(text) => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        other => other.to_string(),
    };
    format!("<{name}>{content}</{name}>")
}

fn reply(call: &str, result: Value) -> (u16, String) {
    (200, xml(&format!("{call}Response"), &Value::from_iter([(format!("{call}Result"), result)])))
}

/// The recorded replies whose names start so.
fn replies(file: &str, start: &str) -> Vec<Value> {
    let whole: Value = serde_json::from_str(&read(&format!("change-sets/{file}.json"))).unwrap();
    let content = whole.as_object().unwrap().values().next().unwrap()["recorded-content"].as_object().unwrap();
    let found: Vec<Value> =
        content.iter().filter(|(name, _)| name.starts_with(start)).map(|(_, own)| own.clone()).collect();
    assert!(!found.is_empty(), "{file} has no {start}");
    found
}

fn described(recorded: Value) -> Described {
    let answer = reply("DescribeChangeSet", recorded);
    answered(
        move |_| answer.clone(),
        async |cx| describe_change_set(cx, &"stack".into(), "set").await.unwrap().unwrap(),
    )
}

#[test]
#[ignore = "needs the recordings"]
fn each_change_set_is_read_with_or_without_property_values() {
    use ResourceAction::*;
    let deleted = Some(DeletionPolicy::Delete);
    let cases: [(&str, &[_]); 4] = [
        ("add-by-parameter", &[("SSMParameter2", Add, None, "")]),
        ("remove-by-condition", &[("SNSTopic", Remove, deleted, ""), ("TopicPlaceholder", Add, None, "")]),
        ("replace-by-parameter", &[("Foo", Replace, deleted, "TopicName"), ("Parameter", Modify, None, "Value")]),
        ("ssm-parameter-changed", &[("DerivedParameter", Modify, None, "Value")]),
    ];
    for (file, expected) in cases {
        for recorded in replies(file, "describe-change-set") {
            let preview = described(recorded).preview;
            assert_eq!(preview.changes().len(), expected.len(), "{file}");
            for (change, (path, action, policy, properties)) in preview.changes().iter().zip(expected) {
                let changed = String::from_iter(change.properties.clone());
                assert_eq!(
                    (&*change.path, change.action, change.policy, &*changed),
                    (*path, *action, *policy, *properties)
                );
                assert_eq!(change.physical_id.is_some(), *action != Add, "{path}");
            }
        }
    }
    assert_eq!(described(replies("no-changes", "describe").remove(0)).preview, Preview::Nothing);
}

#[test]
#[ignore = "needs the recordings"]
fn a_newer_ssm_value_shows_between_the_stack_and_the_change_set() {
    let of_stack = |name: &str| {
        let answer = reply("DescribeStacks", serde_json::json!({ "Stacks": replies("ssm-parameter-changed", name) }));
        answered(move |_| answer.clone(), async |cx| describe_stack(cx, &"stack".into()).await.unwrap().unwrap())
    };
    let (before, after) = (of_stack("post-create-1"), of_stack("post-create-2"));
    assert_eq!(
        (&*before.resolved["InputValue"], &*after.resolved["InputValue"]),
        ("<parameter-value-1>", "<parameter-value-2>")
    );
    assert_eq!(before.parameters, after.parameters);
    for recorded in replies("ssm-parameter-changed", "describe-change-set") {
        assert_eq!(described(recorded).resolved[""], after.resolved);
    }
}
