//! Keeps the timelines of the executions that ran in this process, whose histories end with it.

use stepback_client::{Executions, follow};
use stepback_ledger::Ledger;
use stepback_local::Run;
use stepback_model::error::Result;
use stepback_model::ids::ChangeId;

use super::condense::{condense, payload};
use super::{LIST, append};
use crate::session::Session;
use crate::terminal;

pub async fn save(session: &Session) {
    let Executions::Local(runner) = &session.executions else { return };
    for run in runner.runs() {
        if let Err(error) = save_one(&session.ledger, &run).await {
            terminal::note([format!("warning: The timeline for `show --html` was not saved: {error}")]);
            // The others would fail alike, each after its retries.
            return;
        }
    }
}

async fn save_one(ledger: &Ledger, run: &Run) -> Result<()> {
    let Some(id) = change_of(ledger, run).await? else { return Ok(()) };
    let mut spans = ledger.list(&id, LIST).await?;
    append(&mut spans, condense(&run.start.name, &run.history()));
    ledger.save_list(&id, LIST, &spans).await
}

/// The change that an ended execution worked on. A plan, a stop and a replay have none.
async fn change_of(ledger: &Ledger, run: &Run) -> Result<Option<ChangeId>> {
    let Some(ending) = run.ending().filter(|_| run.start.input["plan_only"] != true) else { return Ok(None) };
    let opened = run.history().iter().find(|event| event.kind == "TaskSucceeded").map(|event| payload(event, "output"));
    if let Some(change) = opened.as_ref().and_then(|opened| opened.get("change")) {
        return Ok(change["id"].as_str().filter(|_| change["request"]["plan_only"] != true).map(Into::into));
    }
    // It does not begin with `Open`.
    let Some(id) = follow::report_in(ending).ok().and_then(|report| report.id) else { return Ok(None) };
    Ok(ledger.head(&id).await?.filter(|head| head.owner == run.start.execution_arn).map(|_| id))
}
