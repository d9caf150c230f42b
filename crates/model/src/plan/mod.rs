//! A plan: the steps of one change, each with its undo.

mod comparison;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use view::{Difference, PlanView, StepView};

use crate::ids::StepKey;
use crate::journal::Journal;
use crate::names::Names;
use crate::op::{Op, Operation};
use crate::quota::Need;

/// One thing for one action to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub key: StepKey,
    pub summary: String,
    pub op: Op,
}

impl Task {
    pub fn new(key: StepKey, summary: impl Into<String>, op: &impl Operation) -> Self {
        Self { key, summary: summary.into(), op: Op::of(op) }
    }
}

/// A task, with the tasks that take it back.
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
    pub fn new(task: Task) -> Self {
        Self { task, needs: Vec::new(), undo: Vec::new(), irreversible: false }
    }

    pub fn key(&self) -> &StepKey {
        &self.task.key
    }

    /// Adds an undo, which the state named `state` runs.
    pub fn add_undo(&mut self, state: &str, summary: impl Into<String>, op: &impl Operation) {
        self.undo.push(Task::new(StepKey::of(state, self.key().item()), summary, op));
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
    /// For an undo, the step that it undoes.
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
    /// In here `{"made_by": step}` stands for the id of what a step will create, `{"outputs_of": step}` for the
    /// step's outputs, and `{"x_of": step}` for the note `x` on its receipt.
    pub outputs: Value,
    pub quotas: Vec<Need>,
    pub monthly_cost_cents: i64,
    /// The resources that the result relies on, altered or not.
    pub uses: BTreeSet<String>,
    /// The resources that it alters, and that stepback did not create.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub not_created_by_stepback: BTreeSet<String>,
    /// Groups of undo states. Besides what `needs` says, an undo waits for those of all earlier groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undo_order: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// How the change alters the ledger's claims on something shared. Only its service reads this.
    /// The claims are saved when the change ends well, with or without steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claims: Option<Value>,
    /// The names of the resources that it mentions, as they were when it was made.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub names: Names,
}

impl Plan {
    /// `holds_up` says whether the undo of a step waits for an undo of a later step that needs it.
    pub fn jobs(&self, holds_up: impl Fn(&Task, &Step) -> bool) -> Jobs {
        let mut jobs = Jobs::new();
        let mut add = |job: Job| jobs.entry(job.task.key.state().to_owned()).or_default().push(job);
        for step in &self.steps {
            add(Job { task: step.task.clone(), undoes: None, after: Vec::new(), irreversible: step.irreversible });
            let mut after: Vec<Prerequisite> = self
                .undos()
                .filter(|(later, undo)| later.needs.contains(step.key()) && holds_up(undo, step))
                .map(Prerequisite::from)
                .collect();
            for undo in &step.undo {
                let in_earlier_groups = self.in_groups_before(undo).filter(|first| !after.contains(first));
                add(Job {
                    task: undo.clone(),
                    undoes: Some(step.key().clone()),
                    after: after.iter().cloned().chain(in_earlier_groups).collect(),
                    irreversible: false,
                });
                after.push((step, undo).into());
            }
        }
        jobs
    }

    /// Every undo, with its step.
    fn undos(&self) -> impl Iterator<Item = (&Step, &Task)> {
        self.steps.iter().flat_map(|step| step.undo.iter().map(move |undo| (step, undo)))
    }

    fn undo_group(&self, undo: &Task) -> Option<usize> {
        self.undo_order.iter().position(|group| group.iter().any(|state| state == undo.key.state()))
    }

    fn in_groups_before(&self, undo: &Task) -> impl Iterator<Item = Prerequisite> {
        let group = self.undo_group(undo);
        self.undos()
            .filter(move |(_, other)| self.undo_group(other).is_some_and(|other| Some(other) < group))
            .map(Prerequisite::from)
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
        self.fill_in(&self.outputs, journal)
    }

    fn fill_in(&self, value: &Value, journal: &Journal) -> Value {
        match value {
            Value::Object(fields) => self.reference(fields, journal).unwrap_or_else(|| {
                fields.iter().map(|(name, value)| (name.clone(), self.fill_in(value, journal))).collect()
            }),
            Value::Array(items) => items.iter().map(|item| self.fill_in(item, journal)).collect(),
            other => other.clone(),
        }
    }

    /// What the object stands for, if it refers to a step. A user may have named something `made_by` too.
    fn reference(&self, fields: &serde_json::Map<String, Value>, journal: &Journal) -> Option<Value> {
        let (name, key) = fields.iter().next().filter(|_| fields.len() == 1)?;
        let step = self.steps.iter().find(|step| *key == step.key().as_str())?;
        let receipt = journal.done(step.key()).map(|entry| &entry.receipt);
        Some(match name.as_str() {
            "made_by" => json!(receipt.and_then(|receipt| receipt.id.as_ref())),
            "outputs_of" => receipt.and_then(|receipt| receipt.outputs.clone()).unwrap_or_else(|| json!({})),
            other => {
                let note = other.strip_suffix("_of")?;
                json!(receipt.and_then(|receipt| receipt.notes.get(note)))
            }
        })
    }
}

impl From<(&Step, &Task)> for Prerequisite {
    fn from((step, undo): (&Step, &Task)) -> Self {
        Self { step: step.key().clone(), undo: undo.key.clone() }
    }
}
