//! `keep` calls a revert off. It is a change of its own, so that it can wait for approval, and it takes no locks.

use stepback_core::Context;
use stepback_ledger::{Header, Stored};
use stepback_model::audit::{Act, Verb};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::ids::{ChangeId, StepKey};
use stepback_model::plan::{PlanView, StepView};
use stepback_model::report::{Outcome, Report};
use stepback_model::request::RunOptions;
use stepback_model::revert::{Revert, RevertStatus};
use stepback_model::time::Seconds;

use crate::approver;
use crate::execution::Execution;
use crate::gate::{USUAL_APPROVAL_TIMEOUT, needs_approval, propose};
use crate::next::{Destination, Next, Opened};
use crate::reopen::{refuse, unchanged};
use crate::reports::{command, interruption, report};

const TRY_AGAIN: &str = "The change still reverts. If there is time, run the `keep` command again";

/// Opens the keep of `subject`. It goes on to Close, by way of approval if it needs that.
pub async fn start(execution: &Execution<'_>, subject: Stored<Header>) -> Result<Opened> {
    let (cx, id) = (execution.cx, &subject.id);
    // A keep that has been opened must be closed, whatever has become of its subject since.
    if cx.ledger.header(&execution.default_id).await?.is_none() {
        let undo = undo_under_way(cx, id).await?;
        match has_revert_to_call_off(cx, &subject, undo, &execution.region) {
            Ok(true) => {}
            Ok(false) => return Ok(unchanged(execution, nothing_to_call_off(&subject))),
            Err(reason) => return Ok(refuse(execution, reason)),
        }
    }
    let mut request = cx.ledger.request(id).await?;
    let common = &mut request.common;
    (common.options, common.timeout) = (RunOptions { origin: execution.origin.clone(), ..RunOptions::default() }, None);
    // An approval that came after the revert would be of no use.
    if let Some(at) = subject.reverts_at().filter(|at| *at > cx.now()) {
        let usual = common.approval_timeout.unwrap_or(USUAL_APPROVAL_TIMEOUT);
        common.approval_timeout = Some(usual.min(Seconds::between(cx.now(), at)));
    }
    let mark = |header: &mut Header| (header.keeps, header.fingerprint) = (Some(id.clone()), format!("keep {id}"));
    let opened = execution.start_with(request, None, mark, Vec::new()).await?;
    let Some(change) = opened.admitted() else { return Ok(opened) };
    // Close refuses a keep that nobody could approve.
    let next = if waits_for_approval(cx, change, &subject) && approver::refusal(change).is_none() {
        propose(cx, change, cx.ledger.fence(change).await?, proposal(cx, change, &subject)).await?
    } else {
        Next::to(Destination::Close)
    };
    Ok(Opened::going_on(change.clone(), next))
}

/// Whoever approved the change approved it for a limited time.
fn waits_for_approval(cx: &Context, keep: &Change, subject: &Header) -> bool {
    subject.approval.is_some() || needs_approval(cx, keep)
}

fn proposal(cx: &Context, keep: &Change, subject: &Header) -> Report {
    let due = subject.revert.as_ref().map(|revert| format!(", instead of reverting it at {}", revert.at));
    let summary = format!("Keep change `{}` for good{}", subject.id, due.unwrap_or_default());
    let step = StepView { step: StepKey::of("Keep", None), summary, undo: Vec::new(), irreversible: false };
    Report {
        keeps: Some(subject.id.clone()),
        plan: Some(PlanView { steps: vec![step], ..PlanView::default() }),
        ..report(cx, keep, Outcome::Planned)
    }
}

/// An undo that has begun to take the change back, and is running or stuck.
async fn undo_under_way(cx: &Context, subject: &ChangeId) -> Result<Option<ChangeId>> {
    let has_begun = |other: &Header| other.undoes.as_ref() == Some(subject) && other.planned_at.is_some();
    Ok(cx.ledger.open_headers().await?.into_iter().find(has_begun).map(|header| header.id))
}

/// It is false for a change that stays anyway, and an error where the caller must not believe that it stays.
fn has_revert_to_call_off(cx: &Context, subject: &Header, undo: Option<ChangeId>, region: &str) -> Result<bool> {
    let id = &subject.id;
    let too_late = |what: String| {
        let reason = Error::conflict("TooLate", format!("It is too late to keep change `{id}`: {what}"));
        Err(reason.hint("To make the change again, run its request with a new id and without `revert_after`"))
    };
    if let Some(undo) = undo {
        return too_late(format!("`{undo}` has begun to undo it"));
    }
    match (&subject.undone_by, &subject.revert, &subject.within) {
        (Some(undo), ..) => too_late(format!("`{undo}` has undone it")),
        (_, Some(Revert { status: RevertStatus::Started, by: Some(revert), .. }), _) => {
            too_late(format!("its revert `{revert}` has started"))
        }
        (_, Some(revert), _) => Ok(matches!(revert.status, RevertStatus::Pending | RevertStatus::Refused)),
        (_, _, Some(whole)) => {
            let reason = Error::conflict("IsAStep", format!("Change `{id}` is a step of transaction `{whole}`"));
            Err(reason.hint(format!("Keep the whole transaction: `{}`", command(cx, "keep", whole, region))))
        }
        _ if subject.outcome == Some(Outcome::Done) && !subject.is_active() => Ok(false),
        _ => {
            let message = format!("Change `{id}` is `{}`, and only one that is `done` can be kept", subject.status());
            let list = cx.command("list", region);
            Err(Error::conflict("NotDone", message).hint(format!("`{list}` shows which changes will revert")))
        }
    }
}

fn nothing_to_call_off(subject: &Header) -> String {
    match &subject.revert {
        Some(Revert { status: RevertStatus::Kept, by: Some(keep), .. }) => {
            format!("Change `{}` has been kept already, by `{keep}`", subject.id)
        }
        _ => format!("Change `{}` has no revert to come, so it stays anyway", subject.id),
    }
}

/// The result of a keep that nobody has turned down. If it is `done`, the subject's header is to be saved with it.
pub async fn conclude(cx: &Context, keep: &Change, header: &Header) -> Result<(Report, Option<Stored<Header>>)> {
    let refused = |reason| Ok((report(cx, keep, Outcome::Refused).because("Close", vec![reason]), None));
    if let Some(reason) = approver::refusal(keep) {
        return refused(reason.hint(TRY_AGAIN));
    }
    let subject = match &header.keeps {
        Some(id) => cx.ledger.header(id).await?,
        None => None,
    };
    // An execution that died while it waited has been given no answer.
    let Some(mut subject) = subject.filter(|subject| keep.approval.is_some() || !waits_for_approval(cx, keep, subject))
    else {
        return refused(interruption("Close").error.hint(TRY_AGAIN));
    };
    let undo = undo_under_way(cx, &subject.id).await?;
    match header.check_may_go_on(cx.now()).and_then(|()| has_revert_to_call_off(cx, &subject, undo, &keep.region)) {
        Ok(true) => {
            subject.settle_revert(RevertStatus::Kept, &keep.id);
            subject.note(Act::new(Verb::Keep, cx.now(), header.origin.clone()));
            Ok((report(cx, keep, Outcome::Done), Some(subject)))
        }
        Ok(false) => {
            Ok((Report { warnings: vec![nothing_to_call_off(&subject)], ..report(cx, keep, Outcome::Unchanged) }, None))
        }
        Err(reason) => refused(reason),
    }
}

/// The result of a keep that was not approved. The usual hints speak of a request, which a keep does not have.
pub fn turned_down(report: Report) -> Report {
    let reasons = report.reasons.iter().map(|reason| reason.clone().hint(TRY_AGAIN)).collect();
    let step = report.cause.as_ref().map(|cause| cause.step.clone()).unwrap_or_default();
    report.because(&step, reasons)
}
