//! Puts a result on the account's default event bus, and tells chat of it.

use serde::Deserialize;
use serde_json::Value;
use stepback_core::{Action, Context, LedgerAccess, Progress, Spec};
use stepback_model::error::Result;

use crate::bus::{PUT_EVENTS, SOURCE, put};
use crate::chat;

pub const DETAIL_TYPE: &str = "Change Result";

pub struct Publish;

#[derive(Deserialize)]
pub struct PublishInput {
    /// Null for a plan or a replay, of which nobody needs to hear.
    event: Option<Value>,
    /// Tells the events of several installations apart.
    state_machine: String,
}

impl Action for Publish {
    const SPEC: Spec =
        Spec::new("Publish", "Puts the result on the default event bus").needs(PUT_EVENTS).ledger(LedgerAccess::None);
    type Input = PublishInput;
    type Output = Progress;

    async fn run(cx: &Context, input: PublishInput) -> Result<Progress> {
        let Some(event) = input.event else { return Ok(Progress::Skipped) };
        let progress = put(cx, SOURCE, DETAIL_TYPE, &input.state_machine, &event).await?;
        match serde_json::from_value(event) {
            Ok(report) => chat::tell_result(cx, &input.state_machine, &report).await,
            Err(error) => tracing::warn!("Chat is not told, because the result cannot be read: {error}"),
        }
        Ok(progress)
    }
}
