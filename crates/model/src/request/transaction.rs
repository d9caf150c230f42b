//! The request `transaction`.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::fields::{Fields, entries, one_of};
use super::placeholders::{Placeholder, fill};
use super::{Goal, Request, Workflow, guards, invalid};
use crate::error::Error;
use crate::ids::{ChangeId, is_word};
use crate::text::{listed, nearest};

const MOST_STEPS: usize = 10;
/// A step has these from the transaction, unless it has its own.
const INHERITED: [&str; 4] = ["expires", "settle", "allow_managed", "on_failure"];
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Transaction {
    pub steps: Vec<TransactionStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TransactionStep {
    #[serde(rename = "step")]
    pub name: String,
    pub workflow: Workflow,
    /// As they were written, placeholders and all.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

/// Marks a change as a step of a transaction. The transaction's journal must vouch for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Within {
    pub transaction: ChangeId,
    pub is_last: bool,
}

impl Within {
    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        fields.object("within", "{ transaction: ID }", |fields| {
            let (transaction, is_last) = (fields.required("transaction", "ID"), fields.flag("is_last"));
            Some(Self { transaction: transaction?, is_last })
        })
    }
}

impl TransactionStep {
    /// The request that it comes to. `whole` is the transaction's own.
    pub fn request(
        &self,
        whole: &Request,
        mut resolve: impl FnMut(&Placeholder) -> Result<Value, String>,
    ) -> Result<Request, Vec<Error>> {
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
        let mut request = Request::read(&document)?;
        request.common.accept.extend(whole.common.accept.iter().cloned());
        Ok(request)
    }

    pub fn blame(&self, error: Error) -> Error {
        Error { message: format!("Step `{}`: {}", self.name, error.message), ..error }
    }

    /// Absent while it depends on an output.
    pub fn known_request(&self, whole: &Request) -> Option<Request> {
        self.request(whole, |_| Err(String::new())).ok()
    }

    /// `count` tells several placeholders apart.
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

impl Transaction {
    pub(super) fn read(fields: &mut Fields<'_>) -> Self {
        fields.require("steps", "[{ step: network, workflow: network-create, … }]");
        if fields.is_empty_list("steps") {
            fields.problem("`steps` is empty", "List at least one request");
        }
        let read_step = |fields: &mut Fields<'_>| {
            fields.require("step", "network");
            fields.require("workflow", "network-create");
            let name = fields.optional_with("step", |text| match is_word(text, 26) && !text.contains('.') {
                true => Ok(text.to_owned()),
                false => Err("use 1 to 26 letters, digits, `-` or `_`".into()),
            });
            let workflow = fields.optional_with("workflow", |text| match one_of(text)? {
                Workflow::Transaction | Workflow::Janitor => Err("use a workflow that makes one change".into()),
                workflow => Ok(workflow),
            });
            let fields = fields.take_rest();
            Some(TransactionStep { name: name?, workflow: workflow?, fields })
        };
        Self {
            steps: if fields.is_within("steps", MOST_STEPS) { fields.objects("steps", read_step) } else { Vec::new() },
        }
    }

    /// Every step as a request, with a stand-in for each output. One that cannot be told so is absent.
    fn rehearsed(&self, whole: &Request) -> Vec<Result<Option<Request>, Vec<Error>>> {
        let mut count = 0;
        let mut rehearse = |(index, step): (usize, &TransactionStep)| {
            let (earlier, mut used) = (&self.steps[..index], Vec::new());
            let result = step.request(whole, |placeholder| {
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
            let Err(mut problems) = result else { return result.map(Some) };
            problems
                .retain(|problem| !used.iter().any(|(text, _)| text == ANYTHING && problem.message.contains(ANYTHING)));
            for problem in &mut problems {
                used.iter()
                    .for_each(|(text, placeholder)| problem.message = problem.message.replace(text, placeholder));
            }
            if problems.is_empty() { Ok(None) } else { Err(problems) }
        };
        self.steps.iter().enumerate().map(&mut rehearse).collect()
    }

    pub(super) fn problems(&self, whole: &Request) -> Vec<Error> {
        let mut all = Vec::new();
        for ((index, step), rehearsed) in self.steps.iter().enumerate().zip(self.rehearsed(whole)) {
            let is_last = index + 1 == self.steps.len();
            let mut problems = rehearsed.err().unwrap_or_default();
            problems.extend(guards::problems(step.workflow, &step.fields));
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
        let steps = transaction.steps.iter().zip(transaction.rehearsed(self)).filter(|(step, _)| is_known(step));
        let steps = steps.filter_map(|(_, request)| request.ok()?).map(|step| step.common.rollback_alarms);
        steps.chain([self.common.rollback_alarms.clone()]).flatten().flat_map(|alarms| alarms.names).collect()
    }
}
