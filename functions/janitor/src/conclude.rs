//! Completes the report with how each deletion ended, saves the result, and frees the janitor's lock.

use std::collections::BTreeMap;

use serde::Deserialize;
use stepback_action::{Action, Context, LedgerAccess, Spec};
use stepback_ledger::{Ending, Head, Phase, Stored};
use stepback_lifecycle::Ended;
use stepback_lifecycle::reports::{interruption, report};
use stepback_model::change::{Change, Failure};
use stepback_model::effect::{AVAILABLE, Effect};
use stepback_model::error::Result;
use stepback_model::janitor::{Deletion, REPORT, Row, Verdict, key, summary};
use stepback_model::journal::Status;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Mode;
use stepback_model::text::shortened;

use crate::dispatch::key_of;
use crate::{DELETIONS, ROWS_IN_RESULT, WARNINGS, request_of};

/// A result is one item of the ledger.
const LONGEST_FAILURE: usize = 200;

pub struct ConcludeSweep;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    verdict: Option<Report>,
    failures: Vec<Failure>,
}

impl Action for ConcludeSweep {
    const SPEC: Spec = Spec::new("ConcludeSweep", "Saves the report and the result").ledger(LedgerAccess::Write).slow();
    type Input = Input;
    type Output = Ended;

    async fn run(cx: &Context, input: Input) -> Result<Ended> {
        let (change, ledger) = (&input.change, &cx.ledger);
        if change.plan_only() {
            return Ok(Ended::quiet(before_judging(cx, input)));
        } else if ledger.head(&change.id).await?.is_some_and(|head| head.epoch == change.epoch && !head.is_active()) {
            return Ok(Ended::published(ledger.result(&change.id).await?));
        }
        let mut head = ledger.fence(change).await?;
        let report = if head.phase == Phase::Planning {
            before_judging(cx, input)
        } else {
            after_judging(cx, change, &head).await?
        };
        (head.phase, head.outcome, head.ended_at) = (Phase::Closed, Some(report.outcome), Some(report.ended_at));
        head.cause.clone_from(&report.cause);
        ledger.end(Ending::new(head, &report)).await?;
        Ok(Ended::published(report))
    }
}

fn before_judging(cx: &Context, input: Input) -> Report {
    input.verdict.unwrap_or_else(|| {
        let cause = Failure::first(&input.failures).map_or_else(|| interruption("Survey"), Failure::cause);
        report(cx, &input.change, Outcome::Refused).because(&cause.step, vec![cause.error])
    })
}

async fn after_judging(cx: &Context, change: &Change, head: &Stored<Head>) -> Result<Report> {
    let (ledger, id) = (&cx.ledger, &change.id);
    let (mut rows, mut warnings): (Vec<Row>, Vec<String>) =
        (ledger.list(id, REPORT).await?, ledger.list(id, WARNINGS).await?);
    let (deletions, journal): (Vec<Deletion>, _) = (ledger.list(id, DELETIONS).await?, ledger.journal(id).await?);
    let entries: BTreeMap<_, _> = (deletions.iter().enumerate())
        .filter_map(|(position, deletion)| {
            Some((key(deletion.resource, &deletion.id), journal.get(&key_of(position))?))
        })
        .collect();
    for (row, entry) in
        rows.iter_mut().filter_map(|row| entries.get(&key(row.resource, &row.id)).map(|entry| (row, entry)))
    {
        row.change = entry.receipt.id.as_deref().map(Into::into);
        row.verdict = if entry.status == Status::Done { Verdict::Deleted } else { Verdict::Failed };
        if let Some(failure) = &entry.receipt.failure {
            row.reason = format!("{} ({})", shortened(&failure.message, LONGEST_FAILURE), failure.code);
            let by = entry.receipt.id.as_deref().unwrap_or_default();
            warnings.push(format!("Change `{by}` did not delete {} `{}`. {}", row.resource, row.id, row.reason));
        }
    }
    let with = |verdict| rows.iter().filter(move |row| row.verdict == verdict);
    if let remaining @ 1.. = with(Verdict::Remaining).count() {
        let why = if head.epoch > 1 || head.check_may_go_on(cx.now()).is_err() { "This run was stopped. " } else { "" };
        warnings.push(format!("{why}What is due and remains for a later run: {remaining} more"));
    }
    if !entries.is_empty() {
        ledger.save_list(id, REPORT, &rows).await?;
        // A namesake in Batch must not inherit the announcement.
        let remembered = ledger.sightings().await?;
        let mut sightings = remembered.clone();
        with(Verdict::Deleted).for_each(|row| drop(sightings.remove(&key(row.resource, &row.id))));
        for row in with(Verdict::Failed) {
            sightings.entry(key(row.resource, &row.id)).or_default().failed_at = head.planned_at;
        }
        ledger.amend_sightings(&remembered, &sightings).await?;
    }
    let is_idle = request_of(change)?.mode == Mode::Delete && rows.iter().all(|row| row.verdict == Verdict::Kept);
    Ok(Report {
        plan_digest: head.plan_digest.clone(),
        warnings,
        outputs: summary(&rows, ROWS_IN_RESULT),
        deleted: with(Verdict::Deleted).map(|row| Effect::deleted(row.resource, &row.id, AVAILABLE)).collect(),
        ..report(cx, change, if is_idle { Outcome::Unchanged } else { Outcome::Done })
    })
}
