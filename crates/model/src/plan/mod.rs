//! A plan: the steps of one change, each with its undo.

mod state;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use state::State;
pub use view::{PlanView, StepView};

use crate::ids::StepKey;
use crate::journal::Journal;
use crate::op::Op;
use crate::quota::Need;
use crate::text::sha256;

/// One thing for one action to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub key: StepKey,
    pub summary: String,
    pub op: Op,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    #[serde(flatten)]
    pub task: Task,
    /// Earlier steps that must not be undone while this one stands.
    pub needs: Vec<StepKey>,
    /// In the order in which they run.
    pub undo: Vec<Task>,
    pub irreversible: bool,
}

impl Step {
    pub(crate) fn new(state: State, item: Option<&str>, summary: impl Into<String>, op: impl Into<Op>) -> Self {
        let task = Task { key: StepKey::of(state, item), summary: summary.into(), op: op.into() };
        Self { task, needs: Vec::new(), undo: Vec::new(), irreversible: false }
    }

    pub fn key(&self) -> &StepKey {
        &self.task.key
    }

    #[must_use]
    pub(crate) fn undone_by(mut self, state: State, summary: impl Into<String>, op: impl Into<Op>) -> Self {
        self.undo.push(Task { key: StepKey::of(state, self.key().item()), summary: summary.into(), op: op.into() });
        self
    }

    #[must_use]
    pub(crate) fn needing<'a>(mut self, steps: impl IntoIterator<Item = &'a StepKey>) -> Self {
        self.needs.extend(steps.into_iter().cloned());
        self
    }

    #[must_use]
    pub(crate) fn irreversible(mut self) -> Self {
        self.irreversible = true;
        self
    }
}

/// An undo that has to finish first, if its step ever wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prerequisite {
    pub step: StepKey,
    pub undo: StepKey,
}

/// A task as the state machine hands it to a function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    #[serde(flatten)]
    pub task: Task,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<StepKey>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Prerequisite>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub irreversible: bool,
}

/// Jobs by the state that runs them.
pub type Jobs = BTreeMap<String, Vec<Job>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
    /// In here `{"made_by": step}`, `{"ip_of": step}` and `{"outputs_of": step}` stand for what a step will create or read.
    pub outputs: Value,
    pub quotas: Vec<Need>,
    pub monthly_cost_cents: i64,
    /// The resources that the result relies on, altered or not.
    pub uses: BTreeSet<String>,
    /// Groups of undo states. Besides what `needs` says, an undo waits for those of all earlier groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undo_order: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// Saved when the change ends well, with or without steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claims: Option<crate::stack::ClaimsUpdate>,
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

impl Plan {
    /// Identifies what would be done. `intent` covers what the request adds to every step.
    pub fn digest(&self, intent: &Value) -> String {
        let mut steps = self.steps.clone();
        steps.iter_mut().flat_map(|step| &mut step.undo).for_each(|undo| undo.op.forget_surroundings());
        sha256(serde_json::json!([intent, steps]).to_string())[..16].to_owned()
    }

    pub fn jobs(&self) -> Jobs {
        let mut jobs = Jobs::new();
        let mut add = |job: Job| jobs.entry(job.task.key.state().to_owned()).or_default().push(job);
        for step in &self.steps {
            add(Job { task: step.task.clone(), undoes: None, after: Vec::new(), irreversible: step.irreversible });
            let prerequisite =
                |step: &Step, undo: &Task| Prerequisite { step: step.key().clone(), undo: undo.key.clone() };
            let dependants = self.steps.iter().filter(|later| later.needs.contains(step.key()));
            let mut after: Vec<_> = dependants
                .flat_map(|later| later.undo.iter().map(move |undo| (later, undo)))
                // Caches matter only to a release, which names the record among its own dependants.
                .filter(|(_, undo)| {
                    !matches!(undo.op, Op::AwaitCaches(_)) || matches!(step.task.op, Op::AllocateAddress(_))
                })
                .map(|(later, undo)| prerequisite(later, undo))
                .collect();
            for undo in &step.undo {
                add(Job {
                    task: undo.clone(),
                    undoes: Some(step.key().clone()),
                    after: after
                        .iter()
                        .cloned()
                        .chain(self.ordered_before(undo).filter(|first| !after.contains(first)))
                        .collect(),
                    irreversible: false,
                });
                after.push(prerequisite(step, undo));
            }
        }
        jobs
    }

    fn undo_group(&self, undo: &Task) -> Option<usize> {
        self.undo_order.iter().position(|group| group.iter().any(|state| state == undo.key.state()))
    }

    fn ordered_before(&self, undo: &Task) -> impl Iterator<Item = Prerequisite> {
        let group = self.undo_group(undo);
        let all = self.steps.iter().flat_map(|step| step.undo.iter().map(move |other| (step, other)));
        all.filter(move |(_, other)| self.undo_group(other).is_some_and(|other| Some(other) < group))
            .map(|(step, other)| Prerequisite { step: step.key().clone(), undo: other.key.clone() })
    }

    /// The undos that are still to run, roughly in their order.
    pub fn pending_undos<'a>(&'a self, journal: &'a Journal) -> impl Iterator<Item = &'a Task> {
        let touched = self.steps.iter().rev().filter(|step| journal.touched(step.key()).is_some());
        let mut pending: Vec<_> =
            touched.flat_map(|step| &step.undo).filter(|undo| journal.done(&undo.key).is_none()).collect();
        pending.sort_by_key(|undo| self.undo_group(undo));
        pending.into_iter()
    }

    /// The outputs, with what the journal knows filled in.
    pub fn outputs(&self, journal: &Journal) -> Value {
        fill_in(&self.outputs, journal)
    }

    pub fn view(&self) -> PlanView {
        let step = |step: &Step| StepView {
            step: step.key().clone(),
            summary: step.task.summary.clone(),
            undo: step.undo.iter().map(|undo| undo.summary.clone()).collect(),
            irreversible: step.irreversible,
        };
        PlanView {
            steps: self.steps.iter().filter(|step| !step.task.op.removes_twins()).map(step).collect(),
            differences: self.differences.clone(),
            quotas: self.quotas.clone(),
            monthly_cost_usd: self.monthly_cost_cents as f64 / 100.0,
            ..PlanView::default()
        }
    }
}

fn fill_in(value: &Value, journal: &Journal) -> Value {
    // A subnet may be named `made_by` too.
    let is_step = |key: &Value| key.as_str().is_some_and(|key| StepKey::from(key).state().parse::<State>().is_ok());
    let receipt = |key: &Value| Some(&journal.done(&key.as_str()?.into())?.receipt);
    match value {
        Value::Object(fields) => match fields.iter().next().filter(|(_, key)| fields.len() == 1 && is_step(key)) {
            Some((name, key)) if name == "made_by" => receipt(key).and_then(|receipt| receipt.id.clone()).into(),
            Some((name, key)) if name == "ip_of" => receipt(key).and_then(|receipt| receipt.ip.clone()).into(),
            Some((name, key)) if name == "outputs_of" => {
                receipt(key).and_then(|receipt| receipt.outputs.clone()).unwrap_or_else(|| serde_json::json!({}))
            }
            _ => fields.iter().map(|(name, value)| (name.clone(), fill_in(value, journal))).collect(),
        },
        Value::Array(items) => items.iter().map(|item| fill_in(item, journal)).collect(),
        other => other.clone(),
    }
}
