//! A report as a result's outputs.

use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::{Row, Verdict};

/// Lists at most `most` rows for each verdict. The counts and the sums cover them all.
pub fn summary(rows: &[Row], most: usize) -> Value {
    let with = |verdict: Verdict| rows.iter().filter(move |row| row.verdict == verdict);
    let cost = |verdicts: &[Verdict]| {
        let cents: f64 =
            verdicts.iter().flat_map(|verdict| with(*verdict)).map(|row| (row.monthly_cost_usd * 100.0).round()).sum();
        // An empty sum is minus zero.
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
