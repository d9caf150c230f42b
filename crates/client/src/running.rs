//! Keeps track of the steps that an execution is working on at this moment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use stepback_engine::Event;
use stepback_model::names::Names;
use stepback_model::plan::Job;
use stepback_model::time::Seconds;

use crate::history::payload;

pub const AWAITING_APPROVAL: &str = "Waiting for somebody to approve or reject the plan";

/// A step that has begun and has not ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunningStep {
    /// The step's summary from the plan. For work that is no step of the plan, this says what it is.
    pub description: String,
    /// What the step waits for, if it has had to wait.
    pub waiting_for: Option<String>,
    /// The time since it began.
    pub elapsed: Seconds,
}

#[derive(Clone, PartialEq)]
struct Step {
    state: String,
    summary: Option<String>,
    waiting_for: Option<String>,
    since: Timestamp,
}

/// The step of each branch of one execution.
#[derive(Default)]
pub struct Running {
    /// The key is the id of the branch's last event.
    steps: BTreeMap<u64, Step>,
    latest: Timestamp,
    /// The steps as they were when they were last asked for.
    told: Vec<Step>,
}

impl Running {
    /// Takes in an event of a branch that is in `state`.
    pub fn read(&mut self, event: &Event, state: &str, job: Option<&Job>) {
        self.latest = event.at;
        let before = self.steps.remove(&event.previous_id);
        let step = match event.kind.as_str() {
            "TaskScheduled" => {
                let summary = job.filter(|job| job.task.key.state() == state).map(|job| job.task.summary.clone());
                // A retry or a poll goes on with the same step.
                let same = before.filter(|step| step.state == state && step.summary == summary);
                same.or(Some(Step { state: state.to_owned(), summary, waiting_for: None, since: event.at }))
            }
            "TaskSucceeded" => before.filter(|_| payload(event, "output")["wait"].as_u64() > Some(0)),
            kind if kind.starts_with("MapIteration") => None,
            kind if kind.starts_with("Execution") || kind == "MapStateExited" => return self.steps.clear(),
            _ => before,
        };
        self.steps.extend(step.map(|step| (event.id, step)));
    }

    /// Notes why the branch of the event that was read last has to wait.
    pub fn waits(&mut self, event: &Event, reason: &str) {
        let pause = || Step { state: String::new(), summary: None, waiting_for: None, since: event.at };
        self.steps.entry(event.id).or_insert_with(pause).waiting_for = Some(reason.to_owned());
    }

    /// The running steps, oldest first, unless they are the same as at the last call.
    pub fn news(&mut self, now: Timestamp, names: &Names) -> Option<Vec<RunningStep>> {
        let mut steps: Vec<Step> = self.steps.values().cloned().collect();
        steps.sort_by(|a, b| (a.since, &a.summary).cmp(&(b.since, &b.summary)));
        if steps == self.told {
            return None;
        }
        self.told.clone_from(&steps);
        // The execution's clock may be ahead of ours.
        let now = now.max(self.latest);
        let running = |Step { state, summary, mut waiting_for, since }| {
            let description = summary.or_else(|| waiting_for.take()).or(work_of(&state).map(str::to_owned))?;
            Some(RunningStep {
                description: names.annotate(&description),
                waiting_for: waiting_for.map(|reason| names.annotate(&reason)),
                elapsed: Seconds(u32::try_from(now.duration_since(since).as_secs()).unwrap_or(0)),
            })
        };
        Some(steps.into_iter().filter_map(running).collect())
    }
}

/// What a state does that runs no step of the plan. One that is not listed is shown only if it has to wait, because
/// an execution also passes through the stages for which its plan has no step.
fn work_of(state: &str) -> Option<&'static str> {
    const BY_PREFIX: &[(&str, &str)] = &[
        ("Open", "Check the request"),
        ("FindTagged", "Find the resources by their tags"),
        ("Resolve", "Read the account"),
        ("Inspect", "Read the account"),
        ("Survey", "Read the account"),
        ("Lock", "Take the locks"),
        ("Plan", "Make the plan"),
        ("RequestApproval", AWAITING_APPROVAL),
        ("Verify", "Read back what was written"),
        ("Close", "Save the result"),
        ("Publish", "Publish the result"),
        ("ScheduleRevert", "Schedule the revert"),
    ];
    BY_PREFIX.iter().find(|(prefix, _)| state.starts_with(prefix)).map(|(_, work)| *work)
}
