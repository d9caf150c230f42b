//! Puts events on the account's default bus.

use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use serde_json::Value;
use stepback_aws::{Classify, present};
use stepback_core::{Condition, Context, Permission, Progress, Scope};
use stepback_model::error::{Error, Kind, Result};

/// The `source` of results and of requests for approval.
pub const SOURCE: &str = "stepback";
/// Messages for chat have a source of their own, so that a rule for every result does not get them too.
pub const CHAT_SOURCE: &str = "stepback.chat";
/// Allows events on the default bus, and only with these sources.
pub const PUT_EVENTS: &[Permission] = &[put_as(SOURCE), put_as(CHAT_SOURCE)];

const fn put_as(source: &'static str) -> Permission {
    Scope::of("events", &["event-bus/default"])
        .when(Condition::Equals("events:source", source))
        .allows(&["events:PutEvents"])
}

pub async fn put(
    cx: &Context,
    source: &str,
    detail_type: &str,
    state_machine: &str,
    detail: &Value,
) -> Result<Progress> {
    let entry = PutEventsRequestEntry::builder()
        .source(source)
        .detail_type(detail_type)
        .resources(state_machine)
        .detail(detail.to_string())
        .build();
    let reply = cx.client(aws_sdk_eventbridge::Client::new).put_events().entries(entry).send().await.classify()?;
    // The call succeeds even when its entry fails.
    match reply
        .entries()
        .iter()
        .find_map(|entry| Some((present(entry.error_code())?, entry.error_message().unwrap_or_default())))
    {
        None => Ok(Progress::Done),
        Some((code @ "ThrottlingException", message)) => Err(Error::new(Kind::Throttled, code, message)),
        Some((code @ ("InternalFailure" | "InternalException"), message)) => {
            Err(Error::new(Kind::OutcomeUnknown, code, message))
        }
        Some((code, message)) => Err(Error::new(Kind::Failed, code, message)),
    }
}
