//! `recover`.

use stepback_client::{ChangeId, Outcome, Result};

use crate::session::Session;
use crate::status::Status;
use crate::{render, terminal};

/// A rollback is what recovery is for, so only a stuck change or a refused revert makes this command fail.
pub async fn recover(session: &Session) -> Result<Status> {
    let confirmed = if session.options.asks() { Some(confirm(session).await?) } else { None };
    let reports = session.recover(confirmed.as_deref()).await?;
    if session.options.json {
        terminal::print_json(&reports);
    } else if reports.is_empty() {
        terminal::print([format!("No change needs recovery: {}", session.whereabouts())]);
    } else {
        let results = reports.iter().map(|report| render::report::lines(report, session.workflows()));
        terminal::print(Vec::from_iter(results).join(&String::new()));
    }
    let failed = reports.iter().filter(|report| report.outcome == Outcome::Stuck || report.is_revert);
    Ok(failed.map(|report| report.outcome.exit_status()).max().unwrap_or(0))
}

/// Gives the changes that the person has agreed to recover.
async fn confirm(session: &Session) -> Result<Vec<ChangeId>> {
    let found = session.recoverable().await?;
    for (id, workflow) in &found {
        terminal::note([match session.find(id).await?.and_then(|change| change.reverts_at) {
            Some(at) => format!("Change `{id}` ({workflow}) has been due to revert since {at}"),
            None => format!("Change `{id}` ({workflow}) was interrupted, or is stuck on an outage"),
        }]);
    }
    if !found.is_empty() {
        session.confirm("Roll each back, or finish it if it has passed an irreversible step")?;
    }
    Ok(found.into_iter().map(|(id, _)| id).collect())
}
