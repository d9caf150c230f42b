//! Checks that no guard in a new request is switched off by accident.
//!
//! A template leaves `account:` blank when its variable is unset. Reading that as "no guard" would run the
//! change in any account. These checks are for new input only, so a stored request can always be read.

use serde_json::{Map, Value};

use super::fields::entries;
use super::{Workflow, invalid};
use crate::error::Error;
use crate::text::shortened;

/// The guards of any request, and of an order to undo.
const COMMON: &[&str] = &[
    "id",
    "account",
    "region",
    "plan_only",
    "expect_plan",
    "on_failure",
    "timeout",
    "approval",
    "approval_timeout",
    "rollback_alarms",
    "rollback_alarms.for",
];

/// Lists in which "none" would mean "any", or "no limit".
const NEVER_EMPTY: [&str; 4] = ["include", "exclude", "public_subnet_ids", "addresses"];

const DURATIONS: [&str; 9] = [
    "expires",
    "timeout",
    "settle",
    "approval_timeout",
    "rollback_alarms.for",
    "grace",
    "untagged_after",
    "drain_timeout",
    "dns.ttl",
];

impl Workflow {
    /// The fields that may be left out, but not left blank.
    pub fn guards(self) -> impl Iterator<Item = &'static str> {
        let own: &[&str] = match self {
            Self::EipAttach => &["from", "private_ip", "dns.add"],
            Self::EipRelease => &["from", "sweep"],
            Self::EgressEnable => &["public_subnet_ids", "addresses"],
            Self::BatchReplace => &["strategy", "canary", "keep_old", "drain_timeout"],
            Self::BatchDelete => &["drain_timeout", "sweep"],
            Self::NetworkDelete => &["sweep"],
            // A workload is taken off every list that its join does not name.
            Self::EnvJoin => &["uses", "aliases", "min_version", "claim"],
            Self::EnvLeave => &["claim"],
            Self::Janitor => &["include", "exclude", "grace", "max_deletions"],
            Self::EgressDisable | Self::NetworkCreate | Self::SubnetRoute | Self::Transaction => &[],
        };
        COMMON.iter().chain(own).copied()
    }
}

pub(super) fn problems(workflow: Workflow, fields: &Map<String, Value>) -> Vec<Error> {
    let durations = DURATIONS.into_iter().filter_map(|name| ambiguous_duration(name, field(fields, name)?.as_str()?));
    blank(workflow.guards(), fields).into_iter().chain(durations).collect()
}

pub(super) fn problems_of_undo(fields: &Map<String, Value>) -> Vec<Error> {
    blank(["id", "plan_only", "expect_plan"].into_iter(), fields)
}

fn field<'a>(fields: &'a Map<String, Value>, path: &str) -> Option<&'a Value> {
    match path.split_once('.') {
        Some((outer, inner)) => fields.get(outer)?.get(inner),
        None => fields.get(path),
    }
}

/// Each field's own reader rejects an empty text.
fn blank(guards: impl Iterator<Item = &'static str>, fields: &Map<String, Value>) -> Vec<Error> {
    let has_nothing = |value: &Value| {
        entries(value).is_empty() || entries(value).iter().any(|entry| entry.as_object().is_some_and(Map::is_empty))
    };
    let is_blank = |name: &&str| {
        field(fields, name).is_some_and(|value| value.is_null() || (NEVER_EMPTY.contains(name) && has_nothing(value)))
    };
    let hint = "Give it a value, or remove the field. If a template wrote this request, check its variables";
    guards.filter(is_blank).map(|name| invalid(format!("`{name}` is empty"), hint)).collect()
}

/// Many tools read `1M` as a month. Beside hours or seconds, as in `1H30M`, it can only be minutes.
fn ambiguous_duration(name: &str, text: &str) -> Option<Error> {
    let is_duration = text.trim().parse::<crate::time::Seconds>().is_ok();
    (is_duration && text.contains('M') && !text.contains(['h', 'H', 's', 'S'])).then(|| {
        invalid(
            format!("`{name}` cannot be `{}`, which is ambiguous: `M` may mean months or minutes", shortened(text, 80)),
            "Write minutes with a small `m`, and months as days, such as `30d`",
        )
    })
}
