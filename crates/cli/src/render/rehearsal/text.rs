//! A rehearsal: how each trial ended, and what broke.

use stepback_model::text::shortened;
use stepback_rehearsal::{Series, Verdict};

use super::findings::{Findings, Violation, outcomes};
use super::grid::{self, Grid, Row, ending};
use crate::render::event::rehearsed_on;
use crate::render::{report, section};
use crate::terminal::table;

const MOST_BROKEN_TRIALS: usize = 20;
const MOST_OF_A_TRIAL: usize = 3;
const LONGEST_MESSAGE: usize = 200;

pub fn lines(findings: &Findings<'_>) -> Vec<String> {
    let (violations, verdicts) = (findings.violations(), findings.verdicts());
    let mut lines = vec![
        format!("{}: {}", if violations.is_empty() { "held" } else { "broken" }, findings.headline()),
        format!("  on {}: {}", rehearsed_on(findings.client), outcomes(verdicts)),
    ];
    lines.extend(findings.obstacles().into_iter().flat_map(|(heading, items)| section(heading, items)));
    for grid in grid::all(verdicts) {
        let rows = match grid.series {
            Series::Stop => stops(&grid),
            Series::Mix => vec![outcomes(grid.rows.iter().flat_map(tried))],
            Series::Whole => table("", &Vec::from_iter(grid.rows.iter().map(cells))),
            Series::Check => table("", &Vec::from_iter(grid.rows.iter().map(cells_and_call))),
            Series::Write | Series::Undo => faults(&grid),
        };
        lines.extend(section(grid.heading, rows));
    }
    if verdicts.iter().any(|verdict| verdict.resumed.is_some()) {
        lines.extend([
            String::new(),
            "`stuck>done` means that the change was stuck, and ended `done` once it was resumed.".to_owned(),
        ]);
    }
    lines.extend(findings.sections().into_iter().flat_map(|(heading, items)| section(heading, items)));
    lines.extend(section("Broken promises", broken(&violations)));
    lines
}

/// Shows one trial's result, and that of resuming it.
pub fn replay(findings: &Findings<'_>) -> Vec<String> {
    let result = |report| report::lines(report, findings.client.workflows());
    let never_opened = || vec!["The change was never opened".to_owned()];
    let mut lines = findings.rehearsal.result.as_ref().map_or_else(never_opened, result);
    lines.extend(section("Once resumed", findings.rehearsal.resumed.iter().flat_map(result)));
    lines.extend(section("Notes", &findings.rehearsal.notes));
    let violations = findings.violations();
    lines.extend(section("Broken promises", violations.iter().map(|violation| &violation.message)));
    lines.extend([String::new(), "Every promise held.".to_owned()].into_iter().filter(|_| violations.is_empty()));
    lines
}

fn tried<'a>(row: &Row<'a>) -> Vec<&'a Verdict> {
    row.cells.iter().flatten().copied().collect()
}

fn cells(row: &Row<'_>) -> Vec<String> {
    [row.site.step.clone()]
        .into_iter()
        .chain(row.cells.iter().map(|cell| cell.map_or("-".to_owned(), ending)))
        .collect()
}

fn cells_and_call(row: &Row<'_>) -> Vec<String> {
    [cells(row), vec![row.site.detail.split(' ').take(1).collect()]].concat()
}

fn faults(grid: &Grid<'_>) -> Vec<String> {
    let header = [String::new()].into_iter().chain(grid.columns.iter().cloned()).chain([String::new()]).collect();
    table("", &Vec::from_iter([header].into_iter().chain(grid.rows.iter().map(cells_and_call))))
}

/// Neighbouring stops with the same outcome share a line. The first column is the usual case, where recovery is told.
fn stops(grid: &Grid<'_>) -> Vec<String> {
    let usual = |row: &Row<'_>| row.cells.first().copied().flatten().map(ending);
    let line = |alike: &[Row<'_>]| {
        let (first, last) = (alike.first()?, alike.last()?);
        let (from, to) = (&first.site.step, &last.site.step);
        let span = if from == to { format!("in {from}") } else { format!("from {from} to {to}") };
        Some(vec![span, usual(first)?])
    };
    let rows: Vec<_> = grid.rows.chunk_by(|one, next| usual(one) == usual(next)).filter_map(line).collect();
    let others = outcomes(grid.rows.iter().flat_map(|row| row.cells.iter().skip(1).flatten().copied()));
    [table("", &rows), vec![format!("With a lost event or a redrive: {others}")]].concat()
}

fn broken(violations: &[Violation]) -> Vec<String> {
    let trials: Vec<&[Violation]> = violations.chunk_by(|one, next| one.trial == next.trial).collect();
    let lines = trials.iter().take(MOST_BROKEN_TRIALS).flat_map(|own| {
        let replay = own.first().map(|first| format!("  replay: `{}`", first.replay));
        let more = own.len().saturating_sub(MOST_OF_A_TRIAL);
        let messages = own.iter().take(MOST_OF_A_TRIAL).map(|violation| shortened(&violation.message, LONGEST_MESSAGE));
        messages.chain((more > 0).then(|| format!("  and {more} more"))).chain(replay)
    });
    let more = trials.len().saturating_sub(MOST_BROKEN_TRIALS);
    lines.chain((more > 0).then(|| format!("And {more} more trials, which `--json` and `--html` list"))).collect()
}
