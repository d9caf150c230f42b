//! Verdicts as tables, with a row for each site and a column for each fault.

use stepback_model::report::Outcome;
use stepback_rehearsal::Aftermath;
use stepback_rehearsal::{Series, Site, TROUBLES, Verdict};

const ONLY_COLUMN: &str = "ends";

pub struct Grid<'a> {
    pub series: Series,
    pub heading: &'static str,
    pub columns: Vec<String>,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub site: &'a Site,
    /// A cell is `None` where the column's fault was not tried.
    pub cells: Vec<Option<&'a Verdict>>,
}

fn column(verdict: &Verdict) -> &str {
    verdict.case.fault.as_deref().unwrap_or(ONLY_COLUMN)
}

/// Gives a grid for each series that has trials.
pub fn all(verdicts: &[Verdict]) -> Vec<Grid<'_>> {
    let (troubles, aftermaths) = (TROUBLES.map(|own| own.to_string()), Aftermath::ALL.map(|own| own.to_string()));
    let only = [ONLY_COLUMN.to_owned()];
    let kinds = [
        (Series::Whole, "The whole run", &only[..]),
        (Series::Write, "A fault at each write", &troubles),
        (Series::Check, "A check of the request fails", &only),
        (Series::Undo, "The last check fails, and then a fault at each undo", &troubles),
        (Series::Stop, "The execution is stopped", &aftermaths),
        (Series::Mix, "Random mixes", &only),
    ];
    let grid = |(series, heading, columns): (Series, &'static str, &[String])| {
        let own: Vec<&Verdict> = verdicts.iter().filter(|verdict| verdict.case.site.series == series).collect();
        let is_tried = |name: &&String| own.iter().any(|verdict| column(verdict) == *name);
        let columns: Vec<String> = columns.iter().filter(is_tried).cloned().collect();
        let rows = own.chunk_by(|one, next| one.case.site == next.case.site).filter_map(|at_site| {
            let cell = |name: &String| at_site.iter().copied().find(|verdict| column(verdict) == name);
            Some(Row { site: &at_site.first()?.case.site, cells: columns.iter().map(cell).collect() })
        });
        let rows: Vec<Row<'_>> = rows.collect();
        (!rows.is_empty()).then_some(Grid { series, heading, columns, rows })
    };
    kinds.into_iter().filter_map(grid).collect()
}

pub fn outcome_name(outcome: Option<Outcome>) -> String {
    outcome.map_or("not-opened".to_owned(), |outcome| outcome.to_string())
}

pub fn ending(verdict: &Verdict) -> String {
    let resumed = verdict.resumed.map(|outcome| format!(">{outcome}")).unwrap_or_default();
    let mark = if verdict.breaches.is_empty() { "" } else { " BROKEN" };
    format!("{}{resumed}{mark}", outcome_name(verdict.outcome))
}
