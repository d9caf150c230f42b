//! Reads YAML as CloudFormation does: with short tags, and without aliases.

use saphyr_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::{Map, Value, json};

const DEEPEST: usize = 64;
const MOST_LINES_MOVED: usize = 1000;

type Events<'a, 'text> = &'a mut dyn Iterator<Item = Event<'text>>;

pub fn parse(text: &str) -> Result<Value, String> {
    let text = with_brackets_indented(text);
    let events = Parser::new_from_str(&text).map(|event| event.map(|(event, _)| event));
    let events = events.collect::<Result<Vec<_>, _>>().map_err(|error| format!("YAML not well-formed. ({error})"))?;
    let mut events =
        events.into_iter().skip_while(|event| matches!(event, Event::StreamStart | Event::DocumentStart(_)));
    Ok(node(&mut events, 0)?.unwrap_or_default())
}

/// CloudFormation lets a list in brackets go on, or end, to the left of its key. YAML does not, so this moves such lines right.
fn with_brackets_indented(text: &str) -> String {
    let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
    for _ in 0..MOST_LINES_MOVED {
        let error = Parser::new_from_str(&lines.concat()).find_map(Result::err);
        let error = error
            .filter(|error| matches!(error.info(), "invalid indentation" | "invalid indentation in flow construct"));
        let Some(line) = error.and_then(|error| lines.get_mut(error.marker().line().checked_sub(1)?)) else { break };
        line.insert_str(0, &" ".repeat(32));
    }
    lines.concat()
}

/// Absent at the end of a list or a mapping.
fn node(events: Events<'_, '_>, depth: usize) -> Result<Option<Value>, String> {
    let (value, tag) = match events.next() {
        _ if depth > DEEPEST => return Err("The template is nested too deeply.".into()),
        Some(Event::Alias(_)) => return Err("YAML aliases are not allowed in CloudFormation templates".into()),
        Some(Event::Scalar(text, ScalarStyle::Plain, _, None)) => (plain(&text), None),
        Some(Event::Scalar(text, _, _, tag)) => (json!(text), tag),
        Some(Event::SequenceStart(_, tag)) => {
            (std::iter::from_fn(|| node(events, depth + 1).transpose()).collect::<Result<_, _>>()?, tag)
        }
        Some(Event::MappingStart(_, tag)) => {
            let mut fields = Map::new();
            while let Some(key) = node(events, depth + 1)? {
                let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
                fields.insert(key, node(events, depth + 1)?.unwrap_or_default());
            }
            (Value::Object(fields), tag)
        }
        _ => return Ok(None),
    };
    Ok(Some(tagged(value, tag.as_deref())))
}

fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" => Value::Null,
        "true" | "True" => json!(true),
        "false" | "False" => json!(false),
        _ => text.parse::<i64>().ok().filter(|number| number.to_string() == text).map_or(json!(text), Value::from),
    }
}

/// CloudFormation also takes `!Ref: Name`, which Copilot writes in places.
fn tagged(value: Value, tag: Option<&Tag>) -> Value {
    match tag.filter(|tag| !tag.is_yaml_core_schema()).map(|tag| tag.suffix.trim_end_matches(':')) {
        None => value,
        Some(name @ ("Ref" | "Condition")) => json!({ name: value }),
        Some(name) => json!({ format!("Fn::{name}"): value }),
    }
}
