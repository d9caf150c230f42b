//! The check `function`.

use serde_json::{Value, json};
use stepback_calls::{check_function, invoke};
use stepback_core::Context;
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::request::Check;
use stepback_model::time::Seconds;
use tokio::time::timeout;

use crate::finding::{Finding, excerpt};

/// Fails if the function is missing, or is not one that this installation may call.
pub async fn look_up(cx: &Context, change: &Change, name: &str) -> Result<()> {
    check_function(cx, change, &name.into()).await.map(drop)
}

pub async fn try_once(cx: &Context, change: &Change, name: &str, check: &Check, limit: Seconds) -> Result<Finding> {
    // A step of the user's is told the same id.
    let id = change.within().map_or(&change.id, |within| &within.transaction);
    let payload = json!({ "action": "check", "change": id, "input": check.input });
    // The SDK's own time-out comes later, because that would pass for trouble at AWS and be retried.
    let (name, patience) = (name.into(), Seconds(limit.0 + 5));
    let Ok(answer) = timeout(limit.duration(), Box::pin(invoke(cx, change, &name, &payload, patience))).await else {
        return Ok(Err(format!("it did not answer in {limit}")));
    };
    Ok(match answer? {
        Ok(reply) if reply["ok"] == Value::Bool(true) => Ok(()),
        Ok(reply) => Err(format!("it answered {}", excerpt(reply.to_string().as_bytes()))),
        Err(error) => Err(format!("it failed with {}", excerpt(error.as_bytes()))),
    })
}
