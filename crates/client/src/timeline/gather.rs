//! Puts a change's timeline together from the ledger and from Step Functions.

use stepback_ledger::{Header, Phase};
use stepback_model::ids::{ChangeId, StepKey};
use stepback_model::journal::{Entry, Status};
use stepback_model::plan::Jobs;
use stepback_model::report::{Engine, Outcome};

use super::condense::condense;
use super::{End, LIST, Role, Span, append};
use crate::client::{Client, Executions};
use crate::error::Result;
use crate::history;

/// What a change did, and when.
pub struct Timeline {
    /// The work of its executions, in order.
    pub spans: Vec<Span>,
    /// Why the latest execution is not in `spans`, if it is not.
    pub gap: Option<String>,
    /// The writes that only the journal knows of, because no history covers them.
    pub from_journal: Vec<Span>,
}

impl Client {
    /// Gives the steps, retries, waits and undos of a change, with their times.
    pub async fn timeline(&self, id: &ChangeId) -> Result<Timeline> {
        let header = &self.existing_header(id).await?;
        let mut spans: Vec<Span> = self.ledger.list(&header.id, LIST).await?;
        let (latest, mut gap) = (header.owner.rsplit(':').next().unwrap_or_default(), None);
        if !spans.iter().any(|span| span.execution == latest) {
            match read_history(self, header).await {
                Ok(events) => append(&mut spans, condense(latest, &events)),
                // The execution that abandoned the change did no work, so its history is not missed.
                Err(_) if header.abandoned && !spans.is_empty() => {}
                Err(why) => gap = Some(format!("There is no history of execution `{latest}`: {why}.")),
            }
        }
        let mut from_journal = journal(self, header).await?;
        from_journal.retain(|write| !spans.iter().any(|span| span.key == write.key));
        // A change that was refused has no plan.
        let names = self.ledger.plan(header.subject()).await.map(|plan| plan.names).unwrap_or_default();
        for Span { summary, delays, error, .. } in spans.iter_mut().chain(&mut from_journal) {
            let reasons = delays.iter_mut().map(|delay| &mut delay.reason);
            reasons.chain([summary]).chain(error).for_each(|text| *text = names.annotate(text));
        }
        Ok(Timeline { spans, gap, from_journal })
    }
}

async fn read_history(client: &Client, header: &Header) -> Result<Vec<stepback_engine::Event>, String> {
    let is_reachable = match client.executions {
        Executions::Cloud(_) => header.engine != Engine::Direct,
        Executions::Local(_) => header.engine == Engine::StepFunctions,
    };
    if !is_reachable {
        return Err("the process that ran it has not saved one".to_owned());
    }
    let events = history::read_after(&aws_sdk_sfn::Client::new(&client.config), &header.owner, 0).await;
    events.map_err(|error| match error.code.as_str() {
        "ExecutionDoesNotExist" => "Step Functions keeps one for 90 days".to_owned(),
        _ => error.to_string(),
    })
}

async fn journal(client: &Client, header: &Header) -> Result<Vec<Span>> {
    if header.phase == Phase::Planning || matches!(header.outcome, Some(Outcome::Refused | Outcome::Unchanged)) {
        return Ok(Vec::new());
    }
    let journal = client.ledger.journal(header.subject()).await?;
    // A finished change and its undo share one journal.
    let is_own = |entry: &Entry| match header.undoes {
        Some(_) => entry.undoes.is_some(),
        None => entry.undoes.is_none() || header.outcome != Some(Outcome::Done),
    };
    let mut entries: Vec<_> = journal.0.iter().filter(|(_, entry)| is_own(entry)).collect();
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    entries.sort_by_key(|(_, entry)| entry.sequence);
    let jobs = client.ledger.plan(header.subject()).await?.jobs(|_, _| true);
    Ok(entries.into_iter().map(|(key, entry)| write(key, entry, &jobs)).collect())
}

fn write(key: &StepKey, entry: &Entry, jobs: &Jobs) -> Span {
    let job = jobs.values().flatten().find(|job| job.task.key == *key);
    Span {
        key: Some(key.clone()),
        summary: job.map(|job| job.task.summary.clone()).unwrap_or_default(),
        irreversible: entry.irreversible,
        end: match entry.status {
            Status::Done => End::Done,
            Status::Unknown => End::Unanswered,
            Status::Void => End::Failed,
        },
        ..Span::new("", key.state(), if entry.undoes.is_some() { Role::Undo } else { Role::Step }, entry.at)
    }
}
