//! A result holds only the first rows of the janitor's report. The ledger has them all.

use stepback_model::janitor::{REPORT, Row, Verdict, summary};
use stepback_model::report::{Outcome, Report};

use crate::render;
use crate::session::Session;

/// So that what was deleted does not scroll out of sight at the end of a run.
const MOST_KEPT_AFTER_RUN: usize = 40;

/// Any other result stays as it is.
pub async fn with_whole_report(session: &Session, mut report: Report) -> Report {
    let is_stored = render::janitor::is_in(&report) && report.outcome != Outcome::Planned;
    let Some(id) = report.id.as_ref().filter(|_| is_stored) else { return report };
    match session.ledger.list::<Row>(id, REPORT).await {
        Ok(rows) if rows.is_empty() => {}
        Ok(rows) => report.outputs = summary(&rows, usize::MAX),
        Err(error) => report.warnings.push(format!("The whole report could not be read: {error}")),
    }
    report
}

/// For the end of a run. With `--json` that is the result itself, the same as the execution's output.
pub async fn for_a_person(session: &Session, report: Report) -> Report {
    if session.options.json || !render::janitor::is_in(&report) {
        return report;
    }
    let mut report = with_whole_report(session, report).await;
    if let Some(kept) = report.outputs[Verdict::Kept.to_string()].as_array_mut() {
        kept.truncate(MOST_KEPT_AFTER_RUN);
    }
    report
}
