//! State machines that follow a script. Each does its work in one task after another, and a stop does not end the task
//! that is under way.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::runs::{Call, after, name_in, text};
use crate::account::{Account, Script, TargetRun};
use crate::http::{Answer, Rejection};

const TASK_SECONDS: u32 = 600;

/// The ARN of the state machine that the call names, without a qualifier.
pub fn arn(account: &Account, body: &Value) -> String {
    account.arn("states", &format!("stateMachine:{}", name_in(text(body, "stateMachineArn"))))
}

fn find<'a>(call: &Call<'a>) -> Answer<(&'a str, Script)> {
    let arn = text(call.body, "stateMachineArn");
    let unknown = || Rejection::new("StateMachineDoesNotExist", format!("State Machine Does Not Exist: '{arn}'"));
    Ok((name_in(arn), call.script(name_in(arn)).ok_or_else(unknown)?))
}

fn unknown_execution(call: &Call<'_>) -> Rejection {
    Rejection::new("ExecutionDoesNotExist", format!("Execution Does Not Exist: '{}'", text(call.body, "executionArn")))
}

fn status(run: &TargetRun, time: Timestamp) -> &'static str {
    match run.stopped_at {
        Some(stopped_at) if stopped_at <= time => "ABORTED",
        _ if time < run.ends_at => "RUNNING",
        _ if run.error.is_some() => "FAILED",
        _ => "SUCCEEDED",
    }
}

/// When the task began that was under way at `time`.
fn task_start(run: &TargetRun, time: Timestamp) -> Timestamp {
    let elapsed = u32::try_from(time.duration_since(run.started_at).as_secs()).unwrap_or_default();
    after(run.started_at, elapsed - elapsed % TASK_SECONDS)
}

pub fn describe(call: &mut Call<'_>) -> Answer {
    let (name, script) = find(call)?;
    let kind = if script.is_express { "EXPRESS" } else { "STANDARD" };
    let arn = arn(&call.world.account, call.body);
    Ok(json!({ "stateMachineArn": arn, "name": name, "type": kind, "definition": script.definition }))
}

pub fn start(call: &mut Call<'_>) -> Answer {
    let (name, script) = find(call)?;
    let id = call.world.account.arn("states", &format!("execution:{name}:{}", text(call.body, "name")));
    match call.run(&id) {
        None => call.save(call.new_run(id.clone(), name, script)),
        Some(run) if status(&run, call.world.now()) == "RUNNING" && run.payload == call.payload => {}
        Some(_) => return Err(Rejection::new("ExecutionAlreadyExists", format!("Execution Already Exists: '{id}'"))),
    }
    Ok(json!({ "executionArn": id, "startDate": call.world.now().as_second() }))
}

pub fn describe_execution(call: &mut Call<'_>) -> Answer {
    let run = call.visible_run(text(call.body, "executionArn")).ok_or_else(|| unknown_execution(call))?;
    let status = status(&run, call.stale_time());
    let mut described = json!({ "executionArn": run.id, "status": status, "startDate": run.started_at.as_second() });
    match status {
        "SUCCEEDED" => described["output"] = json!(run.reply.to_string()),
        "FAILED" => (described["error"], described["cause"]) = (json!("Error"), json!(run.error)),
        _ => {}
    }
    Ok(described)
}

/// Only the last task is listed.
pub fn history(call: &mut Call<'_>) -> Answer {
    let run = call.visible_run(text(call.body, "executionArn")).ok_or_else(|| unknown_execution(call))?;
    let (now, end) = (call.stale_time(), run.stopped_at.unwrap_or(run.ends_at));
    let ending: &[&str] = match status(&run, now) {
        "ABORTED" => &["ExecutionAborted"],
        "FAILED" => &["TaskFailed", "ExecutionFailed"],
        "SUCCEEDED" => &["TaskSucceeded", "ExecutionSucceeded"],
        _ => &[],
    };
    let mut events = vec![("ExecutionStarted", run.started_at)];
    if call.has_child(&run) {
        events.extend([("TaskScheduled", run.started_at), ("TaskSubmitted", run.started_at)]);
    } else {
        events.push(("TaskScheduled", task_start(&run, end.min(now))));
    }
    let events = events.into_iter().chain(ending.iter().map(|kind| (*kind, end))).zip(1..);
    let event =
        |((kind, at), id): ((&str, Timestamp), u32)| json!({ "type": kind, "timestamp": at.as_second(), "id": id });
    Ok(json!({ "events": events.map(event).collect::<Value>() }))
}

pub fn stop(call: &mut Call<'_>) -> Answer {
    let (run, now) = (call.run(text(call.body, "executionArn")), call.world.now());
    let run = run.ok_or_else(|| unknown_execution(call))?;
    if status(&run, now) == "RUNNING" {
        let ends_at = run.ends_at.min(after(task_start(&run, now), TASK_SECONDS));
        call.save(TargetRun { stopped_at: Some(now), ends_at, ..run });
    }
    Ok(json!({ "stopDate": now.as_second() }))
}
