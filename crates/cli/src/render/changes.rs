//! The list of changes, and a change that has no result yet.

use stepback_client::{Outcome, Report, Summary, Unfinished, Workflows};

use super::report;
use crate::terminal::table;

pub fn list(changes: &[Summary]) -> Vec<String> {
    let header = ["ID", "WORKFLOW", "OUTCOME", "STARTED"].map(str::to_owned).into();
    let row = |change: &Summary| {
        let started = format!("{:.0}", change.started_at);
        vec![change.id.to_string(), change.workflow.to_string(), change.status.clone(), started, remark(change)]
    };
    table("", &Vec::from_iter([header].into_iter().chain(changes.iter().map(row))))
}

fn remark(change: &Summary) -> String {
    (change.undone_by.as_ref().map(|undo| format!("undone by {undo}")))
        .or(change.undoes.as_ref().map(|subject| format!("undoes {subject}")))
        .or(change.cause.as_ref().map(|cause| format!("{}: {}", cause.step, cause.error.code)))
        .or(change.within.as_ref().map(|whole| format!("step of {whole}")))
        .unwrap_or_default()
}

pub fn open(change: &Summary, so_far: Unfinished, whereabouts: &str, workflows: &Workflows) -> Vec<String> {
    let Summary { id, workflow, status, started_at, engine, .. } = change;
    let heading = [
        format!("{status}: {workflow} has not ended"),
        format!("  change `{id}`, {whereabouts}, started at {started_at:.0} on {engine}"),
    ];
    heading.into_iter().chain(report::body(&as_report(change, so_far), workflows)).collect()
}

/// An open change has the same sections as a stuck one, so it is shown as that report.
pub fn as_report(change: &Summary, so_far: Unfinished) -> Report {
    Report {
        left: so_far.left,
        plan: so_far.plan,
        plan_digest: so_far.plan_digest,
        warnings: so_far.warnings,
        cause: change.cause.clone(),
        next_command: Some(so_far.next_command),
        ..Report::new(Outcome::Stuck, change.engine, change.started_at)
    }
}

/// Says that a later change has undone this one, if one has.
pub fn undone_note(change: &Summary) -> Option<String> {
    change.undone_by.as_ref().map(|undo| format!("It has since been undone, by `{undo}`."))
}
