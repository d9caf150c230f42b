//! What can be told from a template without evaluating it: its version, its outputs, and what depends on which parameter.

use std::collections::BTreeSet;

use saphyr_parser::Parser;
use serde_json::Value;

use super::Policy;
use crate::error::{Error, Result};

const MOST_LINES_MOVED: usize = 1000;

pub struct Outline(Value);

/// Every name that an expression could refer to, whichever function it uses.
fn words(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => {
            found.extend(text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').map(str::to_owned))
        }
        Value::Array(items) => items.iter().for_each(|item| words(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| words(field, found)),
        _ => {}
    }
}

/// CloudFormation lets a list in brackets go on, or end, to the left of its key. YAML does not, so this moves such lines right.
fn with_brackets_indented(text: &str) -> String {
    let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
    for _ in 0..MOST_LINES_MOVED {
        let error = Parser::new_from_str(&lines.concat()).find_map(std::result::Result::err);
        let error = error
            .filter(|error| matches!(error.info(), "invalid indentation" | "invalid indentation in flow construct"));
        let Some(line) = error.and_then(|error| lines.get_mut(error.marker().line().checked_sub(1)?)) else { break };
        line.insert_str(0, &" ".repeat(32));
    }
    lines.concat()
}

impl Outline {
    pub fn read(body: &str) -> Result<Self> {
        crate::request::decode_template(&with_brackets_indented(body)).map(Self).map_err(|error| {
            Error::conflict("UnreadableTemplate", format!("The stack's template cannot be read. {}", error.message))
                .hint("Deploy the template as plain JSON or YAML")
        })
    }

    pub fn version(&self) -> Option<String> {
        self.0["Metadata"]["Version"].as_str().map(|text| crate::text::shortened(text, 60))
    }

    pub fn has_transform(&self, name: &str) -> bool {
        self.0["Transform"].to_string().contains(name)
    }

    pub fn declares_output(&self, name: &str) -> bool {
        self.0["Outputs"].get(name).is_some()
    }

    /// The parameters that decide whether there is such an output.
    pub fn behind_output(&self, name: &str) -> BTreeSet<String> {
        let mut names = self.names_in(&self.0["Outputs"][name]["Condition"]);
        names.retain(|name| self.0["Parameters"].get(name).is_some());
        names
    }

    /// The outputs that show this resource or parameter, or that share the condition of a resource that is removed.
    pub fn outputs_tied_to(&self, name: &str, is_removed: bool) -> Vec<&String> {
        let condition = self.resource(name)["Condition"].as_str().filter(|_| is_removed);
        let is_tied = |output: &Value| {
            let mut found = BTreeSet::new();
            words(&output["Value"], &mut found);
            found.contains(name) || condition.is_some_and(|condition| output["Condition"] == condition)
        };
        let tied = self.0["Outputs"].as_object().into_iter().flatten().filter(|(_, output)| is_tied(output));
        tied.map(|(name, _)| name).collect()
    }

    pub(super) fn resource(&self, name: &str) -> &Value {
        &self.0["Resources"][name]
    }

    /// What becomes of a resource that is removed, or else replaced.
    pub fn policy(&self, name: &str, is_removed: bool) -> Policy {
        let resource = self.resource(name);
        let is_database = matches!(resource["Type"].as_str(), Some("AWS::RDS::DBCluster" | "AWS::RDS::DBInstance"));
        match &resource[if is_removed { "DeletionPolicy" } else { "UpdateReplacePolicy" }] {
            Value::Null if is_removed && is_database && !self.is_in_cluster(name) => Policy::Snapshot,
            declared => declared.as_str().and_then(|text| text.parse().ok()).unwrap_or(Policy::Delete),
        }
    }

    pub fn is_in_cluster(&self, name: &str) -> bool {
        let resource = self.resource(name);
        resource["Type"] == "AWS::RDS::DBInstance" && !resource["Properties"]["DBClusterIdentifier"].is_null()
    }

    /// The logical id, parameter or id that a property simply refers to.
    pub fn reference(&self, resource: &str, property: &str) -> Option<&str> {
        let value = &self.0["Resources"][resource]["Properties"][property];
        value.as_str().or(value["Ref"].as_str())
    }

    /// Every name that an expression may refer to, itself or through conditions.
    pub(super) fn names_in(&self, expression: &Value) -> BTreeSet<String> {
        let (mut found, mut followed) = (BTreeSet::new(), BTreeSet::new());
        words(expression, &mut found);
        while let Some(name) =
            found.iter().find(|name| self.0["Conditions"].get(name).is_some() && !followed.contains(*name)).cloned()
        {
            words(&self.0["Conditions"][&name], &mut found);
            followed.insert(name);
        }
        found
    }
}
