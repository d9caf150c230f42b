//! A user's Systems Manager Automation.

use std::collections::{BTreeMap, HashMap};

use aws_sdk_ssm::Client;
use aws_sdk_ssm::types::{
    AutomationExecutionFilter, AutomationExecutionFilterKey, AutomationExecutionStatus as Status, DocumentFormat,
    DocumentType, StepExecution,
};
use serde_json::{Map, Value, json};
use stepback_aws::{Classify, present, unless_code};
use stepback_core::Context;
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::request::entries;
use stepback_model::text::{listed, shortened};
use stepback_model::time::Timestamp;

use super::run::Run;
use crate::callable::{self, BAD_PARAMETERS, UNSUPPORTED};
use crate::event::{Event, Input, read_reply};
use crate::target::{Address, Target, partition_of};

/// A document gets a field of the event by declaring its parameter.
const EVENT_PARAMETERS: [(&str, &str); 5] = [
    ("StepbackAction", "action"),
    ("StepbackChange", "change"),
    ("StepbackStep", "step"),
    ("StepbackKey", "key"),
    ("StepbackResult", "result"),
];

/// Makes a document's content declare every parameter that carries a field of the event.
pub fn declare_event_parameters(content: &mut Value) {
    let mut declared = content["parameters"].as_object().cloned().unwrap_or_default();
    for (name, _) in EVENT_PARAMETERS {
        declared.entry(name).or_insert(json!({ "type": "String", "default": "" }));
    }
    if let Some(content) = content.as_object_mut() {
        content.insert("parameters".into(), declared.into());
    }
}

/// Systems Manager takes an ARN only for a document that another account shares.
fn name<'a>(address: &'a Address, own_account: &str) -> &'a str {
    if address.account.is_empty() || address.account == own_account { &address.name } else { &address.arn }
}

pub(super) async fn content(cx: &Context, target: &Target, address: &Address, own_account: &str) -> Result<Value> {
    let call = cx.client(Client::new).get_document().name(name(address, own_account));
    let call = call.set_document_version(address.qualifier.clone()).document_format(DocumentFormat::Json);
    let found = unless_code(unless_code(call.send().await.classify(), "InvalidDocument"), "InvalidDocumentVersion")?;
    let document = found.flatten().ok_or_else(|| callable::missing(cx, target))?;
    if document.document_type() != Some(&DocumentType::Automation) {
        let message = format!("The document `{}` is not of the type Automation", target.written());
        return Err(Error::conflict(UNSUPPORTED, message).hint("Run it from an Automation document, and call that"));
    }
    Ok(read_reply(document.content().unwrap_or_default().as_bytes()))
}

/// Checks the input against the document's parameters, and then its role. An undo that has only inherited the step's
/// input takes from it what it declares.
pub(super) fn check(
    cx: &Context,
    change: &Change,
    target: &Target,
    content: &Value,
    input: &Input,
    inherits_input: bool,
) -> Result<()> {
    let none = Map::new();
    let declared = content["parameters"].as_object().unwrap_or(&none);
    let refuse = |problem: String| {
        let known = if declared.is_empty() { "none".to_owned() } else { listed(declared.keys()) };
        let error = Error::conflict(BAD_PARAMETERS, format!("The {target} {problem}"));
        Err(error.hint(format!("Write its parameters under `input`. It has {known}")))
    };
    let Some(given) = input.0.as_object() else { return refuse("takes only named parameters".into()) };
    let unknown: Vec<&String> = given.keys().filter(|name| !inherits_input && !declared.contains_key(*name)).collect();
    let is_given = |name: &str| !input.0[name].is_null() || EVENT_PARAMETERS.iter().any(|(own, _)| *own == name);
    let lacking = declared.iter().filter(|(name, own)| own.get("default").is_none() && !is_given(name));
    let lacking: Vec<&String> = lacking.map(|(name, _)| name).collect();
    if !unknown.is_empty() {
        return refuse(format!("has no parameter {}", listed(unknown)));
    } else if !lacking.is_empty() {
        return refuse(format!("needs the parameter {}", listed(lacking)));
    }
    // A parameter's value may hold variables in turn.
    let written = content["assumeRole"].as_str().unwrap_or_default();
    let role = filled(&filled(written, change, content, input), change, content, input);
    // A role that is wholly unknown here might turn out to be none.
    callable::check_role(cx, target, present(Some(role.trim())).filter(|role| !role.starts_with("{{")))
}

/// Replaces each `{{ name }}` that stands for a parameter, or for the account, the region or the partition.
fn filled(text: &str, change: &Change, content: &Value, input: &Input) -> String {
    let mut pieces = text.split("{{");
    let mut all = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once("}}").unwrap_or((piece, ""));
        all += &match name.trim() {
            "global:ACCOUNT_ID" => change.account.clone(),
            "global:REGION" => change.region.clone(),
            "global:AWS_PARTITION" => partition_of(&change.region).to_owned(),
            name if name.contains(':') => ["{{", name, "}}"].concat(),
            name if input.0[name].is_null() => {
                content["parameters"][name]["default"].as_str().unwrap_or_default().to_owned()
            }
            name => entries(&input.0[name]).first().and_then(Value::as_str).unwrap_or_default().to_owned(),
        };
        all += rest;
    }
    all
}

/// Every parameter is a list of texts. A map travels as JSON.
fn parameters(content: &Value, event: &Event<'_>) -> HashMap<String, Vec<String>> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let given = event.input.0.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let mut all: HashMap<String, Vec<String>> =
        given.map(|(name, value)| (name.clone(), entries(value).iter().map(text).collect())).collect();
    let event = json!(event);
    all.extend(EVENT_PARAMETERS.map(|(name, field)| (name.to_owned(), vec![text(&event[field])])));
    all.retain(|name, _| content["parameters"].get(name).is_some());
    all
}

pub(super) async fn start(
    cx: &Context,
    address: &Address,
    own_account: &str,
    content: &Value,
    event: &Event<'_>,
    token: &str,
) -> Result<String> {
    let uuid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| token.get(part).unwrap_or_default()).join("-");
    let call = cx.client(Client::new).start_automation_execution().document_name(name(address, own_account));
    // Systems Manager refuses an empty map.
    let parameters = Some(parameters(content, event)).filter(|all| !all.is_empty());
    let call = call.set_document_version(address.qualifier.clone()).set_parameters(parameters).client_token(uuid);
    let id = call.send().await.classify()?.automation_execution_id;
    id.ok_or_else(|| Error::new(Kind::OutcomeUnknown, "NoReply", "Systems Manager did not name the execution"))
}

fn has_succeeded(status: Option<&Status>) -> bool {
    matches!(status, Some(Status::Success | Status::CompletedWithSuccess))
}

fn has_failed(status: Option<&Status>) -> bool {
    use Status::*;
    matches!(
        status,
        Some(Failed | Timedout | Cancelled | CompletedWithFailure | Exited | Rejected | ChangeCalendarOverrideRejected)
    )
}

pub(super) async fn look(cx: &Context, id: &str) -> Result<Option<Run>> {
    let reply = cx.client(Client::new).get_automation_execution().automation_execution_id(id).send().await;
    let found = unless_code(reply.classify(), "AutomationExecutionNotFoundException")?;
    let Some(execution) = found.and_then(|found| found.automation_execution) else { return Ok(None) };
    let status = execution.automation_execution_status();
    Ok(Some(if has_succeeded(status) {
        Run::Succeeded(nested(execution.outputs().into_iter().flatten().collect()))
    } else if has_failed(status) {
        let ending = format!("execution `{id}` ended {}", status.map_or("", Status::as_str));
        let why = present(execution.failure_message()).map_or(ending.clone(), |why| format!("{ending}: {why}"));
        let is_cut_off = |step: &&StepExecution| {
            !matches!(step.step_status(), Some(Status::Success | Status::Failed | Status::Pending))
        };
        let steps = execution.step_executions().iter().filter(is_cut_off);
        let unfinished = steps.filter_map(|step| match step.action()? {
            "aws:invokeLambdaFunction" | "aws:executeScript" => step.execution_start_time(),
            // A child may have begun a task at the last moment.
            "aws:executeAutomation" | "aws:executeStateMachine" | "aws:runCommand" => {
                execution.execution_end_time().or(step.execution_start_time())
            }
            _ => None,
        });
        Run::failed(shortened(&why, 1000), unfinished.max(), cx.now())
    } else {
        Run::Running(id.to_owned())
    }))
}

/// Turns `{"create.ImageId": ["ami-1"]}` into `{"create": {"ImageId": "ami-1"}}`, which a placeholder can reach.
fn nested(outputs: BTreeMap<&String, &Vec<String>>) -> Value {
    let mut all = json!({});
    for (name, values) in outputs {
        let value = if let [one] = &values[..] { json!(one) } else { json!(values) };
        match name.split_once('.') {
            Some((step, own)) if all[step].is_object() => all[step][own] = value,
            Some((step, own)) => all[step] = json!({ own: value }),
            None => all[name] = value,
        }
    }
    all
}

pub(super) async fn stop(cx: &Context, id: &str) -> Result<()> {
    let reply = cx.client(Client::new).stop_automation_execution().automation_execution_id(id).send().await;
    // It is being cancelled already, or has just ended.
    unless_code(reply.classify(), "InvalidAutomationStatusUpdateException").map(drop)
}

/// An execution of the document that began between these times, and has not ended. It may be somebody else's.
pub async fn running_since(cx: &Context, address: &Address, from: Timestamp, to: Timestamp) -> Result<Option<String>> {
    let filter = |key, time: Timestamp| {
        let built = AutomationExecutionFilter::builder().key(key).values(format!("{time:.0}")).build();
        built.map_err(|error| Error::new(Kind::Failed, "InvalidCall", error.to_string()))
    };
    let call = cx.client(Client::new).describe_automation_executions();
    let call = call.filters(filter(AutomationExecutionFilterKey::StartTimeAfter, from)?);
    let call = call.filters(filter(AutomationExecutionFilterKey::StartTimeBefore, to)?);
    let found = call.into_paginator().items().send().try_collect().await.classify()?;
    let running = found.into_iter().find(|own| {
        let status = own.automation_execution_status();
        own.document_name().and_then(|name| name.rsplit('/').next()) == Some(address.name.as_str())
            && !has_succeeded(status)
            && !has_failed(status)
    });
    Ok(running.and_then(|own| own.automation_execution_id))
}
