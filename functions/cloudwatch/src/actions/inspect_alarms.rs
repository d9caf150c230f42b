//! Adds the states of the request's alarms to the facts.

use serde::Deserialize;
use stepback_core::{Action, Context, LedgerAccess, Spec};
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::facts::AnyFacts;

use crate::read;

pub struct InspectAlarms;

#[derive(Deserialize)]
pub struct InspectAlarmsInput {
    change: Change,
    facts: AnyFacts,
}

impl Action for InspectAlarms {
    const SPEC: Spec = Spec::new("InspectAlarms", "Reads the alarms that are to be watched")
        .needs(&[read::PERMISSIONS])
        .ledger(LedgerAccess::None);
    type Input = InspectAlarmsInput;
    type Output = AnyFacts;

    async fn run(cx: &Context, InspectAlarmsInput { change, mut facts }: InspectAlarmsInput) -> Result<AnyFacts> {
        facts.alarms = Some(read::alarms(cx, &Vec::from_iter(cx.workflows.alarm_names(&change.request))).await?);
        Ok(facts)
    }
}
