//! A job queue, with its environments and its jobs.

use std::fmt;

use serde::{Deserialize, Serialize};
use stepback_model::error::Result;
use stepback_model::tags::{Marks, Tags};
use stepback_model::text::listed;

use super::readiness::{Readiness, State};
use crate::ids::{EnvironmentName, QueueName};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queue {
    pub name: QueueName,
    pub arn: String,
    pub readiness: Readiness,
    pub marks: Marks,
    /// All of its tags. They are not passed on to other functions.
    #[serde(skip)]
    pub tags: Tags,
    pub order: Order,
    /// Whether it is for SageMaker, whose jobs `ListJobs` does not show.
    pub has_service_jobs: bool,
    /// Its unfinished jobs. They are counted only for the queues that a request may delete.
    pub jobs: Jobs,
}

impl Queue {
    pub fn is_enabled(&self) -> bool {
        self.readiness.state == State::Enabled
    }

    pub(crate) fn check_settled(&self) -> Result<()> {
        self.readiness.check_settled(&self.name)
    }
}

/// A queue's environments with their order numbers, lowest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order(Vec<(i32, EnvironmentName)>);

impl Order {
    /// Each environment after its order number.
    pub fn places(&self) -> &[(i32, EnvironmentName)] {
        &self.0
    }

    pub fn names(&self) -> impl Iterator<Item = &EnvironmentName> {
        self.0.iter().map(|(_, name)| name)
    }

    pub fn number_of(&self, name: &EnvironmentName) -> Option<i32> {
        self.0.iter().find(|(_, other)| other == name).map(|(number, _)| *number)
    }

    pub fn has(&self, name: &EnvironmentName) -> bool {
        self.number_of(name).is_some()
    }

    #[must_use]
    pub fn without(&self, name: &EnvironmentName) -> Self {
        self.0.iter().filter(|(_, other)| other != name).cloned().collect()
    }

    /// This order with `name` at `number`, wherever it was before.
    #[must_use]
    pub fn with(&self, number: i32, name: &EnvironmentName) -> Self {
        self.without(name).0.into_iter().chain([(number, name.clone())]).collect()
    }
}

impl FromIterator<(i32, EnvironmentName)> for Order {
    fn from_iter<I: IntoIterator<Item = (i32, EnvironmentName)>>(places: I) -> Self {
        let mut places = Vec::from_iter(places);
        places.sort();
        Self(places)
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(|(number, name)| format!("{number}:{name}")).collect::<Vec<_>>().join(", "))
    }
}

/// The jobs of a queue that have not ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jobs {
    pub running: u32,
    pub waiting: u32,
    /// The names of a few of them.
    pub examples: Vec<String>,
}

impl Jobs {
    /// Whether there is at least one.
    pub fn any(&self) -> bool {
        self.running + self.waiting > 0
    }
}

impl fmt::Display for Jobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.any() {
            write!(f, "{} running and {} waiting jobs, such as {}", self.running, self.waiting, listed(&self.examples))
        } else {
            f.write_str("no jobs")
        }
    }
}
