//! The page of a rehearsal: what broke, and the grids of faults by step.

use stepback_model::report::Outcome;
use stepback_rehearsal::rehearsal::Verdict;

use super::change::section;
use super::markup::{Html, element, element_with, preformatted, prose, text};
use super::{page, timeline};
use crate::rehearsed::grid::{self, Grid, Row, outcome_name};
use crate::rehearsed::{Rehearsed, Violation, outcomes};

pub fn page(rehearsed: &Rehearsed) -> String {
    let (violations, setting) = (rehearsed.violations(), &rehearsed.setting);
    let (word, tone) = if violations.is_empty() { ("held", "good") } else { ("broken", "bad") };
    let facts = [
        ("Rehearsed on", setting.whereabouts()),
        ("As of", timeline::moment(setting.at)),
        ("Outcomes", outcomes(rehearsed.verdicts())),
    ];
    let fact = |(name, value)| element("div", "", [element("dt", "", [text(name)]), element("dd", "", [text(value)])]);
    let badge = element("span", &format!("badge {tone}"), [text(word)]);
    let headline = element("h1", "", [text(rehearsed.headline())]);
    let mut body = vec![element("header", "", [badge, headline, element("dl", "", facts.map(fact))])];

    body.extend((!violations.is_empty()).then(|| broken(&violations)));
    let obstacles = Some(rehearsed.obstacles()).filter(|obstacles| !obstacles.is_empty());
    body.extend(obstacles.map(|items| section("Even without a fault, it does not go through", &items)));
    body.extend(rehearsed.sections().iter().map(|(heading, items)| section(heading, items)));
    body.extend(grid::all(rehearsed.verdicts()).iter().map(table));
    let replay = "Pointing at a cell shows its trial, which `stepback rehearse FILE --only TRIAL` replays.";
    body.push(element("p", "faint", [prose(replay)]));
    page::frame(&format!("Rehearsal of {}: {word} - stepback", setting.workflow), &body.into_iter().collect())
}

fn broken(violations: &[Violation]) -> Html {
    let trials = violations.chunk_by(|one, next| one.trial == next.trial).map(|own| {
        let messages = own.iter().map(|violation| element("p", "", [text(&violation.message)]));
        element("div", "notice bad", messages.chain(own.first().map(|first| preformatted(&first.replay))))
    });
    element("section", "", [element("h2", "", [text("Broken promises")])].into_iter().chain(trials))
}

fn table(grid: &Grid<'_>) -> Html {
    let names = [""].into_iter().chain(grid.columns.iter().map(String::as_str));
    let header = element("tr", "", names.map(|name| element("th", "", [text(name)])));
    let rows = element("table", "grid", [header].into_iter().chain(grid.rows.iter().map(row)));
    element("section", "wide", [element("h2", "", [text(grid.heading)]), rows])
}

fn row(Row { site, cells }: &Row<'_>) -> Html {
    let name = element("td", "", [element("p", "", [text(&site.step)]), element("p", "faint", [text(&site.detail)])]);
    element("tr", "", [name].into_iter().chain(cells.iter().map(|verdict| element("td", "", verdict.map(cell)))))
}

fn cell(verdict: &Verdict) -> Html {
    let (tone, mark) = match verdict.outcome {
        _ if !verdict.breaches.is_empty() => ("bad broken", "broken: "),
        Some(Outcome::Stuck) => ("warn", ""),
        Some(Outcome::RolledBack) => ("back", ""),
        Some(outcome) if outcome.exit_status() == 0 => ("good", ""),
        _ => ("quiet", ""),
    };
    let resumed = verdict.resumed.map(|outcome| format!(", then {outcome}")).unwrap_or_default();
    let words = text(format!("{mark}{}{resumed}", outcome_name(verdict.outcome)));
    let (class, trial) = (format!("cell {tone}"), verdict.case.trial.recipe());
    element_with("span", &[("class", &class), ("title", &trial)], [words])
}
