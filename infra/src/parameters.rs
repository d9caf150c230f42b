//! The template's parameters, and the conditions that follow from them.

use serde_json::{Value, json};
use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::request::Workflow;
use stepback_model::tags::ManagedTags;

use crate::cfn::{Template, pascal, reference};
use crate::policy::arn_lists;

/// Short enough for the longest names that are built on it: a bucket's and a function's.
const PREFIX_PATTERN: &str = "[a-z]([a-z0-9-]{0,18}[a-z0-9])?";

const RETENTIONS: [u32; 16] = [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 731, 1827, 3653];

/// Accepts what `PREFIX_PATTERN` does.
pub fn parse_prefix(text: &str) -> Result<String, String> {
    let is_plain = text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    if is_plain && text.len() <= 20 && text.starts_with(char::is_alphabetic) && !text.ends_with('-') {
        Ok(text.to_owned())
    } else {
        Err("use 1 to 20 lower-case letters, digits and inner hyphens, beginning with a letter".into())
    }
}

/// The parameter that enables a workflow.
pub fn switch_of(workflow: Workflow) -> String {
    format!("Enable{}", pascal(workflow))
}

pub fn condition_of(workflow: Workflow) -> String {
    format!("{}Enabled", pascal(workflow))
}

pub fn add(template: &mut Template) {
    let lists = arn_lists(stepback_statemachines::functions().map(|function| &function.spec));
    let mut text = |name: &str, description: &str, more: Value| {
        let mut parameter = json!({ "Type": "String", "Description": description });
        more.as_object().into_iter().flatten().for_each(|(field, value)| parameter[field] = value.clone());
        template.parameters.insert(name.to_owned(), parameter);
    };
    text(
        "Prefix",
        "Begins every name. The ledger is the table <Prefix>-ledger.",
        json!({ "Default": DEFAULT_PREFIX, "AllowedPattern": PREFIX_PATTERN }),
    );
    text("ArtifactBucket", "A bucket in this region that holds the artifacts.", json!({ "MinLength": 3 }));
    text(
        "ArtifactPrefix",
        "Their folder in it, without a final slash. It must change when they do.",
        json!({ "MinLength": 1 }),
    );
    text(
        "Architecture",
        "The functions' processor.",
        json!({ "Default": "arm64", "AllowedValues": ["arm64", "x86_64"] }),
    );
    text(
        "MemorySize",
        "Megabytes for each function. With fewer than 512 it would start slowly.",
        json!({ "Type": "Number", "Default": 512, "MinValue": 512, "MaxValue": 10240 }),
    );
    text("PermissionsBoundary", "The ARN of a policy that bounds every role.", json!({ "Default": "" }));
    text(
        "LogRetentionDays",
        "How long the functions' logs are kept.",
        json!({ "Type": "Number", "Default": 90, "AllowedValues": RETENTIONS }),
    );
    text(
        "NotificationEmail",
        "An address that hears of stuck changes, and of plans that wait for approval.",
        json!({ "Default": "" }),
    );
    text(
        "ManagedTags",
        "More tags by which other tools claim a resource: Key=value or Key, with commas between.",
        json!({ "Default": ManagedTags::DEFAULT }),
    );
    let names: Vec<String> = Workflow::ALL.iter().map(ToString::to_string).collect();
    text(
        "ApprovalWorkflows",
        "Workflows that always wait for approval, with commas between.",
        json!({ "Default": "", "AllowedPattern": format!("( *({}) *(,|$))*", names.join("|")) }),
    );
    text(
        "JanitorRequest",
        "The janitor's request, in JSON. It deletes only with \"mode\": \"delete\".",
        json!({ "Default": r#"{"mode": "report"}"#, "MinLength": 2 }),
    );
    // A `rate()` would fire as soon as the schedule exists, while the stack is still being created.
    text(
        "JanitorSchedule",
        "When the janitor runs, in UTC.",
        json!({ "Default": "cron(0 3,15 * * ? *)", "MinLength": 1 }),
    );
    for workflow in Workflow::ALL {
        let description = format!("Whether {workflow} is installed, with its roles.");
        text(&switch_of(*workflow), &description, json!({ "Default": "true", "AllowedValues": ["true", "false"] }));
    }
    for list in &lists {
        text(list.parameter, &format!("ARNs of {}, with commas between.", list.what), json!({ "Default": "" }));
    }

    for workflow in Workflow::ALL {
        template
            .conditions
            .insert(condition_of(*workflow), json!({ "Fn::Equals": [reference(&switch_of(*workflow)), "true"] }));
    }
    let optional =
        ["PermissionsBoundary", "NotificationEmail"].into_iter().chain(lists.iter().map(|list| list.parameter));
    for name in optional {
        template
            .conditions
            .insert(format!("Has{name}"), json!({ "Fn::Not": [{ "Fn::Equals": [reference(name), ""] }] }));
    }
    for list in &lists {
        let value = json!({ "Fn::If": [format!("Has{}", list.parameter), reference(list.parameter), "none"] });
        template.output(list.parameter, &format!("The ARNs of {}", list.what), value);
    }
}
