//! Writes Terraform's language, HCL. Whatever text it is given stays text.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::terminal::is_active;

/// The only argument whose object is a map. Any other object is a nested block.
const MAP: &str = "tags";

/// Writes the arguments of a block, which come as a JSON object.
pub struct Writer {
    /// The expressions that are written in place of certain strings. Tags are always written as they are.
    pub references: BTreeMap<String, String>,
    /// Whether an argument that is null or empty is written at all.
    pub shows_null: bool,
}

impl Writer {
    /// The indented lines between a block's braces.
    pub fn body(&self, arguments: &Value) -> Vec<String> {
        let (mut plain, mut paragraphs) = (Vec::new(), Vec::new());
        let braced = |opening: String, lines: Vec<String>| [vec![opening], lines, vec!["}".to_owned()]].concat();
        for (name, value) in arguments.as_object().into_iter().flatten() {
            let block = |value: &Value| braced(format!("{name} {{"), self.body(value));
            match value {
                _ if is_empty(value) && !self.shows_null => {}
                Value::Object(tags) if name == MAP => {
                    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), quoted);
                    let pairs = tags.iter().map(|(key, value)| (quoted(key), text(value))).collect();
                    paragraphs.push(braced(format!("{name} = {{"), indented(aligned(pairs))));
                }
                Value::Object(_) => paragraphs.push(block(value)),
                Value::Array(items) if items.iter().any(Value::is_object) => paragraphs.extend(items.iter().map(block)),
                _ => plain.push((name.clone(), self.expression(value))),
            }
        }
        if !plain.is_empty() {
            paragraphs.insert(0, aligned(plain));
        }
        indented(paragraphs.join(&String::new()))
    }

    fn expression(&self, value: &Value) -> String {
        match value {
            Value::String(text) => self.references.get(text).cloned().unwrap_or_else(|| quoted(text)),
            Value::Array(items) => {
                format!("[{}]", items.iter().map(|item| self.expression(item)).collect::<Vec<_>>().join(", "))
            }
            other => other.to_string(),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|all| all.is_empty())
}

fn aligned(pairs: Vec<(String, String)>) -> Vec<String> {
    let width = pairs.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    pairs.into_iter().map(|(name, value)| format!("{name:width$} = {value}")).collect()
}

fn indented(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| if line.is_empty() { line } else { format!("  {line}") }).collect()
}

fn unicode_escape(character: char) -> String {
    format!("\\u{:04x}", u32::from(character))
}

/// One line of comment. Only a line break could end it early.
pub fn comment(text: &str) -> String {
    let escape = |character| if is_active(character) { unicode_escape(character) } else { character.to_string() };
    format!("# {}", text.chars().map(escape).collect::<String>())
}

/// A name that is as close to `stem` as HCL allows.
pub fn identifier(stem: &str) -> String {
    let words = stem.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) { name } else { format!("_{name}") }
}

/// A string that cannot end early or become a template.
pub fn quoted(text: &str) -> String {
    // HCL's own escape, `$${`, changes its meaning after another `$`. A Unicode escape never does.
    let has_brace = text.contains('{');
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '$' | '%' if has_brace => unicode_escape(character),
        _ if is_active(character) => unicode_escape(character),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_cannot_end_early_or_become_a_template() {
        assert_eq!(quoted("a\"\\\n${b}%{c}\u{202e}é"), r#""a\"\\\u000a\u0024{b}\u0025{c}\u202eé""#);
        assert_eq!(quoted("$Latest"), r#""$Latest""#);
    }
}
