//! The fields of `janitor`.

use serde::{Deserialize, Serialize};
use stepback_model::declare;
use stepback_model::request::{Field, FieldType, Fields, Format, format};
use stepback_model::time::Seconds;

use super::selector::{Selector, report_misleading_tags, selectors};

declare! {
    /// Finds resources that have expired or were left behind, and reports or deletes them.
    pub struct Janitor {
        /// `report` or `delete`.
        pub mode: Mode = Field::defaults_to(Mode::Report).check(refuse_fields_of_a_change),
        /// Only resources that match all of one entry may be deleted. A VPC's parts go with it. By default,
        /// everything is included.
        pub include: Vec<Selector> = Field::optional().format(selectors()).never_empty_guard().safeguard(),
        /// Resources that match anything in here stay. An excluded part keeps its VPC, and an excluded VPC keeps
        /// its NAT gateways. By default, nothing is excluded.
        pub exclude: Vec<Selector> = Field::optional()
            .format(selectors())
            .never_empty_guard()
            .safeguard()
            .check(report_misleading_tags),
        /// The time from a resource's announcement to its deletion, which a later run makes. With `0s`, the same
        /// run deletes it.
        pub grace: Seconds = Field::defaults_to(Seconds(86_400)).guard().safeguard(),
        /// The most deletions in one run, up to 1,000. The oldest resources go first, and those whose deletion has
        /// failed before go last.
        pub max_deletions: u32 = Field::defaults_to(50).format(format::count(0..=1000)).guard().safeguard(),
        /// Also deletes what the janitor has seen without `ExpiresBy` for this long, which by default it never
        /// does. It needs an `include`.
        pub untagged_after: Option<Seconds> = Field::optional().check(require_include),
    }
}

/// Whether the janitor deletes what it finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    Report,
    Delete,
}

impl FieldType for Mode {
    fn format() -> Format<Self> {
        format::variant()
    }
}

/// Some of the common fields make no sense for the janitor, in either mode.
fn refuse_fields_of_a_change(_: &mut Mode, fields: &mut Fields<'_>) {
    if bool::format().peek(fields, "allow_managed") == Some(true) {
        fields.problem("The janitor has no `allow_managed`", "Remove the field");
    }
    for name in ["rollback_alarms", "verify"] {
        if fields.has(name) {
            fields.problem(format!("The janitor has nothing to roll back, and so no `{name}`"), "Remove the field");
        }
    }
    if fields.has("revert_after") {
        fields.problem("What the janitor deletes cannot be put back, so it has no `revert_after`", "Remove the field");
    }
}

fn require_include(_: &mut Option<Seconds>, fields: &mut Fields<'_>) {
    if fields.has("untagged_after") && !fields.has("include") {
        fields.problem(
            "`untagged_after` needs an `include`, or it would apply to the whole account",
            "Add one, as in `include: { tags: { env: test } }`",
        );
    }
}
