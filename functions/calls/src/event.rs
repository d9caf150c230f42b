//! What a target receives, and what becomes of its reply.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::request::{FieldType, Format};

use crate::target::Target;

/// The input travels three times in one payload of 256 KiB: in the request, in the step and in its undo.
const LONGEST_INPUT_BYTES: usize = 32 * 1024;
/// The result of a transaction has the replies of ten steps, and travels twice in one such payload.
const LONGEST_REPLY_BYTES: usize = 10 * 1024;
/// The ledger could not read a reply back that is nested much deeper.
const DEEPEST_REPLY: usize = 32;
/// Step Functions rounds a whole number that is larger.
const LARGEST_EXACT_NUMBER: f64 = 9_007_199_254_740_991.0;

/// What a function or a state machine receives.
#[derive(Serialize)]
pub struct Event<'a> {
    /// `do` or `undo`.
    pub action: &'static str,
    pub change: &'a str,
    pub step: &'a str,
    pub key: &'a str,
    pub input: &'a Input,
    pub result: Value,
}

/// Any JSON that a request hands to a target. It is kept in a form that Step Functions passes on unchanged, so that
/// the request keeps its fingerprint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Value")]
pub struct Input(pub Value);

impl From<Value> for Input {
    fn from(mut value: Value) -> Self {
        value.sort_all_objects();
        Self(without_zero_fractions(value))
    }
}

impl Default for Input {
    fn default() -> Self {
        Self(json!({}))
    }
}

fn without_zero_fractions(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_zero_fractions).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, own)| (name, without_zero_fractions(own))).collect(),
        other => match other.as_f64() {
            Some(number) if number.fract() == 0.0 && number.abs() <= LARGEST_EXACT_NUMBER => json!(number as i64),
            _ => other,
        },
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
}

fn depth(value: &Value) -> usize {
    children(value).map(|child| 1 + depth(child)).max().unwrap_or(0)
}

fn inexact_number(value: &Value) -> Option<&Value> {
    let is_inexact = value.as_f64().is_some_and(|number| number.abs() > LARGEST_EXACT_NUMBER);
    if is_inexact { Some(value) } else { children(value).find_map(inexact_number) }
}

impl FieldType for Input {
    fn format() -> Format<Self> {
        let schema = json!({ "type": ["object", "array", "string", "number", "boolean"] });
        Format::new(schema, |fields, name, value| {
            let (path, size) = (fields.path(name), value.to_string().len());
            if size > LONGEST_INPUT_BYTES {
                let message = format!("`{path}` has {size} bytes; the limit is 32 KiB");
                fields.problem(message, "Put the data in S3, and pass its key");
            } else if let Some(number) = inexact_number(value) {
                let message = format!("`{path}` has the number {number}, which Step Functions would round");
                fields.problem(message, "Write it as text, in quotes");
            } else {
                return Some(value.clone().into());
            }
            None
        })
    }
}

/// A reply that is no JSON counts as text.
pub fn read_reply(bytes: &[u8]) -> Value {
    match serde_json::from_slice(bytes) {
        Ok(reply) => reply,
        Err(_) if bytes.is_empty() => Value::Null,
        Err(_) => String::from_utf8_lossy(bytes).into(),
    }
}

/// The step's outputs. A reply that is no object becomes the output `value`.
pub fn outputs_of(target: &Target, reply: &Value) -> Result<Value> {
    let size = reply.to_string().len();
    let excess = match reply {
        _ if size > LONGEST_REPLY_BYTES => format!("has {size} bytes, and the limit is 10 KiB"),
        _ if depth(reply) > DEEPEST_REPLY => format!("is nested more than {DEEPEST_REPLY} levels deep"),
        Value::Null => return Ok(json!({})),
        Value::Object(_) => return Ok(reply.clone()),
        _ => return Ok(json!({ "value": reply })),
    };
    let error = Error::new(Kind::Failed, "ReplyTooLarge", format!("The {target} has run, but its reply {excess}"));
    Err(error.hint("Have it put the data in S3, and reply with the key"))
}
