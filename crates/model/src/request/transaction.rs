//! The request `transaction`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::declared::Declared;
use super::fields::{Fields, entries, invalid};
use super::format::{self, FieldType, Format};
use super::member::Field;
use super::placeholders::{Placeholder, fill};
use super::{Goal, Request, Workflow};
use crate::declare;
use crate::error::Error;
use crate::ids::is_word;
use crate::text::{listed, nearest};

const MOST_STEPS: usize = 10;
/// A step has these from the transaction, unless it has its own.
const INHERITED: [&str; 4] = ["expires", "settle", "allow_managed", "on_failure"];
/// Only the transaction may have these, and none of its steps.
const FOR_THE_WHOLE: [&str; 11] = [
    "id",
    "account",
    "region",
    "plan_only",
    "expect_plan",
    "approval",
    "approval_timeout",
    "on_failure",
    "within",
    "sweep",
    "claim",
];
/// Stands for a stack's output, which may be anything.
const ANYTHING: &str = "anything";

declare! {
    /// Runs several requests in turn, and undoes the earlier ones if one fails.
    pub struct Transaction {
        /// Up to ten requests, each with a `step` name.
        pub steps: Vec<TransactionStep> = Field::required("[{ step: network, workflow: network-create, … }]")
            .format(format::list_up_to(MOST_STEPS, TransactionStep::format()))
            .never_empty("List at least one request")
            .holds_steps(),
    }
}

/// One request of a transaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TransactionStep {
    #[serde(rename = "step")]
    pub name: String,
    pub workflow: Workflow,
    /// The request's fields as they were written, with their placeholders still in them.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

declare! {
    /// The fields of a step that are read with the transaction. The others need the outputs of earlier steps.
    struct StepHead {
        /// Names this step. A later step reads its outputs as `${step.path}`.
        step: String = Field::required("network").format(step_name()),
        /// The workflow to run. It cannot be `janitor` or `transaction`.
        workflow: Workflow = Field::required("network-create").format(
            Workflow::format().refusing(|workflow| !workflow.form().may_be_step, "use a workflow that makes one change"),
        ),
    }
}

fn step_name() -> Format<String> {
    format::text_if(|text| is_word(text, 26) && !text.contains('.'), "use 1 to 26 letters, digits, `-` or `_`")
        .matching("[A-Za-z0-9_-]{1,26}")
}

impl FieldType for TransactionStep {
    fn format() -> Format<Self> {
        format::object(StepHead::declaration(), |fields| {
            let (head, fields) = (StepHead::read(fields), fields.take_rest());
            head.map(|StepHead { step, workflow }| Self { name: step, workflow, fields })
        })
    }
}

impl TransactionStep {
    /// The step as a request of its own, with its placeholders resolved. `whole` is the transaction's request.
    pub fn request(
        &self,
        whole: &Request,
        resolve: impl FnMut(&Placeholder) -> Result<Value, String>,
    ) -> Result<Request, Vec<Error>> {
        let mut request = Request::read(Fields::accepted_earlier(&self.document(whole, resolve)?)?)?;
        request.common.accept.extend(whole.common.accept.iter().cloned());
        Ok(request)
    }

    /// The step's fields with its placeholders resolved, and with what it inherits from the transaction.
    fn document(
        &self,
        whole: &Request,
        mut resolve: impl FnMut(&Placeholder) -> Result<Value, String>,
    ) -> Result<Value, Vec<Error>> {
        let unresolved = |why| vec![invalid(why, "Use an output of an earlier step")];
        let mut document = fill(&self.fields.clone().into(), &mut resolve).map_err(unresolved)?;
        let common = json!(whole.common);
        for name in INHERITED.into_iter().filter(|name| self.fields.get(*name).is_none_or(Value::is_null)) {
            document[name] = common[name].clone();
        }
        if !whole.common.tags.is_empty() && (document["tags"].is_null() || document["tags"].is_object()) {
            let own = document["tags"].as_object().cloned().unwrap_or_default();
            document["tags"] =
                whole.common.tags.iter().map(|(key, value)| (key.clone(), json!(value))).chain(own).collect();
        }
        document["workflow"] = json!(self.workflow);
        Ok(document)
    }

    /// Puts the step's name before an error's message.
    pub fn blame(&self, error: Error) -> Error {
        Error { message: format!("Step `{}`: {}", self.name, error.message), ..error }
    }

    /// The step as a request of its own, unless it uses an earlier step's output.
    pub fn known_request(&self, whole: &Request) -> Option<Request> {
        self.request(whole, |_| Err(String::new())).ok()
    }

    /// A made-up value of the kind that this step's output will have. `count` makes each one different.
    fn stand_in(&self, placeholder: &Placeholder, count: usize) -> Result<Value, String> {
        let (id, ip) =
            (|prefix: &str| json!(format!("{prefix}-{count:017x}")), json!(format!("192.0.2.{}", count % 250)));
        let names = |field: &str, key: &str| -> Vec<String> {
            let entries = self.fields.get(field).map(entries).unwrap_or_default();
            let texts = entries.iter().filter_map(|entry| entry.as_str().or(entry[key].as_str()));
            texts.flat_map(|text| text.split(',')).map(|name| name.trim().to_owned()).collect()
        };
        let each =
            |keys: Vec<String>, value: Value| keys.into_iter().map(|key| (key, value.clone())).collect::<Value>();
        // Which zones, subnets and positions there are shows only when the step has run.
        let any = |value: Value| each(placeholder.path.get(1).cloned().into_iter().collect(), value);
        let list = |value: Value| if placeholder.path.len() > 1 { any(value) } else { json!([value]) };
        let outputs = match self.workflow {
            Workflow::NetworkCreate => json!({
                "vpc_id": id("vpc"),
                "subnets": each(names("subnets", "name"), id("subnet")),
                "route_tables": each(names("subnets", "name"), id("rtb")),
                "internet_gateway_id": id("igw"),
            }),
            Workflow::EgressEnable => {
                json!({ "vpc_id": id("vpc"), "gateways": any(id("nat")), "public_ips": list(ip), "route_tables": any(id("rtb")) })
            }
            Workflow::EgressDisable => json!({ "vpc_id": id("vpc"), "kept_ips": list(ip) }),
            Workflow::EipAttach => {
                json!({ "allocation_id": id("eipalloc"), "public_ip": ip, "target": id("i"), "record": ANYTHING })
            }
            Workflow::SubnetRoute => {
                json!({ "vpc_id": id("vpc"), "subnet_id": id("subnet"), "route_table_id": id("rtb"), "previous_route_table_id": id("rtb") })
            }
            Workflow::BatchReplace => {
                json!({ "compute_environment": format!("environment{count}"), "queues": list(json!(format!("queue{count}"))) })
            }
            Workflow::EnvJoin => each(names("outputs", ""), json!(ANYTHING)),
            _ => json!({}),
        };
        placeholder.find(&outputs).cloned().ok_or_else(|| {
            let parent = outputs
                .get(placeholder.path.first().map_or("", String::as_str))
                .filter(|inner| inner.is_object())
                .unwrap_or(&outputs);
            let known: Vec<&String> = parent.as_object().into_iter().flat_map(Map::keys).collect();
            format!(
                "`{placeholder}` is no output of step `{}`, which has {}",
                self.name,
                if known.is_empty() { "none".into() } else { listed(known) }
            )
        })
    }
}

type Read = fn(&Value) -> Result<Request, Vec<Error>>;

impl Transaction {
    /// Reads every step as a request, with a stand-in for each output. A step is `None` if it cannot be judged
    /// because it uses an output for which no stand-in fits.
    fn with_stand_ins(&self, whole: &Request, read: Read) -> Vec<Result<Option<Request>, Vec<Error>>> {
        let mut count = 0;
        let mut read_step = |(index, step): (usize, &TransactionStep)| {
            let (earlier, mut used) = (&self.steps[..index], Vec::new());
            let document = step.document(whole, |placeholder| {
                let Some(source) = earlier.iter().find(|other| other.name == placeholder.step) else {
                    let meant = nearest(&placeholder.step, earlier.iter().map(|other| other.name.as_str()));
                    return Err(format!(
                        "`{placeholder}` names no earlier step{}",
                        meant.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
                    ));
                };
                count += 1;
                source
                    .stand_in(placeholder, count)
                    .inspect(|value| used.push((value.as_str().unwrap_or("\0").to_owned(), placeholder.to_string())))
            });
            let result = document.and_then(|document| read(&document));
            let Err(mut problems) = result else { return result.map(Some) };
            problems
                .retain(|problem| !used.iter().any(|(text, _)| text == ANYTHING && problem.message.contains(ANYTHING)));
            for problem in &mut problems {
                used.iter()
                    .for_each(|(text, placeholder)| problem.message = problem.message.replace(text, placeholder));
            }
            if problems.is_empty() { Ok(None) } else { Err(problems) }
        };
        self.steps.iter().enumerate().map(&mut read_step).collect()
    }

    /// What is wrong with the steps of a new transaction. `whole` is the transaction's request.
    pub fn problems(&self, whole: &Request) -> Vec<Error> {
        let mut all = Vec::new();
        for ((index, step), read) in self.steps.iter().enumerate().zip(self.with_stand_ins(whole, Request::from_value))
        {
            let is_last = index + 1 == self.steps.len();
            let mut problems = read.err().unwrap_or_default();
            let misplaced = FOR_THE_WHOLE.into_iter().filter(|name| step.fields.contains_key(*name));
            problems.extend(misplaced.map(|name| {
                invalid(format!("`{name}` is not for a single step"), "Remove it, or give it to the transaction")
            }));
            if self.steps[..index].iter().any(|other| other.name == step.name) {
                problems.push(invalid("An earlier step has the same name", "Give each its own name"));
            }
            if !is_last && step.workflow.is_irreversible() {
                problems.push(invalid(
                    format!("`{}` is irreversible, and only the last step may be", step.workflow),
                    "Move it to the end, or run it apart",
                ));
            }
            if is_last && whole.common.rollback_alarms.is_some() && step.fields.contains_key("rollback_alarms") {
                problems.push(invalid(
                    "Both the last step and the transaction have `rollback_alarms`",
                    "Keep one of the two",
                ));
            }
            all.extend(problems.into_iter().map(|problem| step.blame(problem)));
        }
        all
    }
}

impl Request {
    /// The alarms that it or any of its steps is known to watch.
    pub fn alarm_names(&self) -> std::collections::BTreeSet<String> {
        let Goal::Transaction(transaction) = &self.goal else {
            return self.common.rollback_alarms.iter().flat_map(|alarms| alarms.names.clone()).collect();
        };
        // A name that comes from an output is checked at its step.
        let is_known = |step: &TransactionStep| {
            step.fields.get("rollback_alarms").is_some_and(|alarms| fill(alarms, &mut |_| Err(String::new())).is_ok())
        };
        let read: Read = |step| Request::read(Fields::accepted_earlier(step)?);
        let steps =
            transaction.steps.iter().zip(transaction.with_stand_ins(self, read)).filter(|(step, _)| is_known(step));
        let steps = steps.filter_map(|(_, request)| request.ok()?).map(|step| step.common.rollback_alarms);
        steps.chain([self.common.rollback_alarms.clone()]).flatten().flat_map(|alarms| alarms.names).collect()
    }
}
