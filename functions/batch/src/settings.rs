//! An environment's settings as JSON, and how two values of a setting are compared.

use serde_json::{Map, Value};

/// Settings by the names that Batch's API gives them.
pub type Settings = Map<String, Value>;

/// The only setting that the API keeps beside `computeResources`, rather than in it.
pub const UPDATE_POLICY: &str = "updatePolicy";

/// A setting as a text that is the same for values that mean the same.
///
/// An empty setting has no text, and neither has a zero that Batch uses for "not set".
pub fn setting_text(name: &str, value: Option<&Value>) -> Option<String> {
    let is_unset = |value: &Value| match name {
        "bidPercentage" => *value == 0,
        "scalingPolicy" => value["minScaleDownDelayMinutes"] == 0,
        _ => false,
    };
    let mut value = value.map(without_empties).filter(|value| !value.is_null() && !is_unset(value))?;
    value.sort_all_objects();
    // The order of subnets and groups means nothing. That of other lists, such as instance types, may be a preference.
    if let (Some(ids), "subnets" | "securityGroupIds") = (value.as_array_mut(), name) {
        ids.sort_by_key(ToString::to_string);
    }
    Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// `value` without its empty texts, lists and objects, at any depth. It is null if nothing is left.
pub fn without_empties(value: &Value) -> Value {
    let kept: Value = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), without_empties(value)))
            .filter(|(_, value)| !value.is_null())
            .collect(),
        Value::Array(items) => items.iter().map(without_empties).filter(|item| !item.is_null()).collect(),
        other => other.clone(),
    };
    let is_empty =
        kept == "" || kept.as_array().is_some_and(Vec::is_empty) || kept.as_object().is_some_and(Map::is_empty);
    if is_empty { Value::Null } else { kept }
}
