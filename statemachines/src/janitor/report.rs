//! The report of a run, which has a row for each resource.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use stepback_ec2::Resource;
use stepback_model::ids::ChangeId;
use strum::VariantArray;

/// The name of the ledger's list that holds a run's whole report.
pub const REPORT: &str = "report";
/// The name of the ledger's list that holds the warnings from judging, until the run has a result.
pub const WARNINGS: &str = "warnings";
/// A result lists this many rows for each verdict. `stepback show` has them all.
pub const ROWS_IN_RESULT: usize = 10;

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
    Kept,
}

/// One line of the report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(rename = "type")]
    pub resource: Resource,
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub verdict: Verdict,
    pub reason: String,
    pub monthly_cost_usd: f64,
    /// The change that was to delete it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<ChangeId>,
}

/// A report as a result's outputs. It lists at most `most` rows for each verdict, but its counts and sums cover all.
pub fn summary(rows: &[Row], most: usize) -> Value {
    let with = |verdict: Verdict| rows.iter().filter(move |row| row.verdict == verdict);
    let cost = |verdicts: &[Verdict]| {
        let cents: f64 =
            verdicts.iter().flat_map(|verdict| with(*verdict)).map(|row| (row.monthly_cost_usd * 100.0).round()).sum();
        // The sum of no floats is -0.0, which JSON would show with its sign.
        cents.abs() / 100.0
    };
    let counts: Map<String, Value> =
        Verdict::VARIANTS.iter().map(|verdict| (verdict.to_string(), json!(with(*verdict).count()))).collect();
    let mut outputs = json!({
        "monthly_saved_usd": cost(&[Verdict::Deleted]),
        "monthly_to_save_usd": cost(&[Verdict::Failed, Verdict::WouldDelete, Verdict::Announced, Verdict::Remaining]),
        "counts": counts,
    });
    for verdict in Verdict::VARIANTS {
        outputs[verdict.to_string()] = json!(with(*verdict).take(most).collect::<Vec<_>>());
    }
    outputs
}
