//! What can be told from a template without evaluating it: its version, its outputs, and what depends on which parameter.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::error::{Error, Result};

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

impl Outline {
    pub fn read(body: &str) -> Result<Self> {
        crate::request::decode_template(body).map(Self).map_err(|error| {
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
        self.behind(&self.0["Outputs"][name]["Condition"])
    }

    /// The parameters that decide whether there is such a resource.
    pub fn behind_existence(&self, resource: &str) -> BTreeSet<String> {
        self.behind(&self.0["Resources"][resource]["Condition"])
    }

    /// The parameters that have any say in it.
    pub fn behind_definition(&self, resource: &str) -> BTreeSet<String> {
        self.behind(&self.0["Resources"][resource])
    }

    /// The logical id, parameter or id that a property simply refers to.
    pub fn reference(&self, resource: &str, property: &str) -> Option<&str> {
        let value = &self.0["Resources"][resource]["Properties"][property];
        value.as_str().or(value["Ref"].as_str())
    }

    fn behind(&self, expression: &Value) -> BTreeSet<String> {
        let (mut found, mut followed) = (BTreeSet::new(), BTreeSet::new());
        words(expression, &mut found);
        while let Some(name) =
            found.iter().find(|name| self.0["Conditions"].get(name).is_some() && !followed.contains(*name)).cloned()
        {
            words(&self.0["Conditions"][&name], &mut found);
            followed.insert(name);
        }
        found.retain(|name| self.0["Parameters"].get(name).is_some());
        found
    }
}
