//! One run of a request, and what goes wrong in it.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use stepback_engine::Thrown;
use stepback_local::{Pace, Run, Runner, Sabotage, Simulation, block_on};
use stepback_model::ids::ChangeId;
use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::report::Outcome;
use stepback_model::request::Request;
use stepback_sandbox::resources::Resources;
use stepback_sandbox::{Account, Conditions, Fault};
use tokio::time::sleep;

use crate::{Observation, differences, harms, report_of};

/// The id of every trial's change.
pub const ID: &str = "rehearsal";

/// Longer than anything that AWS does by itself, and as long as the schedule of recovery.
pub(crate) const A_WHILE: Duration = Duration::from_secs(15 * 60);

/// A request, and the account to try it on.
#[derive(Clone)]
pub struct Subject {
    pub account: Account,
    pub request: Request,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Aftermath {
    /// The status event starts recovery.
    Event,
    /// The event is lost, and the schedule starts recovery twice at once.
    EventLost,
    RedriveAfterRecovery,
    RedriveDuringRecovery,
    /// The event is lost, and the execution goes on as its change's rightful owner.
    RedriveBeforeRecovery,
}

impl Aftermath {
    pub const ALL: [Self; 5] = [
        Self::Event,
        Self::EventLost,
        Self::RedriveAfterRecovery,
        Self::RedriveDuringRecovery,
        Self::RedriveBeforeRecovery,
    ];
}

#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub after: Duration,
    pub aftermath: Aftermath,
}

/// Somebody else's write, while the change runs.
#[derive(Clone, Copy, Debug)]
pub struct Meddling {
    pub after: Duration,
    pub edit: fn(&mut Resources),
}

/// An earlier change that carried out the subject's request, and that a trial undoes.
#[derive(Clone, Debug)]
pub struct Undo {
    pub of: ChangeId,
    pub accept: BTreeSet<String>,
    /// The account just before that change, and just after it.
    pub origin: Arc<Resources>,
    pub result: Arc<Resources>,
}

#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub undo: Option<Undo>,
    pub conditions: Conditions,
    pub faults: Vec<Fault>,
    pub repeats_functions: bool,
    pub stop: Option<Stop>,
    pub meddling: Option<Meddling>,
    pub sabotage: Option<Sabotage>,
}

impl Trial {
    pub fn run(&self, subject: &Subject) -> std::io::Result<Observation> {
        block_on(Pace::Simulated, Box::pin(self.observe(subject)))?.map_err(std::io::Error::other)
    }

    async fn observe(&self, subject: &Subject) -> Result<Observation, Box<dyn std::error::Error + Send + Sync>> {
        let simulation = Simulation::new(subject.account.clone(), self.conditions.clone());
        simulation.sandbox().set_faults(self.faults.clone());
        let runner = Runner::simulated(&simulation, DEFAULT_PREFIX);
        runner.repeats_functions.set(self.repeats_functions);
        runner.sabotage.set(self.sabotage);
        let is_event_lost = self
            .stop
            .is_some_and(|stop| matches!(stop.aftermath, Aftermath::EventLost | Aftermath::RedriveBeforeRecovery));
        runner.sends_status_events.set(!is_event_lost);

        let (started_at, before) = (simulation.now(), simulation.resources());
        let machine = runner.place.state_machine_arn(subject.request.workflow());
        let input = match &self.undo {
            Some(undo) if undo.accept.is_empty() => json!({ "undo": undo.of }),
            Some(undo) => json!({ "undo": undo.of, "accept": undo.accept }),
            None => json!(subject.request),
        };
        let run = runner.start(&machine, ID, input)?;
        let (was_stopped, meddled) = tokio::join!(biased; self.interrupt(&runner, &run), self.meddle(&simulation));
        runner.idle().await;

        let (meddled_at, [untouched, touched]) = (meddled.as_ref().map(|(at, _)| *at), meddled.unwrap_or_default().1);
        let mut seen = Observation {
            common: subject.request.common.clone(),
            undo: self.undo.clone(),
            plan: Vec::new(),
            started_at,
            at_end: before.clone(),
            settled: before.clone(),
            before,
            calls: Vec::new(),
            history: run.history().clone(),
            later_histories: Vec::new(),
            report: run.ending().and_then(report_of),
            was_stopped,
            meddled_at,
            outside: differences(&untouched, &touched),
            outside_harms: harms(&untouched, &touched),
            loose_ends: Vec::new(),
            idle_faults: simulation.sandbox().idle_faults(),
            resumed: None,
        };
        seen.complete(&simulation, &runner).await?;
        if seen.report.as_ref().is_some_and(|report| report.outcome == Outcome::Stuck) && self.meddling.is_none() {
            drop(runner.start(&machine, "resume", json!({ "resume": ID }))?.ended().await);
            let mut resumed = seen.clone();
            resumed.complete(&simulation, &runner).await?;
            seen.resumed = Some(resumed.into());
        }
        Ok(seen)
    }

    /// When the outside write came, with the account before and after it.
    async fn meddle(&self, simulation: &Simulation) -> Option<(Timestamp, [Arc<Resources>; 2])> {
        let meddling = self.meddling?;
        sleep(meddling.after).await;
        let before = simulation.resources();
        simulation.edit(meddling.edit);
        Some((simulation.now(), [before, simulation.resources()]))
    }

    /// Whether the execution was still there to be stopped.
    async fn interrupt(&self, runner: &Rc<Runner>, run: &Run) -> bool {
        let Some(stop) = self.stop else { return false };
        sleep(stop.after).await;
        run.stop(Thrown::default()).await;
        let was_stopped = run.status() == "ABORTED";
        match stop.aftermath {
            Aftermath::Event => {}
            Aftermath::EventLost => {
                sleep(A_WHILE).await;
                (0..2).for_each(|_| drop(runner.start_recovery(Value::Null)));
            }
            Aftermath::RedriveAfterRecovery => runner.idle().await,
            Aftermath::RedriveDuringRecovery | Aftermath::RedriveBeforeRecovery => sleep(Duration::from_secs(20)).await,
        }
        if !matches!(stop.aftermath, Aftermath::Event | Aftermath::EventLost) {
            run.redrive().await;
        }
        runner.idle().await;
        // A change whose Open outlived the stop is not there yet when the event comes. The schedule finds it.
        sleep(A_WHILE).await;
        drop(runner.start_recovery(Value::Null));
        was_stopped
    }
}

/// As the flags of `stepback run --engine sandbox`, as far as they reach.
impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--lag {}s --seed {}", self.conditions.lag.as_secs(), self.conditions.seed)?;
        self.faults.iter().try_for_each(|fault| write!(f, " --fault {fault}"))?;
        self.stop
            .iter()
            .try_for_each(|stop| write!(f, ", stopped after {:?}, then {:?}", stop.after, stop.aftermath))?;
        self.meddling
            .iter()
            .try_for_each(|meddling| write!(f, ", with an outside write after {:?}", meddling.after))?;
        f.write_str(if self.repeats_functions { ", with every function run twice" } else { "" })
    }
}
