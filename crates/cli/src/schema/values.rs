//! The kinds of value in a request, in every form that the parser reads. A keyword such as `pattern`
//! or `items` binds only values of its own type, so one schema covers all the forms.

use serde_json::{Map, Value, json};

const LONGEST_LIST: usize = 32;
pub const DURATION: &str = r"(\s*[0-9]+\s*[dhmsDHMS])+";
pub const IPV4: &str = r"[0-9]{1,3}(\.[0-9]{1,3}){3}";

/// `base` with the keywords of `more`.
pub fn with(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more);
    }
    base
}

fn or_type(mut schema: Value, name: &str) -> Value {
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.push(name.into());
    }
    schema
}

/// Spaces round a value do not count.
fn whole(pattern: &str) -> String {
    format!(r"^\s*({pattern})\s*$")
}

/// JSON Schema's patterns have no flag for that.
fn in_any_case(words: &[&str]) -> String {
    let either = |character: char| match character {
        '-' | '_' => "[-_]".to_owned(),
        _ if character.is_alphabetic() => format!("[{}{}]", character.to_lowercase(), character.to_uppercase()),
        _ => character.to_string(),
    };
    words.iter().map(|word| word.chars().map(either).collect::<String>()).collect::<Vec<_>>().join("|")
}

pub fn matching(pattern: &str) -> Value {
    json!({ "type": ["string"], "pattern": whole(pattern) })
}

/// An editor takes `name: 2024` for a number, and the parser for text.
pub fn text() -> Value {
    json!({ "type": ["string", "number", "boolean"] })
}

pub fn text_matching(pattern: &str) -> Value {
    with(matching(pattern), text())
}

pub fn name() -> Value {
    with(text(), json!({ "minLength": 1, "maxLength": 128 }))
}

pub fn word(words: &[&str]) -> Value {
    json!({ "type": ["string"], "anyOf": [{ "enum": words }, { "pattern": whole(&in_any_case(words)) }] })
}

pub fn flag() -> Value {
    or_type(matching(&in_any_case(&["true", "false", "yes", "no", "on", "off"])), "boolean")
}

pub fn count(most: u32) -> Value {
    with(or_type(matching(r"[0-9]+(\.0)?"), "integer"), json!({ "minimum": 0, "maximum": most }))
}

pub fn duration() -> Value {
    with(matching(DURATION), json!({ "examples": ["30s", "10m", "4h", "7d"] }))
}

/// The pattern of EC2's ids, for prefixes such as `i|eni`.
pub fn id_pattern(prefixes: &str) -> String {
    format!("({prefixes})-[0-9a-fA-F]{{8}}([0-9a-fA-F]{{9}})?")
}

pub fn id(prefixes: &str) -> Value {
    matching(&id_pattern(prefixes))
}

pub fn tags() -> Value {
    json!({
        "type": ["object"],
        "maxProperties": 45,
        "propertyNames": { "minLength": 1, "maxLength": 127 },
        "additionalProperties": with(or_type(text(), "null"), json!({ "maxLength": 256 })),
    })
}

/// A list, or one item by itself.
pub fn list(item: Value) -> Value {
    with(or_type(item.clone(), "array"), json!({ "items": item, "maxItems": LONGEST_LIST }))
}

/// A list, one item, or several with commas between.
pub fn list_matching(pattern: &str) -> Value {
    with(list(matching(pattern)), json!({ "pattern": whole(&format!(r"({pattern})(\s*,\s*({pattern}))*")) }))
}

pub fn filled(list: Value) -> Value {
    with(list, json!({ "minItems": 1 }))
}

/// A set of fields, which has no others.
#[derive(Default)]
pub struct Object {
    keywords: Map<String, Value>,
    properties: Map<String, Value>,
    required: Vec<&'static str>,
}

impl Object {
    pub fn about(description: &str) -> Self {
        Self::default().keyword("description", description.into())
    }

    pub fn keyword(mut self, name: &str, value: Value) -> Self {
        self.keywords.insert(name.to_owned(), value);
        self
    }

    fn field(mut self, name: &str, schema: Value, description: &str) -> Self {
        self.properties.insert(name.to_owned(), with(json!({ "description": description }), schema));
        self
    }

    pub fn required(mut self, name: &'static str, schema: impl Into<Value>, description: &str) -> Self {
        self.required.push(name);
        self.field(name, schema.into(), description)
    }

    /// Null counts as absent.
    pub fn optional(self, name: &str, schema: impl Into<Value>, description: &str) -> Self {
        self.field(name, or_type(schema.into(), "null"), description)
    }

    /// For guards, which may be left out but not left blank.
    pub fn never_null(mut self, paths: impl Iterator<Item = &'static str>) -> Self {
        for path in paths {
            let field = match path.split_once('.') {
                Some((outer, inner)) => {
                    self.properties.get_mut(outer).and_then(|outer| outer["properties"].get_mut(inner))
                }
                None => self.properties.get_mut(path),
            };
            if let Some(Value::Array(types)) = field.and_then(|field| field.get_mut("type")) {
                types.retain(|name| name != "null");
            }
        }
        self
    }

    pub fn exactly_one_of(self, names: &[&str]) -> Self {
        let given = |name: &&str| json!({ "required": [name], "properties": { *name: { "not": { "type": "null" } } } });
        self.keyword("oneOf", names.iter().map(given).collect())
    }
}

impl From<Object> for Value {
    fn from(Object { mut keywords, properties, required }: Object) -> Self {
        keywords.extend((!required.is_empty()).then(|| ("required".to_owned(), json!(required))));
        with(keywords.into(), json!({ "type": ["object"], "properties": properties, "additionalProperties": false }))
    }
}
