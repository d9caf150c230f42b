//! Turns a file, as people save or paste it, into text that the YAML parser accepts.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::fields::invalid;
use crate::error::Error;

const NO_BREAK_SPACE: char = '\u{a0}';

/// The file as YAML, with every line where it was.
pub fn yaml_of(bytes: &[u8]) -> Result<String, Error> {
    // A file that has been through two editors may begin with a second byte-order mark.
    let text = tidied(text_of(bytes)?.trim_start_matches('\u{feff}'));
    Ok(json_as_yaml(&text).unwrap_or(text))
}

/// Blanks a Markdown fence and JSON's `//` lines. Tabs in the indentation, and the no-break spaces that come from
/// copying a web page, become plain spaces.
fn tidied(text: &str) -> String {
    let is_aside = |line: &str| line.starts_with("```") || line.trim_start().starts_with("//");
    let is_json = text
        .lines()
        .find(|line| !is_aside(line) && !line.trim().is_empty())
        .is_some_and(|line| line.trim_start().starts_with('{'));
    // If other lines are indented by spaces, a tab's width is unknown. It then stays, and the parser refuses it.
    let tab = if text.lines().any(|line| line.starts_with(' ')) { "\t" } else { "  " };
    let tidy = |line: &str| {
        if line.starts_with("```") || (is_json && is_aside(line)) {
            return "\n".to_owned();
        }
        let rest = line.trim_start_matches([' ', '\t', '-', NO_BREAK_SPACE]);
        let indent = line[..line.len() - rest.len()].replace(NO_BREAK_SPACE, " ").replace('\t', tab);
        match rest.split_once(':').and_then(|(key, value)| Some((key, value.strip_prefix(NO_BREAK_SPACE)?))) {
            Some((key, value)) if crate::ids::is_word(key, 128) => format!("{indent}{key}: {value}"),
            _ => indent + rest,
        }
    };
    text.split_inclusive('\n').map(tidy).collect()
}

fn text_of(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    // A byte-order mark overrides this. Without one, UTF-16 shows by the zero byte of its first character.
    let encoding = match bytes {
        [_, 0, ..] => UTF_16LE,
        [0, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, _, is_malformed) = encoding.decode(bytes);
    // The YAML parser would take a NUL for the end of the file, and silently drop the rest.
    if is_malformed || text.contains('\0') {
        return Err(invalid("The request is not text in UTF-8 or UTF-16", "Save the file as UTF-8"));
    }
    Ok(text)
}

/// Has the JSON parser read each string and write it again, or gives `None` if the text is not JSON.
///
/// JSON may write an emoji as two `\u` escapes, and is otherwise valid YAML. The rest is left to the YAML parser,
/// because the JSON parser would accept a duplicate key and turn `1.10` into `1.1`.
fn json_as_yaml(mut text: &str) -> Option<String> {
    serde_json::from_str::<IgnoredAny>(text).ok()?;
    let mut yaml = String::new();
    while let Some(quote) = text.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&text[quote..]).into_iter::<Value>();
        yaml += &format!("{}{}", &text[..quote], strings.next()?.ok()?);
        text = &text[quote + strings.byte_offset()..];
    }
    Some(yaml + text)
}
