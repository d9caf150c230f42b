//! `Custom::StepbackEnvironment`: from CloudFormation's request to stepback's, and from a result to the answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{ALIASES, KEPT};
use crate::error::Error;
use crate::ids::{ChangeId, StackName};
use crate::report::{Outcome, Report};
use crate::request::{Request, Workflow, invalid};
use crate::text::{listed, nearest, sha256, shortened};
use crate::time::{Seconds, Timestamp};

const LONGEST_ANSWER_BYTES: usize = 4096;
const LONGEST_TIMEOUT: u32 = 3600;

/// Each property, with the field of `env-join` that it sets.
const PROPERTIES: [(&str, Option<&str>); 13] = [
    ("Stack", Some("stack")),
    ("Workload", Some("workload")),
    ("Uses", Some("uses")),
    ("Outputs", Some("outputs")),
    ("Aliases", Some("aliases")),
    ("MinVersion", Some("min_version")),
    ("Accept", Some("accept")),
    ("Revision", None),
    // Copilot's names. It changes `EnvVersion` only to be asked again, as `Revision` is for.
    ("EnvStack", Some("stack")),
    ("Parameters", Some("uses")),
    ("EnvVersion", None),
    ("ServiceToken", None),
    ("ServiceTimeout", None),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verb {
    Create,
    Update,
    Delete,
}

/// CloudFormation's request. It has no field for the presigned URL, so that no copy of it can leak that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Event {
    pub request_type: Verb,
    pub stack_id: String,
    pub request_id: String,
    pub logical_resource_id: String,
    #[serde(default)]
    pub physical_resource_id: Option<String>,
    #[serde(default)]
    pub resource_properties: Value,
    #[serde(default)]
    pub old_resource_properties: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Success(BTreeMap<String, String>),
    /// A success that has left an entry in its list, with the reason.
    Kept(BTreeMap<String, String>, String),
    Failed(String),
}

impl Answer {
    pub fn because(errors: &[Error]) -> Self {
        Self::Failed(explained(errors))
    }
}

fn explained<'a>(errors: impl IntoIterator<Item = &'a Error>) -> String {
    let sentences = |error: &Error| format!("{error}. {}.", error.hint.replace("`accept: ", "`Accept: "));
    errors.into_iter().map(sentences).collect::<Vec<_>>().join(" ")
}

impl Event {
    /// The same for a request that is delivered twice. It is also the id of the change that serves it.
    pub fn key(&self) -> ChangeId {
        let stack = StackName::from(self.stack_id.as_str());
        let name: String = stack.short().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(40).collect();
        format!(
            "cfn-{name}-{:.16}",
            sha256(json!([self.stack_id, self.logical_resource_id, self.request_id]).to_string())
        )
        .as_str()
        .into()
    }

    /// Whatever happens, it is the one that CloudFormation already has: another would draw a Delete.
    pub fn physical_id(&self) -> String {
        self.physical_resource_id.clone().filter(|id| !id.is_empty()).unwrap_or_else(|| self.key().to_string())
    }

    /// With the physical id, so that a Delete for any other id finds no claim.
    pub fn holder(&self) -> String {
        let stack = StackName::from(self.stack_id.as_str());
        let unique = sha256(json!([self.stack_id, self.physical_id()]).to_string());
        format!("resource {:.128} of stack {:.128} ({unique:.12})", self.logical_resource_id, stack.short())
    }

    fn timeout(&self) -> u32 {
        let given = &self.resource_properties["ServiceTimeout"];
        let seconds = given
            .as_u64()
            .or_else(|| given.as_str()?.trim().parse().ok())
            .and_then(|seconds| u32::try_from(seconds).ok());
        seconds.unwrap_or(LONGEST_TIMEOUT).clamp(1, LONGEST_TIMEOUT)
    }

    /// Whether `ServiceTimeout` outlasts an outage and then the 15-minute schedule of recovery.
    pub fn can_wait_for_recovery(&self) -> bool {
        self.timeout() >= 1800
    }

    /// When it answers at the latest. The margin covers the delivery of the request and of the answer.
    pub fn answer_by(&self, received_at: Timestamp) -> Timestamp {
        Seconds(self.timeout() - (self.timeout() / 4).min(90)).after(received_at)
    }

    /// After this no update begins, so that none does after the answer.
    pub fn work_until(&self, received_at: Timestamp) -> Timestamp {
        Seconds(self.timeout() - (self.timeout() / 2).min(150)).after(received_at)
    }

    pub fn environment(&self) -> Option<StackName> {
        environment_in(&self.resource_properties)
    }

    /// Whether an Update names another environment than before.
    pub fn moves(&self) -> bool {
        let (old, new) = (environment_in(&self.old_resource_properties), self.environment());
        old.zip(new).is_some_and(|(old, new)| old.short() != new.short())
    }

    pub fn workflow(&self) -> Workflow {
        if self.request_type == Verb::Delete { Workflow::EnvLeave } else { Workflow::EnvJoin }
    }

    /// `timeout` is how long the change may go forward.
    pub fn request(&self, is_rollback: bool, timeout: Seconds) -> Result<Request, Vec<Error>> {
        let properties = self.resource_properties.as_object().cloned().unwrap_or_default();
        let is_wanted = |field: &str| match field {
            "stack" | "workload" | "accept" => true,
            // Going back must not fail for a downgrade that has happened since.
            "min_version" if is_rollback => false,
            _ => self.request_type != Verb::Delete,
        };
        let (mut fields, mut problems) = (Map::new(), Vec::new());
        for (name, field) in
            PROPERTIES.iter().filter_map(|(name, field)| Some((*name, field.filter(|own| is_wanted(own))?)))
        {
            let Some(value) = properties.get(name).and_then(|value| meant(name, value)) else { continue };
            if fields.insert(field.to_owned(), value).is_some() {
                problems.push(invalid(
                    format!("`{name}` is another name for `{field}`, and both are set"),
                    "Keep one of them",
                ));
            }
        }
        problems = problems.into_iter().map(in_terms_of_properties).collect();
        let claim = json!({ "holder": self.holder(), "rollback": is_rollback, "request": self.key() });
        let own = [
            ("workflow", json!(self.workflow())),
            ("id", json!(self.key())),
            ("timeout", json!(timeout)),
            ("claim", claim),
        ];
        fields.extend(own.map(|(name, value)| (name.to_owned(), value)));

        let known = PROPERTIES.map(|(name, _)| name);
        let unknown = properties
            .keys()
            .filter(|name| self.request_type != Verb::Delete && !known.contains(&name.as_str()))
            .take(5);
        problems.extend(unknown.map(|name| {
            let hint = nearest(name, known).map_or_else(
                || format!("The properties are {}", listed(known)),
                |meant| format!("Did you mean `{meant}`?"),
            );
            invalid(format!("Unknown property `{}`", shortened(name, 60)), hint)
        }));
        match Request::from_value(&fields.into()) {
            Ok(request) if problems.is_empty() => return Ok(request),
            Ok(_) => {}
            Err(more) => problems.extend(more.into_iter().map(in_terms_of_properties)),
        }
        Err(problems)
    }

    /// `next` is a command that tells more.
    pub fn answer(&self, report: &Report, next: &str) -> Answer {
        if !matches!(report.outcome, Outcome::Done | Outcome::Unchanged) {
            let why = if report.reasons.is_empty() {
                explained(report.cause.iter().map(|cause| &cause.error))
            } else {
                explained(&report.reasons)
            };
            return Answer::Failed(format!("{why} The change ended `{}`; `{next}` tells more.", report.outcome));
        }
        let outputs = report.outputs.as_object().into_iter().flatten();
        let (present, absent): (Vec<_>, Vec<_>) = outputs.partition(|(_, value)| value.is_string());
        if !absent.is_empty() {
            return Answer::Failed(format!(
                "After its update, the environment lacks the output {}",
                listed(absent.iter().map(|(name, _)| name))
            ));
        }
        let data: BTreeMap<String, String> =
            present.iter().filter_map(|(name, value)| Some(((*name).clone(), value.as_str()?.to_owned()))).collect();
        let kept: Vec<&str> = report.warnings.iter().map(String::as_str).filter(|text| text.contains(KEPT)).collect();
        match self.body_of(&Answer::Success(data.clone())).len() {
            ..=LONGEST_ANSWER_BYTES if kept.is_empty() => Answer::Success(data),
            ..=LONGEST_ANSWER_BYTES => Answer::Kept(data, format!("{}.", kept.join(". "))),
            bytes => {
                let longest =
                    present.iter().max_by_key(|(_, value)| value.to_string().len()).map(|(name, _)| name.as_str());
                Answer::Failed(format!(
                    "With these `Outputs` the answer has {bytes} bytes, and CloudFormation takes {LONGEST_ANSWER_BYTES}. The longest is `{}`. \
                     Read some of them through a second resource.",
                    longest.unwrap_or_default()
                ))
            }
        }
    }

    /// What is uploaded. A reason is cut until it fits.
    pub fn body(&self, answer: &Answer) -> String {
        let mut body = self.body_of(answer);
        if let Answer::Failed(reason) | Answer::Kept(_, reason) = answer {
            let mut keep = reason.chars().count().min(LONGEST_ANSWER_BYTES);
            while body.len() > LONGEST_ANSWER_BYTES && keep > 0 {
                keep = keep * 9 / 10;
                body = self.body_of(&match answer {
                    Answer::Kept(data, _) if keep == 0 => Answer::Success(data.clone()),
                    Answer::Kept(data, _) => Answer::Kept(data.clone(), shortened(reason, keep)),
                    _ => Answer::Failed(shortened(reason, keep)),
                });
            }
        }
        body
    }

    fn body_of(&self, answer: &Answer) -> String {
        let mut body = json!({
            "Status": if matches!(answer, Answer::Failed(_)) { "FAILED" } else { "SUCCESS" },
            "PhysicalResourceId": self.physical_id(),
            "StackId": self.stack_id,
            "RequestId": self.request_id,
            "LogicalResourceId": self.logical_resource_id,
        });
        match answer {
            Answer::Success(data) => body["Data"] = json!(data),
            Answer::Kept(data, reason) => {
                body["Data"] = json!(data);
                body["Reason"] = json!(reason);
            }
            Answer::Failed(reason) => body["Reason"] = json!(reason),
        }
        body.to_string()
    }
}

/// A property's value without what stands for nothing. `!Ref` of an empty parameter is how a template says "none".
fn meant(property: &str, value: &Value) -> Option<Value> {
    let counts = |item: &&Value| match (property, item.as_str()) {
        (_, Some("")) | ("Uses", Some(ALIASES)) => false,
        // Copilot's controller ignores any other name.
        ("Parameters", Some(name)) => name.ends_with("Workloads"),
        _ => true,
    };
    match value {
        Value::Array(items) => Some(items.iter().filter(counts).cloned().collect()),
        one => Some(one).filter(counts).cloned(),
    }
}

fn environment_in(properties: &Value) -> Option<StackName> {
    let mut names = ["Stack", "EnvStack"].iter().filter_map(|name| properties[name].as_str());
    names.find(|name| !name.is_empty())?.trim().parse().ok()
}

fn in_terms_of_properties(mut error: Error) -> Error {
    for (property, field) in PROPERTIES.iter().filter_map(|(property, field)| Some((property, (*field)?))) {
        for text in [&mut error.message, &mut error.hint] {
            for end in ["`", "[", ":"] {
                *text = text.replace(&format!("`{field}{end}"), &format!("`{property}{end}"));
            }
        }
    }
    error
}
