//! Placeholders such as `${network.vpc_id}`, by which a transaction's step uses the outputs of an earlier step.
//! A check uses those of its own change in the same way.

use std::fmt;

use serde_json::Value;

use crate::text::shortened;

/// A step's name, and a path into that step's outputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placeholder {
    pub step: String,
    pub path: Vec<String>,
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${{{}}}", shortened(&format!("{}.{}", self.step, self.path.join(".")), 120))
    }
}

impl Placeholder {
    /// Looks up its path in the step's outputs. A number in the path picks an entry of a list.
    pub fn find<'a>(&self, outputs: &'a Value) -> Option<&'a Value> {
        let pick = |value: &'a Value, name: &String| value.get(name).or_else(|| value.get(name.parse::<usize>().ok()?));
        self.path.iter().try_fold(outputs, pick).filter(|value| !value.is_null())
    }
}

/// Replaces each placeholder in `value` by what `resolve` gives. That result is not searched for placeholders.
pub fn fill(value: &Value, resolve: &mut impl FnMut(&Placeholder) -> Result<Value, String>) -> Result<Value, String> {
    Ok(match value {
        Value::String(text) => fill_text(text, resolve)?,
        Value::Array(items) => {
            let mut filled = Vec::new();
            for item in items {
                // In a list, a placeholder for a list stands for its entries.
                match fill(item, resolve)? {
                    Value::Array(entries) if item.is_string() => filled.extend(entries),
                    other => filled.push(other),
                }
            }
            filled.into()
        }
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| Ok((name.clone(), fill(field, resolve)?)))
            .collect::<Result<_, String>>()?,
        other => other.clone(),
    })
}

fn fill_text(text: &str, resolve: &mut impl FnMut(&Placeholder) -> Result<Value, String>) -> Result<Value, String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(literal) = before.strip_suffix('$') {
            (filled, rest) = (format!("{filled}{literal}${{"), after);
            continue;
        }
        let malformed = || {
            format!(
                "`{}` is no placeholder such as `${{network.vpc_id}}`; for the text itself, write `$${{`",
                shortened(text, 80)
            )
        };
        let (inside, after) = after.split_once('}').ok_or_else(malformed)?;
        let (step, path) = inside.trim().split_once('.').ok_or_else(malformed)?;
        let path = path.split(['.', '[', ']']).filter(|part| !part.is_empty()).map(str::to_owned).collect();
        let placeholder = Placeholder { step: step.to_owned(), path };
        match resolve(&placeholder)? {
            whole if rest.len() == text.len() && before.trim().is_empty() && after.trim().is_empty() => {
                return Ok(whole);
            }
            Value::String(part) => filled = format!("{filled}{before}{part}"),
            part @ (Value::Number(_) | Value::Bool(_)) => filled = format!("{filled}{before}{part}"),
            _ => return Err(format!("`{placeholder}` is not a single value, and cannot stand within a text")),
        }
        rest = after;
    }
    Ok((filled + rest).into())
}
