//! A timeline: a row and a bar for each span, on a scale of its own for each execution.

use jiff::Timestamp;
use stepback_model::time::Seconds;

use super::markup::{Html, element, element_with, prose, text};
use crate::timeline::{Delay, End, Role, Span, Timeline};

/// In percent of the scale, so that an instant still shows.
const THINNEST_BAR: f64 = 1.0;

pub fn section(timeline: &Timeline) -> Html {
    let gap = timeline.gap.iter().map(|gap| element("p", "notice warn", [prose(gap)]));
    let journal = Some(&timeline.from_journal).filter(|writes| !writes.is_empty()).map(|writes| journal(writes));
    let executions = timeline.spans.chunk_by(|one, next| one.execution == next.execution).map(execution);
    element(
        "section",
        "",
        [element("h2", "", [text("Timeline")])].into_iter().chain(gap).chain(journal).chain(executions),
    )
}

fn first_start(spans: &[Span]) -> Timestamp {
    spans.iter().map(|span| span.started_at).min().unwrap_or_default()
}

fn journal(writes: &[Span]) -> Html {
    let start = first_start(writes);
    let heading = format!(
        "From the journal, for want of a history: it has the writes, but no retries or waits. The first was at {}",
        moment(start)
    );
    let rows = writes.iter().map(|write| row(write, start, Html::default()));
    [element("h3", "", [text(heading)]), element("ol", "spans writes", rows)].into_iter().collect()
}

fn execution(spans: &[Span]) -> Html {
    let (start, end) = (first_start(spans), spans.iter().map(|span| span.ended_at).max().unwrap_or_default());
    let name = spans.first().map_or("", |span| &span.execution);
    let heading = format!("Execution `{name}`, from {} for {}", moment(start), elapsed(start, end));
    let rows = spans.iter().map(|span| row(span, start, bar(span, start, end)));
    [element("h3", "", [prose(heading)]), element("ol", "spans", rows)].into_iter().collect()
}

fn bar(span: &Span, start: Timestamp, end: Timestamp) -> Html {
    let whole = start.duration_until(end).as_secs_f64().max(0.001);
    let percent = |time| start.duration_until(time).as_secs_f64() / whole * (100.0 - THINNEST_BAR);
    let (left, right) = (percent(span.started_at), percent(span.ended_at) + THINNEST_BAR);
    let (x, width) = (format!("{left:.2}%"), format!("{:.2}%", (right - left).max(THINNEST_BAR)));
    let rectangle = element_with("rect", &[("x", &x), ("width", &width), ("height", "100%"), ("rx", "2")], []);
    [
        element_with("svg", &[("class", "bar"), ("aria-hidden", "true")], [rectangle]),
        element("span", "took", [text(elapsed(span.started_at, span.ended_at))]),
    ]
    .into_iter()
    .collect()
}

/// The word, so that nothing is told by colour alone, and the colour's class.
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

fn row(span: &Span, start: Timestamp, bar: Html) -> Html {
    let (word, tone) = verdict(span);
    let mut what = Vec::new();
    what.extend((span.omitted_before > 0).then(|| {
        detail("warn", "Left out", &format!("{} rows before this one, for want of room", span.omitted_before))
    }));
    what.extend((!span.summary.is_empty()).then(|| element("p", "", [prose(&span.summary)])));
    what.push(element("p", "faint", [text(&span.state)]));
    what.extend(span.irreversible.then(|| detail("bad", "Irreversible", "from here the change can only go forward")));
    what.extend(span.delays.iter().map(delay));
    what.extend(span.error.iter().map(|error| detail("bad", "Error", error)));
    let at = element("span", "at", [text(format!("+{}", elapsed(start, span.started_at)))]);
    element("li", tone, [at, element("b", "word", [text(word)]), element("div", "what", what), bar])
}

fn delay(delay: &Delay) -> Html {
    let (tone, verb) = if delay.is_retry { ("warn", "Retried") } else { ("calm", "Looked again") };
    let label = if delay.count == 1 { verb.to_owned() } else { format!("{verb} {} times", delay.count) };
    detail(tone, &label, &delay.reason)
}

fn detail(tone: &str, label: &str, message: &str) -> Html {
    element("p", "detail", [element("b", tone, [text(format!("{label}:"))]), text(" "), prose(message)])
}

pub fn moment(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

fn elapsed(start: Timestamp, end: Timestamp) -> String {
    match start.duration_until(end).as_secs_f64().max(0.0) {
        seconds if seconds < 10.0 => format!("{seconds:.1}s"),
        seconds if seconds < 3600.0 => Seconds(seconds.round() as u32).to_string(),
        seconds => Seconds(((seconds / 60.0).round() * 60.0) as u32).to_string(),
    }
}
