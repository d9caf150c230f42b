//! Writes JSON values as XML: an object's fields are elements, an array repeats its element, and
//! null leaves it out.

use serde_json::Value;

pub fn element(name: &str, value: &Value) -> String {
    let content = match value {
        Value::Null => return String::new(),
        Value::Array(items) => return items.iter().map(|item| element(name, item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| element(name, value)).collect(),
        Value::String(text) => escaped(text),
        other => other.to_string(),
    };
    format!("<{name}>{content}</{name}>")
}

/// XML has no control characters, so AWS writes each as a reference.
fn escaped(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let is_control = |c: char| c < ' ' && !matches!(c, '\n' | '\t');
    text.matches(is_control).fold(text.clone(), |all, one| all.replace(one, &format!("&#{};", one.as_bytes()[0])))
}

/// The text of each element of this name in a reply.
pub fn texts_of(xml: &str, name: &str) -> Vec<String> {
    let Ok(document) = roxmltree::Document::parse(xml) else { return Vec::new() };
    let named = document.descendants().filter(|node| node.has_tag_name(name));
    named.map(|node| node.text().unwrap_or_default().to_owned()).collect()
}
