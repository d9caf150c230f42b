//! Keeps changes from starting while the stack is being altered.

use std::time::Duration;

use stepback_model::time::Seconds;

use crate::client::Client;
use crate::error::Result;
use crate::event::Event;

/// If this process dies, CloudFormation carries on for some minutes. The notice outlasts that.
const LIFE: Seconds = Seconds::minutes(15);
const RENEWAL: Duration = Duration::from_secs(60);

/// Runs `work` while every new change on Step Functions is refused.
pub async fn while_upgrading<T>(client: &Client, work: impl Future<Output = Result<T>>) -> Result<T> {
    let announce = async || client.ledger.announce_upgrade(LIFE.after(client.now())).await;
    // Without a ledger, no change can start anyway.
    if stepback_aws::unless_code(announce().await, stepback_ledger::NO_TABLE)?.is_none() {
        return work.await;
    }
    let mut work = std::pin::pin!(work);
    let result = loop {
        match tokio::time::timeout(RENEWAL, &mut work).await {
            Ok(result) => break result,
            // The notice lasts long enough for the next renewal to make up for one that fails.
            Err(_) => drop(announce().await),
        }
    };
    if let Err(error) = client.ledger.end_upgrade().await {
        client.notify(Event::Warning(format!("New changes will be refused for up to {LIFE}: {error}")));
    }
    result
}
