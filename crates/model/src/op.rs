//! The input of an action, as a plan stores it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::ids::StepKey;
use crate::journal::Journal;
use crate::time::Expiry;

/// The input of one or more actions. It is stored with the plan, so a field may be added but never changed.
pub trait Operation: Serialize + DeserializeOwned {
    /// The name under which plans store it. It never changes either.
    const NAME: &'static str;
    /// Whether it deletes something, so that an undo which runs it cannot be taken back in turn.
    const IS_DELETION: bool = false;

    /// Removes what an undo notes of the account only for its own checks. A plan's digest leaves those notes out.
    fn forget_notes(&mut self) {}
}

/// An [`Operation`] of any type: its name, and its fields as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Op(BTreeMap<String, Value>);

impl Op {
    pub fn of<O: Operation>(operation: &O) -> Self {
        Self([(O::NAME.to_owned(), json!(operation))].into())
    }

    pub fn is<O: Operation>(&self) -> bool {
        self.0.contains_key(O::NAME)
    }

    /// The operation, if it is an `O`.
    pub fn get<O: Operation>(&self) -> Option<O> {
        O::deserialize(self.0.get(O::NAME)?).ok()
    }

    /// The name of its type.
    pub fn name(&self) -> &str {
        self.0.keys().next().map_or("", String::as_str)
    }
}

/// What an action can make of its job's [`Op`]: one type of operation, or the `Op` as it is.
pub trait FromOp: Sized {
    fn from_op(op: &Op) -> Option<Self>;
}

impl<O: Operation> FromOp for O {
    fn from_op(op: &Op) -> Option<Self> {
        op.get()
    }
}

impl FromOp for Op {
    fn from_op(op: &Op) -> Option<Self> {
        Some(op.clone())
    }
}

/// Says that an action with this input can take a job that has an `O`.
pub trait Takes<O>: FromOp {}

impl<O: Operation> Takes<O> for O {}

impl<O: Operation> Takes<O> for Op {}

/// Something that exists, or that an earlier step will create.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Ref<T> {
    Existing(T),
    Made { made_by: StepKey },
}

impl<T: Clone + for<'a> From<&'a str>> Ref<T> {
    /// Its id. Absent until the step that creates it has finished.
    pub fn resolve(&self, journal: &Journal) -> Option<T> {
        match self {
            Self::Existing(id) => Some(id.clone()),
            Self::Made { made_by } => journal.done(made_by)?.receipt.id.as_deref().map(T::from),
        }
    }
}

impl<T> Ref<T> {
    pub fn made_by(step: &StepKey) -> Self {
        Self::Made { made_by: step.clone() }
    }

    pub fn maker(&self) -> Option<&StepKey> {
        match self {
            Self::Existing(_) => None,
            Self::Made { made_by } => Some(made_by),
        }
    }
}

/// A value for the tag `ExpiresBy`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExpiryTag {
    /// Left as the request wrote it, so that the plan's digest does not depend on the time.
    Requested(Expiry),
    Text(String),
}
