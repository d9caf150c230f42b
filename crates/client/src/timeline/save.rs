//! Keeps the timelines of the executions that ran in this process, whose histories end with it.

use stepback_ledger::Ledger;
use stepback_local::Run;
use stepback_model::error::Result;
use stepback_model::ids::ChangeId;

use super::condense::condense;
use super::{LIST, append};
use crate::client::{Client, Executions};
use crate::event::Event;
use crate::follow;
use crate::history::payload;

/// Saves the timeline of each execution that has ended since the last call.
pub async fn save(client: &Client) {
    let Executions::Local(runner) = &client.executions else { return };
    let mut runs = runner.runs();
    runs.retain(|run| {
        run.result().is_some() && client.saved_timelines.borrow_mut().insert(run.start.execution_arn.clone())
    });
    for run in runs {
        if let Err(error) = save_one(&client.ledger, &run).await {
            client.notify(Event::Warning(format!("The timeline for `show --html` was not saved: {error}")));
            // Saving the others would fail in the same way, and each would take its time to retry.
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

/// Finds the change that an ended execution worked on. A plan, a stop and a replay have none.
async fn change_of(ledger: &Ledger, run: &Run) -> Result<Option<ChangeId>> {
    let Some(ending) = run.result().filter(|_| run.start.input["plan_only"] != true) else { return Ok(None) };
    let opened = run.history().iter().find(|event| event.kind == "TaskSucceeded").map(|event| payload(event, "output"));
    if let Some(change) = opened.as_ref().and_then(|opened| opened.get("change")) {
        return Ok(change["id"].as_str().filter(|_| change["request"]["plan_only"] != true).map(Into::into));
    }
    // This execution did not begin with `Open`, so only its result names the change.
    let Some(id) = follow::report_in(ending).ok().and_then(|report| report.id) else { return Ok(None) };
    Ok(ledger.header(&id).await?.filter(|header| header.owner == run.start.execution_arn).map(|_| id))
}
