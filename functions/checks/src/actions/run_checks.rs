//! Tries each check that has not ended yet, and says when to try again. It fails as soon as one check has failed.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::join_all;
use stepback_calls::{CALLABLE_TARGETS, INVOKE_FUNCTION, READ_FUNCTION};
use stepback_core::{Action, Attempt, Context, Followed, JobInput, LedgerAccess, Progress, Spec};
use stepback_model::change::Change;
use stepback_model::checks::{CheckRun, CheckState, Checks, Lookups};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::placeholders::Placeholder;
use stepback_model::request::{Check, Probe};

use crate::finding::Finding;
use crate::timing::{self, Times};
use crate::{alarm, function, network, target_group};

pub struct RunChecks;

impl Action for RunChecks {
    const SPEC: Spec = Spec::new("RunChecks", "Tries the request's checks, and fails if one does not pass")
        .needs(&[alarm::PERMISSIONS, target_group::PERMISSIONS, READ_FUNCTION, INVOKE_FUNCTION])
        .knowing(&[CALLABLE_TARGETS])
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = JobInput<Checks>;
    type Output = Followed;

    async fn run(cx: &Context, input: Self::Input) -> Result<Followed> {
        Attempt::take(cx, input, run_checks).await
    }
}

async fn run_checks(mut attempt: Attempt<'_>, Checks { checks, before_writes }: Checks) -> Result<Followed> {
    // The checks passed before that step, and a failure could no longer take it back.
    if attempt.journal.point_of_no_return().is_some() {
        return Ok(Progress::Skipped.into());
    }
    let (cx, epoch) = (attempt.cx, attempt.change.epoch);
    let checks = if before_writes.is_some() { checks } else { with_outputs(&attempt, &checks).await? };
    let saved = CheckRun::of(attempt.entry(), epoch);
    if let (None, Some(probes)) = (&saved, &before_writes) {
        look_up(cx, &attempt.change, probes).await?;
    }
    let fresh = || CheckRun { epoch, since: cx.now(), states: vec![CheckState::Pending; checks.len()] };
    let mut run = saved.clone().unwrap_or_else(fresh);
    let answer = try_round(cx, &attempt.change, &checks, &mut run).await;

    // A failure is saved too. If this reply is lost, the retry must not give a flapping check a second chance.
    if saved.as_ref() != Some(&run) {
        let mut entry = attempt.entry_to_edit();
        CheckRun::NOTE.set(&mut entry.receipt, &run);
        attempt.enter(entry).await?;
    }
    let kind = if before_writes.is_some() { Kind::Conflict } else { Kind::Failed };
    let failure = run.states.into_iter().find_map(|state| match state {
        CheckState::Failed(error) => Some(Error { kind, ..error }),
        _ => None,
    });
    failure.map_or(answer, Err)
}

async fn with_outputs(attempt: &Attempt<'_>, checks: &[Check]) -> Result<Vec<Check>> {
    let outputs = attempt.cx.ledger.plan(&attempt.change.id).await?.outputs(&attempt.journal);
    let resolve = |placeholder: &Placeholder| {
        placeholder.find(&outputs).cloned().ok_or_else(|| format!("`{placeholder}` is no output of this change"))
    };
    let filled = checks.iter().map(|check| check.filled(resolve));
    filled.collect::<Result<_, String>>().map_err(|why| Error::new(Kind::Failed, "NoSuchOutput", why))
}

/// Tries the open checks side by side, and updates their states. An error of AWS's says nothing about what is
/// checked, so it leaves the state as it is, and is passed on for the state machine to retry.
async fn try_round(cx: &Context, change: &Change, checks: &[Check], run: &mut CheckRun) -> Result<Followed> {
    let since = run.since;
    let is_open = |state: &CheckState| matches!(state, CheckState::Pending | CheckState::Passing(_));
    let open: Vec<_> = checks.iter().zip(&mut run.states).filter(|(_, state)| is_open(state)).collect();
    let alarms = alarm::try_all(cx, alarm_names(open.iter().map(|(check, _)| &check.probe))).shared();
    let tries = open.into_iter().map(|(check, state)| {
        let alarms = alarms.clone();
        async move {
            let finding = try_once(cx, change, check, alarms).await?;
            let times = Times { since, now: cx.now() };
            *state = timing::after_try(check, state, &finding, times);
            Ok(timing::next_try(check, state, &finding, times))
        }
    });
    let waits = join_all(tries).await.into_iter().collect::<Result<Vec<_>>>()?;
    let soonest = waits.into_iter().flatten().min_by_key(|(pause, _)| *pause);
    Ok(soonest.map_or(Progress::Done.into(), |(pause, note)| Followed::after(pause.0, note)))
}

async fn try_once(
    cx: &Context,
    change: &Change,
    check: &Check,
    alarms: impl Future<Output = Result<BTreeMap<String, Finding>>>,
) -> Result<Finding> {
    let finding = match &check.probe {
        Probe::Http(_) | Probe::Tcp(_) => Some(network::try_once(cx, check, timing::limit(check)).await?),
        Probe::AlarmOk(name) => alarms.await?.remove(name),
        Probe::TargetGroup(name) => target_group::try_once(cx, name, check.healthy).await?,
        Probe::Function(name) => Some(function::try_once(cx, change, name, check, timing::limit(check)).await?),
    };
    Ok(finding.unwrap_or_else(|| Err("it does not exist".into())))
}

fn alarm_names<'a>(probes: impl Iterator<Item = &'a Probe>) -> Vec<String> {
    probes.filter(|probe| matches!(probe, Probe::AlarmOk(_))).map(|probe| probe.target().to_owned()).collect()
}

/// Fails if one of the targets does not exist, or may not be read. It runs no function.
async fn look_up(cx: &Context, change: &Change, probes: &Lookups) -> Result<()> {
    let alarms = alarm::try_all(cx, alarm_names(probes.iter())).await?;
    let mut missing = Vec::new();
    for probe in probes {
        let (what, exists) = match probe {
            Probe::Http(_) | Probe::Tcp(_) => continue,
            Probe::AlarmOk(name) => ("alarm", alarms.contains_key(name)),
            Probe::TargetGroup(name) => ("target group", target_group::try_once(cx, name, None).await?.is_some()),
            Probe::Function(name) => ("function", function::look_up(cx, change, name).await.map(|()| true)?),
        };
        missing.extend((!exists).then(|| format!("{what} `{}`", probe.target())));
    }
    if missing.is_empty() {
        return Ok(());
    }
    let message = format!("A check names what does not exist: {}", missing.join(", "));
    Err(Error::new(Kind::NotFound, "CheckTargetNotFound", message).hint("Check the name, the account and the region"))
}
