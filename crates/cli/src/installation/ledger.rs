//! Creates the ledger's table. It stands apart from the stack, and outlives it.

use std::time::Duration;

use stepback_model::error::Kind;

use crate::failure::{Failure, Result};
use crate::session::Session;
use crate::terminal;

const PAUSE: Duration = Duration::from_secs(2);
const MOST_TRIES: u32 = 90;

/// Leaves the table ready for use, with point-in-time recovery on if the caller may turn it on.
pub async fn ensure(session: &Session) -> Result<()> {
    let (ledger, table) = (&session.ledger, session.ledger.table());
    if ledger.is_ready().await?.is_none() {
        terminal::note([format!("Creating the ledger, DynamoDB table `{table}`")]);
        ledger.create().await?;
    }
    for _ in 0..MOST_TRIES {
        if ledger.is_ready().await? == Some(true) {
            match ledger.keep_backups().await {
                Ok(()) => return Ok(()),
                Err(error) if error.kind == Kind::NotReady => {}
                Err(error) => {
                    terminal::note([format!(
                        "warning: Point-in-time recovery could not be turned on for `{table}`: {error}"
                    )]);
                    return Ok(());
                }
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
    Err(Failure::new(
        format!("Table `{table}` is not ready after three minutes"),
        "Look at it in DynamoDB, then try again",
    ))
}
