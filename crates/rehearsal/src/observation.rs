//! All that can be seen of one trial.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use stepback_engine::Event;
use stepback_ledger::{Ledger, Phase};
use stepback_local::{Ending, Runner, Simulation};
use stepback_model::error::Result;
use stepback_model::ids::ChangeId;
use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::{Common, Goal, Request};
use stepback_sandbox::resources::Resources;
use stepback_sandbox::{Call, Fault};
use tokio::time::sleep;

use crate::planned::{self, Line};
use crate::trial::A_WHILE;
use crate::{Bill, Difference, Harm, ID, Undo, goal};

#[derive(Clone)]
pub struct Observation {
    /// The request's fields other than its goal.
    pub common: Common,
    pub undo: Option<Undo>,
    /// As it was saved before the first write. It is read only for a change that is done.
    pub plan: Vec<Line>,
    pub started_at: Timestamp,
    pub before: Arc<Resources>,
    /// When the last execution ended.
    pub at_end: Arc<Resources>,
    /// When AWS had finished what it was doing then.
    pub settled: Arc<Resources>,
    pub calls: Vec<Call>,
    /// Of the first execution.
    pub history: Vec<Event>,
    /// Of every other execution, oldest first, each with its ARN.
    pub later_histories: Vec<(String, Vec<Event>)>,
    /// Absent if the change was never opened.
    pub report: Option<Report>,
    pub was_stopped: bool,
    pub meddled_at: Option<Timestamp>,
    pub outside: Vec<Difference>,
    pub outside_harms: BTreeSet<Harm>,
    /// What the ledger still holds that it should not.
    pub loose_ends: Vec<String>,
    pub idle_faults: Vec<Fault>,
    /// If it ended stuck: the whole story once it was resumed without faults.
    pub resumed: Option<Box<Observation>>,
}

/// The result that an execution ended with.
pub fn report_of(ending: Ending) -> Option<Report> {
    serde_json::from_value(ending.unwrap_or_else(|thrown| serde_json::from_str(&thrown.cause).unwrap_or_default())).ok()
}

pub fn ledger_of(simulation: &Simulation) -> Ledger {
    Ledger::new(&simulation.sdk_config(), DEFAULT_PREFIX)
}

impl Observation {
    /// Adds what has happened since it was last completed.
    pub(crate) async fn complete(&mut self, simulation: &Simulation, runner: &Runner) -> Result<()> {
        let later = runner.runs().into_iter().skip(1);
        self.later_histories = later.map(|run| (run.start.execution_arn.clone(), run.history().clone())).collect();
        self.at_end = simulation.resources();
        sleep(A_WHILE).await;
        self.settled = simulation.resources();
        self.calls.extend(simulation.sandbox().take_log());
        simulation.sandbox().set_faults([]);

        let (ledger, id) = (ledger_of(simulation), ChangeId::from(ID));
        self.loose_ends.clear();
        match ledger.head(&id).await? {
            Some(head) if head.is_active() => self.loose_ends.push(format!("the change is still {}", head.status())),
            Some(head) => {
                self.report = Some(ledger.result(&id).await?);
                if self.outcome() == Some(Outcome::Done) {
                    self.plan = planned::read(&ledger, &id).await?;
                }
                let held: BTreeSet<_> = ledger
                    .locks(&head.locks)
                    .await?
                    .into_iter()
                    .filter(|(_, lock)| lock.holder.is_some())
                    .map(|(key, _)| key)
                    .collect();
                if held != if head.phase == Phase::Stuck { head.locks.clone() } else { BTreeSet::new() } {
                    self.loose_ends.push(format!("it is {}, and holds {held:?}", head.status()));
                }
                if head.phase == Phase::Closed
                    && ledger.reservations().await?.iter().any(|reservation| reservation.change == ID)
                {
                    self.loose_ends.push("it is closed, and still has quota reserved".to_owned());
                }
            }
            None => {}
        }
        simulation.sandbox().take_log();
        Ok(())
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.report.as_ref().map(|report| report.outcome)
    }

    /// An undo has a list of its own.
    pub(crate) fn accepted(&self, goal: &Goal) -> BTreeSet<String> {
        match &self.undo {
            Some(undo) => undo.accept.clone(),
            None => goal::accepted(&Request { goal: goal.clone(), common: self.common.clone() }, self.report.as_ref()),
        }
    }

    pub fn offset(&self, time: Timestamp) -> Duration {
        time.duration_since(self.started_at).unsigned_abs()
    }

    /// Of all executions.
    pub fn bill(&self) -> Bill {
        Bill::of([&self.history].into_iter().chain(self.later_histories.iter().map(|(_, history)| history)))
    }
}
