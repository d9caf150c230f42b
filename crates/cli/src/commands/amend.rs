//! `undo`, `keep`, `resume`, `abandon`, `stop`, `approve` and `reject`: the commands that act on an earlier change.

use stepback_client::{Answer, ChangeId, ChangeState, Outcome, Report, Result, RevertStatus, Summary, UndoOptions};
use stepback_statemachines::janitor;

use super::confirm_plan;
use crate::session::Session;

pub async fn undo(session: &Session, id: &ChangeId, mut options: UndoOptions) -> Result<Report> {
    if session.options.asks() {
        let planned = session.plan_undo(id, options.clone()).await?;
        if planned.outcome != Outcome::Planned {
            return Ok(planned);
        }
        options.expect_plan = confirm_plan(session, planned.clone())?;
        return Ok(session.with_plan_difference(session.undo(id, options).await?, &planned).await);
    }
    session.undo(id, options).await
}

pub async fn keep(session: &Session, id: &ChangeId) -> Result<Report> {
    if let Some(Summary { workflow, revert: Some(revert), undone_by: None, .. }) = to_ask_about(session, id).await?
        && matches!(revert.status, RevertStatus::Pending | RevertStatus::Refused)
    {
        session.confirm(&format!("Keep change `{id}` ({workflow}), instead of reverting it at {}", revert.at))?;
    }
    session.keep(id).await
}

pub async fn resume(session: &Session, id: &ChangeId) -> Result<Report> {
    confirm_if_stuck(session, id, "Continue this change").await?;
    session.resume(id).await
}

pub async fn abandon(session: &Session, id: &ChangeId) -> Result<Report> {
    confirm_if_stuck(session, id, "Leave all this as it is, and free the locks").await?;
    session.abandon(id).await
}

pub async fn stop(session: &Session, id: &ChangeId) -> Result<Report> {
    if let Some(Summary { workflow, outcome: None, .. }) = to_ask_about(session, id).await? {
        let then = if workflow == janitor::NAME { "let it start no more deletions" } else { "roll it back" };
        session.confirm(&format!("Stop change `{id}` ({workflow}) and {then}"))?;
    }
    session.stop(id).await
}

pub async fn decide(session: &Session, id: &ChangeId, answer: Answer) -> Result<Report> {
    let question = if matches!(answer, Answer::Approve) { "Approve this plan" } else { "Reject this plan" };
    let review = |plan: &Report| session.confirm_report(&Report { next_command: None, ..plan.clone() }, question);
    session.decide(id, |plan| review(plan).map(|()| answer)).await
}

/// Looks the change up only if the person is going to be asked.
async fn to_ask_about(session: &Session, id: &ChangeId) -> Result<Option<Summary>> {
    if session.options.asks() { session.find(id).await } else { Ok(None) }
}

/// Any change that is not stuck will be refused, so there is nothing to ask.
async fn confirm_if_stuck(session: &Session, id: &ChangeId, question: &str) -> Result<()> {
    if to_ask_about(session, id).await?.is_some_and(|change| change.status == Outcome::Stuck.to_string())
        && let ChangeState::Ended(report) = session.show(id).await?.state
    {
        session.confirm_report(&report, question)?;
    }
    Ok(())
}
