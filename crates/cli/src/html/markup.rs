//! Builds HTML so that text stays text: tags and attribute names are literals, and all else is escaped.

use std::fmt;

use crate::terminal::harmless;

#[derive(Clone, Default)]
pub struct Html(String);

impl fmt::Display for Html {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromIterator<Self> for Html {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

/// Controls, also those that reorder a line, are shown as a terminal shows them.
pub fn text(text: impl AsRef<str>) -> Html {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    Html(entities.iter().fold(harmless(text.as_ref()), |text, (character, entity)| text.replace(*character, entity)))
}

/// A message, with its literals in backticks set as code.
pub fn prose(message: impl AsRef<str>) -> Html {
    let pieces: Vec<&str> = message.as_ref().split('`').collect();
    if pieces.len().is_multiple_of(2) {
        return text(&message);
    }
    let piece = |(index, piece): (usize, &&str)| match index % 2 {
        0 => text(piece),
        _ => element("code", "", [text(piece)]),
    };
    pieces.iter().enumerate().map(piece).collect()
}

pub fn preformatted(lines: &str) -> Html {
    element("pre", "", lines.lines().flat_map(|line| [text(line), Html("\n".to_owned())]))
}

pub fn element(tag: &'static str, class: &str, content: impl IntoIterator<Item = Html>) -> Html {
    element_with(tag, &[("class", class)], content)
}

/// Empty attributes are left out.
pub fn element_with(
    tag: &'static str,
    attributes: &[(&'static str, &str)],
    content: impl IntoIterator<Item = Html>,
) -> Html {
    let given = attributes.iter().filter(|(_, value)| !value.is_empty());
    let attributes: String = given.map(|(name, value)| format!(" {name}=\"{}\"", text(value))).collect();
    let line_end = if matches!(tag, "code" | "span" | "b" | "rect") { "" } else { "\n" };
    Html(format!("<{tag}{attributes}>{}</{tag}>{line_end}", content.into_iter().collect::<Html>()))
}
