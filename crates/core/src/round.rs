//! For a function that has its state machine start other executions, and is then asked again.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepback_model::change::{Change, Failure};
use stepback_model::error::Error;
use stepback_model::ids::WorkflowName;
use stepback_model::place::Place;

use crate::context::Context;

/// An execution to start. Starting it twice does no harm, since its name is taken then.
#[derive(Clone, Debug, Serialize)]
pub struct Child {
    state_machine: String,
    pub name: String,
    /// JSON text.
    input: String,
}

impl Child {
    pub fn new(place: &Place, workflow: &WorkflowName, name: &str, input: &Value) -> Self {
        Self { state_machine: place.state_machine_arn(workflow), name: name.to_owned(), input: input.to_string() }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Round {
    pub starts: Vec<Child>,
    /// Seconds until the next round. Zero when there is none.
    pub wait: u32,
    /// What is waited for, for a person.
    pub note: String,
}

impl Round {
    pub fn finished() -> Self {
        Self::default()
    }

    /// The longer nothing has happened, the less often it looks.
    pub fn going_on(starts: Vec<Child>, quiet_seconds: u32, note: String) -> Self {
        Self { starts, wait: (quiet_seconds / 4).clamp(3, 120), note }
    }
}

/// The last round's starts that failed. The `step` of each is its execution's name.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Unstarted(Vec<Failure>);

impl Unstarted {
    /// Why it cannot be started, unless a later try may succeed or an earlier one has.
    pub fn refusal(&self, child: &Child) -> Option<Error> {
        let error = self.0.iter().find(|failure| failure.step == child.name)?.cause().error;
        let is_final =
            ["DoesNotExist", "AccessDenied", "Invalid", "Validation"].iter().any(|word| error.code.contains(word));
        is_final.then(|| error.hint("Check that the installation has that workflow enabled"))
    }
}

#[derive(Debug, Deserialize)]
pub struct RoundInput {
    pub change: Change,
    pub execution: String,
    /// Whether this execution has taken over from one that died.
    pub is_recovery: bool,
    unstarted: Unstarted,
}

impl RoundInput {
    pub fn place(&self, cx: &Context) -> Place {
        Place::of_arn(&self.execution, &cx.settings.prefix)
    }

    pub fn start_failure(&self, child: &Child) -> Option<Error> {
        self.unstarted.refusal(child)
    }
}
