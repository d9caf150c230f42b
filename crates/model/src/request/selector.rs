//! The janitor's `include` and `exclude`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::exclusion::unquoted;
use super::fields::{Fields, entries};
use super::invalid;
use crate::effect::Resource;
use crate::error::Error;
use crate::ids::is_word;
use crate::inventory::Item;
use crate::text::{listed, nearest, shortened};

const MOST_ENTRIES: usize = 500;
/// As a tag's value.
const ANY: &str = "*";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Selector {
    /// For each key, the values that match.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<Resource>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<String>,
}

pub(super) fn parse_type(text: &str) -> Result<Resource, String> {
    let word = text.to_ascii_lowercase().replace(['_', ' '], "-");
    let word = match word.as_str() {
        "addresses" | "eip" | "eips" | "elastic-ip" => "address",
        "nat" | "natgateway" => "nat-gateway",
        "network" => "vpc",
        other => other.strip_suffix('s').filter(|_| other != "address").unwrap_or(other),
    };
    let names = Resource::SWEPT.map(|resource| resource.to_string());
    let found = Resource::SWEPT.into_iter().find(|resource| resource.to_string() == word);
    found.ok_or_else(|| match nearest(text, names.iter().map(String::as_str)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("write one of {}", listed(&names)),
    })
}

fn is_ec2_id(text: &str) -> bool {
    text.rsplit_once('-').is_some_and(|(_, digits)| crate::ids::is_id_digits(digits))
}

fn parse_id(text: &str) -> Result<String, String> {
    let name = text.rsplit_once('/').filter(|_| text.starts_with("arn:")).map_or(text, |(_, name)| name);
    if is_word(name, 128) { Ok(name.to_owned()) } else { Err("write a resource's id, or its name in Batch".into()) }
}

fn parse_tag(text: &str) -> Result<(String, Vec<String>), String> {
    let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key.trim(), Some(value.trim())));
    if key.is_empty() { Err("write `key=value`".into()) } else { Ok((key.into(), vec![value.unwrap_or(ANY).into()])) }
}

/// A bare word must be unmistakable: a misspelt type in `exclude` would protect nothing.
fn parse_short(text: &str) -> Result<Selector, String> {
    let tag = |text| Ok(Selector { tags: [parse_tag(text)?].into(), ..Selector::default() });
    let kind = |text| Ok(Selector { types: vec![parse_type(text)?], ..Selector::default() });
    let id = |text| Ok(Selector { ids: vec![parse_id(text)?], ..Selector::default() });
    match text.split_once(':') {
        Some(("tag", rest)) => tag(rest.trim()),
        Some(("type", rest)) => kind(rest.trim()),
        Some(("id", rest)) => id(rest.trim()),
        Some(("arn", _)) => id(text),
        _ if text.contains('=') => tag(text),
        _ if is_ec2_id(text) || text.parse::<std::net::Ipv4Addr>().is_ok() => id(text),
        _ => kind(text).map_err(|fix: String| format!("{fix}; or an id, `id:NAME`, `key=value` or `tag:KEY`")),
    }
}

impl Selector {
    pub(super) fn read_all(fields: &mut Fields<'_>, name: &'static str) -> Vec<Self> {
        let Some(value) = fields.raw(name).filter(|_| fields.is_within(name, MOST_ENTRIES)) else { return Vec::new() };
        let mut all = Vec::new();
        for entry in entries(value) {
            let selector = match entry {
                Value::Object(_) => fields.within(name, entry, "", |fields| Some(Self::read(fields))),
                _ => fields.scalar(name, entry, parse_short),
            };
            match selector {
                Some(selector) if selector != Self::default() => all.push(selector),
                // An entry without any field is reported as a blank guard.
                Some(_) if entry.as_object().is_some_and(|entry| !entry.is_empty()) && !fields.has_problems() => {
                    fields.problem(format!("`{name}` names no tag, type or id"), "Name one, or remove the entry");
                }
                _ => {}
            }
        }
        all
    }

    fn read(fields: &mut Fields<'_>) -> Self {
        let mut selector = Self::default();
        // One of each may be named in the singular.
        for name in ["tags", "tag", "types", "type", "ids", "id"] {
            // It may come from a template that had nothing to fill in, and must not mean "any".
            let is_blank = |value: &Value| {
                value.is_null()
                    || value.as_array().is_some_and(Vec::is_empty)
                    || value.as_object().is_some_and(|tags| tags.is_empty())
            };
            let value = fields.raw(name).filter(|_| fields.is_within(name, MOST_ENTRIES));
            if let Some(blank) =
                value.into_iter().chain(fields.is_null(name).then_some(&Value::Null)).find(|value| is_blank(value))
            {
                fields.bad_value(name, blank, "name at least one, or leave it out");
            }
            let Some(value) = value else { continue };
            for entry in entries(value) {
                match (name.trim_end_matches('s'), entry) {
                    ("type", _) => selector.types.extend(fields.scalar(name, entry, parse_type)),
                    ("id", _) => selector.ids.extend(fields.scalar(name, entry, parse_id)),
                    (_, Value::Object(tags)) => {
                        for (key, values) in tags {
                            if is_blank(values) {
                                fields.bad_value(
                                    &format!("{name}.{}", shortened(key, 60)),
                                    values,
                                    "name its values, or write `'*'` for any",
                                );
                            }
                            let values = entries(values).iter().filter(|value| !value.is_null());
                            let values =
                                values.filter_map(|value| fields.scalar(name, value, |text| Ok(text.to_owned())));
                            selector.tags.entry(key.clone()).or_default().extend(values);
                        }
                    }
                    _ => {
                        let tag = fields.scalar(name, entry, parse_tag);
                        tag.into_iter().for_each(|(key, values)| selector.tags.entry(key).or_default().extend(values));
                    }
                }
            }
        }
        selector
    }

    /// A value that a template left blank would match almost nothing.
    pub(super) fn blank_values(&self, field: &str) -> Vec<Error> {
        let blank = self.tags.iter().filter(|(_, values)| values.iter().any(|value| unquoted(value).is_empty()));
        let problem = |(key, _): (&String, _)| {
            let key = shortened(key, 60);
            invalid(
                format!("`{field}` has an empty value for the tag `{key}`"),
                format!("Name the value, or write `{key}=*` for any"),
            )
        };
        blank.map(problem).collect()
    }

    /// Everything that it names must hold, to the letter.
    pub(crate) fn includes(&self, item: &Item) -> bool {
        let has_tag = |(key, values): (&String, &Vec<String>)| {
            item.tags.get(key).is_some_and(|own| values.iter().any(|value| value == ANY || value == own.trim()))
        };
        self.tags.iter().all(has_tag)
            && (self.types.is_empty() || self.types.contains(&item.resource))
            && (self.ids.is_empty() || self.ids.iter().any(|id| *id == item.id || item.cidr.as_ref() == Some(id)))
    }
}
