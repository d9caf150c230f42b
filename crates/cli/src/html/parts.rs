//! The parts that several pages have.

use jiff::Timestamp;
use maud::{Markup, html};

/// Sets a message's literals, which are in backticks, as code.
pub fn prose(message: &str) -> Markup {
    html! {
        @if message.matches('`').count().is_multiple_of(2) {
            @for (index, piece) in message.split('`').enumerate() {
                @if index.is_multiple_of(2) { (piece) } @else { code { (piece) } }
            }
        } @else {
            (message)
        }
    }
}

/// `tone` is the class that colours the badge. A fact without a value is left out.
pub fn header(badge: &str, tone: &str, headline: &str, facts: &[(&str, Option<String>)]) -> Markup {
    html! {
        header {
            span.badge.(tone) { (badge) }
            h1 { (prose(headline)) }
            dl {
                @for (name, value) in facts {
                    @if let Some(value) = value { div { dt { (name) } dd { (value) } } }
                }
            }
        }
    }
}

/// Makes a list under a heading. An indented line belongs to the item above it.
pub fn section(heading: &str, lines: &[String]) -> Markup {
    html! {
        section {
            h2 { (prose(heading)) }
            ul {
                @for item in lines.chunk_by(|_, next| next.starts_with(' ')) {
                    li { @for line in item { p { (prose(line.trim())) } } }
                }
            }
        }
    }
}

pub fn moment(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
