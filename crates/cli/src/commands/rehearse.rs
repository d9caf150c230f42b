//! `rehearse`.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};
use stepback_client::progress::Progress;
use stepback_client::{Error, Result};
use stepback_local::Pace;
use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::report::Engine;
use stepback_model::request::Request;
use stepback_model::time::Seconds;
use stepback_rehearsal::rehearsal::{Case, Rehearsal, plan, rehearse};
use stepback_rehearsal::{ID, Observation, Subject, Trial};
use stepback_sandbox::Conditions;
use stepback_sandbox::resources::batch::{Batch, JobState};

use super::{on_runtime, reject, run};
use crate::args::{Global, Rehearse, Weather};
use crate::copy::{self, Replica};
use crate::rehearsed::{Rehearsed, Setting};
use crate::session::{Session, USUAL_LAG, simulate};
use crate::status::Status;
use crate::{html, render, store, terminal};

const BROKEN_PROMISE: Status = 6;

/// They concern people, alarms or one particular run, and a simulation has none of these.
const LEFT_OUT: [&str; 6] = ["approval", "approval_timeout", "rollback_alarms", "id", "plan_only", "expect_plan"];

pub fn file(options: &Global, wishes: &Rehearse) -> Result<Status> {
    check_flags(options, wishes)?;
    let mut notes = Vec::new();
    let request = run::read(&wishes.file).and_then(|request| {
        let mut request = json!(request);
        leave_out(&mut request, &mut notes);
        Request::from_value(&request)
    });
    let request = match request {
        Ok(request) => request,
        Err(problems) => return Ok(reject(options, problems)),
    };
    let now = store::whole_second(wishes.at.unwrap_or_else(Timestamp::now));
    let replica = match options.engine {
        Engine::Sandbox => on_runtime(Pace::Simulated, saved_account(options, now))?,
        _ => on_runtime(Pace::Real, async { copy::of(&Session::real(options).await?, &json!(request), now).await })?,
    };
    notes.extend(replica.notes);
    let subject = Subject { account: replica.account, request };
    let conditions = conditions(&options.weather, &subject.request);
    let (lag, settle) =
        (wishes.only.as_ref().map_or(conditions.lag, |own| own.conditions.lag), subject.request.common.settle());
    if !lag.is_zero() && lag >= settle.duration() {
        notes.push(format!("Reads lag by `settle` ({settle}) or more, and there P1 and P2 are not promised"));
    }

    let setting = Setting::new(options, &wishes.file, &subject, notes);
    let rehearsed = match &wishes.only {
        Some(trial) => replay(options, &subject, trial, setting)?,
        None => sweep(options, wishes, &subject, conditions, setting)?,
    };
    if options.json {
        terminal::print_json(&rehearsed.to_json());
    }
    Ok(if rehearsed.violations().is_empty() { 0 } else { BROKEN_PROMISE })
}

fn prints_page(wishes: &Rehearse) -> bool {
    wishes.html.as_deref() == Some(Path::new("-"))
}

fn check_flags(options: &Global, wishes: &Rehearse) -> Result<()> {
    if !options.weather.faults.is_empty() {
        Err(Error::usage("A rehearsal chooses its own faults", "To try one, write `--only fault=FAULT`"))
    } else if wishes.only.is_some() && options.weather != Weather::default() {
        Err(Error::usage("A trial has its own lag and seed", "Write them into it, as in `--only lag=5s,seed=1`"))
    } else if options.json && prints_page(wishes) {
        Err(Error::usage("The page and the JSON cannot both go to standard output", "Give `--html` a file"))
    } else {
        Ok(())
    }
}

fn leave_out(request: &mut Value, notes: &mut Vec<String>) {
    let Some(fields) = request.as_object_mut() else { return };
    let given = LEFT_OUT.into_iter().filter(|name| fields.shift_remove(*name).is_some_and(|value| value != false));
    for note in given.map(|name| format!("The request's `{name}` is left out")).collect::<Vec<_>>() {
        notes.extend((!notes.contains(&note)).then_some(note));
    }
    let steps = fields.get_mut("steps").and_then(Value::as_array_mut);
    steps.into_iter().flatten().for_each(|step| leave_out(step, notes));
}

fn conditions(weather: &Weather, request: &Request) -> Conditions {
    let within_settle = Seconds(request.common.settle().0.saturating_sub(1)).duration();
    let lag = weather.lag.map_or(USUAL_LAG.duration().min(within_settle), Seconds::duration);
    Conditions { seed: weather.seed.unwrap_or(0), lag, ..Conditions::default() }
}

async fn saved_account(options: &Global, now: Timestamp) -> Result<Replica> {
    let mut account = simulate(store::load(now)?, &Weather::default()).with_account(|account| account.clone());
    forget_doomed_jobs(&mut account.resources_mut().batch);
    let usual = Global { prefix: DEFAULT_PREFIX.to_owned(), ..options.clone() };
    let session = Session::simulated(&usual, &simulate(account.clone(), &Weather::default()));
    // A trial's recovery would end it, and be blamed for that.
    if let Some(open) = session.ledger.open_heads().await?.iter().find(|head| head.is_active()) {
        let hint = format!("`{}` ends it", session.command("recover"));
        return Err(Error::refused(format!("Change `{}` has not ended", open.id), hint));
    } else if session.find(&ID.into()).await?.is_some() {
        let message = format!("The sandbox has a change `{ID}`, and a rehearsal needs that id");
        return Err(Error::refused(message, "`stepback sandbox reset` starts afresh"));
    }
    if let Some(stack) = account.resources.stacks.values().find(|stack| stack.status.is_in_progress()) {
        let message = format!("Stack `{}` is {}", stack.name, stack.status);
        return Err(Error::refused(message, "`stepback sandbox serve` lets it settle"));
    }
    let other_ledger = format!("Trials use the ledger of `{DEFAULT_PREFIX}`, and not that of `{}`", options.prefix);
    Ok(Replica { account, notes: (options.prefix != DEFAULT_PREFIX).then_some(other_ledger).into_iter().collect() })
}

/// Those that an earlier change has left without a queue would count against this one.
fn forget_doomed_jobs(Batch { jobs, queues, .. }: &mut Batch) {
    jobs.retain(|_, job| match job.state {
        JobState::Expected => queues.get(&job.queue).is_some_and(|queue| queue.life.is_usable()),
        state => state != JobState::Rejected,
    });
}

fn failed(error: std::io::Error) -> Error {
    Error::new(format!("A trial could not be run: {error}"), "This may be a bug in stepback")
}

fn sweep(
    options: &Global,
    wishes: &Rehearse,
    subject: &Subject,
    conditions: Conditions,
    setting: Setting,
) -> Result<Rehearsed> {
    let announce = |count: usize| terminal::note([format!("Running {count} trials on {}", setting.whereabouts())]);
    let rehearsal = rehearse(subject, conditions, wishes.seeds, announce).map_err(failed)?;
    let rehearsed = Rehearsed { setting, rehearsal };
    if !options.json && !prints_page(wishes) {
        terminal::print(render::rehearsal::lines(&rehearsed));
    }
    if let Some(path) = &wishes.html {
        html::page::write(path, &html::rehearsal::page(&rehearsed))?;
    }
    Ok(rehearsed)
}

fn replay(options: &Global, subject: &Subject, trial: &Trial, setting: Setting) -> Result<Rehearsed> {
    let (verdict, seen) = Case::whole("Replay", trial.clone()).run(subject).map_err(failed)?;
    let plan = plan(subject, &trial.conditions).map_err(failed)?;
    terminal::note(progress(seen.resumed.as_deref().unwrap_or(&seen)));
    let rehearsal = Rehearsal { plan, result: seen.report.clone(), verdicts: vec![verdict] };
    let rehearsed = Rehearsed { setting, rehearsal };
    if !options.json {
        terminal::print(render::rehearsal::replay(&rehearsed, seen.resumed.and_then(|own| own.report).as_ref()));
    }
    Ok(rehearsed)
}

/// One execution after another, without those that had nothing to do.
fn progress(seen: &Observation) -> Vec<String> {
    let later = seen.later_histories.iter().map(|(arn, history)| (arn.rsplit(':').next().unwrap_or(arn), history));
    let lines_of = |(name, history): (&str, &Vec<stepback_engine::Event>)| {
        let (mut progress, mut lines) = (Progress::default(), Vec::new());
        for event in history {
            lines.extend(progress.line(event));
            lines.extend((event.kind == "ExecutionAborted").then(|| "The execution has been stopped.".to_owned()));
            lines.extend((event.kind == "ExecutionRedriven").then(|| "The execution is redriven.".to_owned()));
        }
        let start = history.first().filter(|_| !lines.is_empty());
        let start =
            start.map(|first| format!("Execution `{name}`, at {}", Seconds::between(seen.started_at, first.at)));
        start.into_iter().chain(lines).collect::<Vec<_>>()
    };
    [(ID, &seen.history)].into_iter().chain(later).flat_map(lines_of).collect()
}
