//! From a file as people save or paste it to text that a YAML parser takes. Line numbers stay.

use super::invalid;
use crate::error::Error;

const NO_BREAK_SPACE: char = '\u{a0}';

pub fn yaml_of(bytes: &[u8]) -> Result<String, Error> {
    Ok(join_surrogate_escapes(&tidied(&text_of(bytes)?)))
}

/// Drops a Markdown fence and JSON's `//` lines, and mends the spaces that editors and web pages put in.
fn tidied(text: &str) -> String {
    let is_aside = |line: &str| line.starts_with("```") || line.trim_start().starts_with("//");
    let is_json = text
        .lines()
        .find(|line| !is_aside(line) && !line.trim().is_empty())
        .is_some_and(|line| line.trim_start().starts_with('{'));
    // Beside spaces, nobody can tell how wide a tab was meant to be.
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

fn text_of(bytes: &[u8]) -> Result<String, Error> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok(),
        _ => None,
    };
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    // The parser would take a NUL for the end of the file and drop the rest unseen.
    let text = text.filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| invalid("The request is not text in UTF-8 or UTF-16", "Save the file as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// JSON writes an emoji as two `\u` escapes, which is the one thing in it that YAML lacks.
fn join_surrogate_escapes(text: &str) -> String {
    if serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() {
        return text.to_owned();
    }
    let mut joined = String::new();
    let mut rest = text;
    while let Some(start) = rest.find('\\') {
        joined += &rest[..start];
        rest = &rest[start..];
        let pair = rest.get(..12).and_then(|pair| serde_json::from_str::<char>(&format!("\"{pair}\"")).ok());
        let length = if pair.is_some() { 12 } else { 2 };
        match pair {
            Some(character) => joined.push(character),
            None => joined += rest.get(..length).unwrap_or(rest),
        }
        rest = rest.get(length..).unwrap_or("");
    }
    joined + rest
}
