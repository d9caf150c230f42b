//! The page of a rehearsal: what broke, and the grids of faults by step.

use maud::{Markup, html};
use stepback_client::Outcome;
use stepback_rehearsal::Verdict;

use super::page;
use super::parts::{header, moment, prose, section};
use crate::render::event::rehearsed_on;
use crate::render::rehearsal::grid::{self, Grid, outcome_name};
use crate::render::rehearsal::{Findings, Violation, outcomes};

pub fn page(findings: &Findings<'_>) -> Markup {
    let (rehearsal, violations, program) =
        (&findings.rehearsal, findings.violations(), findings.client.workflows().program);
    let (word, tone) = if violations.is_empty() { ("held", "good") } else { ("broken", "bad") };
    let facts = [
        ("Rehearsed on", Some(rehearsed_on(findings.client))),
        ("As of", Some(moment(rehearsal.at))),
        ("Outcomes", Some(outcomes(&rehearsal.verdicts))),
    ];
    let replay = format!("Pointing at a cell shows its trial, which `{program} rehearse FILE --only TRIAL` replays.");
    let body = html! {
        (header(word, tone, &findings.headline(), &facts))
        @if !violations.is_empty() { (broken(&violations)) }
        @for (heading, items) in findings.obstacles().into_iter().chain(findings.sections()) {
            (section(heading, &items))
        }
        @for grid in grid::all(&rehearsal.verdicts) { (table(&grid)) }
        p.faint { (prose(&replay)) }
    };
    page::frame(&format!("Rehearsal of {}: {word} - {program}", rehearsal.workflow), body)
}

fn broken(violations: &[Violation]) -> Markup {
    html! {
        section {
            h2 { "Broken promises" }
            @for of_trial in violations.chunk_by(|one, next| one.trial == next.trial) {
                div.notice.bad {
                    @for violation in of_trial { p { (violation.message) } }
                    @if let Some(first) = of_trial.first() { pre { (first.replay) } }
                }
            }
        }
    }
}

fn table(grid: &Grid<'_>) -> Markup {
    html! {
        section.wide {
            h2 { (grid.heading) }
            table.grid {
                tr { th {} @for name in &grid.columns { th { (name) } } }
                @for row in &grid.rows {
                    tr {
                        td { p { (row.site.step) } p.faint { (row.site.detail) } }
                        @for verdict in &row.cells { td { @if let Some(verdict) = verdict { (cell(verdict)) } } }
                    }
                }
            }
        }
    }
}

fn cell(verdict: &Verdict) -> Markup {
    let (tone, mark) = match verdict.outcome {
        _ if !verdict.breaches.is_empty() => ("bad broken", "broken: "),
        Some(Outcome::Stuck) => ("warn", ""),
        Some(Outcome::RolledBack) => ("back", ""),
        Some(outcome) if outcome.exit_status() == 0 => ("good", ""),
        _ => ("quiet", ""),
    };
    html! {
        span.cell.(tone) title=(verdict.case.trial) {
            (mark) (outcome_name(verdict.outcome))
            @if let Some(resumed) = verdict.resumed { ", then " (resumed) }
        }
    }
}
