//! The forms in which a request may write a selector.

use serde_json::{Map, Value, json};
use stepback_ec2::ids::is_id_digits;
use stepback_model::declare;
use stepback_model::ids::is_word;
use stepback_model::request::format::{self, list_schema};
use stepback_model::request::{Declared, Field, FieldType, Fields, Format, entries};
use stepback_model::text::shortened;

use super::{ANY, Selector, parse_type, type_names, unquoted};

const MOST_ENTRIES: usize = 500;

declare! {
    /// A selector as a request writes it in full. Each field gives a part of the selector.
    struct Written {
        /// Tag keys, each with one value, a list of values, or `*` for any.
        tags: Selector = part(tags()),
        /// The same as `tags`.
        tag: Selector = part(tags()),
        /// Kinds of resource.
        types: Selector = part(types()),
        /// The same as `types`.
        kind: Selector = part(types()).named("type"),
        /// Resources' ids, or their names in Batch.
        ids: Selector = part(format::text(by_id)),
        /// The same as `ids`.
        id: Selector = part(format::text(by_id)),
    }
}

/// The format of `include` and `exclude`: selectors, each written in full or as a short text.
pub fn selectors() -> Format<Vec<Selector>> {
    let full = Written::format()
        .with_schema(json!({ "type": ["object", "string"] }))
        .map(|Written { tags, tag, types, kind, ids, id }| Selector::merged([tags, tag, types, kind, ids, id]));
    let schema = list_schema(MOST_ENTRIES, full.schema());
    let read_entry = move |fields: &mut Fields<'_>, name: &str, entry: &Value| {
        let Some(written) = entry.as_object() else { return Selector::format().read_value(fields, name, entry) };
        report_null_fields(fields, name, written);
        let selector = full.read_value(fields, name, entry).filter(|selector| *selector != Selector::default());
        // An entry without any field has been reported already, as a blank guard.
        if selector.is_none() && !written.is_empty() && !fields.has_problems() {
            fields.problem(format!("`{name}` names no tag, type or id"), "Name one, or remove the entry");
        }
        selector
    };
    Format::new(schema, move |fields, name, value| {
        let written = Some(entries(value)).filter(|all| fields.allows_entries(name, all.len(), MOST_ENTRIES))?;
        let all: Vec<_> = written.iter().filter_map(|entry| read_entry(fields, name, entry)).collect();
        all.iter().for_each(|selector| report_blank_values(fields, name, selector));
        Some(all)
    })
}

/// A selector's short form, such as `team=web`.
impl FieldType for Selector {
    fn format() -> Format<Self> {
        format::text(parse_short)
    }
}

/// One field of a selector, with one entry or a list of them.
fn part(entry: Format<Selector>) -> Field<Selector> {
    let schema = list_schema(MOST_ENTRIES, entry.schema());
    Field::optional().format(Format::new(schema, move |fields, name, value| {
        if is_blank(value) {
            fields.bad_value(name, value, FIX_IF_BLANK);
        }
        let written = Some(entries(value)).filter(|all| fields.allows_entries(name, all.len(), MOST_ENTRIES))?;
        Some(Selector::merged(written.iter().filter_map(|value| entry.read_value(fields, name, value))))
    }))
}

const FIX_IF_BLANK: &str = "name at least one, or leave it out";

/// A blank may come from a template that had nothing to fill in, so it must never be read as "any".
fn is_blank(value: &Value) -> bool {
    value.is_null() || entries(value).is_empty() || value.as_object().is_some_and(Map::is_empty)
}

/// In other objects null counts as absent. Here that would make the selector match more.
fn report_null_fields(fields: &mut Fields<'_>, name: &str, written: &Map<String, Value>) {
    let declared = Written::declaration().fields.iter().map(|field| field.name);
    for field in declared.filter(|field| written.get(*field).is_some_and(Value::is_null)) {
        fields.bad_value(&format!("{name}.{field}"), &Value::Null, FIX_IF_BLANK);
    }
}

/// A tag's value that a template left blank would match almost nothing.
fn report_blank_values(fields: &mut Fields<'_>, name: &str, selector: &Selector) {
    for (key, _) in selector.tags.iter().filter(|(_, values)| values.iter().any(|value| unquoted(value).is_empty())) {
        let key = shortened(key, 60);
        fields.problem_if_new(
            format!("`{name}` has an empty value for the tag `{key}`"),
            format!("Name the value, or write `{key}=*` for any"),
        );
    }
}

fn tags() -> Format<Selector> {
    let text = String::format();
    let values = json!({ "type": ["string", "number", "boolean", "array"], "items": text.schema() });
    Format::new(json!({ "type": ["object", "string"], "additionalProperties": values }), move |fields, name, entry| {
        let Some(written) = entry.as_object() else { return fields.scalar(name, entry, by_tag) };
        let mut selector = Selector::default();
        for (key, values) in written {
            if is_blank(values) {
                let name = format!("{name}.{}", shortened(key, 60));
                fields.bad_value(&name, values, "name its values, or write `'*'` for any");
            }
            let values = entries(values).iter().filter(|value| !value.is_null());
            selector
                .tags
                .insert(key.clone(), values.filter_map(|value| text.read_value(fields, name, value)).collect());
        }
        Some(selector)
    })
}

fn types() -> Format<Selector> {
    format::text(by_type).with_schema(format::word_schema(&type_names()))
}

fn is_ec2_id(text: &str) -> bool {
    text.rsplit_once('-').is_some_and(|(_, digits)| is_id_digits(digits))
}

fn by_type(text: &str) -> Result<Selector, String> {
    Ok(Selector { types: vec![parse_type(text)?], ..Selector::default() })
}

fn by_id(text: &str) -> Result<Selector, String> {
    let name = text.rsplit_once('/').filter(|_| text.starts_with("arn:")).map_or(text, |(_, name)| name);
    if !is_word(name, 128) {
        return Err("write a resource's id, or its name in Batch".into());
    }
    Ok(Selector { ids: vec![name.to_owned()], ..Selector::default() })
}

fn by_tag(text: &str) -> Result<Selector, String> {
    let (key, value) = text.split_once('=').map_or((text, ANY), |(key, value)| (key.trim(), value.trim()));
    if key.is_empty() {
        return Err("write `key=value`".into());
    }
    Ok(Selector { tags: [(key.into(), vec![value.into()])].into(), ..Selector::default() })
}

/// A bare word must be a type or an id beyond doubt, because a misspelt type in `exclude` would protect nothing.
fn parse_short(text: &str) -> Result<Selector, String> {
    match text.split_once(':') {
        Some(("tag", rest)) => by_tag(rest.trim()),
        Some(("type", rest)) => by_type(rest.trim()),
        Some(("id", rest)) => by_id(rest.trim()),
        Some(("arn", _)) => by_id(text),
        _ if text.contains('=') => by_tag(text),
        _ if is_ec2_id(text) || text.parse::<std::net::Ipv4Addr>().is_ok() => by_id(text),
        _ => by_type(text).map_err(|fix| format!("{fix}; or an id, `id:NAME`, `key=value` or `tag:KEY`")),
    }
}
