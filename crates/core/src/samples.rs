//! Made-up outputs, with which a transaction checks its steps before any has run.

use serde_json::{Map, Value, json};

/// Makes up values of the right shape for the outputs of one step.
pub struct Samples<'a> {
    /// The step's fields as they were written. They may hold placeholders, and so cannot be parsed yet.
    pub fields: &'a Map<String, Value>,
    /// The output that a later step asks for, such as `["subnets", "web"]`.
    pub path: &'a [String],
    /// Differs for each placeholder, so that two of them never look like the same resource.
    pub number: usize,
}

impl Samples<'_> {
    /// Stands for a value that may be any text. A later step is not faulted for it.
    pub const ANYTHING: &'static str = "anything";

    /// An id such as EC2 gives, which begins with `prefix` and a hyphen.
    pub fn id(&self, prefix: &str) -> Value {
        json!(format!("{prefix}-{:017x}", self.number))
    }

    pub fn ip(&self) -> Value {
        json!(format!("192.0.2.{}", self.number % 250))
    }

    pub fn name(&self, stem: &str) -> Value {
        json!(format!("{stem}{}", self.number))
    }

    /// A map whose keys show only when the step has run. It has whichever key is asked for.
    pub fn map(&self, value: Value) -> Value {
        self.path.get(1).map(|key| (key.clone(), value)).into_iter().collect()
    }

    /// A list whose length shows only when the step has run. It has whichever position is asked for.
    pub fn list(&self, value: Value) -> Value {
        if self.path.len() > 1 { self.map(value) } else { json!([value]) }
    }

    /// A map with a key for each name that the step lists under `field`, as a text or as an object's `name`.
    pub fn map_of_listed(&self, field: &str, value: Value) -> Value {
        let entries = self.fields.get(field).map(stepback_model::request::entries).unwrap_or_default();
        let texts = entries.iter().filter_map(|entry| entry.as_str().or(entry["name"].as_str()));
        texts.flat_map(|text| text.split(',')).map(|name| (name.trim(), value.clone())).collect()
    }
}
