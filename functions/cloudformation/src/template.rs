//! What a template tells without being evaluated: its version, its outputs, and what depends on which parameter.

use std::collections::BTreeSet;

use saphyr_parser::Parser;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepback_model::error::{Error, Result};
use stepback_model::request::decode_template;
use stepback_model::text::shortened;

const MOST_LINES_MOVED: usize = 1000;

/// A stack's template, as JSON.
pub struct Template(Value);

/// What becomes of a resource that is removed or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
pub enum DeletionPolicy {
    Delete,
    #[strum(serialize = "Retain", serialize = "RetainExceptOnCreate")]
    Retain,
    Snapshot,
}

/// Collects every name that an expression could refer to, whichever function it uses.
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

/// CloudFormation accepts a list in brackets whose later lines are indented less than its key. YAML does not,
/// so this indents those lines.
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

impl Template {
    pub fn read(body: &str) -> Result<Self> {
        decode_template(&with_brackets_indented(body)).map(Self).map_err(|error| {
            Error::conflict("UnreadableTemplate", format!("The stack's template cannot be read. {}", error.message))
                .hint("Deploy the template as plain JSON or YAML")
        })
    }

    /// Its `Metadata.Version`.
    pub fn version(&self) -> Option<String> {
        self.0["Metadata"]["Version"].as_str().map(|text| shortened(text, 60))
    }

    pub(crate) fn has_transform(&self, name: &str) -> bool {
        self.0["Transform"].to_string().contains(name)
    }

    pub(crate) fn declares_output(&self, name: &str) -> bool {
        self.0["Outputs"].get(name).is_some()
    }

    /// The parameters that an output's condition depends on.
    pub(crate) fn behind_output(&self, name: &str) -> BTreeSet<String> {
        let mut names = self.names_in(&self.0["Outputs"][name]["Condition"]);
        names.retain(|name| self.0["Parameters"].get(name).is_some());
        names
    }

    /// The outputs that show this resource or parameter, or that share the condition of a resource that is removed.
    pub(crate) fn outputs_tied_to(&self, name: &str, is_removed: bool) -> Vec<&String> {
        let condition = self.resource(name)["Condition"].as_str().filter(|_| is_removed);
        let is_tied = |output: &Value| {
            let mut found = BTreeSet::new();
            words(&output["Value"], &mut found);
            found.contains(name) || condition.is_some_and(|condition| output["Condition"] == condition)
        };
        let tied = self.0["Outputs"].as_object().into_iter().flatten().filter(|(_, output)| is_tied(output));
        tied.map(|(name, _)| name).collect()
    }

    pub(crate) fn resource(&self, name: &str) -> &Value {
        &self.0["Resources"][name]
    }

    /// What becomes of a resource when it is removed or, without `is_removed`, when it is replaced.
    pub(crate) fn policy(&self, name: &str, is_removed: bool) -> DeletionPolicy {
        let resource = self.resource(name);
        let is_database = matches!(resource["Type"].as_str(), Some("AWS::RDS::DBCluster" | "AWS::RDS::DBInstance"));
        match &resource[if is_removed { "DeletionPolicy" } else { "UpdateReplacePolicy" }] {
            Value::Null if is_removed && is_database && !self.is_in_cluster(name) => DeletionPolicy::Snapshot,
            declared => declared.as_str().and_then(|text| text.parse().ok()).unwrap_or(DeletionPolicy::Delete),
        }
    }

    /// Whether the resource is a database instance that keeps its data in a cluster.
    pub(crate) fn is_in_cluster(&self, name: &str) -> bool {
        let resource = self.resource(name);
        resource["Type"] == "AWS::RDS::DBInstance" && !resource["Properties"]["DBClusterIdentifier"].is_null()
    }

    /// A property's value if that is plain text, or the name that it refers to with `Ref`.
    pub(crate) fn reference(&self, resource: &str, property: &str) -> Option<&str> {
        let value = &self.0["Resources"][resource]["Properties"][property];
        value.as_str().or(value["Ref"].as_str())
    }

    /// Every name that an expression may refer to, directly or through conditions.
    pub(crate) fn names_in(&self, expression: &Value) -> BTreeSet<String> {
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
