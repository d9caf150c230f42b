//! Waits for jobs to end. That can take days, so the state machine does the waiting, and this says for how long.

use aws_sdk_batch::types::JobStatus;
use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Action, Attempt, Context, JobInput, LedgerAccess, Pause, Permission, Spec};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::StepKey;
use stepback_model::journal::{Entry, Note, Receipt, Status};
use stepback_model::op::Operation;
use stepback_model::time::{Seconds, Timestamp};

use crate::api::batch;
use crate::errors::invalid;
use crate::facts::Facts;
use crate::ids::{EnvironmentName, QueueName};
use crate::read;

/// Each pause is a twentieth of the wait so far. So a month takes some 200 polls, and an end is seen at most 5% late.
const PAUSE_DIVISOR: u32 = 20;
const SHORTEST_PAUSE_SECONDS: u32 = 15;

/// The time since which every read has found no job.
const QUIET_SINCE: Note<Timestamp> = Note::named("quiet_since");

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AwaitJobsOp {
    pub of: Awaited,
    pub timeout: Seconds,
}

/// The jobs that a step waits for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    /// All jobs that are running on this environment must end.
    Environment(EnvironmentName),
    /// All jobs in these queues must end.
    Queues(Vec<QueueName>),
    /// The job that this step submitted must succeed.
    Canary(StepKey),
}

impl Operation for AwaitJobsOp {
    const NAME: &'static str = "AwaitJobs";
}

pub struct AwaitJobs;

impl Action for AwaitJobs {
    const SPEC: Spec = Spec::new("AwaitJobs", "Says whether jobs are still running, and when to ask again")
        .needs(&[
            read::PERMISSIONS,
            read::jobs::PERMISSIONS,
            read::jobs::TASK_PERMISSIONS,
            Permission::reads(&["batch:DescribeJobs"]),
        ])
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = JobInput<AwaitJobsOp>;
    type Output = Pause;

    async fn run(cx: &Context, input: Self::Input) -> Result<Pause> {
        Attempt::take(cx, input, await_jobs).await
    }
}

async fn await_jobs(mut attempt: Attempt<'_>, op: AwaitJobsOp) -> Result<Pause> {
    if attempt.entry().is_some_and(|entry| entry.status == Status::Done) {
        return Ok(Pause::default());
    }
    let remaining = match &op.of {
        Awaited::Environment(name) => remaining_on(&attempt, name).await?,
        Awaited::Queues(names) => remaining_in(attempt.cx, names).await?,
        Awaited::Canary(step) => remaining_canary(&attempt, step).await?,
    };
    let (earlier, mut receipt) = (attempt.entry_to_edit(), Receipt::default());
    let quiet_until = remaining.is_none().then(|| {
        let since = QUIET_SINCE.get(&earlier.receipt).unwrap_or(attempt.began);
        QUIET_SINCE.set(&mut receipt, &since);
        // A job may have been on its way to an instance, so a drain must stay empty for a while.
        if matches!(op.of, Awaited::Canary(_)) { since } else { attempt.change.settle().after(since) }
    });
    let is_over = quiet_until.is_some_and(|until| attempt.began >= until);
    // Resuming a change starts its time-out afresh.
    let waiting_since = earlier.at.max(attempt.header.owned_at);
    let entry = Entry { status: if is_over { Status::Done } else { Status::Void }, receipt, ..earlier };
    if attempt.entry() != Some(&entry) {
        attempt.enter(entry).await?;
    }

    let Some(note) = remaining else {
        let until = quiet_until.filter(|_| !is_over);
        let wait = until.map_or(0, |until| Seconds::between(attempt.cx.now(), until).0.max(1));
        return Ok(Pause { wait, note: "No job is left. Looking again, in case one was about to start".to_owned() });
    };
    let waited = Seconds::between(waiting_since, attempt.began).0;
    match Seconds::between(attempt.began, op.timeout.after(waiting_since)) {
        Seconds(0) => Err(timed_out(&op, &note)),
        Seconds(left) => Ok(Pause { wait: (waited / PAUSE_DIVISOR).max(SHORTEST_PAUSE_SECONDS).min(left), note }),
    }
}

fn timed_out(op: &AwaitJobsOp, note: &str) -> Error {
    let error = |code| Error::new(Kind::Failed, code, format!("After {}: {note}", op.timeout));
    match op.of {
        Awaited::Canary(_) => error("CanaryTimeout")
            .hint("A job that stays RUNNABLE has found no instance that fits it, or none that can reach ECS"),
        _ => error("DrainTimeout")
            .hint("No job was ended. Allow a longer `drain_timeout`, or try again when the jobs are shorter"),
    }
}

/// The jobs that are still running on an environment, in words.
async fn remaining_on(attempt: &Attempt<'_>, name: &EnvironmentName) -> Result<Option<String>> {
    let facts = read::everything(attempt.cx).await?;
    if attempt.job.undoes.is_none() {
        check_successor_is_valid(&facts, name)?;
    }
    let Some(environment) = facts.environment(name.as_str()) else { return Ok(None) };
    if environment.is_enabled() {
        return Err(attempt.drift(&format!("`{name}` is enabled, and takes new jobs")));
    }
    let tasks = read::jobs::tasks_on(attempt.cx, environment).await?;
    Ok((tasks > 0).then(|| format!("Jobs running on `{name}`: {tasks}")))
}

/// Batch may find the successor `INVALID` only once jobs arrive. A queue would then stall until the drain ends.
fn check_successor_is_valid(facts: &Facts, draining: &EnvironmentName) -> Result<()> {
    let stalled =
        facts.queues_of(draining).filter(|queue| queue.is_enabled() && !facts.is_served_without(queue, draining));
    let mut others = stalled.flat_map(|queue| facts.environments_of(queue)).filter(|other| other.name != *draining);
    others.find(|other| other.is_invalid()).map_or(Ok(()), |other| Err(invalid(&other.name, &other.readiness)))
}

/// The unfinished jobs of the first queue that has any, in words.
async fn remaining_in(cx: &Context, queues: &[QueueName]) -> Result<Option<String>> {
    for name in queues {
        let jobs = read::jobs::unfinished(cx, name).await?;
        if jobs.any() {
            return Ok(Some(format!("Queue `{name}` has {jobs}")));
        }
    }
    Ok(None)
}

/// The canary's status in words, unless it has succeeded.
async fn remaining_canary(attempt: &Attempt<'_>, step: &StepKey) -> Result<Option<String>> {
    let id = attempt.journal.done(step).and_then(|entry| entry.receipt.id.as_deref()).unwrap_or_default();
    let reply = batch(attempt.cx).describe_jobs().jobs(id).send().await.classify()?;
    let Some(job) = reply.jobs().first() else {
        return Err(Error::new(Kind::NotFound, "NoSuchJob", format!("The canary job `{id}` cannot be read")));
    };
    match job.status() {
        Some(JobStatus::Succeeded) => Ok(None),
        Some(JobStatus::Failed) => {
            let reason = job.status_reason().unwrap_or("AWS gave no reason");
            Err(Error::new(Kind::Failed, "CanaryFailed", format!("The canary job `{id}` failed: {reason}"))
                .hint("Its log says why. The queues have not been touched"))
        }
        status => Ok(Some(format!("The canary job is {}", status.map_or("SUBMITTED", JobStatus::as_str)))),
    }
}
