//! Tells the state machine how long to wait before it asks again whether jobs have ended.

use aws_sdk_batch::types::JobStatus;
use stepback_action::{Action, Context, JobInput, LedgerAccess, Pause, Permission, Spec, Turn};
use stepback_aws::Classify;
use stepback_model::batch::{self as batch_model, Environment, Queue, Switch};
use stepback_model::batch_op::{self, Awaited};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::{EnvironmentName, StepKey};
use stepback_model::journal::{Entry, Status};
use stepback_model::time::Seconds;

use crate::api::batch;
use crate::errors::invalid;
use crate::read;

/// Each pause is a twentieth of the wait so far, so a month takes some 200 polls, and an end is seen at most 5% late.
const SHARE: u32 = 20;
const SHORTEST_PAUSE: u32 = 15;

pub struct AwaitJobs;

impl Action for AwaitJobs {
    const SPEC: Spec = Spec::new("AwaitJobs", "Says whether jobs are still running, and when to ask again")
        .needs(&[
            read::PERMISSIONS,
            read::JOB_PERMISSIONS,
            read::TASK_PERMISSIONS,
            Permission::reads(&["batch:DescribeJobs"]),
        ])
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = JobInput;
    type Output = Pause;

    async fn run(cx: &Context, input: JobInput) -> Result<Pause> {
        Turn::take(cx, input, await_jobs).await
    }
}

async fn await_jobs(mut turn: Turn<'_>) -> Result<Pause> {
    if turn.entry().is_some_and(|entry| entry.status == Status::Done) {
        return Ok(Pause::default());
    }
    let op: batch_op::AwaitJobs = turn.op()?;
    let remaining = remaining(&turn, &op.of).await?;
    let mut entry = turn.entry_to_edit();
    entry.receipt.quiet_since = remaining.is_none().then(|| entry.receipt.quiet_since.unwrap_or(turn.began));
    // A job may have been on its way to an instance, so one empty read proves nothing.
    let quiet_until = entry
        .receipt
        .quiet_since
        .map(|since| if matches!(op.of, Awaited::Canary(_)) { since } else { turn.change.settle().after(since) });
    let is_over = quiet_until.is_some_and(|until| turn.began >= until);
    let entry = Entry { status: if is_over { Status::Done } else { Status::Void }, ..entry };
    // Whoever resumes a change gives it its time again.
    let since = entry.at.max(turn.head.owned_at);
    if turn.entry() != Some(&entry) {
        turn.enter(entry).await?;
    }

    let Some(note) = remaining else {
        let wait = quiet_until.filter(|_| !is_over).map_or(0, |until| Seconds::between(turn.cx.now(), until).0.max(1));
        return Ok(Pause { wait, note: "No job is left. Looking again, in case one was about to start".to_owned() });
    };
    match Seconds::between(turn.began, op.timeout.after(since)) {
        Seconds(0) => Err(timed_out(&op, &note)),
        Seconds(left) => {
            Ok(Pause { wait: (Seconds::between(since, turn.began).0 / SHARE).max(SHORTEST_PAUSE).min(left), note })
        }
    }
}

fn timed_out(op: &batch_op::AwaitJobs, note: &str) -> Error {
    let (code, hint) = match op.of {
        Awaited::Canary(_) => (
            "CanaryTimeout",
            "A job that stays RUNNABLE has found no instance that fits it, or none that can reach ECS",
        ),
        _ => {
            ("DrainTimeout", "No job was ended. Allow a longer `drain_timeout`, or try again when the jobs are shorter")
        }
    };
    Error::new(Kind::Failed, code, format!("After {}: {note}", op.timeout)).hint(hint)
}

/// What there is still to wait for.
async fn remaining(turn: &Turn<'_>, awaited: &Awaited) -> Result<Option<String>> {
    match awaited {
        Awaited::Environment(name) => match check_relief(turn, name).await? {
            Some(environment) if environment.standing.state == Switch::Enabled => {
                Err(turn.drift(&format!("`{name}` is enabled, and takes new jobs")))
            }
            Some(environment) => Ok(Some(read::tasks(turn.cx, &environment).await?)
                .filter(|tasks| *tasks > 0)
                .map(|tasks| format!("Jobs running on `{name}`: {tasks}"))),
            None => Ok(None),
        },
        Awaited::Queues(names) => {
            for name in names {
                let jobs = read::jobs(turn.cx, name).await?;
                if jobs.running + jobs.waiting > 0 {
                    return Ok(Some(format!("Queue `{name}` has {jobs}")));
                }
            }
            Ok(None)
        }
        Awaited::Canary(step) => canary(turn, step).await,
    }
}

/// Reads the draining environment. Batch may find its successor INVALID only once jobs arrive, and
/// then a queue would stall for as long as the drain lasts.
async fn check_relief(turn: &Turn<'_>, name: &EnvironmentName) -> Result<Option<Environment>> {
    let all = read::everything(turn.cx).await?;
    let is_stalled =
        |queue: &&Queue| queue.standing.state == Switch::Enabled && !all.is_served_without(&queue.order, name);
    let others =
        all.queues_of(name).filter(is_stalled).flat_map(|queue| queue.order.names()).filter(|other| *other != name);
    let broken = others
        .filter_map(|other| all.environment(other.as_str()))
        .find(|other| other.standing.status == batch_model::Status::Invalid);
    match broken.filter(|_| turn.job.undoes.is_none()) {
        Some(other) => Err(invalid(&other.name, &other.standing)),
        None => Ok(all.environment(name.as_str()).cloned()),
    }
}

async fn canary(turn: &Turn<'_>, step: &StepKey) -> Result<Option<String>> {
    let id = turn.journal.done(step).and_then(|entry| entry.receipt.id.clone()).unwrap_or_default();
    let reply = batch(turn.cx).describe_jobs().jobs(&id).send().await.classify()?;
    let job = reply
        .jobs()
        .first()
        .ok_or_else(|| Error::new(Kind::NotFound, "NoSuchJob", format!("The canary job `{id}` cannot be read")))?;
    match job.status() {
        Some(JobStatus::Succeeded) => Ok(None),
        Some(JobStatus::Failed) => {
            let message =
                format!("The canary job `{id}` failed: {}", job.status_reason().unwrap_or("AWS gave no reason"));
            Err(Error::new(Kind::Failed, "CanaryFailed", message)
                .hint("Its log says why. The queues have not been touched"))
        }
        status => Ok(Some(format!("The canary job is {}", status.map_or("SUBMITTED", JobStatus::as_str)))),
    }
}
