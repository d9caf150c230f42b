//! How a user's own functions, state machines and Automations answer in the sandbox, and the URLs that checks ask for.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use stepback_model::declare;
use stepback_model::request::{Declared, Field, FieldType, Fields, Format, decode, format};
use stepback_model::time::Seconds;
use stepback_sandbox::{Account, HttpAnswer};

use crate::error::{Error, Result};

/// The answers of simulated targets, by the target's name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answers(BTreeMap<String, Answer>);

declare! {
    /// How one target answers.
    struct Answer {
        /// Its reply.
        reply: Option<Reply> = Field::optional(),
        /// The message with which it fails.
        error: Option<String> = Field::optional(),
        /// How long it runs.
        takes: Option<Seconds> = Field::optional(),
        /// The parameters that an Automation document takes.
        parameters: Vec<String> = Field::optional(),
        /// For a URL: its HTTP status, 200 by default.
        status: Option<u32> = Field::optional().format(format::count(200..=599)),
        /// For a URL: its body.
        body: Option<String> = Field::optional(),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
struct Reply(Value);

impl FieldType for Reply {
    fn format() -> Format<Self> {
        Format::new(json!({ "type": ["object"] }), |_, _, value| Some(Self(value.clone())))
    }
}

fn is_url(name: &str) -> bool {
    name.contains("://")
}

impl Answers {
    /// Reads JSON or YAML such as `take-snapshot: { reply: { id: snap-1 }, takes: 5m }`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let invalid = |what: &str, problems: Vec<stepback_model::error::Error>| {
            let error = Error::usage(format!("{what} cannot be read"), problems.first().map_or("", |own| &own.hint));
            problems.iter().map(|problem| &problem.message).fold(error, Error::detail)
        };
        let hint = "Write them as in `take-snapshot: { reply: { id: snap-1 } }`";
        let document = decode(bytes).map_err(|problem| {
            Error::usage("The answers cannot be read", hint).detail(problem.message.replace("The request", "The file"))
        })?;
        let named = document.as_object().filter(|named| named.values().all(Value::is_object));
        let mut answers = BTreeMap::new();
        for (name, written) in named.ok_or_else(|| Error::usage("The answers are not fields by name", hint))? {
            let answer = Fields::new(written).and_then(|mut fields| {
                let answer = Answer::read(&mut fields);
                let strays: &[&str] =
                    if is_url(name) { &["reply", "error", "takes", "parameters"] } else { &["status", "body"] };
                if let Some(stray) = strays.iter().find(|stray| fields.has(stray)) {
                    fields.problem(
                        format!("`{stray}` does not apply"),
                        "A URL takes `status` and `body`, and nothing else does",
                    );
                }
                fields.finish(answer)
            });
            answers.insert(name.clone(), answer.map_err(|all| invalid(&format!("The answer of `{name}`"), all))?);
        }
        Ok(Self(answers))
    }

    /// Has the account's targets answer this way from now on. A target that the account lacks is added.
    pub fn apply(&self, account: &mut Account) {
        let usual = stepback_sandbox::Script::default();
        for (name, Answer { reply, error, takes, parameters, status, body }) in self.0.clone() {
            if is_url(&name) {
                let status = status.and_then(|status| status.try_into().ok()).unwrap_or(200);
                account.http_answers.insert(name, vec![HttpAnswer { status, body: body.unwrap_or_default() }]);
                continue;
            }
            let script = account.scripts.entry(name).or_default();
            (script.reply, script.error) = (reply.map_or(usual.reply.clone(), |reply| reply.0), error);
            script.takes_seconds = takes.map_or(usual.takes_seconds, |takes| takes.0);
            if script.document.is_none() || !parameters.is_empty() {
                let declare = |name: String| (name, json!({ "type": "String", "default": "" }));
                let role = format!("arn:aws:iam::{}:role/automation", account.id);
                let mut document =
                    json!({ "assumeRole": role, "parameters": Map::from_iter(parameters.into_iter().map(declare)) });
                stepback_calls::declare_event_parameters(&mut document);
                script.document = Some(document);
            }
        }
    }
}
