//! Smithy's RPC v2 CBOR, to and from the JSON values that the rest of the sandbox works with.

use ciborium::Value as Cbor;
use serde_json::{Value, json};

const EPOCH_SECONDS_TAG: u64 = 1;

/// Times become seconds since the epoch, and nulls are left out.
pub fn decode(bytes: &[u8]) -> Option<Value> {
    if bytes.is_empty() { Some(json!({})) } else { from_cbor(ciborium::from_reader(bytes).ok()?) }
}

fn from_cbor(value: Cbor) -> Option<Value> {
    match value {
        Cbor::Text(text) => Some(json!(text)),
        Cbor::Bool(flag) => Some(json!(flag)),
        Cbor::Float(number) => Some(json!(number)),
        Cbor::Integer(number) => i64::try_from(number).ok().map(Value::from),
        Cbor::Tag(EPOCH_SECONDS_TAG, seconds) => from_cbor(*seconds),
        Cbor::Array(items) => items.into_iter().map(from_cbor).collect(),
        Cbor::Map(fields) => (fields.into_iter().filter(|(_, field)| !field.is_null()))
            .map(|(name, field)| Some((name.into_text().ok()?, from_cbor(field)?)))
            .collect(),
        _ => None,
    }
}

/// A field whose name ends in `Timestamp` is a time, and nulls are left out.
pub fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    drop(ciborium::into_writer(&to_cbor("", value), &mut bytes));
    bytes
}

fn to_cbor(name: &str, value: &Value) -> Cbor {
    match value {
        Value::Null => Cbor::Null,
        Value::Bool(flag) => Cbor::Bool(*flag),
        Value::String(text) => Cbor::Text(text.clone()),
        Value::Number(_) if name.ends_with("Timestamp") => Cbor::Tag(EPOCH_SECONDS_TAG, Box::new(to_cbor("", value))),
        Value::Number(number) => number.as_i64().map_or(Cbor::Float(number.as_f64().unwrap_or_default()), Cbor::from),
        Value::Array(items) => Cbor::Array(items.iter().map(|item| to_cbor("", item)).collect()),
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(_, field)| !field.is_null());
            Cbor::Map(fields.map(|(name, field)| (Cbor::Text(name.clone()), to_cbor(name, field))).collect())
        }
    }
}
