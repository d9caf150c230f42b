//! A workload's entries in a stack's parameters, and how to edit them without disturbing any other.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stepback_model::effect::{AttributeName, Effect, Property};

use crate::fields::StackName;
use crate::properties::{Attribute, LISTED, Resource};

/// The parameter that maps each workload to its domain names, as JSON. Every other list has names with commas between.
pub const ALIASES: &str = "Aliases";
/// What `DescribeStacks` shows of a `NoEcho` parameter.
const HIDDEN: &str = "****";

/// A workload's name in one list, or one of its domain names in [`ALIASES`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListEntry {
    pub parameter: String,
    pub workload: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
}

/// Entries of any lists and any workloads.
pub type Entries = BTreeSet<ListEntry>;

impl ListEntry {
    /// The entry that `property` stands for, if it stands for one.
    pub(crate) fn of(property: &Property) -> Option<Self> {
        let Attribute::Listing { parameter, alias } = property.attribute.parse()?;
        Some(Self { parameter, workload: property.id.split_once('/')?.1.to_owned(), alias })
    }

    /// The name under which journals and results record this entry.
    pub fn property(&self, stack: &StackName) -> Property {
        let attribute = Attribute::Listing { parameter: self.parameter.clone(), alias: self.alias.clone() };
        Property::new(Resource::Workload, format!("{}/{}", stack.short(), self.workload), AttributeName::of(&attribute))
    }
}

impl fmt::Display for ListEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.alias {
            Some(alias) => write!(f, "alias `{alias}` of `{}`", self.workload),
            None => write!(f, "`{}` in `{}`", self.workload, self.parameter),
        }
    }
}

/// The entries that one update adds and removes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub add: Entries,
    pub remove: Entries,
}

impl Edit {
    pub fn is_empty(&self) -> bool {
        self.add.is_empty() && self.remove.is_empty()
    }

    /// The edit that takes this one back.
    #[must_use]
    pub fn reversed(&self) -> Self {
        Self { add: self.remove.clone(), remove: self.add.clone() }
    }

    pub(crate) fn parameters(&self) -> BTreeSet<&String> {
        self.add.iter().chain(&self.remove).map(|entry| &entry.parameter).collect()
    }

    pub(crate) fn effects(&self, stack: &StackName) -> Vec<Effect> {
        let added = self.add.iter().map(|entry| entry.property(stack).set(None, Some(LISTED.to_owned())));
        added.chain(self.remove.iter().map(|entry| entry.property(stack).set(Some(LISTED.to_owned()), None))).collect()
    }
}

/// The values of a stack's parameters, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Parameters(pub BTreeMap<String, String>);

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty())
}

fn alias_map(text: &str) -> Option<Map<String, Value>> {
    let map: Map<String, Value> = if text.trim().is_empty() { Map::new() } else { serde_json::from_str(text).ok()? };
    map.values()
        .all(|names| names.is_null() || names.as_array().is_some_and(|names| names.iter().all(Value::is_string)))
        .then_some(map)
}

impl Parameters {
    /// Whether a parameter is a list by its name alone. A request may use any other parameter as a list too.
    pub fn is_list(name: &str) -> bool {
        name.ends_with("Workloads") || name == ALIASES
    }

    /// Why this parameter cannot be edited. It completes "The parameter …".
    pub(crate) fn obstacle(&self, name: &str) -> Option<&'static str> {
        match self.0.get(name) {
            None => Some("is missing"),
            Some(value) if value == HIDDEN => Some("is `NoEcho`, and cannot be read"),
            Some(value) if name == ALIASES && alias_map(value).is_none() => Some("is not a JSON map of lists"),
            Some(_) => None,
        }
    }

    pub fn entries(&self, parameter: &str) -> Entries {
        let text = self.0.get(parameter).map_or("", String::as_str);
        let entry = |workload: &str, alias: Option<&str>| ListEntry {
            parameter: parameter.into(),
            workload: workload.into(),
            alias: alias.map(Into::into),
        };
        if parameter != ALIASES {
            return names(text).map(|workload| entry(workload, None)).collect();
        }
        let map = alias_map(text).unwrap_or_default();
        let pairs = map
            .iter()
            .flat_map(|(workload, names)| names.as_array().into_iter().flatten().map(move |name| (workload, name)));
        pairs.map(|(workload, name)| entry(workload, name.as_str())).collect()
    }

    pub(crate) fn has(&self, entry: &ListEntry) -> bool {
        self.entries(&entry.parameter).contains(entry)
    }

    /// The part of `edit` that has not been made yet.
    pub(crate) fn lacking(&self, edit: &Edit) -> Edit {
        let with =
            |entries: &Entries, is_there| entries.iter().filter(|entry| self.has(entry) == is_there).cloned().collect();
        Edit { add: with(&edit.add, false), remove: with(&edit.remove, true) }
    }

    /// The new values of the parameters that `edit` alters.
    pub fn edited(&self, edit: &Edit) -> BTreeMap<String, String> {
        let edit = self.lacking(edit);
        let new_value = |name: &String| {
            let old = self.0.get(name).map_or("", String::as_str);
            let add = edit.add.iter().filter(|entry| entry.parameter == *name);
            let remove = edit.remove.iter().filter(|entry| entry.parameter == *name);
            if name == ALIASES { edited_aliases(old, add, remove) } else { edited_list(old, add, remove.collect()) }
        };
        edit.parameters().into_iter().map(|name| (name.clone(), new_value(name))).collect()
    }

    /// The lists that `edit` empties, and `Aliases` if it loses any entry.
    pub fn vacated_by(&self, edit: &Edit) -> BTreeSet<String> {
        let is_vacated = |name: &str, value: &str| {
            value.is_empty() || (name == ALIASES && edit.remove.iter().any(|entry| entry.alias.is_some()))
        };
        self.edited(edit).into_iter().filter(|(name, value)| is_vacated(name, value)).map(|(name, _)| name).collect()
    }
}

fn edited_list<'a>(old: &'a str, add: impl Iterator<Item = &'a ListEntry>, remove: Vec<&ListEntry>) -> String {
    let kept = names(old).filter(|name| !remove.iter().any(|entry| entry.workload == *name));
    kept.chain(add.map(|entry| entry.workload.as_str())).collect::<Vec<_>>().join(",")
}

fn edited_aliases<'a>(
    old: &str,
    add: impl Iterator<Item = &'a ListEntry>,
    remove: impl Iterator<Item = &'a ListEntry>,
) -> String {
    let mut map = alias_map(old).unwrap_or_default();
    for (entry, is_added) in remove.map(|entry| (entry, false)).chain(add.map(|entry| (entry, true))) {
        let mut names = map.get(&entry.workload).and_then(Value::as_array).cloned().unwrap_or_default();
        names.retain(|name| name.as_str() != entry.alias.as_deref());
        names.extend(entry.alias.iter().filter(|_| is_added).map(|alias| alias.as_str().into()));
        if names.is_empty() {
            map.shift_remove(&entry.workload)
        } else {
            map.insert(entry.workload.clone(), names.into())
        };
    }
    // A template tells that there are no aliases by comparing the value with the empty string.
    if map.is_empty() { String::new() } else { Value::Object(map).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_matches_whole_names_and_leaves_an_empty_list_empty() {
        let entry = |parameter: &str, alias: Option<&str>| ListEntry {
            parameter: parameter.into(),
            workload: "api".into(),
            alias: alias.map(Into::into),
        };
        let values =
            [("AWorkloads", "api-2, api,,xapi"), ("BWorkloads", " api"), ("Aliases", r#"{"api": ["a.example.com"]}"#)];
        let parameters = Parameters(values.map(|(name, value)| (name.into(), value.into())).into());
        let edit = Edit {
            remove: [entry("AWorkloads", None), entry("BWorkloads", None), entry("Aliases", Some("a.example.com"))]
                .into(),
            ..Edit::default()
        };
        assert_eq!(Vec::from_iter(parameters.edited(&edit).into_values()), ["api-2,xapi", "", ""]);
    }
}
