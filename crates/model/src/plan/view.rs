//! What a person is shown of a plan.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ids::{ChangeId, StepKey};
use crate::quota::Need;
use crate::text::sha256;
use crate::time::Timestamp;

/// A plan as the result document shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanView {
    pub steps: Vec<StepView>,
    /// The resources that the steps alter, and that stepback did not create. They are kept apart from the steps,
    /// because a transaction's digest covers those.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub not_created_by_stepback: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    pub quotas: Vec<Need>,
    /// The difference in fixed charges, at US East prices.
    pub monthly_cost_usd: f64,
    /// The request's fields that guard the change or lift a guard, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub safeguards: BTreeMap<String, Value>,
    /// When the janitor may delete what the change creates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

/// One setting that a change alters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    pub field: String,
    pub before: Option<String>,
    pub after: Option<String>,
    /// Whether AWS can apply it in place, and why.
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepView {
    pub step: StepKey,
    pub summary: String,
    pub undo: Vec<String>,
    pub irreversible: bool,
}

impl PlanView {
    /// Identifies what undoing `subject` would do.
    pub fn digest(&self, subject: &ChangeId) -> String {
        sha256(serde_json::json!([subject, self]).to_string())[..16].to_owned()
    }
}
