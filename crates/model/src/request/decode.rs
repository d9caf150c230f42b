//! Turns a JSON or YAML file into a JSON value, and limits its size and depth.
//!
//! Plain YAML scalars stay text, apart from null. The field that takes a value decides its type,
//! so an account number keeps its leading zero and a tag keeps its `1.10`. Data that is only passed on has no
//! field to decide that, so there a number or a boolean is read as JSON would read it.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value};

use super::fields::invalid;
use super::source;
use crate::error::Error;
use crate::text::shortened;

/// The largest request, also when its YAML aliases are written out.
pub const LONGEST_FILE_BYTES: usize = 128 * 1024;
const DEEPEST: usize = 16;
/// The fields that hold data for somebody else's code.
const DATA_FIELDS: [&str; 2] = ["input", "reply"];
/// CloudFormation accepts 1 MB, so this leaves room for writing out aliases.
const LONGEST_TEMPLATE_BYTES: usize = 2 << 20;
const DEEPEST_TEMPLATE: usize = 100;

/// Reads a request's file. The first fault ends the reading, and its error names the line.
pub fn decode(bytes: &[u8]) -> Result<Value, Error> {
    if bytes.len() > LONGEST_FILE_BYTES {
        return Err(invalid(
            "The request is larger than 128 KiB",
            "Check that this is the right file, or split the request",
        ));
    }
    Builder::default().build(&source::yaml_of(bytes)?)
}

/// Reads a template that CloudFormation has accepted. YAML tags are dropped, so `!Ref Name` reads as `Name`.
pub fn decode_template(body: &str) -> Result<Value, Error> {
    Builder { is_template: true, ..Builder::default() }.build(&source::yaml_of(body.as_bytes())?)
}

/// The entries so far of a list or a map. A map also holds the key whose value comes next.
enum Items {
    List(Vec<Value>),
    Map(Map<String, Value>, Option<String>),
}

/// A list or a map that has begun and has not ended yet.
struct Open {
    items: Items,
    anchor: usize,
    size_before: usize,
}

/// Builds the value from the parser's events.
#[derive(Default)]
struct Builder {
    is_template: bool,
    open: Vec<Open>,
    /// The value and the size of each anchor, by the number that the parser gives it.
    anchors: HashMap<usize, (Value, usize)>,
    /// Roughly the bytes that the document would take with every alias written out.
    size: usize,
    document: Option<Value>,
}

impl Builder {
    fn build(mut self, text: &str) -> Result<Value, Error> {
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| {
                let (line, column) = (error.marker().line(), error.marker().col() + 1);
                // The parser reads ahead through brackets, and so can meet its own limit before ours.
                if error.info() == "recursion limit exceeded" {
                    return at_line(line, too_deep());
                }
                let hint = match text.lines().nth(line.saturating_sub(1)) {
                    Some(faulty) if faulty.contains("${") => "Put quotes round a value with `${…}` that is in brackets",
                    _ => "Write the request as JSON or YAML",
                };
                invalid(format!("Line {line}, column {column}: {}", error.info()), hint)
            })?;
            self.take(event).map_err(|error| at_line(span.start.line(), error))?;
        }
        self.document.ok_or_else(|| invalid("The request is empty", "Begin with the line `workflow: NAME`"))
    }

    fn take(&mut self, event: Event<'_>) -> Result<(), Error> {
        match event {
            Event::Scalar(_, _, _, Some(tag))
            | Event::SequenceStart(_, Some(tag))
            | Event::MappingStart(_, Some(tag))
                if !tag.is_yaml_core_schema() && !self.is_template =>
            {
                Err(invalid(
                    format!("the YAML tag `!{}` has no meaning in a request", shortened(&tag.suffix, 40)),
                    "Write the value itself",
                ))
            }
            Event::Scalar(text, style, anchor, _) => {
                let null = style == ScalarStyle::Plain && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                let size_before = self.size;
                self.size += text.len() + 1;
                let typed = (style == ScalarStyle::Plain && self.is_at_data()).then(|| number_or_boolean(&text));
                let value = if null { Value::Null } else { typed.flatten().unwrap_or_else(|| text.into()) };
                self.add(value, anchor, size_before)
            }
            Event::Alias(anchor) => {
                let known = self.anchors.get(&anchor).cloned();
                let (value, size) =
                    known.ok_or_else(|| invalid("an alias refers to itself", "Write the value itself"))?;
                self.size += size;
                self.check_depth(depth(&value))?;
                self.add(value, 0, self.size)
            }
            Event::SequenceStart(anchor, _) => self.begin(Items::List(Vec::new()), anchor),
            Event::MappingStart(anchor, _) => self.begin(Items::Map(Map::new(), None), anchor),
            Event::SequenceEnd | Event::MappingEnd => match self.open.pop() {
                Some(Open { items: Items::List(list), anchor, size_before }) => {
                    self.add(list.into(), anchor, size_before)
                }
                Some(Open { items: Items::Map(map, _), anchor, size_before }) => {
                    self.add(map.into(), anchor, size_before)
                }
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Whether the next scalar is a value within one of the [`DATA_FIELDS`].
    fn is_at_data(&self) -> bool {
        let Some((innermost, outer)) = self.open.split_last().filter(|_| !self.is_template) else { return false };
        let is_data = |open: &Open| matches!(&open.items, Items::Map(_, Some(key)) if DATA_FIELDS.contains(&&**key));
        !matches!(innermost.items, Items::Map(_, None)) && outer.iter().any(is_data)
    }

    fn check_depth(&self, more: usize) -> Result<(), Error> {
        if self.open.len() + more > if self.is_template { DEEPEST_TEMPLATE } else { DEEPEST } {
            Err(too_deep())
        } else {
            Ok(())
        }
    }

    fn begin(&mut self, items: Items, anchor: usize) -> Result<(), Error> {
        self.check_depth(1)?;
        self.open.push(Open { items, anchor, size_before: self.size });
        self.size += 1;
        Ok(())
    }

    fn add(&mut self, value: Value, anchor: usize, size_before: usize) -> Result<(), Error> {
        if self.size > if self.is_template { LONGEST_TEMPLATE_BYTES } else { LONGEST_FILE_BYTES } {
            return Err(invalid("aliases expand the request beyond 128 KiB", "Write the values out, without aliases"));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, (value.clone(), self.size - size_before));
        }
        match self.open.last_mut().map(|open| &mut open.items) {
            Some(Items::List(list)) => list.push(value),
            Some(Items::Map(map, pending)) => match (pending.take(), value) {
                (Some(key), value) => drop(map.insert(key, value)),
                (None, Value::String(key)) if map.contains_key(key.trim()) && !self.is_template => {
                    return Err(invalid(format!("duplicate key `{}`", shortened(&key, 60)), "Keep one of the two"));
                }
                (None, Value::String(key)) => *pending = Some(key.trim().to_owned()),
                (None, _) => {
                    return Err(invalid(
                        "a key is not a name",
                        "Check for a template placeholder that was never filled in",
                    ));
                }
            },
            None if value.is_null() => {}
            None if self.document.is_some() => {
                return Err(invalid("the file holds a second document", "Put each request in a file of its own"));
            }
            None => self.document = Some(value),
        }
        Ok(())
    }
}

fn number_or_boolean(text: &str) -> Option<Value> {
    match text {
        "True" | "TRUE" => Some(true.into()),
        "False" | "FALSE" => Some(false.into()),
        _ => serde_json::from_str(text).ok().filter(|value: &Value| value.is_number() || value.is_boolean()),
    }
}

fn at_line(line: usize, error: Error) -> Error {
    invalid(format!("Line {line}: {}", error.message), error.hint)
}

fn too_deep() -> Error {
    invalid(format!("the request is nested more than {DEEPEST} levels deep"), "Check that this is the right file")
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
