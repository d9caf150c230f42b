//! The handle by which a planner adds steps to a stage of its workflow's state machine.

use std::marker::PhantomData;

use stepback_model::ids::StepKey;
use stepback_model::op::Operation;
use stepback_model::plan::{Step, Task};

/// A stage of a state machine, whose action takes an `O`. `undo` has the stages that take its steps back.
///
/// Only a [`Machine`](crate::Machine) hands these out. So every step of a plan has a state that runs it, and
/// that state's action can read the step's input.
pub struct Stage<O, U = ()> {
    name: &'static str,
    is_irreversible: bool,
    pub undo: U,
    input: PhantomData<fn(O)>,
}

impl<O, U: Copy> Copy for Stage<O, U> {}

impl<O, U: Copy> Clone for Stage<O, U> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O: Operation, U> Stage<O, U> {
    pub(crate) fn new(name: &'static str, is_irreversible: bool, undo: U) -> Self {
        Self { name, is_irreversible, undo, input: PhantomData }
    }

    /// The same stage with only some of its undos, for a planner that several workflows share.
    pub fn with_undo<V>(self, pick: impl FnOnce(U) -> V) -> Stage<O, V> {
        Stage::new(self.name, self.is_irreversible, pick(self.undo))
    }

    /// The name of its state.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The key of its step for `item`. A stage that runs only one step has no items.
    pub fn key(&self, item: Option<&str>) -> StepKey {
        StepKey::of(self.name, item)
    }

    /// Whether `key` names one of its steps.
    pub fn runs(&self, key: &StepKey) -> bool {
        key.state() == self.name
    }

    /// A step for this stage to run. `summary` is its line in the plan.
    pub fn step(&self, item: Option<&str>, summary: impl Into<String>, op: O) -> NewStep {
        NewStep(Step { irreversible: self.is_irreversible, ..Step::new(Task::new(self.key(item), summary, &op)) })
    }
}

/// A step that has not been added to a [`Draft`](crate::Draft) yet.
#[must_use]
pub struct NewStep(pub(crate) Step);

impl NewStep {
    pub fn key(&self) -> &StepKey {
        self.0.key()
    }

    /// Adds an undo. Several run in the order in which they are added.
    pub fn undone_by<O: Operation>(mut self, stage: Stage<O>, summary: impl Into<String>, op: O) -> Self {
        self.0.add_undo(stage.name, summary, &op);
        self
    }

    /// Names earlier steps that must not be undone while this one stands.
    pub fn needing<'a>(mut self, steps: impl IntoIterator<Item = &'a StepKey>) -> Self {
        self.0.needs.extend(steps.into_iter().cloned());
        self
    }

    /// Marks a step that cannot be undone in this plan, although its stage can be in others.
    pub fn irreversible(mut self) -> Self {
        self.0.irreversible = true;
        self
    }
}
