//! What a change did and when: its steps, retries, waits and undos.

mod condense;
mod gather;
mod save;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stepback_model::ids::StepKey;

pub use gather::{Timeline, gather};
pub use save::save;

/// Its name among a change's lists in the ledger.
const LIST: &str = "timeline";
const MOST_SPANS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Step,
    Undo,
    Wait,
    /// Opening, planning, verifying, closing: whatever has no job in the plan.
    Frame,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum End {
    Done,
    Skipped,
    HeldBack,
    Failed,
    /// It is still running, or was cut off.
    Unanswered,
}

/// Why a state had to try or look again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Delay {
    pub is_retry: bool,
    pub reason: String,
    pub count: u32,
}

/// One state's work on one job, with all its tries.
#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    /// The execution's name.
    pub execution: String,
    pub state: String,
    pub key: Option<StepKey>,
    pub summary: String,
    pub role: Role,
    pub irreversible: bool,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub delays: Vec<Delay>,
    pub end: End,
    pub error: Option<String>,
    /// How many spans before this one were dropped for want of room.
    pub omitted_before: usize,
}

impl Span {
    fn new(execution: &str, state: &str, role: Role, at: Timestamp) -> Self {
        Self {
            execution: execution.to_owned(),
            state: state.to_owned(),
            key: None,
            summary: String::new(),
            role,
            irreversible: false,
            started_at: at,
            ended_at: at,
            delays: Vec::new(),
            end: End::Unanswered,
            error: None,
            omitted_before: 0,
        }
    }
}

/// Adds a later execution's spans. Of too many, the middle goes: how it began and ended tells most.
fn append(spans: &mut Vec<Span>, mut later: Vec<Span>) {
    // A resumed change passes through its finished steps again, without writing.
    let was_done = |span: &Span| {
        spans.iter().any(|earlier| earlier.end == End::Done && earlier.key == span.key && earlier.state == span.state)
    };
    later.retain(|span| !(span.key.is_some() && span.end == End::Done && span.delays.is_empty() && was_done(span)));
    spans.extend(later);
    let (middle, excess) = (MOST_SPANS / 2, spans.len().saturating_sub(MOST_SPANS));
    if excess > 0 {
        let omitted: usize = spans.drain(middle..middle + excess).map(|span| span.omitted_before + 1).sum();
        spans[middle].omitted_before += omitted;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_timeline_keeps_both_ends_and_counts_the_rest() {
        let span = |number: usize| Span::new("run", &number.to_string(), Role::Frame, Timestamp::UNIX_EPOCH);
        let mut spans = Vec::new();
        append(&mut spans, (0..1500).map(span).collect());
        append(&mut spans, (1500..1600).map(span).collect());
        assert_eq!((spans.len(), &*spans[0].state, &*spans[999].state), (MOST_SPANS, "0", "1599"));
        assert_eq!((spans[500].omitted_before, &*spans[500].state), (600, "1100"));
    }
}
