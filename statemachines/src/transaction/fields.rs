//! The fields of a transaction's request, and the request that each step stands for.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use stepback_core::Workflows;
use stepback_lifecycle::within::TRANSACTION;
use stepback_model::declare;
use stepback_model::error::Error;
use stepback_model::ids::{WorkflowName, is_word};
use stepback_model::placeholders::Placeholder;
use stepback_model::request::{Declared, Field, FieldType, Fields, Format, Request, format, invalid};

use super::checks::fill_step;
use crate::call::Undoing;

const MOST_STEPS: usize = 10;
/// A step has these from the transaction, unless it has its own.
const INHERITED: [&str; 4] = ["expires", "settle", "allow_managed", "on_failure"];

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

impl Transaction {
    /// The fields of `request`, if it is a transaction.
    pub fn of(request: &Request) -> Option<Self> {
        (request.workflow == TRANSACTION).then(|| request.own_fields().ok())?
    }
}

/// One request of a transaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TransactionStep {
    #[serde(rename = "step")]
    pub name: String,
    pub workflow: WorkflowName,
    /// The request's fields as they were written, with their placeholders still in them.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

declare! {
    /// The fields of a step that are read with the transaction. The others may need the outputs of earlier steps.
    struct Heading {
        /// Names this step. A later step reads its outputs as `${step.path}`.
        step: String = Field::required("network").format(step_name()),
        /// The workflow to run. It cannot be `janitor` or `transaction`.
        workflow: WorkflowName = Field::required("network-create").format(step_workflow()),
    }
}

fn step_name() -> Format<String> {
    format::text_if(|text| is_word(text, 26) && !text.contains('.'), "use 1 to 26 letters, digits, `-` or `_`")
        .matching("[A-Za-z0-9_-]{1,26}")
}

fn step_workflow() -> Format<WorkflowName> {
    WorkflowName::format().and_then(|workflow, fields, name, written| {
        let may_be_step = fields.workflows.iter().any(|known| workflow == known.name && known.may_be_step);
        if !may_be_step {
            fields.bad_value(name, written, "use a workflow that makes one change");
        }
        may_be_step.then_some(workflow)
    })
}

impl FieldType for TransactionStep {
    fn format() -> Format<Self> {
        format::object(Heading::declaration(), |fields| {
            let (heading, fields) = (Heading::read(fields), fields.take_rest());
            heading.map(|Heading { step, workflow }| Self { name: step, workflow, fields })
        })
    }
}

impl TransactionStep {
    /// The step as a request of its own, with its placeholders resolved. `whole` is the transaction's request.
    pub fn request(
        &self,
        whole: &Request,
        workflows: &Workflows,
        resolve: impl FnMut(&Placeholder) -> Result<Value, String>,
    ) -> Result<Request, Vec<Error>> {
        let mut request =
            Request::read(Fields::accepted_earlier(&self.document(whole, resolve)?)?, &workflows.forms())?;
        request.common.accept.extend(whole.common.accept.iter().cloned());
        Ok(request)
    }

    /// The step as a request of its own, unless it uses an earlier step's output.
    pub fn known_request(&self, whole: &Request, workflows: &Workflows) -> Option<Request> {
        self.request(whole, workflows, |_| Err(String::new())).ok()
    }

    /// The step's fields with its placeholders resolved, and with what it inherits from the transaction.
    pub(super) fn document(
        &self,
        whole: &Request,
        mut resolve: impl FnMut(&Placeholder) -> Result<Value, String>,
    ) -> Result<Value, Vec<Error>> {
        let unresolved = |why| vec![invalid(why, "Use an output of an earlier step")];
        let mut document = fill_step(&self.name, &self.fields, whole, &mut resolve).map_err(unresolved)?;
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
        Error { message: self.label(&error.message), ..error }
    }

    /// Whether it cannot be undone, whatever the account is like.
    pub(super) fn is_irreversible(&self, workflows: &Workflows) -> bool {
        workflows.get(self.workflow.as_str()).is_some_and(|entry| entry.form.is_deletion)
            || Undoing::word_in(&self.fields) == Some(Undoing::Impossible)
    }

    /// Puts the step's name before a message.
    pub(super) fn label(&self, message: &str) -> String {
        format!("Step `{}`: {message}", self.name)
    }
}
