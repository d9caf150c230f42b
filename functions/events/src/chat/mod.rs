//! Messages for Slack and Teams, as custom notifications of Amazon Q Developer in chat applications.
//!
//! Each goes on the event bus, from where an installation's rule passes it to the chat topic. So a change that runs
//! under `direct` is heard too, and EventBridge retries the delivery.

mod inert;
mod message;

use serde_json::Value;
use stepback_core::Context;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Trigger;
use stepback_model::time::Timestamp;

use crate::bus::{CHAT_SOURCE, put};

pub const CHAT_DETAIL_TYPE: &str = "Chat Message";

/// Tells chat how a change has ended, unless that is not worth a message.
pub async fn tell_result(cx: &Context, state_machine: &str, report: &Report) {
    let coordinator = report.workflow.as_ref().and_then(|workflow| cx.workflows.coordinator(workflow));
    let highlights = coordinator.filter(|_| report.outcome == Outcome::Done).and_then(|own| own.highlights(report));
    let is_idle = report.outcome == Outcome::Unchanged || highlights.as_ref().is_some_and(Vec::is_empty);
    // A transaction speaks for its steps, and is stuck if one of them is. The janitor never ends stuck.
    let is_spoken_for =
        report.within.is_some() || (report.origin.is_from(Trigger::Janitor) && report.outcome != Outcome::Stuck);
    if !is_idle && !is_spoken_for && !report.is_repeat {
        post(cx, state_machine, &message::result(cx, report, highlights)).await;
    }
}

/// Tells chat that a plan waits for approval.
pub async fn tell_proposal(cx: &Context, state_machine: &str, report: &Report, deadline: Timestamp) {
    post(cx, state_machine, &message::proposal(cx, report, deadline)).await;
}

/// It never fails, because the state's retry would repeat the main event, or the change would be refused.
async fn post(cx: &Context, state_machine: &str, message: &Value) {
    let send = async || put(cx, CHAT_SOURCE, CHAT_DETAIL_TYPE, state_machine, message).await;
    let sent = match send().await {
        Err(error) if error.is_transient() => send().await,
        sent => sent,
    };
    if let Err(error) = sent {
        tracing::warn!("The message for chat was not sent: {error}");
    }
}
