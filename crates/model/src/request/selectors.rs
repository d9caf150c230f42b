//! `{ tags: { Name: api } }` in place of an id.
//!
//! A workflow never sees one. A request is checked with a made-up id in each such place, and keeps the tags until
//! the state machine has found the real ids.

use std::fmt;

use serde_json::{Map, Value, json};

use super::declaration::{ByTags, FieldDeclaration, Wanted};
use super::declared::Declared;
use super::fields::{Fields, entries};
use super::form::Form;
use super::format::{FieldType, Format};
use super::member::Field;
use crate::declare;
use crate::error::Error;
use crate::tags::{MOST_TAGS, Tags};
use crate::text::{listed, sha256, shortened};

/// Tags that stand in a request where ids are wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    /// The field that has it. In a transaction that begins with the step's name, as in `move.target`.
    pub field: String,
    /// The types of resource that it may mean.
    pub types: &'static [&'static str],
    pub wanted: Wanted,
    /// A resource must have every one of these, with exactly this value.
    pub tags: Tags,
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.tags.iter().map(|(key, value)| shortened(&format!("{key}={value}"), 80));
        write!(f, "the {} {}", if self.tags.len() == 1 { "tag" } else { "tags" }, listed(pairs))
    }
}

declare! {
    /// Names resources by their tags.
    struct Written {
        /// The tags that a resource must have, each with exactly this value.
        tags: Tags = Field::required("{ Name: api }").format(wanted_tags()),
    }
}

/// The format of tags that select something. A blank is refused, because a template that had nothing to fill in must
/// not select anything.
pub fn wanted_tags() -> Format<Tags> {
    let is_blank_or_long = |text: &String| !(1..=256).contains(&text.chars().count());
    let text = String::format().refusing(is_blank_or_long, "write the tag's value, of 1 to 256 characters");
    let values = json!({ "type": ["string", "number", "boolean"], "minLength": 1, "maxLength": 256 });
    let schema =
        json!({ "type": ["object"], "minProperties": 1, "maxProperties": MOST_TAGS, "additionalProperties": values });
    Format::new(schema, move |fields, name, value| {
        let has_keys = |tags: &&Map<String, Value>| {
            (1..=MOST_TAGS).contains(&tags.len()) && tags.keys().all(|key| (1..=128).contains(&key.chars().count()))
        };
        let Some(written) = value.as_object().filter(has_keys) else {
            let fix = format!("write 1 to {MOST_TAGS} keys with their values, as in `tags: {{ Name: api }}`");
            fields.bad_value(name, value, &fix);
            return None;
        };
        let read = written.iter().map(|(key, value)| {
            let value = if value.is_null() { &json!("") } else { value };
            Some((key.clone(), text.read_value(fields, &format!("{name}.{key}"), value)?))
        });
        Vec::from_iter(read).into_iter().collect()
    })
}

impl<T: 'static> Format<T> {
    /// Lets a request write `{ tags: … }` in place of this id, for a resource of one of these `types`. In a list,
    /// the tags stand for all the resources that have them.
    ///
    /// The types must be among those that the function `FindTagged` can search.
    /// The format must accept `id_prefix` followed by `-` and 17 hexadecimal digits.
    #[must_use]
    pub fn or_tags(self, types: &'static [&'static str], id_prefix: &'static str) -> Self {
        let mut keywords = Written::declaration().schema();
        keywords["type"] = json!(["string", "object"]);
        let mut format = self.with_schema(keywords);
        format.by_tags = Some(ByTags { types, id_prefix, wanted: Wanted::One });
        format
    }

    /// Lets the tags in this list match nothing. It suits a list that only limits what the change may do.
    #[must_use]
    pub fn tags_may_match_nothing(mut self) -> Self {
        self.by_tags.iter_mut().for_each(|by_tags| by_tags.wanted = Wanted::Any);
        self
    }
}

/// Is given a field's path and an object that stands in place of its ids. It gives the ids, or `None` to leave it.
type Visit<'a> = dyn FnMut(&str, ByTags, &Value) -> Option<Vec<String>> + 'a;

fn entries_mut(value: &mut Value) -> impl Iterator<Item = &mut Map<String, Value>> {
    let entries = match value {
        Value::Array(entries) => entries.as_mut_slice(),
        one => std::slice::from_mut(one),
    };
    entries.iter_mut().filter_map(Value::as_object_mut)
}

/// Visits the places in `object` that take ids. The declaration leads, since other fields may hold `tags` too.
fn replace(object: &mut Map<String, Value>, declared: &[FieldDeclaration], prefix: &str, visit: &mut Visit<'_>) {
    for field in declared {
        let (Some(value), path) = (object.get_mut(field.name), format!("{prefix}{}", field.name)) else { continue };
        let Some(by_tags) = field.by_tags else {
            entries_mut(value).for_each(|inner| replace(inner, &field.inner, &format!("{path}."), visit));
            continue;
        };
        // An empty object is left for the field to refuse, as a blank.
        let is_selector = |entry: &Value| entry.as_object().is_some_and(|written| !written.is_empty());
        let mut ids = |entry: &Value| match is_selector(entry).then(|| visit(&path, by_tags, entry)).flatten() {
            Some(ids) => ids.into_iter().map(Value::from).collect(),
            None => vec![entry.clone()],
        };
        if by_tags.wanted == Wanted::One {
            *value = ids(value).pop().unwrap_or_default();
        } else if entries(value).iter().any(is_selector) {
            *value = entries(value).iter().flat_map(ids).collect();
        }
    }
}

/// The made-up ids with which a request is checked, each with the tags that it stands for.
pub(super) struct StandIns(Vec<(String, Value)>);

impl StandIns {
    /// Checks the tags in a request, and gives its fields with a made-up id in place of each.
    pub fn put_in(fields: &mut Fields<'_>, form: &Form) -> (Map<String, Value>, Self) {
        let (mut values, mut made_up) = (fields.all().clone(), Vec::new());
        replace(&mut values, &form.own().fields, "", &mut |path, by_tags, written| {
            let selector = json!(Written::format().read_value(fields, path, written));
            // The same tags give the same id, so that lists are sorted and compared as lists of ids are.
            let id = format!("{}-{:.17}", by_tags.id_prefix, sha256(selector.to_string()));
            made_up.push((id.clone(), selector));
            Some(vec![id])
        });
        (values, Self(made_up))
    }

    /// Puts the tags back into a field that has been read.
    pub fn take_out(&self, value: &mut Value) {
        match value {
            Value::Array(entries) => entries.iter_mut().for_each(|entry| self.take_out(entry)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.take_out(field)),
            _ => {
                if let Some((_, selector)) = self.0.iter().find(|(id, _)| value.as_str() == Some(id)) {
                    value.clone_from(selector);
                }
            }
        }
    }

    /// Rewrites a problem so that it quotes the tags.
    pub fn in_terms_of_tags(&self, problem: Error) -> Error {
        let message =
            self.0.iter().fold(problem.message, |text, (id, selector)| text.replace(id, &selector.to_string()));
        Error { message, ..problem }
    }
}

/// Replaces each selector in the stored fields of a request by the ids that `find` gives for it.
///
/// That includes the selectors of a transaction's steps, unless they use an earlier step's output. Those are left
/// for the step's own change.
pub(super) fn resolve(
    stored: &mut Map<String, Value>,
    form: &Form,
    forms: &[Form],
    find: &mut dyn FnMut(Selector) -> Option<Vec<String>>,
) {
    let mut visit = |is_step: bool, field: &str, ByTags { types, wanted, .. }: ByTags, written: &Value| {
        let mut tags = Written::format().read_value(&mut Fields::new(written).ok()?, field, written)?.tags;
        for value in tags.values_mut().filter(|_| is_step) {
            if value.match_indices("${").any(|(at, _)| !value[..at].ends_with('$')) {
                return None;
            }
            *value = value.replace("$${", "${");
        }
        find(Selector { field: field.to_owned(), types, wanted, tags })
    };
    replace(stored, &form.own().fields, "", &mut |field, by_tags, written| visit(false, field, by_tags, written));
    for field in form.own().fields.iter().filter(|field| field.holds_steps) {
        for step in stored.get_mut(field.name).into_iter().flat_map(entries_mut) {
            let text = |name: &str| step.get(name).and_then(Value::as_str).unwrap_or_default();
            let Some(form) = forms.iter().find(|form| form.name == text("workflow")) else { continue };
            let prefix = format!("{}.", text("step"));
            replace(step, &form.own().fields, &prefix, &mut |field, by_tags, written| {
                visit(true, field, by_tags, written)
            });
        }
    }
}
