//! The page of one change: its result, its timeline and its request.

use serde_json::json;
use stepback_ledger::Head;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Request;
use stepback_model::time::Seconds;

use super::markup::{Html, element, preformatted, prose, text};
use super::{page, timeline};
use crate::render::janitor;
use crate::render::report::{advice, sections, verdict};
use crate::timeline::Timeline;

pub fn page(head: &Head, report: &Report, timeline: &Timeline, request: Option<&Request>) -> String {
    let tone = match report.outcome {
        _ if head.is_active() => "calm",
        Outcome::Stuck => "bad",
        Outcome::RolledBack => "back",
        outcome if outcome.exit_status() == 0 => "good",
        _ => "warn",
    };
    let headline = if head.is_active() { format!("{} has not ended", head.workflow) } else { verdict(report) };
    let badge = element("span", &format!("badge {tone}"), [text(head.status())]);
    let mut body = vec![element("header", "", [badge, element("h1", "", [prose(headline)]), facts(head, report)])];
    let undone = head.undone_by.iter().map(|undo| format!("It has since been undone, by `{undo}`."));
    body.extend(undone.map(|line| element("p", "notice back", [prose(line)])));
    body.extend(janitor::savings(report).map(|line| element("p", "", [text(line)])));
    body.extend(janitor::tables(report).iter().map(table));
    body.extend(sections(report).iter().map(|(heading, items)| section(heading, items)));
    let advice: Vec<Html> = advice(report).iter().map(|line| element("p", "", [prose(line)])).collect();
    body.extend((!advice.is_empty()).then(|| element("div", &format!("notice {tone}"), advice)));
    body.push(timeline::section(timeline));
    body.extend(request.map(|request| {
        let summary = element("summary", "", [text("Request")]);
        element("details", "", [summary, preformatted(&format!("{:#}", json!(request)))])
    }));
    page::frame(&format!("{}: {} - stepback", head.id, head.status()), &body.into_iter().collect())
}

fn facts(head: &Head, report: &Report) -> Html {
    let took = (!head.is_active()).then(|| Seconds::between(report.started_at, report.ended_at).to_string());
    let facts = [
        ("Change", Some(head.id.to_string())),
        ("Account", report.account.clone()),
        ("Region", report.region.clone()),
        ("Engine", Some(report.engine.to_string())),
        ("Started", Some(timeline::moment(report.started_at))),
        ("Took", took),
        ("Plan digest", head.plan_digest.clone()),
    ];
    let fact = |(name, value): (&str, Option<String>)| {
        Some(element("div", "", [element("dt", "", [text(name)]), element("dd", "", [text(value?)])]))
    };
    element("dl", "", facts.into_iter().filter_map(fact))
}

fn table(table: &janitor::Table) -> Html {
    let header = element("tr", "", janitor::COLUMNS.map(|name| element("th", "", [text(name)])));
    let row = |cells: &Vec<String>| element("tr", "", cells.iter().map(|cell| element("td", "", [prose(cell)])));
    let rows = element("table", "", [header].into_iter().chain(table.rows.iter().map(row)));
    let footnote = table.footnote.iter().map(|note| element("p", "faint", [prose(note)]));
    element("section", "wide", [element("h2", "", [text(&table.heading)]), rows].into_iter().chain(footnote))
}

/// An indented line belongs to the item above it.
pub(super) fn section(heading: &str, lines: &[String]) -> Html {
    let items = lines.chunk_by(|_, next| next.starts_with(' '));
    let items = items.map(|item| element("li", "", item.iter().map(|line| element("p", "", [prose(line.trim())]))));
    element("section", "", [element("h2", "", [prose(heading)]), element("ul", "", items)])
}
