//! A user's state machine.

use aws_sdk_sfn::Client;
use aws_sdk_sfn::primitives::DateTime;
use aws_sdk_sfn::types::{ExecutionStatus, StateMachineType};
use serde_json::json;
use stepback_aws::{Classify, present, unless_code};
use stepback_core::{Context, Scope};
use stepback_model::error::{Error, Result};
use stepback_model::text::shortened;

use super::run::Run;
use crate::callable::{self, UNSUPPORTED};
use crate::event::{Event, read_reply};
use crate::target::{Address, Target};

/// The executions that steps have started. [`execution_name`] begins with the same word.
pub const EXECUTIONS: Scope = Scope::of("states", &["execution:*:stepback-step-*"]);

/// Every state machine of stepback's calls one of these. That finds those of an installation with another prefix.
const OWN_FUNCTIONS: [&str; 4] =
    ["Shared-Open", "Shared-ClosePlan", "Shared-FindInterrupted", "Environments-AnswerResource"];

fn execution_name(token: &str) -> String {
    format!("stepback-step-{token}")
}

/// The ARN of the execution with this token, whether or not it has been started.
pub fn execution_arn(address: &Address, token: &str) -> String {
    format!("{}:{}", address.arn.replacen(":stateMachine:", ":execution:", 1), execution_name(token))
}

pub async fn check(cx: &Context, target: &Target, address: &Address) -> Result<()> {
    let reply = cx.client(Client::new).describe_state_machine().state_machine_arn(&address.arn).send().await;
    let machine = unless_code(reply.classify(), "StateMachineDoesNotExist")?;
    let machine = machine.ok_or_else(|| callable::missing(cx, target))?;
    if OWN_FUNCTIONS.iter().any(|name| machine.definition.contains(&format!("-{name}\""))) {
        return Err(callable::own(target));
    } else if machine.r#type == StateMachineType::Express {
        let message = format!("The {target} is an Express workflow, and Step Functions cannot tell when one has ended");
        return Err(Error::conflict(UNSUPPORTED, message).hint("Run it from a Standard state machine, and call that"));
    }
    Ok(())
}

pub async fn start(cx: &Context, address: &Address, event: &Event<'_>, token: &str) -> Result<String> {
    let call = cx.client(Client::new).start_execution().state_machine_arn(address.qualified_arn());
    let reply = call.name(execution_name(token)).input(json!(event).to_string()).send().await;
    // If the name is taken, an earlier call has got through.
    unless_code(reply.classify(), "ExecutionAlreadyExists")?;
    Ok(execution_arn(address, token))
}

pub async fn look(cx: &Context, arn: &str) -> Result<Option<Run>> {
    let reply = cx.client(Client::new).describe_execution().execution_arn(arn).send().await;
    let Some(execution) = unless_code(reply.classify(), "ExecutionDoesNotExist")? else { return Ok(None) };
    Ok(Some(match &execution.status {
        ExecutionStatus::Succeeded => Run::Succeeded(read_reply(execution.output().unwrap_or_default().as_bytes())),
        status @ (ExecutionStatus::Failed | ExecutionStatus::TimedOut | ExecutionStatus::Aborted) => {
            let ending = format!("execution `{arn}` ended {status}");
            let words = [Some(ending.as_str()), present(execution.error()), present(execution.cause())];
            let why = shortened(&Vec::from_iter(words.into_iter().flatten()).join(": "), 1000);
            Run::failed(why, unfinished_task(cx, arn).await?.as_ref(), cx.now())
        }
        _ => Run::Running(arn.to_owned()),
    }))
}

/// The last time at which the execution can have begun a task, if it has ended without hearing from all of them.
async fn unfinished_task(cx: &Context, arn: &str) -> Result<Option<DateTime>> {
    let call = cx.client(Client::new).get_execution_history().execution_arn(arn).include_execution_data(false);
    let events = call.max_results(1000).into_paginator().items().send().try_collect().await.classify()?;
    // A history that lags lacks the execution's end, and may lack a task too.
    let ends = ["ExecutionFailed", "ExecutionAborted", "ExecutionTimedOut"];
    let Some(end) = events.iter().rfind(|event| ends.contains(&event.r#type.as_str())) else {
        return Err(Error::not_ready(format!("Waiting for Step Functions to show the end of `{arn}`")));
    };
    let (mut open, mut latest, mut has_children) = (0, None, false);
    for event in &events {
        let kind = event.r#type.as_str();
        match (kind, ["Task", "LambdaFunction", "Activity"].iter().find_map(|start| kind.strip_prefix(start))) {
            // A distributed Map that fails cuts its other children off, so only its success counts as an end.
            ("MapRunStarted", _) => (open, has_children) = (open + 1, true),
            ("TaskSubmitted" | "ActivityStarted", _) => has_children = true,
            (_, Some("Scheduled")) => (open, latest) = (open + 1, Some(event.timestamp)),
            ("MapRunSucceeded", _) | (_, Some("Succeeded" | "Failed" | "StartFailed" | "SubmitFailed")) => open -= 1,
            _ => {}
        }
    }
    // This history does not show the tasks of a child, which may have begun one at the last moment.
    let latest = if has_children { Some(end.timestamp) } else { latest };
    Ok(latest.filter(|_| open > 0))
}

pub async fn stop(cx: &Context, arn: &str) -> Result<()> {
    let call = cx.client(Client::new).stop_execution().execution_arn(arn).error("RolledBack");
    call.cause("stepback is rolling back the change that started it").send().await.classify().map(drop)
}
