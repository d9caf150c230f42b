//! Reads an execution's history. One from Step Functions is converted to the events of the embedded engine.

use std::time::Duration;

use aws_sdk_sfn::types::HistoryEvent;
use jiff::Timestamp;
use serde_json::{Value, json};
use stepback_aws::Classify;
use stepback_engine::Event;
use stepback_model::change::Failure;
use stepback_model::error::{Error, Kind, Result};

const SHORTEST_PAUSE: Duration = Duration::from_millis(400);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A new execution may be unknown for a moment, and a network may drop out.
const MOST_FAILURES: u32 = 8;

/// Waits until an execution has more than `seen` events, and gives the new ones.
pub async fn events_after(client: &aws_sdk_sfn::Client, arn: &str, seen: u64) -> Result<Vec<Event>> {
    let (mut pause, mut failures) = (SHORTEST_PAUSE, 0);
    loop {
        tokio::time::sleep(pause).await;
        pause = pause.mul_f64(1.3).min(LONGEST_PAUSE);
        match read_after(client, arn, seen).await {
            Ok(events) if !events.is_empty() => return Ok(events),
            Ok(_) => failures = 0,
            Err(error) if error.kind == Kind::Denied || failures == MOST_FAILURES => return Err(error),
            Err(_) => failures += 1,
        }
    }
}

/// Reads from the end, so that a long history is not fetched again and again.
pub async fn read_after(client: &aws_sdk_sfn::Client, arn: &str, seen: u64) -> Result<Vec<Event>> {
    let mut pages =
        client.get_execution_history().execution_arn(arn).reverse_order(true).into_paginator().page_size(100).send();
    let mut events = Vec::new();
    while let Some(page) = pages.try_next().await.classify()? {
        events.extend(page.events().iter().map(convert));
        if events.iter().any(|event| event.id <= seen) {
            break;
        }
    }
    events.retain(|event| event.id > seen);
    events.sort_by_key(|event| event.id);
    Ok(events)
}

/// Keeps the details that progress and results are read from.
fn convert(event: &HistoryEvent) -> Event {
    let failure = |error: Option<&str>, cause: Option<&str>| json!({ "error": error, "cause": cause });
    let details = [
        event.state_entered_event_details().map(|state| json!({ "name": state.name(), "input": state.input() })),
        event.task_scheduled_event_details().map(|task| json!({ "parameters": task.parameters() })),
        event.task_succeeded_event_details().map(|task| json!({ "output": task.output() })),
        event.task_failed_event_details().map(|task| failure(task.error(), task.cause())),
        event.task_timed_out_event_details().map(|task| failure(task.error(), task.cause())),
        event.execution_succeeded_event_details().map(|end| json!({ "output": end.output() })),
        event.execution_failed_event_details().map(|end| failure(end.error(), end.cause())),
        event.execution_aborted_event_details().map(|end| failure(end.error(), end.cause())),
    ];
    Event {
        id: event.id().unsigned_abs(),
        previous_id: event.previous_event_id().unsigned_abs(),
        at: event
            .timestamp()
            .to_millis()
            .ok()
            .and_then(|time| Timestamp::from_millisecond(time).ok())
            .unwrap_or_default(),
        kind: event.r#type().as_str().to_owned(),
        details: details.into_iter().flatten().next().unwrap_or_default(),
    }
}

pub fn text<'a>(event: &'a Event, field: &str) -> &'a str {
    event.details[field].as_str().unwrap_or_default()
}

/// Parses a field that holds JSON as text.
pub fn document(event: &Event, field: &str) -> Value {
    serde_json::from_str(text(event, field)).unwrap_or_default()
}

/// Gives what a function was sent, or what it answered.
pub fn payload(event: &Event, field: &str) -> Value {
    document(event, field).get_mut("Payload").map(Value::take).unwrap_or_default()
}

/// Gives the error of a task that failed.
pub fn error_in(event: &Event) -> Error {
    error_of(text(event, "error"), text(event, "cause"))
}

/// Gives the error that Step Functions reports under this name and cause.
pub fn error_of(name: &str, cause: &str) -> Error {
    let caught = json!({ "Error": name, "Cause": cause });
    Failure { step: String::new(), key: None, caught, at: None, hint: None }.cause().error
}

/// Whether the error only means that something takes its time.
pub fn is_wait(error: &Error) -> bool {
    matches!(error.kind, Kind::NotReady | Kind::Busy)
        && matches!(error.code.as_str(), "NotReady" | "Locked" | "StillRunning")
}
