//! Reads and acts on the changes that are in the ledger.

mod amend;
mod approval;
mod filter;
mod show;

pub use amend::UndoOptions;
pub use approval::Answer;
pub use filter::Filter;
pub use show::{Change, ChangeState, Summary, Unfinished};
use stepback_ledger::Header;
use stepback_model::error::{Error, Kind};
use stepback_model::ids::ChangeId;
use stepback_model::report::{Outcome, Report};

use crate::client::Client;
use crate::error::Result;
use crate::timeline;

/// Does `work` on a change. An unknown id is refused with a report, as the state machine would refuse it.
async fn on_change(client: &Client, id: &ChangeId, work: impl AsyncFnOnce(Header) -> Result<Report>) -> Result<Report> {
    let Some(header) = client.header(id).await? else {
        let reason = Error::new(Kind::NotFound, "NoSuchChange", format!("There is no change `{id}`"));
        return Ok(refusal(client, id, reason.hint(format!("`{}` shows the changes", client.command("list")))));
    };
    let result = work(header).await;
    timeline::save(client).await;
    result
}

fn refusal(client: &Client, id: &ChangeId, reason: Error) -> Report {
    Report {
        id: Some(id.clone()),
        account: Some(client.place.account.clone()),
        region: Some(client.place.region.clone()),
        ..Report::new(Outcome::Refused, client.engine(), client.now()).because("Open", vec![reason])
    }
}

/// A rollback or a refusal is a success to the caller who asked for it.
fn as_requested(ended: Report) -> Report {
    Report { outcome: Outcome::Done, reasons: Vec::new(), ..ended }
}
