//! Systems Manager Automations that follow a script.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::runs::{Call, after, text};
use crate::account::{Account, TargetRun};
use crate::http::{Answer, Rejection};
use crate::iam::Access;

/// A cancelled execution may run its `onCancel` step for this long.
const CANCELLING_SECONDS: u32 = 120;
/// The task of its child runs on for this long.
const CHILD_SECONDS: u32 = 600;

fn name(body: &Value) -> &str {
    body["DocumentName"].as_str().unwrap_or(text(body, "Name")).rsplit('/').next().unwrap_or_default()
}

fn content<'a>(account: &'a Account, body: &Value) -> Option<&'a Value> {
    account.scripts.get(name(body))?.document.as_ref()
}

/// The role that a start would pass.
fn role<'a>(content: &'a Value, body: &'a Value) -> Option<&'a str> {
    let written = content["assumeRole"].as_str()?;
    let Some(parameter) = written.strip_prefix("{{") else { return Some(written) };
    let parameter = parameter.trim_end_matches('}').trim();
    body["Parameters"][parameter][0].as_str().or(content["parameters"][parameter]["default"].as_str())
}

pub fn accesses(account: &Account, action: &str, body: &Value) -> Vec<Access> {
    let on = |resource: String| Access::new(action, account.arn("ssm", &resource));
    let document = on(format!("document/{}", name(body)));
    let execution = on(format!("automation-execution/{}", body["AutomationExecutionId"].as_str().unwrap_or("*")));
    match action {
        "ssm:GetDocument" => vec![document],
        "ssm:DescribeAutomationExecutions" => vec![Access::new(action, "*")],
        "ssm:StartAutomationExecution" => {
            let role = content(account, body).and_then(|content| role(content, body)).filter(|role| !role.is_empty());
            let pass =
                role.map(|arn| Access::new("iam:PassRole", arn).with("iam:PassedToService", "ssm.amazonaws.com"));
            [document, execution].into_iter().chain(pass).collect()
        }
        _ => vec![execution],
    }
}

pub fn document(call: &mut Call<'_>) -> Answer {
    let name = name(call.body);
    let unknown = || Rejection::new("InvalidDocument", format!("Document with name {name} does not exist."));
    let content = content(&call.world.account, call.body).ok_or_else(unknown)?;
    Ok(json!({ "Name": name, "DocumentType": "Automation", "DocumentFormat": "JSON", "Content": content.to_string() }))
}

pub fn start(call: &mut Call<'_>) -> Answer {
    let (name, token) = (name(call.body), text(call.body, "ClientToken"));
    let unknown = || Rejection::new("AutomationDefinitionNotFoundException", format!("{name} does not exist."));
    let script = call.script(name).ok_or_else(unknown)?;
    let declared = &script.document.as_ref().ok_or_else(unknown)?["parameters"];
    if !token.split('-').map(str::len).eq([8, 4, 4, 4, 12]) {
        return Err(Rejection::new("ValidationException", "The client token must be a UUID."));
    }
    let names = |parameters: &Value| parameters.as_object().cloned().unwrap_or_default().into_iter();
    let undeclared = names(&call.payload).find(|(name, _)| declared.get(name).is_none());
    let lacking = names(declared).find(|(name, own)| own.get("default").is_none() && call.payload.get(name).is_none());
    if let Some((name, _)) = undeclared.or(lacking) {
        let message = format!("The parameter {name} is undefined, or is missing.");
        return Err(Rejection::new("InvalidAutomationExecutionParametersException", message));
    }
    let id = match call.world.account.target_runs.iter().find(|run| run.token.as_deref() == Some(token)) {
        Some(run) if run.payload == call.payload => run.id.clone(),
        Some(_) => return Err(Rejection::new("IdempotentParameterMismatch", "The token has other parameters.")),
        None => {
            let id = call.world.new_uuid();
            call.save(TargetRun { token: Some(token.to_owned()), ..call.new_run(id.clone(), name, script) });
            id
        }
    };
    Ok(json!({ "AutomationExecutionId": id }))
}

fn shown_end(run: &TargetRun) -> Timestamp {
    run.stopped_at.map_or(run.ends_at, |stopped_at| after(stopped_at, CANCELLING_SECONDS))
}

fn status(run: &TargetRun, time: Timestamp) -> &'static str {
    match (run.stopped_at.is_some_and(|stopped_at| stopped_at <= time), time < shown_end(run)) {
        (true, true) => "Cancelling",
        (true, false) => "Cancelled",
        (false, true) => "InProgress",
        (false, false) if run.error.is_some() => "Failed",
        (false, false) => "Success",
    }
}

fn summary(run: &TargetRun, time: Timestamp) -> Value {
    json!({ "AutomationExecutionId": run.id, "DocumentName": run.target, "AutomationExecutionStatus": status(run, time) })
}

/// Each output is a list of texts. A field of an object in the reply is named `step.field`.
fn outputs(reply: &Value) -> Map<String, Value> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let texts = |value: &Value| value.as_array().map_or(json!([text(value)]), |all| all.iter().map(text).collect());
    let mut outputs = Map::new();
    for (step, value) in reply.as_object().into_iter().flatten() {
        match value.as_object() {
            Some(fields) => outputs.extend(fields.iter().map(|(name, own)| (format!("{step}.{name}"), texts(own)))),
            None => outputs.extend([(step.clone(), texts(value))]),
        }
    }
    outputs
}

fn unknown_execution() -> Rejection {
    Rejection::new("AutomationExecutionNotFoundException", "There is no such execution.")
}

pub fn execution(call: &mut Call<'_>) -> Answer {
    let run = call.visible_run(text(call.body, "AutomationExecutionId")).ok_or_else(unknown_execution)?;
    let mut described = summary(&run, call.stale_time());
    match status(&run, call.stale_time()) {
        "Success" => described["Outputs"] = outputs(&run.reply).into(),
        "Failed" => described["FailureMessage"] = json!(run.error),
        "Cancelled" if call.has_child(&run) => {
            let began = run.started_at.as_second();
            described["ExecutionEndTime"] = json!(shown_end(&run).as_second());
            described["StepExecutions"] =
                json!([{ "Action": "aws:executeAutomation", "StepStatus": "Cancelled", "ExecutionStartTime": began }]);
        }
        _ => {}
    }
    Ok(json!({ "AutomationExecution": described }))
}

pub fn list(call: &mut Call<'_>) -> Answer {
    let (mut from, mut to) = (Timestamp::MIN, call.stale_time());
    for filter in call.body["Filters"].as_array().into_iter().flatten() {
        match (text(filter, "Key"), filter["Values"][0].as_str().and_then(|time| time.parse().ok())) {
            ("StartTimeAfter", Some(time)) => from = time,
            ("StartTimeBefore", Some(time)) => to = to.min(time),
            (key, _) => return Err(Rejection::unsupported(format!("this filter {key}"))),
        }
    }
    let runs = call.world.account.target_runs.iter();
    let found = runs.filter(|run| run.token.is_some() && (from..=to).contains(&run.started_at));
    Ok(
        json!({ "AutomationExecutionMetadataList": found.map(|run| summary(run, call.stale_time())).collect::<Value>() }),
    )
}

pub fn stop(call: &mut Call<'_>) -> Answer {
    let (run, now) =
        (call.run(text(call.body, "AutomationExecutionId")).ok_or_else(unknown_execution)?, call.world.now());
    if status(&run, now) != "InProgress" {
        return Err(Rejection::new("InvalidAutomationStatusUpdateException", "The execution is not in progress."));
    }
    let ends_at = after(now, if call.has_child(&run) { CHILD_SECONDS } else { CANCELLING_SECONDS });
    call.save(TargetRun { stopped_at: Some(now), ends_at, ..run });
    Ok(json!({}))
}
