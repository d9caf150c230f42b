//! The fields of `batch-replace`.

use serde::{Deserialize, Serialize};
use serde_json::Map;
use stepback_batch::fields::{drain_timeout, job_definition, set};
use stepback_batch::ids::EnvironmentName;
use stepback_batch::settings::Settings;
use stepback_model::declare;
use stepback_model::request::{Field, FieldType, Fields, Format, OneOf, format};
use stepback_model::time::Seconds;

declare! {
    /// Gives an AWS Batch compute environment new settings, without losing a queue or a job.
    pub struct BatchReplace {
        /// The environment's name or ARN. A successor is tagged `stepback:name`, so the first name keeps working.
        /// An ARN means exactly that environment.
        pub compute_environment: EnvironmentName = Field::required("my-environment").check(check_not_its_own_successor),
        /// What takes the environment's place.
        pub replacement: Replacement =
            OneOf::either("Add `set: { max_vcpus: 64 }`, or `to:` with an existing environment")
                .field(
                    "set",
                    set::format().map(Replacement::Set),
                    "The settings that change. Each replaces the old value whole, and `null` takes one away.",
                )
                .field(
                    "to",
                    EnvironmentName::format().map(Replacement::To),
                    "Instead of `set`: an existing environment that takes over. If it is disabled, it is enabled.",
                )
                .implied_by("refresh", Replacement::Set(Settings::new())),
        /// `auto`, `blue-green` or `in-place`. `auto` updates in place only what replaces no instance.
        pub strategy: Strategy = Field::defaults_to(Strategy::Auto).guard().check(check_strategy),
        /// `true` keeps [the old environment](batch.md#the-old-environment) for good, disabled, and `false` deletes
        /// it at once. By default it stays until a job has succeeded on the new one, and with `to` it stays for good.
        pub keep_old: Option<bool> = Field::optional().guard().check(keep_by_default_with_to),
        /// Makes a copy even if no setting differs, to get [the newest image](batch.md#images) and launch template
        /// version. `set` may then be left out.
        pub refresh: bool = Field::optional().check(check_refresh),
        /// How long to wait for running jobs, `30d` at most.
        pub drain_timeout: Seconds = drain_timeout(),
        /// A job definition that must succeed on the new environment, within an hour, before any queue is touched.
        pub canary: Option<String> = Field::optional().format(job_definition()).guard().safeguard(),
    }
}

/// What takes the place of a compute environment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replacement {
    /// A copy with these settings. Null takes one away.
    Set(#[serde(with = "set")] Settings),
    /// An environment that exists already.
    To(EnvironmentName),
}

/// Whether an environment is updated in place or replaced by a second one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Strategy {
    Auto,
    BlueGreen,
    InPlace,
}

impl FieldType for Strategy {
    fn format() -> Format<Self> {
        format::variant()
    }
}

fn check_not_its_own_successor(environment: &mut EnvironmentName, fields: &mut Fields<'_>) {
    if EnvironmentName::format().peek(fields, "to").as_ref() == Some(environment) {
        fields.problem("`to` names the environment that is to be replaced", "Name another");
    }
}

fn check_strategy(strategy: &mut Strategy, fields: &mut Fields<'_>) {
    let is_refresh = bool::format().peek(fields, "refresh") == Some(true);
    let given = [("to", fields.has("to")), ("canary", fields.has("canary")), ("refresh", is_refresh)];
    if let Some((name, _)) = given.into_iter().find(|(_, is_given)| *strategy == Strategy::InPlace && *is_given) {
        let message = format!("`{name}` needs a second environment, and `strategy` is `in-place`");
        fields.problem(message, "Leave one of the two out");
    }
}

fn keep_by_default_with_to(keep_old: &mut Option<bool>, fields: &mut Fields<'_>) {
    *keep_old = keep_old.or(fields.has("to").then_some(true));
}

fn check_refresh(refresh: &mut bool, fields: &mut Fields<'_>) {
    if *refresh && fields.has("to") && !fields.has("set") {
        fields.problem("`refresh` makes a copy, and `to` does not", "Keep one of the two");
    }
    if !*refresh && fields.written("set").is_some_and(|set| set.as_object().is_some_and(Map::is_empty)) {
        fields.problem("`set` is empty", "Name a field, as in `set: { max_vcpus: 64 }`");
    }
}
