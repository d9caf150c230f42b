//! Decides whether a change that has failed only on errors that pass is tried again.

use stepback_core::Context;
use stepback_ledger::{Direction, Header};
use stepback_model::audit::Verb;
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::report::{Outcome, Report};
use stepback_model::request::OnFailure;

/// Fails with `NotReady` if the change should be tried again, instead of ending with this result.
pub(crate) fn check_may_end(cx: &Context, change: &Change, header: &Header, report: &Report) -> Result<()> {
    let is_held = change.request.common.on_failure == OnFailure::Hold && header.direction == Direction::Forward;
    let is_unfinished = match report.outcome {
        Outcome::Stuck => !is_held,
        // Any other request can simply be sent again.
        Outcome::Refused => change.undoes.is_some() || cx.workflows.must_not_give_up(&change.request),
        _ => false,
    };
    let passing = report.obstacles().into_iter().find(|cause| cause.error.is_transient());
    match passing.filter(|_| is_unfinished && header.may_wait_out_outage()) {
        Some(cause) => {
            Err(Error::not_ready(format!("AWS is failing at `{}`, so this will be tried again", cause.step)))
        }
        None => Ok(()),
    }
}

/// Whether recovery has resumed a change that an outage had left stuck, and an outage has left it stuck again.
pub(crate) async fn is_repeat(cx: &Context, header: &Header, report: &Report) -> Result<bool> {
    Ok(report.is_stuck_on_outage()
        && header.outcome == Some(Outcome::Stuck)
        && header.acts.last().is_some_and(|last| last.act == Verb::Recover)
        && cx.ledger.result(&header.id).await?.is_stuck_on_outage())
}
