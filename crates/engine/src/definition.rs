//! Reads and checks a definition.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::template::Template;

const LONGEST_DEFINITION_BYTES: usize = 1024 * 1024;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidDefinition(String);

#[derive(Debug)]
pub struct Definition {
    pub(crate) graph: Graph,
}

#[derive(Debug)]
pub(crate) struct Graph {
    pub start_at: String,
    pub states: BTreeMap<String, State>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum Type {
    Pass,
    Task,
    Choice,
    Wait,
    Succeed,
    Fail,
    Map,
    Parallel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Resource {
    Invoke,
    InvokeAndWait,
    StartExecution,
}

impl TryFrom<String> for Resource {
    type Error = String;

    fn try_from(arn: String) -> Result<Self, String> {
        match arn.split_once(":states:::").filter(|(start, _)| start.starts_with("arn:aws")).map(|(_, call)| call) {
            Some("lambda:invoke") => Ok(Self::Invoke),
            Some("lambda:invoke.waitForTaskToken") => Ok(Self::InvokeAndWait),
            Some("states:startExecution") => Ok(Self::StartExecution),
            _ => Err(format!(
                "the resource `{arn}` is not supported, only `lambda:invoke`, `lambda:invoke.waitForTaskToken` and `states:startExecution`"
            )),
        }
    }
}

/// The fields of all types of state. [`Type::fields`] says which each may have.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct State {
    pub r#type: Type,
    #[serde(flatten)]
    pub exit: Exit,
    pub resource: Option<Resource>,
    pub arguments: Option<Template>,
    pub timeout_seconds: Option<Template>,
    #[serde(default)]
    pub retry: Vec<Retrier>,
    #[serde(default)]
    pub catch: Vec<Catcher>,
    #[serde(default)]
    pub choices: Vec<Rule>,
    pub default: Option<String>,
    pub seconds: Option<Template>,
    pub timestamp: Option<Template>,
    pub error: Option<Template>,
    pub cause: Option<Template>,
    pub items: Option<Template>,
    pub item_selector: Option<Template>,
    #[serde(default)]
    pub max_concurrency: usize,
    /// A Map's one processor, or a Parallel's branches.
    #[serde(skip)]
    pub graphs: Vec<Graph>,
}

/// What happens on leaving a state, a Choice rule or a catcher.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Exit {
    pub next: Option<String>,
    #[serde(default, deserialize_with = "even_if_null")]
    pub output: Option<Template>,
    pub assign: Option<Template>,
}

fn even_if_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Template>, D::Error> {
    Template::deserialize(deserializer).map(Some)
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(crate) struct Retrier {
    pub error_equals: Vec<String>,
    pub interval_seconds: Option<u32>,
    pub max_attempts: Option<u32>,
    pub backoff_rate: Option<f64>,
    pub max_delay_seconds: Option<u32>,
    pub jitter_strategy: Option<Jitter>,
    #[serde(rename = "Comment")]
    _comment: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Jitter {
    Full,
    None,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Catcher {
    pub error_equals: Vec<String>,
    #[serde(flatten)]
    pub exit: Exit,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Rule {
    pub condition: Template,
    #[serde(flatten)]
    pub exit: Exit,
}

impl Type {
    /// The fields that it may have besides `Type` and `Comment`, and those that it must have.
    fn fields(self) -> (&'static str, &'static str) {
        match self {
            Self::Pass => ("Next End Output Assign", ""),
            Self::Task => ("Next End Output Assign Retry Catch Resource Arguments TimeoutSeconds", "Resource"),
            Self::Choice => ("Output Assign Choices Default", "Choices"),
            Self::Wait => ("Next End Output Assign Seconds Timestamp", ""),
            Self::Succeed => ("Output", ""),
            Self::Fail => ("Error Cause", ""),
            Self::Map => {
                ("Next End Output Assign Retry Catch Items ItemSelector ItemProcessor MaxConcurrency", "ItemProcessor")
            }
            Self::Parallel => ("Next End Output Assign Retry Catch Arguments Branches", "Branches"),
        }
    }
}

impl Definition {
    pub fn parse(text: &str) -> Result<Self, InvalidDefinition> {
        let read = || {
            if text.len() > LONGEST_DEFINITION_BYTES {
                return Err("the definition is larger than 1 MiB".to_owned());
            }
            let root: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
            if root["QueryLanguage"] != "JSONata" {
                return Err("JSONPath is not supported: set `QueryLanguage` to `JSONata`".to_owned());
            }
            let graph = Graph::parse(&root, "QueryLanguage Version")?;
            graph.check_names(&mut BTreeSet::new(), &BTreeSet::new())?;
            Ok(Self { graph })
        };
        read().map_err(InvalidDefinition)
    }
}

fn check_fields(value: &Value, allowed: &str) -> Result<(), String> {
    let fields = value.as_object().ok_or("an object is expected")?;
    match fields.keys().find(|name| *name != "Comment" && !allowed.split(' ').any(|known| known == *name)) {
        Some(name) => Err(format!("the field `{name}` is not supported")),
        None => Ok(()),
    }
}

impl Graph {
    fn parse(value: &Value, other_fields: &str) -> Result<Self, String> {
        check_fields(value, &format!("StartAt States {other_fields}"))?;
        if value["ProcessorConfig"]["Mode"].as_str().is_some_and(|mode| mode != "INLINE") {
            return Err("Distributed Map is not supported".to_owned());
        }
        let start_at = value["StartAt"].as_str().ok_or("`StartAt` is missing")?.to_owned();
        let states = value["States"].as_object().ok_or("`States` is missing")?.iter();
        let states = states.map(|(name, state)| {
            Ok((name.clone(), State::parse(state).map_err(|why| format!("state `{name}`: {why}"))?))
        });
        let graph = Self { start_at, states: states.collect::<Result<_, String>>()? };
        graph.check_transitions().map(|()| graph)
    }

    fn check_transitions(&self) -> Result<(), String> {
        let (mut reached, mut queue) = (BTreeSet::new(), vec![&self.start_at]);
        while let Some(name) = queue.pop() {
            let state = self.states.get(name).ok_or_else(|| format!("there is no state `{name}` to go to"))?;
            if reached.insert(name) {
                queue.extend(state.exits().filter_map(|exit| exit.next.as_ref()).chain(&state.default));
            }
        }
        self.states
            .keys()
            .find(|name| !reached.contains(name))
            .map_or(Ok(()), |name| Err(format!("state `{name}` cannot be reached")))
    }

    /// State names are unique in the whole definition, and a branch may not assign an outer variable.
    fn check_names<'a>(&'a self, states: &mut BTreeSet<&'a str>, outer: &BTreeSet<&'a str>) -> Result<(), String> {
        let assigned: BTreeSet<&str> = self
            .states
            .values()
            .flat_map(State::exits)
            .flat_map(|exit| &exit.assign)
            .flat_map(Template::names)
            .collect();
        if let Some(name) = assigned.iter().find(|name| outer.contains(*name) || **name == "states") {
            return Err(format!("the variable `{name}` cannot be assigned here"));
        }
        for (name, state) in &self.states {
            if name.chars().count() > 80 || !states.insert(name) {
                return Err(format!("the state name `{name}` is used twice, or is longer than 80 characters"));
            }
            state.graphs.iter().try_for_each(|graph| graph.check_names(states, &(outer | &assigned)))?;
        }
        Ok(())
    }
}

impl State {
    fn parse(value: &Value) -> Result<Self, String> {
        // Fields are checked before they are read, so that what is unsupported is named as such.
        let kind = Type::deserialize(&value["Type"]).map_err(|error| format!("`Type`: {error}"))?;
        let (allowed, required) = kind.fields();
        check_fields(value, &format!("Type {allowed}"))?;
        let list = |name: &str| value[name].as_array().into_iter().flatten();
        for (name, own) in [("Catch", "ErrorEquals"), ("Choices", "Condition")] {
            list(name).try_for_each(|item| check_fields(item, &format!("{own} Next Output Assign")))?;
            if list(name).any(|item| !item["Next"].is_string()) {
                return Err(format!("an entry of `{name}` lacks `Next`"));
            }
        }
        if value["MaxConcurrency"].is_string() {
            return Err("an expression as `MaxConcurrency` is not supported".to_owned());
        }
        let mut state = Self::deserialize(value).map_err(|error| error.to_string())?;
        if !required.is_empty() && value.get(required).is_none() {
            return Err(format!("`{required}` is missing"));
        } else if allowed.starts_with("Next") && state.exit.next.is_some() == (value["End"] == true) {
            return Err("it needs either `Next` or `End`".to_owned());
        } else if state.r#type == Type::Wait && state.seconds.is_some() == state.timestamp.is_some() {
            return Err("it needs either `Seconds` or `Timestamp`".to_owned());
        } else if state.exits().flat_map(|exit| &exit.assign).any(|assign| !matches!(assign, Template::Object(_))) {
            return Err("`Assign` must be an object".to_owned());
        }
        check_catch_all(state.retry.iter().map(|retrier| &retrier.error_equals))?;
        check_catch_all(state.catch.iter().map(|catcher| &catcher.error_equals))?;
        state.graphs = value
            .get("ItemProcessor")
            .into_iter()
            .chain(list("Branches"))
            .map(|graph| Graph::parse(graph, "ProcessorConfig"))
            .collect::<Result<_, _>>()?;
        Ok(state)
    }

    fn exits(&self) -> impl Iterator<Item = &Exit> {
        std::iter::once(&self.exit)
            .chain(self.catch.iter().map(|catcher| &catcher.exit))
            .chain(self.choices.iter().map(|rule| &rule.exit))
    }
}

fn check_catch_all<'a>(lists: impl DoubleEndedIterator<Item = &'a Vec<String>>) -> Result<(), String> {
    let misplaced = lists
        .rev()
        .enumerate()
        .any(|(from_end, names)| names.iter().any(|name| name == "States.ALL") && (from_end > 0 || names.len() > 1));
    if misplaced { Err("`States.ALL` must stand alone and last".to_owned()) } else { Ok(()) }
}
