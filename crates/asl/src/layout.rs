//! Writes JSON for people: whatever fits on a line stays on one.

use serde_json::Value;

const WIDTH: usize = 160;

pub fn readable_json(value: &Value) -> String {
    laid_out(value, 0, 0) + "\n"
}

fn on_one_line(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(on_one_line).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) if !fields.is_empty() => {
            let fields: Vec<String> = fields
                .iter()
                .map(|(name, value)| format!("{}: {}", Value::from(name.as_str()), on_one_line(value)))
                .collect();
            format!("{{ {} }}", fields.join(", "))
        }
        _ => value.to_string(),
    }
}

fn laid_out(value: &Value, indent: usize, label_width: usize) -> String {
    let line = on_one_line(value);
    // A retrier is one thought, however many errors it names.
    let is_retrier = value.get("MaxAttempts").is_some();
    let (open, close, members): (_, _, Vec<(String, &Value)>) = match value {
        _ if is_retrier || indent + label_width + line.len() < WIDTH => return line,
        Value::Array(items) => ('[', ']', items.iter().map(|item| (String::new(), item)).collect()),
        Value::Object(fields) => (
            '{',
            '}',
            fields.iter().map(|(name, value)| (format!("{}: ", Value::from(name.as_str())), value)).collect(),
        ),
        _ => return line,
    };
    let margin = " ".repeat(indent);
    let members: Vec<String> = members
        .iter()
        .map(|(label, value)| format!("{margin}  {label}{}", laid_out(value, indent + 2, label.len())))
        .collect();
    format!("{open}\n{}\n{margin}{close}", members.join(",\n"))
}
