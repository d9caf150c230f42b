//! The fields that any request may have.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::fields::{Fields, one_of};
use super::safeguards::{RollbackAlarms, parse_approval_timeout};
use super::{Sweep, Within, Workflow};
use crate::ids::{ChangeId, is_word};
use crate::tags::{self, Tags};
use crate::time::{Expiry, Seconds};

const DEFAULT_SETTLE: Seconds = Seconds(30);
/// The state machines retry for ten minutes, which must cover two such waits.
const LONGEST_SETTLE: Seconds = Seconds::minutes(5);
/// EC2 allows 50, and stepback adds its own.
const MOST_TAGS: usize = 45;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum OnFailure {
    #[default]
    Rollback,
    Hold,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Common {
    #[serde(flatten)]
    pub options: RunOptions,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(skip_serializing_if = "Tags::is_empty")]
    pub tags: Tags,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Expiry>,
    pub on_failure: OnFailure,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settle: Option<Seconds>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_managed: bool,
    /// The losses that the request allows, by the names that their refusals give them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub accept: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub approval: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_timeout: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_alarms: Option<RollbackAlarms>,
}

/// How to run something, rather than what: these may differ when the same request is sent again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct RunOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<ChangeId>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub plan_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect_plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<Within>,
}

impl RunOptions {
    pub(super) fn read(fields: &mut Fields<'_>) -> Self {
        Self {
            id: fields.optional("id"),
            plan_only: fields.flag("plan_only"),
            expect_plan: fields.optional_with("expect_plan", parse_digest),
            within: Within::read(fields),
        }
    }
}

impl Common {
    /// How long reads may lag behind writes.
    pub fn settle(&self) -> Seconds {
        self.settle.unwrap_or(DEFAULT_SETTLE)
    }

    pub(super) fn read(fields: &mut Fields<'_>, workflow: Workflow) -> Self {
        let deletes = matches!(workflow, Workflow::EipRelease | Workflow::NetworkDelete | Workflow::BatchDelete);
        Self {
            options: RunOptions::read(fields),
            account: fields.optional_with("account", parse_account),
            region: fields.optional_with("region", parse_region),
            tags: read_tags(fields),
            expires: fields.optional("expires"),
            on_failure: fields.optional_with("on_failure", one_of).unwrap_or_default(),
            timeout: fields.optional_with("timeout", |text| match text.parse()? {
                Seconds(0) => Err("allow at least `1s`".into()),
                timeout => Ok(timeout),
            }),
            settle: fields.optional_with("settle", |text| match text.parse()? {
                settle if settle > LONGEST_SETTLE => Err(format!("use at most `{LONGEST_SETTLE}`")),
                settle => Ok(settle),
            }),
            allow_managed: fields.flag("allow_managed"),
            accept: read_accept(fields),
            sweep: if deletes { Sweep::read(fields) } else { None },
            approval: fields.flag("approval"),
            approval_timeout: fields.optional_with("approval_timeout", parse_approval_timeout),
            rollback_alarms: RollbackAlarms::read(fields),
        }
    }
}

pub(super) fn read_accept(fields: &mut Fields<'_>) -> BTreeSet<String> {
    fields.list("accept", parse_loss).into_iter().collect()
}

pub fn parse_loss(text: &str) -> Result<String, String> {
    match text.len() {
        1..=400 if !text.contains(char::is_control) => Ok(text.to_owned()),
        _ => Err("copy the loss's name from the refusal".to_owned()),
    }
}

pub fn parse_digest(text: &str) -> Result<String, String> {
    if is_word(text, 80) {
        Ok(text.to_ascii_lowercase())
    } else {
        Err("copy the digest that `stepback plan` prints".into())
    }
}

fn parse_account(text: &str) -> Result<String, String> {
    // The console writes 1234-5678-9012, and a JSON number has lost its leading zeros.
    let digits = text.replace(['-', ' '], "");
    if (9..=12).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        Ok(format!("{digits:0>12}"))
    } else {
        Err("write the account's 12 digits".into())
    }
}

fn parse_region(text: &str) -> Result<String, String> {
    if is_word(text, 32) && text.contains('-') && text.ends_with(|c: char| c.is_ascii_digit()) {
        Ok(text.to_ascii_lowercase())
    } else {
        Err("write a region such as `us-east-1`".into())
    }
}

pub(super) fn read_tags(fields: &mut Fields<'_>) -> Tags {
    let mut tags = Tags::new();
    let Some(value) = fields.raw("tags") else { return tags };
    let Some(entries) = value.as_object().filter(|entries| entries.len() <= MOST_TAGS) else {
        fields.bad_value(
            "tags",
            value,
            &format!("write at most {MOST_TAGS} keys with their values, as in `tags: {{ team: web }}`"),
        );
        return tags;
    };
    for (key, value) in entries {
        if let Some(fix) = key_problem(key) {
            fields.bad_value("tags", &Value::from(key.as_str()), fix);
        }
        let parse = |text: &str| match text.chars().count() {
            257.. => Err("use at most 256 characters".to_owned()),
            _ if text.contains(char::is_control) => Err("remove the control characters".to_owned()),
            _ => Ok(text.to_owned()),
        };
        let text =
            if value.is_null() { Some(String::new()) } else { fields.scalar(&format!("tags.{key}"), value, parse) };
        tags.extend(text.map(|text| (key.clone(), text)));
    }
    tags
}

fn key_problem(key: &str) -> Option<&'static str> {
    let lower = key.to_lowercase();
    if !(1..=127).contains(&key.chars().count()) || key.contains(char::is_control) {
        Some("give each key 1 to 127 printable characters")
    } else if lower.starts_with("aws:") || (lower.starts_with("stepback:") && key != tags::PROTECT) {
        Some("choose another key: `aws:` and `stepback:` are reserved, except for `stepback:protect`")
    } else if key.eq_ignore_ascii_case(tags::EXPIRES) {
        Some("use the field `expires` instead")
    } else {
        None
    }
}
