//! Works out the result from the journal, saves it, and frees the locks.

use serde::Deserialize;
use stepback_action::{Action, Context, LedgerAccess, Spec};
use stepback_ledger::{Direction, Ending, Head, Phase};
use stepback_model::change::{Change, Failure};
use stepback_model::error::{Kind, Result};
use stepback_model::janitor::Doubt;
use stepback_model::journal::Journal;
use stepback_model::plan::Plan;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Workflow;
use stepback_model::time::Timestamp;

use crate::next::Ended;
use crate::reports::{command, report};
use crate::{transaction, try_again};

pub struct Close;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    verdict: Option<Report>,
    failures: Vec<Failure>,
    undo_failures: Vec<Failure>,
}

impl Action for Close {
    const SPEC: Spec = Spec::new("Close", "Saves the result and frees the locks").ledger(LedgerAccess::Write);
    type Input = Input;
    type Output = Ended;

    async fn run(cx: &Context, input: Input) -> Result<Ended> {
        let (change, ledger) = (&input.change, &cx.ledger);
        if change.plan_only() {
            return Ok(Ended::quiet(before_any_write(cx, &input, None)));
        }
        if let Some(head) = ledger
            .head(&change.id)
            .await?
            .filter(|head| head.epoch == change.epoch && !head.is_active() && !head.abandoned)
        {
            return Ok(ended(&head, ledger.result(&change.id).await?));
        }
        let mut head = ledger.fence(change).await?;
        let (mut unsettled_until, mut undone, mut doubts, mut claims) = (None, None, Vec::new(), None);
        let report = if head.phase == Phase::Planning {
            before_any_write(cx, &input, Some(&head))
        } else {
            let (plan, journal) = (ledger.plan(change.subject()).await?, ledger.journal(change.subject()).await?);
            unsettled_until = journal.last_write().map(|write| change.settle().after(write.max(cx.now())));
            let written = journal.0.values().flat_map(|entry| &entry.effects).map(|effect| effect.slot.id.clone());
            head.uses = plan.uses.iter().cloned().chain(written).collect();
            // What an abandoned change left stays, also when that change is undone later.
            doubts.extend(doubts_of(change, &journal, cx.now()).filter(|_| change.undoes.is_none()));
            let report = after_writes(cx, &input, &head, &plan, &journal).await?;
            if let Some(update) = plan.claims.filter(|_| report.outcome == Outcome::Done) {
                let mut stored = ledger.claims(&update.stack).await?;
                if change.undoes.is_some() {
                    stored.take_back(&update)
                } else {
                    stored.apply(&update)
                }
                claims = Some((update.stack, stored));
            }
            report
        };
        try_again::check_may_end(change, &head, &report)?;
        if let (Some(subject), Outcome::Done) = (&change.undoes, report.outcome) {
            undone = ledger.head(subject).await?;
            undone.iter_mut().for_each(|subject| subject.undone_by = Some(change.id.clone()));
        }
        head.phase = if report.outcome == Outcome::Stuck { Phase::Stuck } else { Phase::Closed };
        (head.outcome, head.ended_at, head.cause) = (Some(report.outcome), Some(report.ended_at), report.cause.clone());
        let result = ended(&head, report.clone());
        ledger.end(Ending { head, report: &report, unsettled_until, undone, doubts, claims }).await?;
        Ok(result)
    }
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

fn ended(head: &Head, stored: Report) -> Ended {
    let mut ended = Ended::published(stored);
    // The change was rolled back, and that is just what `stepback undo` asked for.
    for report in ended.report.iter_mut().filter(|report| head.asked_to_undo && report.outcome == Outcome::RolledBack) {
        report.outcome = Outcome::Done;
    }
    ended
}

fn before_any_write(cx: &Context, input: &Input, head: Option<&Head>) -> Report {
    input.verdict.clone().map(|verdict| Report { ended_at: cx.now(), ..verdict }).unwrap_or_else(|| {
        let cause = Failure::first(&input.failures).map(Failure::cause).or_else(|| head?.cause.clone());
        Report {
            reasons: cause.iter().map(|cause| cause.error.clone()).collect(),
            cause,
            ..report(cx, &input.change, Outcome::Refused)
        }
    })
}

async fn after_writes(cx: &Context, input: &Input, head: &Head, plan: &Plan, journal: &Journal) -> Result<Report> {
    let (change, steps) = (&input.change, transaction::step_heads(cx, head, journal).await?);
    let mut report = report(cx, change, Outcome::Stuck);
    report.plan_digest.clone_from(&head.plan_digest);
    report.cause = head.cause.clone().or_else(|| Failure::first(&input.failures).map(Failure::cause));
    report.undo_errors = input.undo_failures.iter().map(Failure::cause).collect();
    if change.undoes.is_some() {
        report.warnings.clone_from(&head.undo_warnings);
    } else {
        report.warnings.clone_from(&plan.warnings);
        for warning in journal.0.values().flat_map(|entry| &entry.receipt.warnings) {
            if !report.warnings.contains(warning) {
                report.warnings.push(warning.clone());
            }
        }
    }
    if head.workflow == Workflow::Transaction && transaction::conclude(&mut report, head, plan, journal, &steps) {
        return Ok(report);
    }
    let is_denied = report.cause.as_ref().is_some_and(|cause| cause.error.kind == Kind::Denied);
    let is_undone = report.undo_errors.is_empty() && plan.pending_undos(journal).next().is_none();
    match head.direction {
        Direction::Forward if report.cause.is_none() => {
            report.outcome = Outcome::Done;
            report.outputs = plan.outputs(journal);
            report.list_effects(journal.net_effects());
        }
        // Only saving the plan failed, or its reply was lost.
        Direction::Forward if journal.touched_states().is_empty() && head.cause.is_none() => {
            report.outcome = Outcome::Refused;
            report.reasons.extend(report.cause.iter().map(|cause| cause.error.clone()));
        }
        // A permission was found missing before any write was sent.
        Direction::Backward if is_denied && journal.0.is_empty() && change.undoes.is_none() => {
            report.outcome = Outcome::Refused;
            report.reasons.extend(report.cause.iter().map(|cause| cause.error.clone()));
        }
        Direction::Backward if is_undone && change.undoes.is_some() => {
            (report.outcome, report.cause) = (Outcome::Done, None);
            report.list_effects(journal.undo_effects());
        }
        // What remains are the losses that the plan declared.
        Direction::Backward if is_undone => {
            report.outcome = Outcome::RolledBack;
            report.list_effects(journal.net_effects());
        }
        _ => {
            report.cause = report.cause.take().or(report.undo_errors.first().cloned());
            report.left = journal.net_effects();
            // A deletion that AWS has accepted may never finish.
            let unconfirmed = input.undo_failures.iter().filter_map(|failure| journal.done(failure.key.as_ref()?));
            let lingering = unconfirmed.flat_map(|entry| &entry.effects).filter(|effect| effect.deletes());
            report.left.extend(lingering.map(|effect| effect.slot.clone().set(None, effect.before.clone())));
            if change.undoes.is_some() {
                report.list_effects(journal.undo_effects());
            }
            report.next_command = Some(command(cx, "resume", &change.id, &change.region));
        }
    }
    Ok(report)
}
