//! The requests `batch-replace` and `batch-delete`.

use serde::{Serialize, Serializer};

use super::fields::{Fields, one_of, up_to};
use super::{Goal, settings};
use crate::batch::Settings;
use crate::ids::{EnvironmentName, QueueName, is_word};
use crate::time::Seconds;

const DEFAULT_DRAIN: Seconds = Seconds(86_400);
pub const LONGEST_DRAIN: Seconds = Seconds(30 * 86_400);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Strategy {
    #[default]
    Auto,
    BlueGreen,
    InPlace,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Replacement {
    /// A copy with these settings. Null takes one away.
    Set(#[serde(serialize_with = "as_written")] Settings),
    To(EnvironmentName),
}

fn as_written<S: Serializer>(set: &Settings, serializer: S) -> Result<S::Ok, S::Error> {
    settings::written(set).serialize(serializer)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BatchReplace {
    pub compute_environment: EnvironmentName,
    #[serde(flatten)]
    pub replacement: Replacement,
    pub strategy: Strategy,
    /// Absent: the old environment stays until a job has succeeded on the new one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_old: Option<bool>,
    /// Makes a copy even if no setting differs, for the newest image and launch template version.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refresh: bool,
    pub drain_timeout: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BatchDelete {
    pub compute_environment: EnvironmentName,
    pub delete_queues: bool,
    pub drain_timeout: Seconds,
}

/// `batch-delete` for a queue alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct QueueDelete {
    pub job_queue: QueueName,
    pub drain_timeout: Seconds,
}

impl BatchReplace {
    /// Whether the request cannot hold without an environment of this name.
    pub fn needs(&self, name: &EnvironmentName) -> bool {
        !matches!(&self.replacement, Replacement::To(other) if other != name)
    }

    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        let compute_environment: Option<EnvironmentName> = fields.required("compute_environment", "my-environment");
        let refresh = fields.flag("refresh");
        match (fields.has("set"), fields.has("to")) {
            (false, true) if refresh => {
                fields.problem("`refresh` makes a copy, and `to` does not", "Keep one of the two")
            }
            (true, true) => fields.problem("Both `set` and `to` are given", "Keep one of the two"),
            (false, false) if !refresh => fields.problem(
                "`set` or `to` is missing",
                "Add `set: { max_vcpus: 64 }`, or `to:` with an existing environment",
            ),
            _ => {}
        }
        let set = fields.object("set", "{ max_vcpus: 64 }", |fields| settings::read(fields, refresh));
        let (set, to) = (set.or(refresh.then(Settings::new)), fields.optional("to"));
        if to.is_some() && to == compute_environment {
            fields.problem("`to` names the environment that is to be replaced", "Name another");
        }
        let strategy = fields.optional_with("strategy", one_of).unwrap_or_default();
        let given = [("to", fields.has("to")), ("canary", fields.has("canary")), ("refresh", refresh)];
        if let Some((name, _)) = given.into_iter().find(|(_, is_given)| strategy == Strategy::InPlace && *is_given) {
            fields.problem(
                format!("`{name}` needs a second environment, and `strategy` is `in-place`"),
                "Leave one of the two out",
            );
        }
        let keep_old =
            Some(fields.flag("keep_old")).filter(|_| fields.has("keep_old")).or(fields.has("to").then_some(true));
        let (drain_timeout, canary) =
            (read_drain_timeout(fields), fields.optional_with("canary", parse_job_definition));
        let replacement = set.map(Replacement::Set).or(to.map(Replacement::To))?;
        Some(Self {
            compute_environment: compute_environment?,
            replacement,
            strategy,
            keep_old,
            refresh,
            drain_timeout,
            canary,
        })
    }
}

pub(super) fn read_deletion(fields: &mut Fields<'_>) -> Option<Goal> {
    fields.require_one_of(&["compute_environment", "job_queue"], "compute_environment: my-environment");
    let environment = fields.optional("compute_environment");
    let queue = fields.optional_with("job_queue", |text| {
        let name = text.split_once(":job-queue/").map_or(text, |(_, name)| name);
        if is_word(name, 128) && !name.contains('.') {
            Ok(name.into())
        } else {
            Err("write a job queue's name or ARN".into())
        }
    });
    let (delete_queues, drain_timeout) = (fields.flag("delete_queues"), read_drain_timeout(fields));
    let whole =
        environment.map(|compute_environment| BatchDelete { compute_environment, delete_queues, drain_timeout });
    whole.map(Goal::BatchDelete).or(queue.map(|job_queue| Goal::QueueDelete(QueueDelete { job_queue, drain_timeout })))
}

fn read_drain_timeout(fields: &mut Fields<'_>) -> Seconds {
    fields.optional_with("drain_timeout", |text| up_to(text, LONGEST_DRAIN)).unwrap_or(DEFAULT_DRAIN)
}

/// Gives `name` or `name:revision`.
fn parse_job_definition(text: &str) -> Result<String, String> {
    let short = text.split_once(":job-definition/").map_or(text, |(_, short)| short);
    let (name, revision) = short.split_once(':').unwrap_or((short, "1"));
    if is_word(name, 128) && revision.parse::<u32>().is_ok() {
        Ok(short.to_owned())
    } else {
        Err("write a job definition's name, `name:revision` or ARN".into())
    }
}
