//! The janitor's report: a table for each verdict, and what it saves.

use serde::Deserialize;
use stepback_model::report::{Outcome, Report};
use stepback_statemachines::janitor::{NAME, Row, Verdict};
use strum::VariantArray;

use super::section;
use crate::terminal;

pub const COLUMNS: [&str; 5] = ["Type", "Id", "Name", "Monthly", "Reason"];

const MOST_KEPT_AFTER_RUN: usize = 40;

pub struct Table {
    pub heading: String,
    pub rows: Vec<Vec<String>>,
    /// Says what has been left out.
    pub footnote: Option<String>,
}

pub fn is_in(report: &Report) -> bool {
    report.workflow == Some(NAME.into()) && report.outputs["counts"].is_object()
}

pub fn count(report: &Report, verdict: Verdict) -> u64 {
    report.outputs["counts"][verdict.to_string()].as_u64().unwrap_or(0)
}

/// Cuts the list of kept resources, so that what was deleted does not scroll out of sight at the end of a run.
pub fn shortened(mut report: Report) -> Report {
    if is_in(&report)
        && let Some(kept) = report.outputs[Verdict::Kept.to_string()].as_array_mut()
    {
        kept.truncate(MOST_KEPT_AFTER_RUN);
    }
    report
}

/// Gives a table for each verdict. The terminal and the page both show these.
pub fn tables(report: &Report, program: &str) -> Vec<Table> {
    let is_plan = report.outcome == Outcome::Planned;
    let table = |verdict: &Verdict| {
        let rows = Vec::<Row>::deserialize(&report.outputs[verdict.to_string()]).unwrap_or_default();
        let count = Some(count(report, *verdict)).filter(|count| *count > 0 && is_in(report))?;
        let heading = match verdict {
            Verdict::Deleted => "Deleted",
            Verdict::Failed => "Failed",
            Verdict::WouldDelete => "Would delete",
            Verdict::Announced if is_plan => "Would announce",
            Verdict::Announced => "Announced",
            Verdict::Remaining if is_plan => "Due",
            Verdict::Remaining => "Remaining",
            Verdict::Kept => "Kept",
        };
        let whole = match &report.id {
            Some(id) if !is_plan => format!("`{program} show {id}`"),
            _ => format!("`{program} show` of a run with `mode: report`"),
        };
        let more = count.saturating_sub(rows.len() as u64);
        Some(Table {
            heading: format!("{heading} ({count})"),
            rows: rows.into_iter().map(cells).collect(),
            footnote: (more > 0).then(|| format!("and {more} more, which {whole} lists")),
        })
    };
    Verdict::VARIANTS.iter().filter_map(table).collect()
}

fn cells(row: Row) -> Vec<String> {
    let cost = if row.monthly_cost_usd > 0.0 { format!("${:.2}", row.monthly_cost_usd) } else { "-".to_owned() };
    let change = row.change.map(|id| format!(" (change `{id}`)")).unwrap_or_default();
    vec![row.resource.to_string(), row.id, row.name.unwrap_or("-".to_owned()), cost, row.reason + &change]
}

pub fn savings(report: &Report) -> Option<String> {
    let sum = |name: &str| report.outputs[name].as_f64().filter(|_| is_in(report));
    let (saved, to_save) = (sum("monthly_saved_usd")?, sum("monthly_to_save_usd")?);
    let sums = match (count(report, Verdict::Deleted) > 0, to_save > 0.0) {
        (true, true) => format!("saved: ${saved:.2}, and still to be saved: ${to_save:.2}"),
        (true, false) => format!("saved: ${saved:.2}"),
        (false, _) => format!("to be saved: ${to_save:.2}"),
    };
    Some(format!("Monthly cost {sums}, at US East prices and without traffic"))
}

pub fn lines(report: &Report, program: &str) -> Vec<String> {
    let table =
        |table: Table| section(&table.heading, terminal::table("", &table.rows).into_iter().chain(table.footnote));
    let savings = savings(report).into_iter().flat_map(|line| [String::new(), line]);
    tables(report, program).into_iter().flat_map(table).chain(savings).collect()
}
