//! The entries of the janitor's `include` and `exclude`.

mod exclusion;
mod written;

use std::collections::BTreeMap;

pub use exclusion::report_misleading_tags;
use serde::{Deserialize, Serialize};
use stepback_ec2::Resource::{self, Address, ComputeEnvironment, InternetGateway, JobQueue, NatGateway, Vpc};
use stepback_ec2::facts::Item;
use stepback_model::text::{listed, nearest};
pub use written::selectors;

/// The types that the janitor deletes. Each comes after those that may use it.
pub const DELETABLE: [Resource; 6] = [JobQueue, ComputeEnvironment, Vpc, NatGateway, InternetGateway, Address];

/// The value of a tag that matches any value.
const ANY: &str = "*";

/// Picks out resources by their tags, types and ids.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selector {
    /// For each key, the values that match.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<Resource>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<String>,
}

impl Selector {
    /// Whether it includes `item`. Everything that it names must match exactly.
    pub fn includes(&self, item: &Item) -> bool {
        let has_tag = |(key, values): (&String, &Vec<String>)| {
            item.tags.get(key).is_some_and(|own| values.iter().any(|value| value == ANY || value == own.trim()))
        };
        self.tags.iter().all(has_tag)
            && (self.types.is_empty() || self.types.contains(&item.resource))
            && (self.ids.is_empty() || self.ids.iter().any(|id| *id == item.id || item.cidr.as_ref() == Some(id)))
    }

    /// A selector that names everything that these name.
    fn merged(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for Self { tags, types, ids } in parts {
            for (key, values) in tags {
                all.tags.entry(key).or_default().extend(values);
            }
            all.types.extend(types);
            all.ids.extend(ids);
        }
        all
    }
}

/// `text` without the quotes, brackets and anchors that people put around a value.
fn unquoted(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\"'`‘’“”[](){}^$".contains(c))
}

fn type_names() -> Vec<&'static str> {
    DELETABLE.iter().map(AsRef::as_ref).collect()
}

/// Reads a type's name, its plural, or a common other word for it. The error says what to write instead.
fn parse_type(text: &str) -> Result<Resource, String> {
    let word = text.to_ascii_lowercase().replace(['_', ' '], "-");
    let name = match word.as_str() {
        "address" | "addresses" | "eip" | "eips" | "elastic-ip" => "address",
        "nat" | "natgateway" => "nat-gateway",
        "network" => "vpc",
        other => other.strip_suffix('s').unwrap_or(other),
    };
    DELETABLE.into_iter().find(|resource| resource.as_ref() == name).ok_or_else(|| match nearest(text, type_names()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("write one of {}", listed(type_names())),
    })
}
