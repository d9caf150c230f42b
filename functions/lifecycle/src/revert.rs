//! The revert of a change that has `revert_after`: Close sets its time, and recovery starts it as an undo.

use stepback_core::Context;
use stepback_ledger::{Header, ItemWrite, Phase, Stored};
use stepback_model::audit::{Act, Verb};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::ids::ChangeId;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::{Origin, RunOptions, Trigger};
use stepback_model::revert::{Revert, RevertStatus};
use stepback_model::time::{Seconds, Timestamp};

use crate::execution::Execution;
use crate::next::Opened;
use crate::reopen::{request_to_undo, unchanged};
use crate::reports::command;

/// How long a revert waits for those of later changes. Open is retried for half an hour.
const LONGEST_WAIT: Seconds = Seconds::minutes(25);

/// The refusals, besides those of an outage, whose cause goes away in time.
const PASSING: [&str; 3] = ["Upgrading", "LockTimeout", "LockedByStuckChange"];

/// Opens the undo of a change whose revert is due. An order that is early, late or repeated does nothing.
pub async fn start(execution: &Execution<'_>, mut subject: Stored<Header>) -> Result<Opened> {
    let (cx, id, own_id) = (execution.cx, &subject.id.clone(), &execution.default_id);
    let is_own = |revert: &Revert| revert.status == RevertStatus::Started && revert.by.as_ref() == Some(own_id);
    // If it has started under this execution's name, Open is being retried.
    if !subject.revert.as_ref().is_some_and(is_own) {
        if subject.reverts_at().is_none_or(|at| at > cx.now()) {
            return Ok(unchanged(execution, format!("Change `{id}` has no revert that is due")));
        } else if execution.upgrade_in_the_way(false).await?.is_some() {
            return Ok(unchanged(execution, format!("Change `{id}` reverts when the upgrade of stepback has ended")));
        } else if let Some(stuck) = still_blocked_by(cx, &subject).await? {
            return Ok(unchanged(execution, format!("Change `{id}` reverts when `{stuck}` is no longer stuck")));
        } else if cx.now() < LONGEST_WAIT.after(execution.started_at)
            && let Some(later) = reverts_first(cx, &subject).await?
        {
            return Err(Error::not_ready(format!("Waiting for the later change `{later}` to revert first")));
        }
    }
    let options = RunOptions { origin: origin(&execution.origin), ..RunOptions::default() };
    let request = request_to_undo(execution, id, options, [].into()).await?;
    subject.settle_revert(RevertStatus::Started, own_id);
    let mark = |header: &mut Header| header.is_revert = true;
    execution.start_with(request, Some(id.clone()), mark, ItemWrite::header_with_revert(&subject)).await
}

/// Whoever has run `recover` takes the place of the schedule, and may give a reason of their own.
fn origin(sender: &Origin) -> Origin {
    Origin {
        started_by: sender.started_by.clone().or(Origin::trigger(Trigger::Schedule, "revert_after").started_by),
        reason: sender.reason.clone().or(Some("The change's `revert_after` has passed".to_owned())),
    }
}

/// A stuck change that holds a lock which a delayed revert needs. That may last for days, and one refusal has said so.
async fn still_blocked_by(cx: &Context, subject: &Header) -> Result<Option<ChangeId>> {
    if !subject.revert.as_ref().is_some_and(|revert| revert.is_delayed) {
        return Ok(None);
    }
    let blocks = |other: &Header| other.phase == Phase::Stuck && !other.locks.is_disjoint(&subject.locks);
    Ok(cx.ledger.open_headers().await?.into_iter().find(blocks).map(|header| header.id))
}

/// A later change to the same resources whose revert is due or running. It would refuse this one while it stands.
async fn reverts_first(cx: &Context, subject: &Header) -> Result<Option<ChangeId>> {
    // In this order, a revert that starts between the two reads is seen by the first.
    let mut reverting = cx.ledger.reverts_due_by(cx.now()).await?;
    for revert in cx.ledger.open_headers().await?.iter().filter(|header| header.is_revert && header.is_active()) {
        reverting.extend(cx.ledger.header(revert.subject()).await?.map(|header| header.value));
    }
    let is_in_the_way = |other: &Header| other.planned_at > subject.planned_at && overlap(other, subject);
    Ok(reverting.into_iter().find(is_in_the_way).map(|header| header.id))
}

fn overlap(one: &Header, other: &Header) -> bool {
    !one.locks.is_disjoint(&other.locks) || !one.uses.is_disjoint(&other.uses)
}

/// Sets the time of the revert of a request that is done. One that has changed nothing gets warnings instead.
pub async fn set_time(cx: &Context, change: &Change, header: &mut Header, report: &mut Report) -> Result<()> {
    let (revert_after, keep) =
        (change.request.common.revert_after, |id: &ChangeId| command(cx, "keep", id, &change.region));
    match (report.outcome, revert_after) {
        (Outcome::Done, Some(delay)) => {
            let at = delay.after(Timestamp::from_second(report.ended_at.as_second()).unwrap_or(report.ended_at));
            header.revert = Some(Revert::pending(at));
            (report.reverts_at, report.next_command) = (Some(at), Some(keep(&change.id)));
        }
        (Outcome::Unchanged, _) if change.within().is_none() => {
            report.warnings.extend(revert_after.map(|_| "Nothing was changed, so nothing will be reverted".to_owned()));
            // Whoever sends a temporary change's request again may believe that this extends it, or makes it last.
            for other in cx.ledger.pending_reverts().await?.iter().filter(|other| overlap(other, header)) {
                report.warnings.extend(other.reverts_at().map(|at| {
                    let (id, keep) = (&other.id, keep(&other.id));
                    format!(
                        "Change `{id}` worked on the same resources, and reverts at {at} unless `{keep}` comes first"
                    )
                }));
            }
        }
        _ => {}
    }
    Ok(())
}

/// The header of the change that an undo was for, as the undo's result leaves it. It is absent if it stays as it is.
pub async fn subject_after_undo(cx: &Context, undo: &Header, report: &mut Report) -> Result<Option<Stored<Header>>> {
    let is_idle_revert = undo.is_revert && matches!(report.outcome, Outcome::Refused | Outcome::Unchanged);
    if report.outcome != Outcome::Done && !is_idle_revert {
        return Ok(None);
    }
    let Some(mut subject) = cx.ledger.header(undo.subject()).await? else { return Ok(None) };
    let will_pass = |reason: &Error| reason.is_transient() || PASSING.contains(&reason.code.as_str());
    if report.outcome == Outcome::Done {
        subject.undone_by = Some(undo.id.clone());
        subject.note(Act::new(Verb::Undo, undo.started_at, undo.origin.clone()));
        if subject.reverts_at().is_some() {
            subject.settle_revert(RevertStatus::Needless, &undo.id);
        }
    } else if report.outcome == Outcome::Unchanged || subject.undone_by.is_some() {
        subject.settle_revert(RevertStatus::Needless, &undo.id);
    } else if report.reasons.iter().all(will_pass) {
        subject.settle_revert(RevertStatus::Pending, &undo.id);
        if let Some(revert) = &mut subject.revert {
            (report.is_repeat, revert.is_delayed) = (revert.is_delayed, true);
        }
        report.warnings.push(format!("Change `{}` is still in place. Recovery tries its revert again", subject.id));
    } else {
        subject.settle_revert(RevertStatus::Refused, &undo.id);
        report.warnings.push(format!("Change `{}` is still in place, and no longer reverts by itself", subject.id));
        report.next_command = report.region.as_ref().map(|region| command(cx, "undo", &subject.id, region));
    }
    Ok(Some(subject))
}
