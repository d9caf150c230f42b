//! The report of a run, which has a row for each resource.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepback_model::ids::{ChangeId, ResourceType};
use strum::VariantArray;

use super::label::Label;
use super::resources::key;

/// The name of the ledger's list that holds a run's whole report.
pub const REPORT: &str = "report";
/// The name of the ledger's list that holds the warnings from judging, until the run has a result.
pub const WARNINGS: &str = "warnings";
/// A result lists this many rows for each verdict. `stepback show` has them all.
pub const ROWS_IN_RESULT: usize = 10;
/// The name under which a result lists the kept rows that are idle once more.
pub const IDLE: &str = "idle";

/// What a run has decided about a resource, or done with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Deleted,
    /// The run tried to delete it.
    Failed,
    /// It is due, and the run only reports.
    WouldDelete,
    /// It is due, and its grace has not passed yet.
    Announced,
    /// It is due, and left for a later run.
    Remaining,
    /// It has expired, but the janitor does not delete such a resource.
    Overdue,
    Kept,
}

/// One line of the report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(rename = "type")]
    pub resource: ResourceType,
    pub id: String,
    #[serde(flatten)]
    pub label: Label,
    /// The IP of an address or an instance, the public IPs of a NAT gateway, or a VPC's block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ip: Option<String>,
    pub verdict: Verdict,
    pub reason: String,
    /// Absent for an overdue resource, whose price the janitor does not know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub monthly_cost_usd: Option<f64>,
    /// Set for an address that nothing holds, and for a NAT gateway that no route leads to.
    #[serde(default, rename = "idle", skip_serializing_if = "std::ops::Not::not")]
    pub is_idle: bool,
    /// The change that was to delete it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<ChangeId>,
    /// Set for an overdue resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arn: Option<String>,
}

impl Row {
    pub(super) fn new(resource: ResourceType, id: String, label: Label, verdict: Verdict, reason: String) -> Self {
        let (ip, monthly_cost_usd, is_idle, change, arn) = Default::default();
        Self { resource, id, label, ip, verdict, reason, monthly_cost_usd, is_idle, change, arn }
    }

    pub(super) fn key(&self) -> String {
        key(&self.resource, &self.id)
    }

    /// Whether it costs money for nothing, and the janitor will not end that.
    pub fn is_kept_idle(&self) -> bool {
        self.is_idle && self.verdict == Verdict::Kept
    }
}

/// A report as a result's outputs. It has at most `most` rows in each list, but its counts and sums cover all.
pub fn summary(rows: &[Row], most: usize) -> Value {
    let with = |verdicts: &[Verdict]| rows.iter().filter(|row| verdicts.contains(&row.verdict)).collect::<Vec<_>>();
    let cost = |rows: &[&Row]| {
        let cents: f64 = rows.iter().filter_map(|row| row.monthly_cost_usd).map(|usd| (usd * 100.0).round()).sum();
        // The sum of no floats is -0.0, which JSON would show with its sign.
        cents.abs() / 100.0
    };
    let idle: Vec<&Row> = rows.iter().filter(|row| row.is_kept_idle()).collect();
    let to_go = [Verdict::Failed, Verdict::WouldDelete, Verdict::Announced, Verdict::Remaining];
    let mut outputs = json!({
        "monthly_saved_usd": cost(&with(&[Verdict::Deleted])),
        "monthly_to_save_usd": cost(&with(&to_go)),
        "monthly_idle_usd": cost(&idle),
        "is_cut": false,
        "counts": {},
    });
    let by_verdict = Verdict::VARIANTS.iter().map(|verdict| (verdict.to_string(), with(&[*verdict])));
    for (name, rows) in by_verdict.chain([(IDLE.to_owned(), idle)]) {
        outputs["counts"][&name] = json!(rows.len());
        outputs[&name] = json!(rows.iter().take(most).collect::<Vec<_>>());
        if rows.len() > most {
            outputs["is_cut"] = json!(true);
        }
    }
    outputs
}
