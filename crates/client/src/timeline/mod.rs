//! What a change did and when: its steps, retries, waits and undos.

mod condense;
mod gather;
mod save;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stepback_model::ids::StepKey;

pub use gather::Timeline;
pub(crate) use save::save;

/// The timeline's name among a change's lists in the ledger.
const LIST: &str = "timeline";
const MOST_SPANS: usize = 1000;

/// What kind of work a [`Span`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// A step of the plan.
    Step,
    /// The undo of a step.
    Undo,
    /// A wait, as for a write to take effect.
    Wait,
    /// Work that is not in the plan, such as opening, planning, verifying and closing.
    Frame,
}

/// How a [`Span`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum End {
    /// Its work is done.
    Done,
    /// It had nothing to do.
    Skipped,
    /// It is an undo that was not tried, because it depends on one that failed.
    HeldBack,
    /// Its last try failed.
    Failed,
    /// It is still running, or was cut off.
    Unanswered,
}

/// Why a state had to try or look again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delay {
    /// Whether a call failed. If not, the state only waited.
    pub is_retry: bool,
    /// The latest error, or what the state waited for.
    pub reason: String,
    /// How often it happened.
    pub count: u32,
}

/// One state's work on one job, with all its tries.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    /// The execution's name.
    pub execution: String,
    /// The state's name. Where uneventful states were joined, it lists them all.
    pub state: String,
    /// The step's key in the plan.
    pub key: Option<StepKey>,
    /// The step's summary in the plan.
    pub summary: String,
    /// What kind of work it is.
    pub role: Role,
    /// Whether the step cannot be undone.
    pub irreversible: bool,
    /// When the first try began.
    pub started_at: Timestamp,
    /// When the last try ended.
    pub ended_at: Timestamp,
    /// Why it took more than one try.
    pub delays: Vec<Delay>,
    /// How it ended.
    pub end: End,
    /// The error of the last try.
    pub error: Option<String>,
    /// How many spans before this one were dropped because the timeline was too long.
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

/// Adds a later execution's spans. If there are too many, it drops the middle, which tells the least.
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
