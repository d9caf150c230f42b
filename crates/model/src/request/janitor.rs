//! The request `janitor`, and the mark by which it makes another workflow's deletion conditional.

use serde::Serialize;

use super::fields::{Fields, one_of};
use super::selector::Selector;
use crate::error::Error;
use crate::time::Seconds;

const DEFAULT_GRACE: Seconds = Seconds(86_400);
const DEFAULT_DELETIONS: usize = 50;
const MOST_DELETIONS: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    #[default]
    Report,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Janitor {
    pub mode: Mode,
    /// Empty for everything.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<Selector>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<Selector>,
    pub grace: Seconds,
    pub max_deletions: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untagged_after: Option<Seconds>,
}

impl Janitor {
    /// The selectors of a new request that would not match what they seem to name.
    pub(super) fn problems(&self) -> Vec<Error> {
        let included = self.include.iter().flat_map(|selector| selector.blank_values("include"));
        let excluded = self.exclude.iter().flat_map(|selector| selector.blank_values("exclude"));
        included.chain(excluded).chain(self.exclude.iter().flat_map(Selector::misleading_tags)).collect()
    }

    pub(super) fn read(fields: &mut Fields<'_>) -> Self {
        if fields.has("untagged_after") && !fields.has("include") {
            fields.problem(
                "`untagged_after` needs an `include`, or it would sweep the whole account",
                "Add one, as in `include: { tags: { env: test } }`",
            );
        }
        let count = |text: &str| {
            let count = text.parse().ok().filter(|count| *count <= MOST_DELETIONS);
            count.ok_or_else(|| format!("write a whole number from 0 to {MOST_DELETIONS}"))
        };
        Self {
            mode: fields.optional_with("mode", one_of).unwrap_or_default(),
            include: Selector::read_all(fields, "include"),
            exclude: Selector::read_all(fields, "exclude"),
            grace: fields.optional("grace").unwrap_or(DEFAULT_GRACE),
            max_deletions: fields.optional_with("max_deletions", count).unwrap_or(DEFAULT_DELETIONS),
            untagged_after: fields.optional("untagged_after"),
        }
    }
}

/// The deletion goes ahead only if the resource is idle and unlocked, and its tag is as the janitor saw it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Sweep {
    /// Absent for a resource without the tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_by: Option<String>,
}

impl Sweep {
    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        fields.object("sweep", "{ expires_by: 2031-01-31 }", |fields| {
            Some(Self { expires_by: fields.optional_with("expires_by", |text| Ok(text.to_owned())) })
        })
    }
}
