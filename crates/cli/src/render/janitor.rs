//! The janitor's report: a table for each verdict, and what it saves.

use serde::Deserialize;
use stepback_model::report::{Outcome, Report};
use stepback_statemachines::janitor::{IDLE, NAME, Row, Verdict};
use strum::VariantArray;

use super::section;
use crate::terminal;

pub const COLUMNS: [&str; 7] = ["Type", "Id", "Name", "Owner", "IP", "Monthly", "Reason"];

/// The end of a run shows this many rows in each table of what stays.
const MOST_AFTER_RUN: usize = 40;

pub struct Table {
    pub heading: String,
    pub rows: Vec<Vec<String>>,
    /// Says what has been left out.
    pub footnote: Option<String>,
}

pub fn is_in(report: &Report) -> bool {
    report.workflow == Some(NAME.into()) && report.outputs["counts"].is_object()
}

/// How many rows the list with this name has when it is whole.
pub fn count(report: &Report, list: impl ToString) -> u64 {
    report.outputs["counts"][list.to_string()].as_u64().unwrap_or(0)
}

fn rows(report: &Report, list: impl ToString) -> Vec<Row> {
    Vec::deserialize(&report.outputs[list.to_string()]).unwrap_or_default()
}

/// Cuts the lists of what stays, so that what was deleted does not scroll out of sight at the end of a run.
pub fn shortened(mut report: Report) -> Report {
    for list in [Verdict::Overdue.to_string(), IDLE.to_owned(), Verdict::Kept.to_string()] {
        if is_in(&report)
            && let Some(rows) = report.outputs[list].as_array_mut()
        {
            rows.truncate(MOST_AFTER_RUN);
        }
    }
    report
}

/// Names the command that has every row.
fn whole(report: &Report, program: &str) -> String {
    match &report.id {
        Some(id) if report.outcome != Outcome::Planned => format!("`{program} show {id}`"),
        _ => format!("`{program} show` of a run with `mode: report`"),
    }
}

/// Gives a table for each verdict, and one for what is kept although it is idle. The terminal and the page show these.
pub fn tables(report: &Report, program: &str) -> Vec<Table> {
    let is_plan = report.outcome == Outcome::Planned;
    let table = |heading: &str, count: u64, rows: Vec<Row>| {
        let more = count.saturating_sub(rows.len() as u64);
        (count > 0 && is_in(report)).then(|| Table {
            heading: format!("{heading} ({count})"),
            rows: rows.into_iter().map(cells).collect(),
            footnote: (more > 0).then(|| format!("and {more} more, which {} lists", whole(report, program))),
        })
    };
    let mut tables = Vec::new();
    for verdict in Verdict::VARIANTS {
        let (mut total, mut listed) = (count(report, verdict), rows(report, verdict));
        let heading = match verdict {
            Verdict::Deleted => "Deleted",
            Verdict::Failed => "Failed",
            Verdict::WouldDelete => "Would delete",
            Verdict::Announced if is_plan => "Would announce",
            Verdict::Announced => "Announced",
            Verdict::Remaining if is_plan => "Due",
            Verdict::Remaining => "Remaining",
            Verdict::Overdue => "Overdue, and not for the janitor to delete",
            Verdict::Kept => {
                tables.extend(table("Kept, although idle", count(report, IDLE), rows(report, IDLE)));
                total = total.saturating_sub(count(report, IDLE));
                listed.retain(|row| !row.is_kept_idle());
                "Kept"
            }
        };
        tables.extend(table(heading, total, listed));
    }
    tables
}

fn cells(row: Row) -> Vec<String> {
    let cost = row.monthly_cost_usd.filter(|usd| *usd > 0.0).map(|usd| format!("${usd:.2}"));
    let change = row.change.map(|id| format!(" (change `{id}`)")).unwrap_or_default();
    let [name, owner, ip, cost] =
        [row.label.name, row.label.owner, row.ip, cost].map(|cell| cell.unwrap_or("-".to_owned()));
    vec![row.resource.to_string(), row.id, name, owner, ip, cost, row.reason + &change]
}

pub fn savings(report: &Report) -> Option<String> {
    let sum = |name: &str| report.outputs[name].as_f64().filter(|_| is_in(report));
    let (saved, to_save) = (sum("monthly_saved_usd")?, sum("monthly_to_save_usd")?);
    let sums = match (count(report, Verdict::Deleted) > 0, to_save > 0.0) {
        (true, true) => format!("saved: ${saved:.2}, and still to be saved: ${to_save:.2}"),
        (true, false) => format!("saved: ${saved:.2}"),
        (false, _) => format!("to be saved: ${to_save:.2}"),
    };
    let idle = sum("monthly_idle_usd").filter(|usd| *usd > 0.0).map(|usd| format!(" Kept although idle: ${usd:.2}."));
    Some(format!(
        "Monthly cost {sums}.{} At Amazon VPC's list prices for US East, without traffic.",
        idle.unwrap_or_default()
    ))
}

pub fn lines(report: &Report, program: &str) -> Vec<String> {
    let table = |Table { heading, mut rows, footnote }| {
        if !Vec::is_empty(&rows) {
            rows.insert(0, COLUMNS.map(str::to_owned).into());
        }
        section(&heading, terminal::table("", &rows).into_iter().chain(footnote))
    };
    let savings = savings(report).into_iter().flat_map(|line| [String::new(), line]);
    tables(report, program).into_iter().flat_map(table).chain(savings).collect()
}

fn all_rows(report: &Report) -> impl Iterator<Item = Row> {
    Verdict::VARIANTS.iter().flat_map(|verdict| rows(report, verdict))
}

/// A line for each row that the report has.
pub fn csv(report: &Report) -> Vec<String> {
    let header =
        ["verdict", "type", "id", "name", "owner", "ip", "idle", "monthly_cost_usd", "reason", "change", "arn"];
    let cells = |row: Row| {
        let cells = [
            Some(row.verdict.to_string()),
            Some(row.resource.to_string()),
            Some(row.id),
            row.label.name,
            row.label.owner,
            row.ip,
            Some(row.is_idle.to_string()),
            row.monthly_cost_usd.map(|usd| format!("{usd:.2}")),
            Some(row.reason),
            row.change.map(|id| id.to_string()),
            row.arn,
        ];
        cells.map(Option::unwrap_or_default).into()
    };
    super::csv::lines(&header, all_rows(report).map(cells))
}

/// What the reader of [`csv`] must know, and a table has no place for.
pub fn csv_warnings(report: &Report, program: &str) -> Vec<String> {
    let total: u64 = Verdict::VARIANTS.iter().map(|verdict| count(report, verdict)).sum();
    let more = total.saturating_sub(all_rows(report).count() as u64);
    let cut = (more > 0).then(|| format!("The table lacks {more} rows, which {} lists", whole(report, program)));
    let reasons = report.reasons.iter().map(ToString::to_string);
    reasons.chain(cut).chain(report.warnings.iter().cloned()).map(|warning| format!("warning: {warning}")).collect()
}
