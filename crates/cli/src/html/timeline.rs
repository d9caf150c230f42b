//! A timeline: a row and a bar for each span. Each execution has a scale of its own.

use jiff::Timestamp;
use maud::{Markup, html};
use stepback_client::timeline::{Delay, End, Role, Span, Timeline};
use stepback_model::time::Seconds;

use super::parts::{moment, prose};

/// The least width of a bar, in percent of the scale, so that an instant still shows.
const THINNEST_BAR: f64 = 1.0;

pub fn section(timeline: &Timeline) -> Markup {
    html! {
        section {
            h2 { "Timeline" }
            @if let Some(gap) = &timeline.gap { p.notice.warn { (prose(gap)) } }
            @if !timeline.from_journal.is_empty() { (journal(&timeline.from_journal)) }
            @for spans in timeline.spans.chunk_by(|one, next| one.execution == next.execution) { (execution(spans)) }
        }
    }
}

fn first_start(spans: &[Span]) -> Timestamp {
    spans.iter().map(|span| span.started_at).min().unwrap_or_default()
}

fn journal(writes: &[Span]) -> Markup {
    let start = first_start(writes);
    html! {
        h3 {
            "From the journal, since no history covers these writes. It has no retries or waits. "
            "The first write was at " (moment(start))
        }
        ol.spans.writes { @for write in writes { (row(write, start, html! {})) } }
    }
}

fn execution(spans: &[Span]) -> Markup {
    let (start, end) = (first_start(spans), spans.iter().map(|span| span.ended_at).max().unwrap_or_default());
    let name = spans.first().map_or("", |span| &span.execution);
    html! {
        h3 { "Execution " code { (name) } ", from " (moment(start)) " for " (elapsed(start, end)) }
        ol.spans { @for span in spans { (row(span, start, bar(span, start, end))) } }
    }
}

fn bar(span: &Span, start: Timestamp, end: Timestamp) -> Markup {
    let whole = start.duration_until(end).as_secs_f64().max(0.001);
    let percent = |time| start.duration_until(time).as_secs_f64() / whole * (100.0 - THINNEST_BAR);
    let (left, right) = (percent(span.started_at), percent(span.ended_at) + THINNEST_BAR);
    let (x, width) = (format!("{left:.2}%"), format!("{:.2}%", (right - left).max(THINNEST_BAR)));
    html! {
        svg.bar aria-hidden="true" { rect x=(x) width=(width) height="100%" rx="2" {} }
        span.took { (elapsed(span.started_at, span.ended_at)) }
    }
}

/// Gives a word and the class of its colour. The word is there so that nothing is told by colour alone.
fn verdict(span: &Span) -> (&'static str, &'static str) {
    match (span.end, span.role) {
        (End::Failed, Role::Undo) => ("undo failed", "bad"),
        (End::Failed, _) => ("failed", "bad"),
        (End::Unanswered, _) => ("unfinished", "warn"),
        (End::HeldBack, _) => ("held back", "warn"),
        (End::Skipped, _) => ("needless", "quiet"),
        (End::Done, Role::Step) => ("did", "good"),
        (End::Done, Role::Undo) => ("undo", "back"),
        (End::Done, Role::Wait) => ("waited", "calm"),
        (End::Done, Role::Frame) => ("ran", "quiet"),
    }
}

fn row(span: &Span, start: Timestamp, bar: Markup) -> Markup {
    let (word, tone) = verdict(span);
    html! {
        li.(tone) {
            span.at { "+" (elapsed(start, span.started_at)) }
            b.word { (word) }
            div.what {
                @if span.omitted_before > 0 {
                    (detail("warn", "Left out", &format!("{} rows before this one", span.omitted_before)))
                }
                @if !span.summary.is_empty() { p { (prose(&span.summary)) } }
                p.faint { (span.state) }
                @if span.irreversible { (detail("bad", "Irreversible", "from here the change can only go forward")) }
                @for one in &span.delays { (delay(one)) }
                @if let Some(error) = &span.error { (detail("bad", "Error", error)) }
            }
            (bar)
        }
    }
}

fn delay(delay: &Delay) -> Markup {
    let (tone, verb) = if delay.is_retry { ("warn", "Retried") } else { ("calm", "Looked again") };
    let label = if delay.count == 1 { verb.to_owned() } else { format!("{verb} {} times", delay.count) };
    detail(tone, &label, &delay.reason)
}

fn detail(tone: &str, label: &str, message: &str) -> Markup {
    html! { p.detail { b.(tone) { (label) ":" } " " (prose(message)) } }
}

fn elapsed(start: Timestamp, end: Timestamp) -> String {
    match start.duration_until(end).as_secs_f64().max(0.0) {
        seconds if seconds < 10.0 => format!("{seconds:.1}s"),
        seconds if seconds < 3600.0 => Seconds(seconds.round() as u32).to_string(),
        seconds => Seconds(((seconds / 60.0).round() * 60.0) as u32).to_string(),
    }
}
