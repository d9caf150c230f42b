//! `wait` lets time pass between the steps of a transaction.

use serde_json::Value;
use stepback_calls::actions::{AwaitTime, WaitOp};
use stepback_calls::{Calls, Facts, Query};
use stepback_core::{Draft, Machine, Stage, Workflow, follow};
use stepback_model::declare;
use stepback_model::request::{Field, format};
use stepback_model::time::Seconds;
use stepback_rehearsal::{Allowances, Done, Evidence, Footprint, ToCopy};

declare! {
    /// Lets time pass.
    pub struct Wait {
        /// How long, up to `7d`.
        pub length: Seconds = Field::required("2m").named("for").format(format::duration_up_to(Seconds(7 * 86_400))),
    }
}

pub struct Stages(Stage<WaitOp>);

impl stepback_core::Stages for Stages {
    fn add(machine: &mut Machine) -> Self {
        Self(machine.waiting(follow::<AwaitTime>("AwaitTime")))
    }
}

impl Workflow for Wait {
    const NAME: &'static str = "wait";
    const SUMMARY: &'static str = "Lets time pass. A stop or a time-out ends the wait.";
    const FAMILY: &'static str = "calls";

    type Service = Calls;
    type Stages = Stages;

    fn query(&self) -> Query {
        Query::default()
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, Stages(wait): &Stages) {
        draft.add(wait.step(None, format!("Wait for {}", self.length), WaitOp { length: self.length }));
    }
}

impl Done for Wait {
    fn shortfalls(&self, Evidence { calls, .. }: &Evidence<'_>) -> Vec<String> {
        let took = calls.first().zip(calls.last()).map(|(first, last)| Seconds::between(first.at, last.at));
        Vec::from_iter((took < Some(self.length)).then(|| format!("it has not waited for {}", self.length)))
    }

    fn allowances() -> Allowances {
        Allowances { unforeseeable_errors: &["Timeout"], ..Allowances::default() }
    }
}

impl Footprint for Wait {
    fn footprint(_: &Value, _: &mut ToCopy) {}
}
