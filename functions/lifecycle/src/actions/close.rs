//! Works out the result from the journal, saves it, and frees the locks.

use serde::Deserialize;
use stepback_core::{Action, Context, LedgerAccess, Spec};
use stepback_ledger::{Direction, Ending, Header, Phase, Stored};
use stepback_model::change::{Change, Failure};
use stepback_model::error::{Kind, NO_WAY_BACK, Result};
use stepback_model::journal::{Doubt, Journal};
use stepback_model::plan::Plan;
use stepback_model::report::{Outcome, Report};
use stepback_model::time::Timestamp;

use crate::checks::REQUIRE_STATE;
use crate::gate::stop_waiting;
use crate::next::Ended;
use crate::reports::{command, note_end, report};
use crate::{deaths, keep, outage, revert, within};

pub struct Close;

#[derive(Deserialize)]
pub struct CloseInput {
    change: Change,
    verdict: Option<Report>,
    failures: Vec<Failure>,
    undo_failures: Vec<Failure>,
}

impl Action for Close {
    const SPEC: Spec = Spec::new("Close", "Saves the result and frees the locks").ledger(LedgerAccess::Write);
    type Input = CloseInput;
    type Output = Ended;

    async fn run(cx: &Context, input: CloseInput) -> Result<Ended> {
        let (change, ledger) = (&input.change, &cx.ledger);
        if change.plan_only() {
            return Ok(Ended::quiet(before_any_write(cx, &input, None)));
        }
        // A retry finds the work of an attempt whose reply was lost.
        let has_ended_here = |header: &Header| header.epoch == change.epoch && !header.is_active() && !header.abandoned;
        if let Some(header) = ledger.header(&change.id).await?.filter(|header| has_ended_here(header)) {
            return Ok(ended(&header, ledger.result(&change.id).await?));
        }
        let mut header = ledger.fence(change).await?;
        if header.keeps.is_some() {
            return close_keep(cx, &input, header).await;
        }
        let (mut unsettled_until, mut subject, mut doubts, mut claims) = (None, None, Vec::new(), Vec::new());
        let mut report = if header.phase == Phase::Planning {
            before_any_write(cx, &input, Some(&header))
        } else {
            let (plan, journal) = (ledger.plan(change.subject()).await?, ledger.journal(change.subject()).await?);
            unsettled_until = journal.last_write().map(|write| change.settle().after(write.max(cx.now())));
            let written = journal.0.values().flat_map(|entry| &entry.effects).map(|effect| effect.property.id.clone());
            header.uses = plan.uses.iter().cloned().chain(written).collect();
            // What an abandoned change left stays, also when that change is undone later.
            doubts.extend(doubts_of(change, &journal, cx.now()).filter(|_| change.undoes.is_none()));
            let mut report = after_writes(cx, &input, &header, &plan, &journal).await?;
            report.add_names(&within::names(cx, &header, &plan, &journal).await?);
            if plan.claims.is_some() && report.outcome == Outcome::Done {
                claims = cx.workflows.planner(&header.workflow)?.claim_writes(ledger, change, &plan).await?;
            }
            report
        };
        outage::check_may_end(cx, change, &header, &report)?;
        report.is_repeat = outage::is_repeat(cx, &header, &report).await?;
        if change.undoes.is_some() {
            report.is_revert = header.is_revert;
            subject = revert::subject_after_undo(cx, &header, &mut report).await?;
        } else {
            revert::set_time(cx, change, &mut header, &mut report).await?;
        }
        note_end(&mut header, &mut report, &input.failures);
        let result = ended(&header, report.clone());
        ledger.end(Ending { header, report: &report, unsettled_until, subject, doubts, claims }).await?;
        Ok(result)
    }
}

/// A keep and what it makes of its subject's revert are saved together.
async fn close_keep(cx: &Context, input: &CloseInput, mut header: Stored<Header>) -> Result<Ended> {
    let (mut report, subject) = if input.verdict.is_none() && input.failures.is_empty() {
        keep::conclude(cx, &input.change, &header).await?
    } else {
        (keep::turned_down(before_any_write(cx, input, Some(&header))), None)
    };
    report.keeps.clone_from(&header.keeps);
    stop_waiting(&mut header, &input.change);
    note_end(&mut header, &mut report, &input.failures);
    cx.ledger.end(Ending { subject, ..Ending::new(header, &report) }).await?;
    Ok(Ended::published(report))
}

fn doubts_of(change: &Change, journal: &Journal, at: Timestamp) -> impl Iterator<Item = Doubt> {
    let expires_by = change.request.common.expires.map(|expiry| expiry.tag_value(change.started_at));
    journal.doubtful().map(move |(step, entry)| Doubt {
        change: change.id.clone(),
        step: step.clone(),
        kept: entry.receipt.id.clone(),
        expires_by: expires_by.clone(),
        at,
    })
}

fn ended(header: &Header, stored: Report) -> Ended {
    let mut ended = Ended::published(stored);
    // The change was rolled back, and that is just what `stepback undo` asked for.
    if let Some(report @ Report { outcome: Outcome::RolledBack, .. }) = &mut ended.report
        && header.asked_to_undo
    {
        report.outcome = Outcome::Done;
    }
    ended
}

fn before_any_write(cx: &Context, input: &CloseInput, header: Option<&Header>) -> Report {
    input.verdict.clone().map(|verdict| Report { ended_at: cx.now(), ..verdict }).unwrap_or_else(|| {
        let cause = Failure::first(&input.failures).map(Failure::cause).or_else(|| header?.cause.clone());
        Report {
            reasons: cause.iter().map(|cause| cause.error.clone()).collect(),
            cause,
            ..report(cx, &input.change, Outcome::Refused)
        }
    })
}

async fn after_writes(
    cx: &Context,
    input: &CloseInput,
    header: &Header,
    plan: &Plan,
    journal: &Journal,
) -> Result<Report> {
    let (change, steps) = (&input.change, within::step_headers(cx, header, journal).await?);
    let mut report = report(cx, change, Outcome::Stuck);
    report.plan_digest.clone_from(&header.plan_digest);
    report.cause = header.cause.clone().or_else(|| Failure::first(&input.failures).map(Failure::cause));
    report.undo_errors = input.undo_failures.iter().map(Failure::cause).collect();
    let deaths = deaths::too_many(header);
    let keeps_dying = deaths.is_some();
    match (deaths, header.direction) {
        (Some(cause), Direction::Forward) => report.cause = Some(cause),
        (cause, _) => report.undo_errors.extend(cause),
    }
    if change.undoes.is_some() {
        report.warnings.clone_from(&header.undo_warnings);
    } else {
        report.warnings.clone_from(&plan.warnings);
        for warning in journal.0.values().flat_map(|entry| &entry.receipt.warnings) {
            if !report.warnings.contains(warning) {
                report.warnings.push(warning.clone());
            }
        }
    }
    if let Some(coordinator) = cx.workflows.coordinator(&header.workflow)
        && coordinator.conclude(&cx.ledger, header, &mut report).await?
    {
        report.next_command =
            (report.outcome == Outcome::Stuck).then(|| command(cx, "resume", &change.id, &change.region));
        return Ok(report);
    }
    if header.workflow == within::TRANSACTION && keeps_dying {
        report.cause = report.cause.take().or(report.undo_errors.first().cloned());
        report.left = deaths::left_by(cx, &steps).await?;
        report.next_command = Some(command(cx, "resume", &change.id, &change.region));
        return Ok(report);
    }
    if header.workflow == within::TRANSACTION && within::conclude(cx, &mut report, header, plan, journal, &steps) {
        return Ok(report);
    }
    let is_denied = report.cause.as_ref().is_some_and(|cause| cause.error.kind == Kind::Denied);
    let is_undone = report.undo_errors.is_empty() && plan.pending_undos(journal).next().is_none();
    match header.direction {
        Direction::Forward if report.cause.is_none() => {
            report.outcome = Outcome::Done;
            report.outputs = plan.outputs(journal);
            report.list_effects(journal.net_effects(cx.workflows));
        }
        // Only saving the plan failed, or its reply was lost.
        Direction::Forward if journal.touched_states().is_empty() && header.cause.is_none() => {
            report.outcome = Outcome::Refused;
            report.reasons.extend(report.cause.iter().map(|cause| cause.error.clone()));
        }
        // A permission was found missing before any write was sent.
        Direction::Backward
            if is_denied && journal.0.keys().all(|key| key.state() == REQUIRE_STATE) && change.undoes.is_none() =>
        {
            report.outcome = Outcome::Refused;
            report.reasons.extend(report.cause.iter().map(|cause| cause.error.clone()));
        }
        Direction::Backward if is_undone && change.undoes.is_some() => {
            (report.outcome, report.cause) = (Outcome::Done, None);
            report.list_effects(journal.undo_effects(cx.workflows));
        }
        // Only a write could show that there is no way back. Nothing was altered, so the undo need not keep its locks.
        Direction::Backward
            if change.undoes.is_some()
                && report.undo_errors.first().is_some_and(|cause| cause.error.code == NO_WAY_BACK)
                && journal.undo_effects(cx.workflows).is_empty() =>
        {
            report.outcome = Outcome::Refused;
            report.cause = std::mem::take(&mut report.undo_errors).into_iter().next();
            report.reasons.extend(report.cause.iter().map(|cause| cause.error.clone()));
        }
        // What remains are the losses that the plan declared.
        Direction::Backward if is_undone => {
            report.outcome = Outcome::RolledBack;
            report.list_effects(journal.net_effects(cx.workflows));
        }
        _ => {
            report.cause = report.cause.take().or(report.undo_errors.first().cloned());
            report.left = journal.net_effects(cx.workflows);
            // A deletion that AWS has accepted may never finish.
            let unconfirmed = input.undo_failures.iter().filter_map(|failure| journal.done(failure.key.as_ref()?));
            let lingering = unconfirmed.flat_map(|entry| &entry.effects).filter(|effect| effect.deletes());
            report.left.extend(lingering.map(|effect| effect.property.clone().set(None, effect.before.clone())));
            if change.undoes.is_some() {
                report.list_effects(journal.undo_effects(cx.workflows));
            }
            report.next_command = Some(command(cx, "resume", &change.id, &change.region));
        }
    }
    Ok(report)
}
