//! A template, checked for its form and for anything that is not simulated.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::yaml;

const SECTIONS: &str =
    "AWSTemplateFormatVersion Description Metadata Transform Parameters Mappings Conditions Resources Outputs";
const FUNCTIONS: &str = "GetAtt If Equals Not And Or Sub Join Select Split GetAZs ImportValue FindInMap";
/// For each section, what its entries may have, what they must have, and how many there may be.
const ENTRIES: [(&str, &str, &str, usize); 3] = [
    ("Parameters", "Type Default NoEcho Description AllowedValues ConstraintDescription", "Type", 200),
    ("Resources", "Type Properties Condition DependsOn Metadata DeletionPolicy UpdateReplacePolicy", "Type", 500),
    ("Outputs", "Value Description Condition Export", "Value", 200),
];
const IAM_NAMES: [&str; 5] = ["RoleName", "UserName", "GroupName", "ManagedPolicyName", "InstanceProfileName"];
const LONGEST_PARAMETER_BYTES: usize = 4096;

/// It is stored as its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Template {
    body: String,
    document: Value,
}

impl From<Template> for String {
    fn from(template: Template) -> Self {
        template.body
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(body: String) -> Result<Self, String> {
        let document = if body.trim_start().starts_with('{') {
            serde_json::from_str(&body).map_err(|error| format!("JSON not well-formed. ({error})"))
        } else {
            yaml::parse(&body)
        };
        let checked = document.map(|document| Self { body, document }).and_then(|own| own.check().map(|()| own));
        checked.map_err(|problem| format!("Template format error: {problem}"))
    }
}

/// What a change set has for a value that only its execution can tell.
pub const UNKNOWN: &str = "{{changeSet:KNOWN_AFTER_APPLY}}";

pub fn text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(format!("Template error: expected a string, and found {value}")),
    }
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A list's items, or else the one value.
pub fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn among(name: &str, known: &str, what: &str) -> Result<(), String> {
    let is_known = known.split(' ').any(|word| word == name);
    is_known.then_some(()).ok_or_else(|| format!("The sandbox does not simulate the {what}{name}."))
}

fn check_functions(value: &Value) -> Result<(), String> {
    value.as_array().into_iter().flatten().try_for_each(check_functions)?;
    fields(value).try_for_each(|(name, inner)| {
        name.strip_prefix("Fn::").map_or(Ok(()), |name| among(name, FUNCTIONS, "function Fn::"))?;
        check_functions(inner)
    })
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> Option<String> {
    Some(names.map(String::as_str).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
}

impl Template {
    pub fn body(&self) -> &str {
        &self.body
    }

    /// The template as JSON, with short tags such as `!Ref` written out.
    pub fn document(&self) -> &Value {
        &self.document
    }

    pub(crate) fn section(&self, name: &str) -> impl Iterator<Item = (&String, &Value)> + use<'_> {
        fields(&self.document[name])
    }

    fn check(&self) -> Result<(), String> {
        fields(&self.document).try_for_each(|(name, _)| among(name, SECTIONS, "section "))?;
        if self.section("Resources").next().is_none() {
            return Err("At least one Resources member must be defined.".into());
        }
        for (section, known, needed, most) in ENTRIES {
            for (index, (name, entry)) in self.section(section).enumerate() {
                fields(entry).try_for_each(|(field, _)| among(field, known, "attribute "))?;
                if index >= most {
                    return Err(format!("The number of {section} is greater than the maximum allowed, {most}"));
                } else if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                    return Err(format!("The name {name} in {section} is non alphanumeric."));
                } else if entry[needed].is_null() {
                    return Err(format!("[/{section}/{name}] Every {section} object must contain a {needed} member."));
                }
            }
        }
        for (_, parameter) in self.section("Parameters") {
            let r#type = text(&parameter["Type"])?;
            if !r#type.trim_start_matches("List<").starts_with("AWS::") {
                among(&r#type, "String Number CommaDelimitedList List<Number>", "parameter type ")?;
            }
        }
        for (_, resource) in self.section("Resources") {
            let mut policies = ["DeletionPolicy", "UpdateReplacePolicy"].iter().filter_map(|name| resource.get(name));
            policies.try_for_each(|policy| among(&text(policy)?, "Delete Retain Snapshot", "policy "))?;
        }
        ["Conditions", "Resources", "Outputs"].iter().try_for_each(|section| check_functions(&self.document[section]))
    }

    pub(crate) fn with_resource(&self, name: &str, r#type: &str) -> Self {
        let mut document = self.document.clone();
        document["Resources"][name] = serde_json::json!({ "Type": r#type });
        Self { body: document.to_string(), document }
    }

    pub(crate) fn type_of(&self, parameter: &str) -> &str {
        self.document["Parameters"][parameter]["Type"].as_str().unwrap_or_default()
    }

    pub(crate) fn transforms(&self) -> &[Value] {
        one_or_many(&self.document["Transform"])
    }

    pub(crate) fn is_secret(&self, parameter: &str) -> bool {
        text(&self.document["Parameters"][parameter]["NoEcho"]).is_ok_and(|flag| flag == "true")
    }

    pub(crate) fn iam_capability(&self) -> Option<&'static str> {
        let is_iam = |resource: &&Value| resource["Type"].as_str().is_some_and(|kind| kind.starts_with("AWS::IAM::"));
        let is_named = |resource: &Value| IAM_NAMES.iter().any(|name| resource["Properties"].get(name).is_some());
        let any_is_named =
            self.section("Resources").map(|(_, resource)| resource).filter(is_iam).map(is_named).max()?;
        Some(if any_is_named { "CAPABILITY_NAMED_IAM" } else { "CAPABILITY_IAM" })
    }

    pub(crate) fn check_capabilities(&self, given: &BTreeSet<String>) -> Result<(), String> {
        let lacking =
            self.iam_capability().filter(|own| !given.contains(*own) && !given.contains("CAPABILITY_NAMED_IAM"));
        lacking.map_or(Ok(()), |capability| Err(format!("Requires capabilities : [{capability}]")))
    }

    /// The given parameters, and the defaults of the others.
    pub(crate) fn parameters(&self, mut given: BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
        if let Some(names) = listed(given.keys().filter(|name| self.document["Parameters"].get(name).is_none())) {
            return Err(format!("Parameters: [{names}] do not exist in the template"));
        }
        for (name, declared) in self.section("Parameters") {
            if let (None, Ok(default)) = (given.get(name), text(&declared["Default"])) {
                given.insert(name.clone(), default);
            }
            let Some(value) = given.get(name).filter(|value| !value.contains(UNKNOWN)) else { continue };
            let allowed = one_or_many(&declared["AllowedValues"]);
            if !allowed.is_empty() && !allowed.iter().any(|one| text(one).as_ref() == Ok(value)) {
                return Err(format!("Parameter '{name}' must be one of AllowedValues"));
            } else if declared["Type"] == "Number" && value.parse::<f64>().is_err() {
                return Err(format!("Parameter '{name}' must be a number."));
            } else if value.len() > LONGEST_PARAMETER_BYTES {
                return Err(format!("Parameter '{name}' is longer than {LONGEST_PARAMETER_BYTES} bytes."));
            }
        }
        match listed(self.section("Parameters").map(|(name, _)| name).filter(|name| !given.contains_key(*name))) {
            Some(names) => Err(format!("Parameters: [{names}] must have values")),
            None => Ok(given),
        }
    }
}
