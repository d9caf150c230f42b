//! The ledger's record of each request, from its arrival until its answer has been sent.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepback_ledger::{ItemWrite, Key, Ledger, Stored};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::ChangeId;
use stepback_model::time::Timestamp;
use stepback_sfn::resource_requests::{UNANSWERED_PARTITION, URL_PARTITION, Watcher, key};

use super::answer::Answer;
use super::event::Event;
use crate::query::Query;

/// One request of CloudFormation's, and how far it has been served.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResourceRequest {
    pub event: Event,
    pub received_at: Timestamp,
    pub watcher: Watcher,
    /// The input of the change that serves it, once that has been worked out.
    pub input: Option<Value>,
    /// Once this is set it never changes, and no update begins.
    pub answer: Option<Answer>,
    /// Until this time, an upload of the answer may be on its way.
    pub sending_until: Option<Timestamp>,
    pub is_sent: bool,
}

impl ResourceRequest {
    /// Reads the request with this [`Event::id`].
    pub async fn read(ledger: &Ledger, id: &ChangeId) -> Result<Option<Stored<Self>>> {
        ledger.get(key(id)).await
    }

    /// Records a request that has just arrived, with its presigned URL. Fails with `Busy` if it is there already.
    pub async fn create(ledger: &Ledger, event: &Event, url: &str, watcher: Watcher) -> Result<()> {
        let (id, event, received_at) = (event.id(), event.clone(), watcher.1);
        let request =
            Self { event, received_at, watcher, input: None, answer: None, sending_until: None, is_sent: false };
        let writes = vec![
            ItemWrite::at_revision(key(&id), &request, 0),
            ItemWrite::overwrite(Key::new(URL_PARTITION, &id), &url),
            ItemWrite::overwrite(Key::new(UNANSWERED_PARTITION, &id), &()),
        ];
        ledger.commit(writes).await
    }

    /// Saves a request, which can then be saved again. Once its answer has been sent, this deletes its URL.
    pub async fn save(ledger: &Ledger, request: &mut Stored<Self>) -> Result<()> {
        let id = request.event.id();
        if request.is_sent {
            let deletions =
                [URL_PARTITION, UNANSWERED_PARTITION].map(|partition| ItemWrite::Delete(Key::new(partition, &id)));
            let save = ItemWrite::at_revision(key(&id), &request.value, request.revision);
            ledger.commit([save].into_iter().chain(deletions).collect()).await?;
        } else {
            ledger.put(key(&id), &request.value, Some(request.revision)).await?;
        }
        request.revision += 1;
        Ok(())
    }

    /// Its presigned URL, unless that has been used.
    pub async fn response_url(&self, ledger: &Ledger) -> Result<Option<String>> {
        Ok(ledger.get(Key::new(URL_PARTITION, &self.event.id())).await?.map(|url| url.value))
    }
}

/// Fails if the query is for a request that has been answered, because CloudFormation has acted on that answer.
pub async fn check_unanswered(ledger: &Ledger, query: &Query) -> Result<()> {
    let Some(id) = query.resource_request() else { return Ok(()) };
    if ResourceRequest::read(ledger, id).await?.is_some_and(|request| request.answer.is_some()) {
        let message = "CloudFormation has already been sent the answer to this request";
        return Err(Error::new(Kind::Failed, "AlreadyAnswered", message).hint("Deploy the stack again"));
    }
    Ok(())
}
