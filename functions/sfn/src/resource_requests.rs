//! Where the ledger keeps the custom resource's requests, and which execution has to answer each.
//!
//! Recovery needs no more than that, so this crate does not know what a request says.

use serde::{Deserialize, Serialize};
use serde_json::json;
use stepback_aws::{Classify, unless_code};
use stepback_core::Context;
use stepback_ledger::{Key, Ledger};
use stepback_model::error::Result;
use stepback_model::ids::ChangeId;
use stepback_model::place::Place;
use stepback_model::time::Timestamp;

use crate::sfn;

/// The state machine that answers the requests.
pub const RESOURCE_MACHINE: &str = "env-resource";
/// Holds each request's presigned URL until it has been used. The policies for people deny reading it.
pub const URL_PARTITION: &str = "response-urls";
/// Has an empty item for each request whose answer has not been sent.
pub const UNANSWERED_PARTITION: &str = "unanswered";

/// The ARN of the execution that has to answer a request, and the time at which it was given that job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watcher(pub String, pub Timestamp);

/// The key of a request's item. Its body is an object with the field `watcher`.
pub fn key(request: &ChangeId) -> Key {
    Key::document(request, "resource-request")
}

/// Starts the execution that answers a request. It is named after the request, so it starts only once.
pub async fn start_watcher(cx: &Context, place: &Place, request: &ChangeId) -> Result<()> {
    let call = sfn(cx).start_execution().state_machine_arn(place.state_machine_arn(RESOURCE_MACHINE));
    let reply = call.name(request).input(watcher_input(request)).send().await;
    unless_code(reply.classify(), "ExecutionAlreadyExists").map(drop)
}

pub(crate) fn watcher_input(request: &ChangeId) -> String {
    json!({ "request": request }).to_string()
}

/// Each request whose answer has not been sent, with its watcher.
pub(crate) async fn unanswered(ledger: &Ledger) -> Result<Vec<(ChangeId, Watcher)>> {
    #[derive(Deserialize)]
    struct Watched {
        watcher: Watcher,
    }

    let mut requests = Vec::new();
    for (id, _) in ledger.query::<()>(UNANSWERED_PARTITION).await? {
        let id = ChangeId::from(id.as_str());
        requests.extend(ledger.get::<Watched>(key(&id)).await?.map(|request| (id, request.value.watcher)));
    }
    Ok(requests)
}
