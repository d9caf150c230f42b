//! `approve` and `reject`.

use std::time::Duration;

use aws_config::retry::RetryConfig;
use serde_json::json;
use stepback_aws::Classify;
use stepback_client::{Error, Result, follow};
use stepback_ledger::{Head, Proposal, Stored};
use stepback_model::ids::ChangeId;
use stepback_model::report::{Decision, Engine, Outcome, Report};
use stepback_model::request::Input;

use super::amend::{on_change, refusal};
use super::execute;
use crate::session::Session;
use crate::status::Status;
use crate::{janitor, render, terminal};

/// The token reaches the ledger one function after the plan.
const TOKEN_TRIES: u32 = 30;
const NO_TASK: [&str; 3] = ["TaskTimedOut", "TaskDoesNotExist", "InvalidToken"];

pub enum Answer {
    Approve,
    Reject { reason: Option<String> },
}

pub async fn decide(session: &Session, id: ChangeId, answer: Answer) -> Result<Status> {
    on_change(session, &id, async |head| {
        let Some(proposal) = open_proposal(session, &head).await? else { return Ok(not_awaiting(session, &id)) };
        let (is_approved, reason) = match answer {
            Answer::Approve => (true, None),
            Answer::Reject { reason } => (false, reason),
        };
        if session.options.asks() {
            let plan = Report { next_command: None, ..proposal.report.clone() };
            terminal::note(render::report::lines(&plan).into_iter().chain([String::new()]));
            session.confirm(if is_approved { "Approve this plan" } else { "Reject this plan" })?;
        }
        let decision = Decision { is_approved, by: session.caller().await?, at: session.now(), reason };
        let ended = match session.step_functions_for(&head) {
            Some(client) => {
                if !answer_task(session, client, &id, &decision).await? {
                    return Ok(not_awaiting(session, &id));
                }
                follow::change(session, &id, None).await?
            }
            None => leave_in_ledger(session, &head, proposal, decision).await?,
        };
        Ok(match ended.cause.as_ref().is_some_and(|cause| cause.error.code == "Rejected") && !is_approved {
            // That is what was asked for.
            true => Report { outcome: Outcome::Done, reasons: Vec::new(), ..ended },
            false => janitor::for_a_person(session, ended).await,
        })
    })
    .await
}

/// The plan of a change that waits for a decision.
pub async fn open_proposal(session: &Session, head: &Head) -> Result<Option<Stored<Proposal>>> {
    let proposal =
        if head.is_active() && head.awaits_approval { session.ledger.proposal(&head.id).await? } else { None };
    Ok(proposal.filter(|proposal| proposal.decision.is_none() && session.now() <= proposal.deadline))
}

fn not_awaiting(session: &Session, id: &ChangeId) -> Report {
    let reason = stepback_model::error::Error::conflict(
        "NotAwaitingApproval",
        format!("Change `{id}` is not waiting for a decision"),
    );
    refusal(session, id, reason.hint(format!("`{}` tells how it stands", session.command(&format!("show {id}")))))
}

/// False if the task has had its answer, or has timed out.
async fn answer_task(
    session: &Session,
    client: &aws_sdk_sfn::Client,
    id: &ChangeId,
    decision: &Decision,
) -> Result<bool> {
    for _ in 0..TOKEN_TRIES {
        let Some(token) = session.ledger.proposal(id).await?.and_then(|proposal| proposal.value.task_token) else {
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        // After a lost reply, a second try would hear that the task is closed, as if the answer had come too late.
        let once = aws_sdk_sfn::config::Builder::new().retry_config(RetryConfig::disabled());
        let sent = match decision.answer() {
            Ok(approval) => {
                let success = client.send_task_success().task_token(token).output(json!(approval).to_string());
                success.customize().config_override(once).send().await.classify().map(drop)
            }
            Err(error) => {
                let failure =
                    client.send_task_failure().task_token(token).error(&error.code).cause(json!(error).to_string());
                failure.customize().config_override(once).send().await.classify().map(drop)
            }
        };
        return match sent {
            Err(error) if NO_TASK.contains(&error.code.as_str()) => Ok(false),
            sent => Ok(sent.map(|()| true)?),
        };
    }
    Ok(false)
}

/// The process that waits reads it there. If that process has gone, this one carries the change on.
async fn leave_in_ledger(
    session: &Session,
    head: &Head,
    mut proposal: Stored<Proposal>,
    decision: Decision,
) -> Result<Report> {
    let id = &head.id;
    if head.engine == Engine::StepFunctions && session.engine() != Engine::Sandbox {
        return Err(Error::usage(format!("Change `{id}` waits on Step Functions"), "Add `--engine stepfunctions`"));
    }
    proposal.decision = Some(decision);
    session.ledger.save_proposal(id, &proposal).await?;
    // A process that has only just gone looks alive for half a minute.
    while !follow::is_dead(session, head).await? {
        if session.find(id).await?.is_none_or(|now| !now.is_active() || !now.awaits_approval) {
            return follow::change(session, id, None).await;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let (name, input) =
        (session.new_name(format!("decide-{id}")), Input::Recover { recover: id.clone(), epoch: head.epoch });
    let arn = execute::start(session, head.workflow, &name, id, &input).await?;
    // A process that has just acted on the decision and ended looks dead too. This execution then has nothing to do.
    execute::await_result(session, head.workflow, &arn, id).await?;
    follow::change(session, id, None).await
}
