//! The fields `approval` and `rollback_alarms`, and the list of safeguards that a plan shows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::{Fields, up_to};
use super::{Goal, Request};
use crate::time::Seconds;

const DEFAULT_WATCH: Seconds = Seconds::minutes(5);
const LONGEST_WATCH: Seconds = Seconds::minutes(180);
const LONGEST_APPROVAL: Seconds = Seconds(30 * 86_400);

/// The fields that a reviewer must see beside the steps, because they guard the change or lift a guard.
const SHOWN: [&str; 16] = [
    "account",
    "region",
    "approval",
    "approval_timeout",
    "rollback_alarms",
    "on_failure",
    "timeout",
    "settle",
    "allow_managed",
    "accept",
    "canary",
    "min_version",
    "include",
    "exclude",
    "grace",
    "max_deletions",
];

impl Request {
    /// Its safeguards by their field's name. Those of a transaction's step are named `step.field`.
    pub fn safeguards(&self) -> BTreeMap<String, Value> {
        let mut documents = vec![(String::new(), json!(self))];
        if let Goal::Transaction(transaction) = &self.goal {
            documents.extend(transaction.steps.iter().map(|step| (format!("{}.", step.name), json!(step.fields))));
        }
        let mut shown = BTreeMap::new();
        for (prefix, document) in documents {
            let given = SHOWN.into_iter().filter_map(|name| Some((name, document.get(name)?)));
            let unusual =
                given.filter(|(name, value)| !(value.is_null() || *name == "on_failure" && *value == "rollback"));
            shown.extend(unusual.map(|(name, value)| (format!("{prefix}{name}"), value.clone())));
        }
        shown
    }
}

/// Also the input of the action that watches them, and so stored with the plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RollbackAlarms {
    pub names: Vec<String>,
    #[serde(rename = "for")]
    pub period: Seconds,
}

pub(super) fn parse_approval_timeout(text: &str) -> Result<Seconds, String> {
    up_to(text, LONGEST_APPROVAL)
}

impl RollbackAlarms {
    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        fields.object("rollback_alarms", "{ names: [api-errors], for: 10m }", |fields| {
            fields.require("names", "[api-errors]");
            let mut names = fields.list("names", |text| {
                // An ARN may be of another region, where an alarm of this region's name would be the wrong one.
                if (1..=255).contains(&text.chars().count()) && !text.starts_with("arn:") {
                    Ok(text.to_owned())
                } else {
                    Err("write the name of an alarm in this region".into())
                }
            });
            names.sort();
            if fields.is_empty_list("names") {
                fields.problem("`rollback_alarms.names` is empty", "Name an alarm, or leave `rollback_alarms` out");
            }
            Some(Self {
                names,
                period: fields.optional_with("for", |text| up_to(text, LONGEST_WATCH)).unwrap_or(DEFAULT_WATCH),
            })
        })
    }
}
