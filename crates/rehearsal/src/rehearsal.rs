//! Sweeps any request on any account. It goes to the same places as [`Tally`](crate::sweep::Tally) and holds
//! each trial to the same promises, but expects no outcome: the request may rightly be refused, or hold.

use std::io;

use serde::Serialize;
use serde_json::Value;
use stepback_model::report::{Outcome, Report};
use stepback_model::time::Seconds;
use stepback_sandbox::{Call, Conditions, Fault, Trouble};

use crate::examine::{Breach, examine};
use crate::sites::{self, Moment};
use crate::sweep::is_resource_write;
use crate::{Aftermath, Bill, Observation, Stop, Subject, Trial, differences, workers};

pub const TROUBLES: [Trouble; 6] =
    [Trouble::Deny, Trouble::Throttle, Trouble::LoseReply, Trouble::Error, Trouble::Quota, Trouble::FailLater];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Series {
    /// The run as a whole: healthy, with every function run twice, or failing at its last check.
    Whole,
    Write,
    Undo,
    Stop,
    Mix,
}

/// Where in a run a trial makes trouble.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Site {
    pub series: Series,
    pub step: String,
    /// The call or the moment within the step.
    pub detail: String,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub site: Site,
    /// The trouble, or what follows the stop.
    pub fault: Option<String>,
    pub trial: Trial,
}

/// How a trial ended.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub case: Case,
    /// Absent if the change was never opened.
    pub outcome: Option<Outcome>,
    /// If it was stuck, how it ended once resumed.
    pub resumed: Option<Outcome>,
    pub took: Seconds,
    pub bill: Bill,
    pub breaches: Vec<Breach>,
}

pub struct Rehearsal {
    pub plan: Option<Report>,
    /// The result of the healthy run.
    pub result: Option<Report>,
    /// The healthy run is the first.
    pub verdicts: Vec<Verdict>,
}

impl Case {
    pub fn whole(what: &str, trial: Trial) -> Self {
        Self { site: Site { series: Series::Whole, step: what.to_owned(), detail: String::new() }, fault: None, trial }
    }

    pub fn run(self, subject: &Subject) -> io::Result<(Verdict, Observation)> {
        let (seen, breaches) = examine(subject, &self.trial)?;
        let end = seen.report.as_ref().map(|report| report.ended_at).or(seen.history.last().map(|event| event.at));
        let verdict = Verdict {
            case: self,
            outcome: seen.outcome(),
            resumed: seen.resumed.as_ref().and_then(|resumed| resumed.outcome()),
            took: Seconds::between(seen.started_at, end.unwrap_or(seen.started_at)),
            bill: seen.bill(),
            breaches,
        };
        Ok((verdict, seen))
    }
}

pub fn plan(subject: &Subject, conditions: &Conditions) -> io::Result<Option<Report>> {
    let mut planning = subject.clone();
    planning.request.common.options.plan_only = true;
    Ok(Trial { conditions: conditions.clone(), ..Trial::default() }.run(&planning)?.report)
}

/// The mixes' seeds begin with that of `conditions`. `announce` is told how many trials there are.
pub fn rehearse(
    subject: &Subject,
    conditions: Conditions,
    mixes: u32,
    announce: impl FnOnce(usize),
) -> io::Result<Rehearsal> {
    let seeds: Vec<u64> = (0..mixes).map(|number| conditions.seed.wrapping_add(number.into())).collect();
    let base = Trial { conditions, ..Trial::default() };
    let plan = plan(subject, &base.conditions)?;

    let (verdict, healthy) = Case::whole("Healthy", base.clone()).run(subject)?;
    let mut verdicts = vec![verdict];
    let mut cases = vec![Case::whole("Every function runs twice", Trial { repeats_functions: true, ..base.clone() })];
    let is_to_account = |call: &Call| is_resource_write(call) || call.action.starts_with("cloudformation:");
    let writes = sites::writes(&healthy).filter(|(call, _)| is_to_account(call));
    cases.extend(writes.flat_map(|write| faults_at(write, Series::Write, &healthy, &base)));
    if let Some(fault) = sites::denial_of_verify(&healthy).filter(|_| healthy.outcome() == Some(Outcome::Done)) {
        let failing = base.with(fault);
        let (verdict, seen) = Case::whole("The last check fails", failing.clone()).run(subject)?;
        verdicts.push(verdict);
        cases.extend(sites::undo_writes(&seen).flat_map(|write| faults_at(write, Series::Undo, &seen, &failing)));
    }
    cases.extend(stops(&healthy, &base));

    announce(verdicts.len() + cases.len() + seeds.len());
    verdicts.extend(workers::map(&cases, |case| Ok(case.clone().run(subject)?.0))?);
    verdicts.extend(workers::map(&seeds, |seed| Ok(mix(subject, *seed)?.run(subject)?.0))?);
    Ok(Rehearsal { plan, result: healthy.report, verdicts })
}

fn faults_at((call, nth): (&Call, u32), series: Series, seen: &Observation, base: &Trial) -> Vec<Case> {
    let touched = differences(&call.before, &call.after).into_iter().next().map(|first| format!(" {}", first.id));
    let detail = format!("{}@{nth}{}", call.action, touched.unwrap_or_default());
    let site = Site { series, step: step_of(call, seen), detail };
    let case = |trouble: Trouble| Case {
        site: site.clone(),
        fault: Some(trouble.to_string()),
        trial: base.with(Fault::once(&call.action, trouble, nth)),
    };
    TROUBLES.into_iter().filter(|trouble| trouble.can_strike(&call.action, &Default::default())).map(case).collect()
}

/// The state whose job made a call, or else the function.
fn step_of(call: &Call, seen: &Observation) -> String {
    let later = seen.later_histories.iter().find(|(arn, _)| *arn == call.caller.session);
    let events = later.map_or(&seen.history, |(_, history)| history).iter().rev();
    let mut tasks = (events.filter(|event| event.kind == "TaskScheduled" && event.at <= call.at))
        .filter_map(|event| serde_json::from_str::<Value>(event.details["parameters"].as_str()?).ok());
    let task = tasks.find(|task| task["FunctionName"].as_str().is_some_and(|name| name.ends_with(&call.caller.role)));
    let state = task.as_ref().and_then(|task| task["Payload"]["job"]["key"].as_str());
    let state = state.map(|key| stepback_model::ids::StepKey::from(key).state().to_owned());
    state.unwrap_or_else(|| call.caller.role.rsplit('-').next().unwrap_or_default().to_owned())
}

/// Each stop is followed by its event, as is usual, and by the next of the other aftermaths.
fn stops(healthy: &Observation, base: &Trial) -> Vec<Case> {
    let others = Aftermath::ALL.into_iter().filter(|aftermath| *aftermath != Aftermath::Event).cycle();
    let cases = sites::stops(healthy).into_iter().zip(others).flat_map(|((after, moment), other)| {
        let (step, doing) = match moment {
            Moment::Entering(state) => (state.to_owned(), "on entering".to_owned()),
            Moment::Sending(call) => (step_of(call, healthy), format!("during {}", call.action)),
        };
        let site = Site { series: Series::Stop, step, detail: format!("{doing}, at {:.2}s", after.as_secs_f64()) };
        [Aftermath::Event, other].map(|aftermath| Case {
            site: site.clone(),
            fault: Some(aftermath.to_string()),
            trial: Trial { stop: Some(Stop { after, aftermath }), ..base.clone() },
        })
    });
    cases.collect()
}

fn mix(subject: &Subject, seed: u64) -> io::Result<Case> {
    let trial = sites::mix(subject, seed)?;
    let stop = trial.stop.map(|stop| format!("a stop with {}", stop.aftermath));
    let detail = trial.faults.iter().map(Fault::to_string).chain(stop).collect::<Vec<_>>().join(", ");
    Ok(Case { site: Site { series: Series::Mix, step: format!("Seed {seed}"), detail }, fault: None, trial })
}
