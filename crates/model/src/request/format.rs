//! How values are written in a request. A [`Format`] holds both a value's parser and its JSON Schema.
//!
//! A parser fails with how to mend the value, such as "write a whole number", which becomes the error's hint.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::str::FromStr;

use ipnet::Ipv4Net;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use super::declaration::{ByTags, Declaration, FieldDeclaration, Wanted, or_type, with};
use super::fields::{Fields, entries};
use crate::ids::{ChangeId, WorkflowName};
use crate::text::{listed, nearest, shortened};
use crate::time::{Expiry, Seconds};

/// The pattern of a duration, such as `1h30m`.
pub const DURATION: &str = r"(\s*[0-9]+\s*[dhmsDHMS])+";
/// The pattern of an IPv4 address.
pub const IPV4: &str = r"[0-9]{1,3}(\.[0-9]{1,3}){3}";
const LONGEST_LIST: usize = 32;

/// A type that a field can have.
pub trait FieldType: Sized + 'static {
    /// How it is written, unless the field's declaration gives another format.
    fn format() -> Format<Self>;
}

type Read<T> = dyn Fn(&mut Fields<'_>, &str, &Value) -> Option<T> + Send + Sync;

/// One way to write a `T` in a request.
pub struct Format<T> {
    read: Box<Read<T>>,
    pub(super) schema: Value,
    pub(super) inner: Vec<FieldDeclaration>,
    pub(super) by_tags: Option<ByTags>,
}

impl<T: 'static> Format<T> {
    /// A format with a reader of its own, which is given the field's name and value. It may return `None` only
    /// after reporting a problem. The schema's `type` must be a list.
    pub fn new(
        schema: Value,
        read: impl Fn(&mut Fields<'_>, &str, &Value) -> Option<T> + Send + Sync + 'static,
    ) -> Self {
        Self { read: Box::new(read), schema, inner: Vec::new(), by_tags: None }
    }

    /// The JSON Schema of the values that it reads.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// Reads one value, which messages call `name`.
    pub fn read_value(&self, fields: &mut Fields<'_>, name: &str, value: &Value) -> Option<T> {
        (self.read)(fields, name, value)
    }

    /// Reads a field. The result is `None` if the field is absent, or is invalid and has been reported.
    pub fn read(&self, fields: &mut Fields<'_>, name: &'static str) -> Option<T> {
        let value = fields.take(name)?;
        self.read_value(fields, name, value)
    }

    /// Reads a field without reporting its problems, so that the check of another field can compare the two.
    pub fn peek(&self, fields: &Fields<'_>, name: &'static str) -> Option<T> {
        self.read(&mut fields.scratch(), name)
    }

    /// Converts the value once it has been read.
    pub fn map<U: 'static>(self, convert: impl Fn(T) -> U + Send + Sync + 'static) -> Format<U> {
        self.and_then(move |read, _, _, _| Some(convert(read)))
    }

    /// Refuses some of the values that this format reads.
    #[must_use]
    pub fn refusing(self, is_wrong: impl Fn(&T) -> bool + Send + Sync + 'static, fix: impl Into<String>) -> Self {
        let fix = fix.into();
        self.and_then(move |read, fields, name, value| {
            if is_wrong(&read) {
                fields.bad_value(name, value, &fix);
                return None;
            }
            Some(read)
        })
    }

    /// Goes on from the value that has been read, with the field's name and the value as it is written.
    pub fn and_then<U: 'static>(
        self,
        next: impl Fn(T, &mut Fields<'_>, &str, &Value) -> Option<U> + Send + Sync + 'static,
    ) -> Format<U> {
        let Self { read, schema, inner, by_tags } = self;
        let both =
            Format::new(schema, move |fields, name, value| next(read(fields, name, value)?, fields, name, value));
        Format { inner, by_tags, ..both }
    }

    /// Adds keywords to the schema, or replaces them.
    #[must_use]
    pub fn with_schema(self, keywords: Value) -> Self {
        Self { schema: with(self.schema, keywords), ..self }
    }

    /// Tells editors the pattern that the whole text must match. The parser must enforce it.
    #[must_use]
    pub fn matching(self, pattern: &str) -> Self {
        self.with_schema(json!({ "pattern": whole(pattern) }))
    }

    /// Marks a value that may be a duration. A new request may then not say `1M`, which many tools read as a
    /// month. Beside hours or seconds, as in `1H30M`, the `M` can only mean minutes.
    #[must_use]
    pub fn may_be_duration(self) -> Self {
        self.and_then(|read, fields, name, value| {
            let text = value.as_str().unwrap_or_default();
            if text.contains('M') && !text.contains(['h', 'H', 's', 'S']) && text.trim().parse::<Seconds>().is_ok() {
                let (path, text) = (fields.path(name), shortened(text, 80));
                fields.problem_if_new(
                    format!("`{path}` cannot be `{text}`, which is ambiguous: `M` may mean months or minutes"),
                    "Write minutes with a small `m`, and months as days, such as `30d`",
                );
            }
            Some(read)
        })
    }
}

impl<T: Ord + 'static> Format<Vec<T>> {
    /// Sorts a list whose order means nothing, so that the order cannot alter the plan.
    #[must_use]
    pub fn sorted(self) -> Self {
        self.map(|mut list| {
            list.sort();
            list
        })
    }
}

/// A single value, parsed from its text. `name: 2024` is text too, although an editor takes it for a number.
pub fn text<T: 'static>(parse: impl Fn(&str) -> Result<T, String> + Send + Sync + 'static) -> Format<T> {
    let schema = json!({ "type": ["string", "number", "boolean"] });
    Format::new(schema, move |fields, name, value| fields.scalar(name, value, &parse))
}

/// A string that matches `pattern`, such as a resource's id. The parser must enforce the pattern.
pub fn string<T: 'static>(
    pattern: &str,
    parse: impl Fn(&str) -> Result<T, String> + Send + Sync + 'static,
) -> Format<T> {
    text(parse).matching(pattern).with_schema(json!({ "type": ["string"] }))
}

/// Text that is kept as it is, provided that `is_valid` holds.
pub fn text_if(is_valid: fn(&str) -> bool, fix: &str) -> Format<String> {
    String::format().refusing(move |text| !is_valid(text), fix)
}

/// The name that a user gives to a resource.
pub fn name() -> Format<String> {
    let is_name = |text: &str| (1..=128).contains(&text.chars().count()) && !text.contains(char::is_control);
    text_if(is_name, "use 1 to 128 printable characters")
        // A Mac writes an accented letter as two characters, and that must not name a second resource.
        .map(|name| name.nfc().collect())
        .with_schema(json!({ "minLength": 1, "maxLength": 128 }))
}

/// A whole number within `range`.
pub fn count(range: RangeInclusive<u32>) -> Format<u32> {
    let fix = format!("write a whole number from {} to {}", range.start(), range.end());
    integer(range.clone(), move |text| text.parse().ok().filter(|n| range.contains(n)).ok_or_else(|| fix.clone()))
}

/// A whole number with a parser of its own, which must enforce `range`.
pub fn integer(
    range: RangeInclusive<u32>,
    parse: impl Fn(&str) -> Result<u32, String> + Send + Sync + 'static,
) -> Format<u32> {
    let keywords = json!({ "type": ["string", "integer"], "minimum": range.start(), "maximum": range.end() });
    text(parse).matching(r"[0-9]+(\.0)?").with_schema(keywords)
}

/// A duration from one second to `longest`.
pub fn duration_up_to(longest: Seconds) -> Format<Seconds> {
    let is_outside = move |duration: &Seconds| !(Seconds(1)..=longest).contains(duration);
    Seconds::format().refusing(is_outside, format!("use `1s` to `{longest}`"))
}

/// One of a few words, in any letter case and with `-` or `_`.
pub fn word(words: &[&'static str]) -> Format<&'static str> {
    let (schema, words) = (word_schema(words), words.to_vec());
    let parse = move |text: &str| {
        let is_meant = |word: &&str| word.replace('_', "-").eq_ignore_ascii_case(&text.replace('_', "-"));
        words.iter().copied().find(is_meant).ok_or_else(|| match nearest(text, words.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("write one of {}", listed(&words)),
        })
    };
    text(parse).with_schema(schema)
}

/// The JSON Schema of a [`word`]. Editors complete from its `enum`.
pub fn word_schema(words: &[&str]) -> Value {
    json!({ "type": ["string"], "anyOf": [{ "enum": words }, { "pattern": whole(&in_any_case(words)) }] })
}

/// A variant of an enum that derives strum's `VariantNames` and `EnumString`, written as a [`word`].
pub fn variant<T: FromStr + strum::VariantNames + 'static>() -> Format<T> {
    word(T::VARIANTS).and_then(|word, _, _, _| word.parse().ok())
}

impl FieldType for WorkflowName {
    /// One of the workflows that the reader knows.
    fn format() -> Format<Self> {
        Format::new(json!({ "type": ["string"] }), |fields, name, value| {
            let known: Vec<&str> = fields.workflows.iter().map(|workflow| workflow.name).collect();
            word(&known).read_value(fields, name, value).map(Self::from)
        })
    }
}

/// A list of up to 32 entries. See [`list_up_to`].
pub fn list<T: PartialEq + 'static>(entry: Format<T>) -> Format<Vec<T>> {
    list_up_to(LONGEST_LIST, entry)
}

/// A list, or one entry by itself. Entries that are not objects may also be written as one text with commas
/// between them, and their repeats are dropped.
pub fn list_up_to<T: PartialEq + 'static>(most: usize, entry: Format<T>) -> Format<Vec<T>> {
    let mut schema = list_schema(most, &entry.schema);
    if let Some(one) = entry.schema["pattern"].as_str().and_then(|whole| whole.strip_prefix('^')?.strip_suffix('$')) {
        schema["pattern"] = format!("^{one}(,{one})*$").into();
    }
    let inner = entry.inner.clone();
    let by_tags = entry.by_tags.map(|one| ByTags { wanted: Wanted::AtLeastOne, ..one });
    let list = Format::new(schema, move |fields, name, value| {
        let has_objects = !entry.inner.is_empty();
        let written: Vec<Value> = match value {
            Value::String(text) if !has_objects => text.split(',').map(Value::from).collect(),
            _ => entries(value).to_vec(),
        };
        fields.allows_entries(name, written.len(), most).then(|| {
            let mut list = Vec::new();
            for (index, value) in written.iter().enumerate() {
                let read = entry.read_value(fields, &format!("{name}[{index}]"), value);
                list.extend(read.filter(|read| has_objects || !list.contains(read)));
            }
            list
        })
    });
    Format { inner, by_tags, ..list }
}

/// The JSON Schema of a list, or of one entry by itself.
pub fn list_schema(most: usize, entry: &Value) -> Value {
    with(or_type(entry.clone(), "array"), json!({ "items": entry, "maxItems": most }))
}

/// An object with the declared fields, which `read` must take.
pub fn object<T: 'static>(
    declaration: &Declaration,
    read: impl Fn(&mut Fields<'_>) -> Option<T> + Send + Sync + 'static,
) -> Format<T> {
    let example = declaration.example();
    let object = Format::new(declaration.schema(), move |fields, name, value| {
        let Some(values) = value.as_object() else {
            fields.bad_value(name, value, &format!("write fields, as in `{name}: {example}`"));
            return None;
        };
        fields.object(name, values, &read)
    });
    Format { inner: declaration.fields.clone(), ..object }
}

/// A pattern for the whole value. Spaces round the value do not count.
fn whole(pattern: &str) -> String {
    format!(r"^\s*({pattern})\s*$")
}

/// A pattern for these words. JSON Schema has no flag for ignoring letter case, so each letter lists both.
fn in_any_case(words: &[&str]) -> String {
    let either = |character: char| match character {
        '-' | '_' => "[-_]".to_owned(),
        _ if character.is_alphabetic() => format!("[{}{}]", character.to_lowercase(), character.to_uppercase()),
        _ => character.to_string(),
    };
    words.iter().map(|word| word.chars().map(either).collect::<String>()).collect::<Vec<_>>().join("|")
}

impl FieldType for String {
    fn format() -> Format<Self> {
        text(|text| Ok(text.to_owned()))
    }
}

impl FieldType for bool {
    fn format() -> Format<Self> {
        let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err("write `true` or `false`".into()),
        };
        string(&in_any_case(&["true", "false", "yes", "no", "on", "off"]), parse)
            .with_schema(json!({ "type": ["string", "boolean"] }))
    }
}

impl FieldType for u32 {
    fn format() -> Format<Self> {
        integer(0..=Self::MAX, |text| text.parse().map_err(|_| "write a whole number".into()))
    }
}

impl FieldType for Seconds {
    fn format() -> Format<Self> {
        string(DURATION, str::parse).may_be_duration().with_schema(json!({ "examples": ["30s", "10m", "4h", "7d"] }))
    }
}

impl FieldType for Expiry {
    fn format() -> Format<Self> {
        string(&format!("{DURATION}|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}([Tt ].+)?"), str::parse).may_be_duration()
    }
}

impl FieldType for Ipv4Addr {
    fn format() -> Format<Self> {
        string(IPV4, |text| text.parse().map_err(|_| "write an IPv4 address".into()))
    }
}

impl FieldType for Ipv4Net {
    fn format() -> Format<Self> {
        let parse = |text: &str| text.parse().map_err(|_| "write an IPv4 block such as `10.0.0.0/16`".into());
        string(&format!("{IPV4}/[0-9]{{1,2}}"), parse)
    }
}

impl FieldType for ChangeId {
    fn format() -> Format<Self> {
        text(str::parse).matching("[A-Za-z0-9_.][A-Za-z0-9_.-]{0,79}")
    }
}

impl<T: FieldType> FieldType for Option<T> {
    fn format() -> Format<Self> {
        T::format().map(Some)
    }
}

impl<T: FieldType + PartialEq> FieldType for Vec<T> {
    fn format() -> Format<Self> {
        list(T::format())
    }
}

impl<T: FieldType + Ord> FieldType for BTreeSet<T> {
    fn format() -> Format<Self> {
        list(T::format()).map(Self::from_iter)
    }
}
