//! Evaluates an IAM policy. What it does not understand allows nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

/// Who makes a call.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub role: String,
    /// Tells apart those who use one role.
    pub session: String,
    /// An IAM policy. Without one, everything is allowed.
    pub policy: Option<Arc<Value>>,
}

/// One action on one resource, with the condition keys that AWS gives for it.
#[derive(Clone, Debug)]
pub struct Access {
    pub action: String,
    pub resource: String,
    keys: BTreeMap<String, Vec<String>>,
}

impl Access {
    pub fn new(action: impl Into<String>, resource: impl Into<String>) -> Self {
        Self { action: action.into(), resource: resource.into(), keys: BTreeMap::new() }
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.keys.entry(key.to_lowercase()).or_default().push(value.to_owned());
        self
    }
}

/// Whether `text` matches `pattern`, in which `*` stands for any text.
pub fn is_like(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

fn texts(value: &Value) -> Vec<&str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str).collect()
}

pub fn allows(policy: &Value, access: &Access) -> bool {
    let effects: Vec<&Value> = (policy["Statement"].as_array().into_iter().flatten())
        .filter(|statement| applies(statement, access))
        .map(|statement| &statement["Effect"])
        .collect();
    !effects.is_empty() && effects.iter().all(|effect| *effect == "Allow")
}

fn applies(statement: &Value, access: &Access) -> bool {
    let names = |field: &str, text: &str| texts(&statement[field]).iter().any(|pattern| is_like(pattern, text));
    let mut conditions = statement["Condition"].as_object().into_iter().flatten();
    names("Action", &access.action)
        && names("Resource", &access.resource)
        && conditions.all(|(operator, tests)| {
            tests.as_object().is_some_and(|tests| {
                tests.iter().all(|(key, wanted)| holds(operator, access.keys.get(&key.to_lowercase()), &texts(wanted)))
            })
        })
}

fn holds(operator: &str, actual: Option<&Vec<String>>, wanted: &[&str]) -> bool {
    let mut values = actual.into_iter().flatten();
    let is_wanted_like = |value: &String| wanted.iter().any(|pattern| is_like(pattern, value));
    match operator {
        "Null" => wanted == [if actual.is_none() { "true" } else { "false" }],
        "StringLike" | "ArnLike" | "ArnEquals" | "ForAnyValue:StringLike" => values.any(is_wanted_like),
        "ForAllValues:StringLike" => values.all(is_wanted_like),
        "StringNotEquals" => !values.any(|value| wanted.contains(&value.as_str())),
        "StringNotLike" | "ArnNotLike" => !values.any(is_wanted_like),
        "StringEquals" | "ForAnyValue:StringEquals" => values.any(|value| wanted.contains(&value.as_str())),
        "ForAllValues:StringEquals" => values.all(|value| wanted.contains(&value.as_str())),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_star_stands_for_any_text_and_its_neighbours_do_not_overlap() {
        assert!(is_like("a*c*e", "abcde") && is_like("*", "") && is_like("arn:*/*", "arn:x/y"));
        assert!(!is_like("ab*ba", "aba") && !is_like("a*c*e", "abde") && !is_like("a", "ab"));
    }

    #[test]
    fn action_resource_and_every_condition_must_match() {
        let policy = |condition| json!({ "Statement": [{ "Effect": "Allow", "Action": ["s:Do"], "Resource": "r/*", "Condition": condition }] });
        let tagged = Access::new("s:Do", "r/1").with("tag", "x");
        assert!(allows(&policy(json!({ "Null": { "tag": "false", "other": "true" } })), &tagged));
        assert!(!allows(&policy(json!({ "Null": { "tag": "true" } })), &tagged));
        assert!(!allows(
            &policy(json!({ "ForAllValues:StringEquals": { "tag": ["x"] } })),
            &tagged.clone().with("tag", "y")
        ));
        assert!(!allows(&policy(json!({ "Unheard": { "tag": "x" } })), &tagged));
        assert!(!allows(&policy(json!({})), &Access::new("s:Do", "other/1")));
        assert!(!allows(&policy(json!({})), &Access::new("s:Other", "r/1")));
    }
}
