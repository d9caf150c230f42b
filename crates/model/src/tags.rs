//! The tags that stepback writes and respects.

mod expires_by;
mod other_tools;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub use expires_by::ExpiresBy;
pub use other_tools::{ManagedTags, plain};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::ids::ChangeId;
use crate::text::sha256;
use crate::time::Timestamp;

pub const CHANGE: &str = "stepback:change";
pub const STEP: &str = "stepback:step";
pub const ORIGIN: &str = "stepback:origin";
pub const NAME: &str = "stepback:name";
pub const PROTECT: &str = "stepback:protect";
pub const EXPIRES: &str = "ExpiresBy";
/// The tag that the AWS console shows as a resource's name.
pub const NAME_TAG: &str = "Name";

/// The most tags that EC2 and Batch allow on one resource.
pub const MOST_TAGS: usize = 50;

const CLOUDFORMATION_STACK: &str = "aws:cloudformation:stack-name";

pub type Tags = BTreeMap<String, String>;

/// The value of the [`ORIGIN`] tag: the installation's prefix, and a digest of the change.
/// A change id is not enough, since another installation or a new ledger may use the same one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin(String);

impl Origin {
    pub fn of(prefix: &str, change: &ChangeId, started_at: Timestamp) -> Self {
        Self(format!("{prefix}/{:.16}", sha256(format!("{change} {started_at}"))))
    }

    pub fn prefix(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(prefix, _)| prefix)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Who else manages a resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Manager {
    Stack(String),
    /// Another tool, with the tag that shows it.
    Tool(String),
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stack(name) => write!(f, "CloudFormation stack `{name}`"),
            Self::Tool(tag) => write!(f, "another tool (`{tag}`)"),
        }
    }
}

/// What a resource's tags mean to stepback.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// Absent on what earlier releases made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
    /// The values of `ExpiresBy` in another letter case, and an empty one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_expiries: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub managed_by: Option<Manager>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub protected: bool,
    /// The tag `Name`. It is not passed on from the function that has read it, so no plan can depend on it.
    #[serde(skip)]
    pub name_tag: Option<String>,
}

impl Marks {
    pub fn read<'a>(tags: impl IntoIterator<Item = (&'a str, &'a str)>, managed: &ManagedTags) -> Self {
        let mut marks = Self::default();
        for (key, value) in tags {
            let text = (!value.is_empty()).then(|| value.to_owned());
            if key == NAME_TAG {
                marks.name_tag.clone_from(&text);
            }
            match key {
                CHANGE => marks.change = text,
                STEP => marks.step = text,
                ORIGIN => marks.origin = text.map(Origin),
                NAME => marks.name = text,
                EXPIRES if text.is_some() => marks.expires = text,
                _ if key.trim().eq_ignore_ascii_case(EXPIRES) => marks.other_expiries.push(value.to_owned()),
                CLOUDFORMATION_STACK => marks.managed_by = Some(Manager::Stack(value.to_owned())),
                _ if plain(key) == plain(PROTECT) => marks.protected = true,
                _ if managed.claims(key, value) && marks.stack().is_none() => {
                    marks.managed_by = Some(Manager::Tool(format!("{key}: {value}")))
                }
                _ => {}
            }
        }
        marks
    }

    /// The expiry that the janitor reads. If several tags disagree, they are joined into a text that is not a date.
    pub fn expires_by(&self) -> Option<String> {
        let values: BTreeSet<&str> = self.expires.iter().chain(&self.other_expiries).map(|text| text.trim()).collect();
        (!values.is_empty()).then(|| Vec::from_iter(values).join(" | "))
    }

    /// Fails if the tags ask for it to stay. The error completes "It …".
    pub fn check_expired(&self, now: Timestamp) -> Result<(), String> {
        if self.protected {
            return Err("is tagged `stepback:protect`".into());
        }
        self.expires_by().map_or(Ok(()), |tag| ExpiresBy::read(&tag).passed(now).map(drop))
    }

    /// Fails if the resource with this id must never be deleted.
    pub fn check_unprotected(&self, id: impl fmt::Display) -> Result<(), Error> {
        if !self.protected {
            return Ok(());
        }
        Err(Error::conflict("Protected", format!("`{id}` is tagged `{PROTECT}`"))
            .hint("Take the tag off, if it really should go"))
    }

    /// Why an undo must not delete a resource with these marks. Each reason completes "The resource …".
    pub fn reasons_to_stay(&self) -> impl Iterator<Item = String> {
        let protection = self.protected.then(|| format!("is tagged `{PROTECT}`"));
        protection.into_iter().chain(self.managed_by.iter().map(|manager| format!("is now managed by {manager}")))
    }

    /// The name of the CloudFormation stack that it belongs to.
    pub fn stack(&self) -> Option<&str> {
        match &self.managed_by {
            Some(Manager::Stack(name)) => Some(name),
            _ => None,
        }
    }

    pub fn made_by_stepback(&self) -> bool {
        self.change.is_some()
    }

    /// The prefix of the installation that made it, unless that is `prefix` or the tags do not say.
    pub fn other_installation(&self, prefix: &str) -> Option<&str> {
        self.origin.as_ref().map(Origin::prefix).filter(|own| *own != prefix)
    }

    /// Whether stepback made it, and its tags name no other installation.
    pub fn made_here(&self, prefix: &str) -> bool {
        self.made_by_stepback() && self.other_installation(prefix).is_none()
    }
}
