//! Creates the ledger's table, and notes installations in it. It stands apart from the stack, and outlives it.

use std::time::Duration;

use stepback_model::audit::{Act, Verb};
use stepback_model::error::Kind;

use crate::client::Client;
use crate::error::{Error, Result};
use crate::event::{Event, InstallEvent};

const PAUSE: Duration = Duration::from_secs(2);
const MOST_TRIES: u32 = 90;

/// Leaves the table ready for use, with point-in-time recovery on if the caller may turn it on.
pub async fn ensure(client: &Client) -> Result<()> {
    let (ledger, table) = (&client.ledger, client.ledger.table());
    if ledger.is_ready().await?.is_none() {
        client.notify(Event::Install(InstallEvent::CreatingLedger { table: table.to_string() }));
        ledger.create().await?;
    }
    for _ in 0..MOST_TRIES {
        if ledger.is_ready().await? == Some(true) {
            match ledger.keep_backups().await {
                Ok(()) => return Ok(()),
                Err(error) if error.kind == Kind::NotReady => {}
                Err(error) => {
                    client.notify(Event::Warning(format!(
                        "Point-in-time recovery could not be turned on for `{table}`: {error}"
                    )));
                    return Ok(());
                }
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
    Err(Error::new(
        format!("Table `{table}` is not ready after three minutes"),
        "Look at it in DynamoDB, then try again",
    ))
}

/// Notes who has altered the installation, and why. The work is done by then, so a failure is only a warning.
pub async fn note(client: &Client, verb: Verb) {
    let act = Act::new(verb, client.now(), client.origin.clone());
    if let Err(error) = client.ledger.note_installation(&act).await {
        client.notify(Event::Warning(format!("The ledger could not record who did this, and why: {error}")));
    }
}
