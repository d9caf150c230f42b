//! Who has started a change or acted on it, when, and why.

use jiff::Timestamp;
use stepback_client::{Act, Origin, Report};

use super::section;

pub const HEADING: &str = "History";

/// A line for the start and for each act. An indented line gives the reason for the one above it.
pub fn history(report: &Report) -> Vec<String> {
    let start = (report.origin != Origin::default()).then(|| entry(report.started_at, "started", &report.origin));
    start.into_iter().chain(report.acts.iter().map(act)).flatten().collect()
}

/// Puts the history into the lines of a change, below their two lines of heading.
pub fn with_history(mut lines: Vec<String>, report: &Report) -> Vec<String> {
    let body = lines.split_off(lines.len().min(2));
    [lines, section(HEADING, history(report)), body].concat()
}

pub fn act(act: &Act) -> Vec<String> {
    let gap = act.dropped_before.map(|count| format!("… and {count} more, which only CloudTrail has"));
    gap.into_iter().chain(entry(act.at, act.act.past(), &act.origin)).collect()
}

fn entry(at: Timestamp, done: &str, origin: &Origin) -> Vec<String> {
    let who = origin.started_by.as_deref().unwrap_or("somebody unknown");
    let why = origin.reason.iter().map(|reason| format!("  reason: {reason}"));
    [format!("{at:.0} {done} by {who}")].into_iter().chain(why).collect()
}
