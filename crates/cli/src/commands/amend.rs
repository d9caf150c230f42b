//! `undo`, `resume`, `abandon` and `stop`: the commands that act on an earlier change.

use std::collections::BTreeSet;

use stepback_aws::Classify;
use stepback_client::{Result, follow};
use stepback_ledger::{Head, Phase};
use stepback_model::error::{Error, Kind};
use stepback_model::ids::ChangeId;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::{Input, RunOptions, Workflow};

use super::{conclude, execute};
use crate::args::Naming;
use crate::session::Session;
use crate::status::Status;
use crate::{janitor, render, terminal};

/// Gives the change's head to `work`, or refuses if there is none.
pub async fn on_change(
    session: &Session,
    id: &ChangeId,
    work: impl AsyncFnOnce(Head) -> Result<Report>,
) -> Result<Status> {
    let report = match session.find(id).await? {
        Some(head) => work(head).await?,
        None => {
            let hint = format!("`{}` shows the changes", session.command("list"));
            refusal(
                session,
                id,
                Error::new(Kind::NotFound, "NoSuchChange", format!("There is no change `{id}`")).hint(hint),
            )
        }
    };
    Ok(conclude(&session.options, &report))
}

pub fn refusal(session: &Session, id: &ChangeId, reason: Error) -> Report {
    Report {
        id: Some(id.clone()),
        account: Some(session.place.account.clone()),
        region: Some(session.place.region.clone()),
        ..Report::new(Outcome::Refused, session.engine(), session.now()).because("Open", vec![reason])
    }
}

/// Shows how a stuck change stands before it asks.
async fn confirm_on_stuck(session: &Session, head: &Head, question: &str) -> Result<()> {
    if head.phase != Phase::Stuck || !session.options.asks() {
        return Ok(());
    }
    terminal::note(render::report::lines(&session.ledger.result(&head.id).await?).into_iter().chain([String::new()]));
    session.confirm(question)
}

pub async fn undo(session: &Session, id: ChangeId, naming: Naming, accept: BTreeSet<String>) -> Result<Status> {
    on_change(session, &id, async |head| {
        let name = session.new_name(format!("undo-{}", head.workflow));
        let undo_id = naming.id.unwrap_or_else(|| name.as_str().into());
        let mut options =
            RunOptions { id: Some(undo_id.clone()), expect_plan: naming.expect_plan, ..RunOptions::default() };
        if session.options.asks() {
            let planning = Input::Undo {
                undo: id.clone(),
                options: RunOptions { plan_only: true, ..options.clone() },
                accept: accept.clone(),
            };
            match execute::agree_on_plan(session, head.workflow, &planning).await? {
                Ok(digest) => options.expect_plan = digest,
                Err(refusal) => return Ok(refusal),
            }
        }
        // A stuck change is turned round, while a finished one is undone by a new change.
        let change = if head.phase == Phase::Stuck { &id } else { &undo_id };
        let arn =
            execute::start(session, head.workflow, &name, change, &Input::Undo { undo: id.clone(), options, accept })
                .await?;
        execute::await_result(session, head.workflow, &arn, change).await
    })
    .await
}

pub async fn resume(session: &Session, id: ChangeId) -> Result<Status> {
    on_change(session, &id, async |head| {
        confirm_on_stuck(session, &head, "Carry this change on").await?;
        let name = session.new_name(format!("resume-{id}"));
        let arn = execute::start(session, head.workflow, &name, &id, &Input::Resume { resume: id.clone() }).await?;
        execute::await_result(session, head.workflow, &arn, &id).await
    })
    .await
}

pub async fn abandon(session: &Session, id: ChangeId) -> Result<Status> {
    on_change(session, &id, async |head| {
        confirm_on_stuck(session, &head, "Leave all this as it is, and free the locks").await?;
        follow::ask(session, head.workflow, &format!("abandon-{id}"), &Input::Abandon { abandon: id.clone() }).await
    })
    .await
}

pub async fn stop(session: &Session, id: ChangeId) -> Result<Status> {
    on_change(session, &id, async |head| {
        let is_janitor = head.workflow == Workflow::Janitor;
        if head.is_active() {
            let then = if is_janitor { "let it start no more deletions" } else { "roll it back" };
            session.confirm(&format!("Stop change `{id}` ({}) and {then}", head.workflow))?;
        }
        let asked =
            follow::ask(session, head.workflow, &format!("stop-{id}"), &Input::Stop { stop: id.clone() }).await?;
        if asked.outcome != Outcome::Done {
            return Ok(Report { id: Some(id.clone()), ..asked });
        }
        // The change is closed, but its execution would wait for an answer until the deadline.
        if let Some(client) = session.step_functions_for(&head).filter(|_| head.awaits_approval) {
            let is_closed = session.find(&id).await?.is_some_and(|head| !head.is_active());
            if is_closed && let Err(error) = client.stop_execution().execution_arn(&head.owner).send().await.classify()
            {
                terminal::note([format!("warning: Its execution waits on, and can do nothing: {error}")]);
            }
        }
        let ended = follow::change(session, &id, None).await?;
        Ok(match ended.outcome {
            // That is what was asked for.
            Outcome::RolledBack | Outcome::Refused => Report { outcome: Outcome::Done, reasons: Vec::new(), ..ended },
            // The janitor has nothing to roll back. It sees its running deletions out, and reports what remains.
            Outcome::Done | Outcome::Unchanged if is_janitor => {
                Report { outcome: Outcome::Done, ..janitor::for_a_person(session, ended).await }
            }
            Outcome::Done | Outcome::Unchanged => {
                let reason = Error::conflict("TooLate", format!("Change `{id}` finished before it could be stopped"));
                let reason = reason.hint(format!("`{}` takes it back", session.command(&format!("undo {id}"))));
                Report { outcome: Outcome::Refused, ..asked }.because("Open", vec![reason])
            }
            _ => ended,
        })
    })
    .await
}
