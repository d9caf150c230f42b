//! What the janitor's `exclude` covers.
//!
//! Covering too much only keeps a resource, while covering too little deletes it. So an entry covers whatever a
//! person could mean by it, and one whose meaning cannot be told is invalid.

use stepback_ec2::facts::Item;
use stepback_model::request::Fields;
use stepback_model::tags;
use stepback_model::text::shortened;

use super::{Selector, parse_type, unquoted};

/// Whether `text` fits `pattern` in any letter case. `*`, `.*` and `?` each stand for any characters.
fn is_like(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (unquoted(pattern).to_lowercase().replace(".*", "*"), unquoted(text).to_lowercase());
    let mut parts = pattern.split(['*', '?']);
    let Some(rest) = text.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)).is_some_and(|rest| rest.ends_with(last))
}

/// The text itself, and each entry if it is a list such as `prod,staging`.
fn alternatives(text: &str) -> impl Iterator<Item = &str> {
    let entries = text.split([',', '|', ';', ' ']).filter(|entry| !unquoted(entry).is_empty());
    [text].into_iter().chain(entries)
}

/// Whether it is the resource's id, IP or name.
fn is_name_of(name: &str, item: &Item) -> bool {
    let is_name_tag = |key: &str| key.eq_ignore_ascii_case("Name") || key == tags::NAME;
    let named = item.tags.iter().filter(|(key, _)| is_name_tag(key)).map(|(_, value)| value.as_str());
    let ids = [item.id.as_str()].into_iter().chain(item.cidr.as_deref());
    ids.chain(named).any(|own| is_like(name, own))
}

/// Whether the entry `key=value` could be meant for this item.
fn covers(key: &str, value: &str, item: &Item) -> bool {
    let key = key.to_lowercase();
    let bare = ["tag:", "tags:", "tag.", "tags."].iter().find_map(|prefix| key.strip_prefix(prefix)).unwrap_or(&key);
    let is_meant = |(own_key, own_value): (&String, &String)| {
        let is_key = alternatives(bare).chain([key.as_str()]).any(|key| is_like(key, own_key));
        // The key may hold the value too, as in `tag:env:prod`.
        let is_both = [":", ": ", " "].iter().any(|between| is_like(bare, &format!("{own_key}{between}{own_value}")));
        (is_key && is_like(value, own_value)) || is_both
    };
    // The key may name a selector's field rather than a tag, as in `type=vpc`. Both readings count.
    let is_field = match bare.trim_end_matches('s') {
        "type" => parse_type(unquoted(value)) == Ok(item.resource),
        "tag" => item.tags.keys().any(|own| is_like(value, own)),
        "id" | "name" | "ip" => is_name_of(value, item),
        _ => unquoted(value).eq_ignore_ascii_case(&item.id),
    };
    is_field || item.tags.iter().any(is_meant)
}

/// A hint on how to correct this tag, if nobody can tell what it is meant to cover.
fn fault_in(key: &str, value: &str) -> Option<&'static str> {
    let is_unfilled =
        |text: &str| text.starts_with('$') || ["${", "$(", "{{", "<"].iter().any(|mark| text.contains(mark));
    if is_unfilled(key) || is_unfilled(value) {
        Some("Fill in the template's variable")
    } else if key.ends_with(['!', '>', '~']) || key.starts_with('!') || value.starts_with(['!', '~']) {
        Some("Name the tags of what should stay: `exclude` has no operators, only `*` for any characters")
    } else if value.contains('%')
        || value.contains(".+")
        || (value.starts_with('/') && value.ends_with('/') && value.len() > 1)
    {
        Some("Write `*` for any characters: `exclude` has no regular expressions, and no `%`")
    } else if key.contains('=') || value.contains('=') {
        Some(
            "Write each tag as an entry of its own, as in `[env=prod, team=web]`. For an `=` within a value, write `*`",
        )
    } else {
        None
    }
}

impl Selector {
    /// Whether it excludes `item`. A match with anything that it names is enough.
    pub fn excludes(&self, item: &Item) -> bool {
        let has_tag = |(key, values): (&String, &Vec<String>)| {
            values.iter().flat_map(|value| alternatives(value)).any(|value| covers(key, value, item))
        };
        self.types.contains(&item.resource)
            || self.ids.iter().any(|id| is_name_of(id, item))
            || self.tags.iter().any(has_tag)
    }
}

/// Reports the tags of an `exclude` that would protect nothing, although they look as if they did.
pub fn report_misleading_tags(exclude: &mut [Selector], fields: &mut Fields<'_>) {
    for Selector { tags, .. } in &*exclude {
        let has_key = |names: &[&str]| tags.keys().any(|key| names.contains(&key.to_lowercase().as_str()));
        if has_key(&["key", "name"]) && has_key(&["value", "values"]) {
            let message = "`exclude` has a tag in the form of AWS's API, with `Key` and `Value`";
            fields.problem_if_new(message, "Write the key itself, as in `tags: { env: prod }`");
            continue;
        }
        for (key, value) in tags.iter().flat_map(|(key, values)| values.iter().map(move |value| (key, value))) {
            if let Some(hint) = fault_in(key, value) {
                let shown = shortened(&format!("{key}={value}"), 80);
                fields.problem_if_new(format!("`exclude` cannot have `{shown}`"), hint);
            }
        }
    }
}
