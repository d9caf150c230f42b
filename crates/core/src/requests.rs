//! Reads requests for the workflows in a list, and tells what a request means across its inner requests.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use stepback_ledger::{Header, Ledger};
use stepback_model::error::{Error, Result};
use stepback_model::ids::WorkflowName;
use stepback_model::request::{
    Check, Declared, Fields, Input, Request, Selector, VarValues, decode, entries, fill_vars, invalid,
};

use crate::workflows::{InnerRequest, Workflows};

impl Workflows {
    /// Reads and checks a new request from a JSON or YAML file.
    pub fn request_from_bytes(&self, bytes: &[u8]) -> Result<Request, Vec<Error>> {
        self.request(&decode(bytes).map_err(|error| vec![error])?)
    }

    /// Reads and checks a new request. The error has every problem with it.
    pub fn request(&self, value: &Value) -> Result<Request, Vec<Error>> {
        self.request_with_vars(value, &VarValues::new())
    }

    /// The same, with values that override those under the request's `vars`.
    pub fn request_with_vars(&self, value: &Value, vars: &VarValues) -> Result<Request, Vec<Error>> {
        let forms = self.forms();
        let filled = fill_vars(value, vars, &forms)?;
        let request = Request::read(Fields::new(&filled)?, &forms)?;
        let problems = self.coordinator(&request.workflow).map(|own| own.problems(&request, self)).unwrap_or_default();
        if problems.is_empty() { Ok(request) } else { Err(problems) }
    }

    /// The tags that a request has in place of ids, which must be found before it can be planned.
    pub fn selectors(&self, request: &Request) -> Vec<Selector> {
        let mut all = Vec::new();
        drop(request.clone().with_ids(&self.forms(), |selector| {
            all.push(selector);
            None
        }));
        all
    }

    /// The request as if it had been written with the ids that `find` gives. Where that gives `None`, the tags stay.
    pub fn with_ids(
        &self,
        request: &Request,
        find: impl FnMut(Selector) -> Option<Vec<String>>,
    ) -> Result<Request, Vec<Error>> {
        let written = request.clone().with_ids(&self.forms(), find);
        if written == *request {
            return Ok(written);
        }
        Ok(Request { fields: self.request(&json!(written))?.fields, ..written })
    }

    /// Reads the input of `workflow`'s state machine. A request may leave out `workflow`, since the machine implies it.
    pub fn input(&self, value: &Value, workflow: &WorkflowName) -> Result<Input, Vec<Error>> {
        let mut named = value.as_object().cloned().unwrap_or_default();
        // A workflow may have a field `undo` of its own. That is no order if it comes with another of its fields.
        let own = self.get(workflow.as_str()).map_or(&[][..], |entry| &entry.form.own().fields);
        let (undo, others): (Vec<_>, Vec<_>) = own.iter().partition(|field| field.name == "undo");
        let mut perhaps_order = value.clone();
        if !undo.is_empty() && others.iter().any(|field| named.contains_key(field.name)) {
            perhaps_order["undo"] = Value::Null;
        }
        if let Some(order) = Input::read_order(&perhaps_order)? {
            return Ok(order);
        }
        named.entry("workflow").or_insert(json!(workflow));
        let request = self.request(&named.into())?;
        if request.workflow != *workflow {
            let message = format!("`workflow` is `{}`, but this state machine runs `{workflow}`", request.workflow);
            return Err(vec![invalid(message, "Start the state machine of that workflow")]);
        }
        Ok(request.into())
    }

    /// The request's fingerprint, even if Step Functions has reordered its fields on the way.
    pub fn fingerprint(&self, request: &Request) -> Result<String> {
        let fields = self.entry(&request.workflow)?.form.in_declared_order(&request.fields)?;
        Ok(Request { fields, ..request.clone() }.fingerprint())
    }

    /// Whether a change of this request waits out an outage instead of failing.
    pub fn must_not_give_up(&self, request: &Request) -> bool {
        self.staged(&request.workflow).is_ok_and(|workflow| workflow.must_not_give_up(request))
    }

    /// The requests that a coordinator's request spells out. Any other has none.
    pub fn inner_requests(&self, request: &Request) -> Vec<InnerRequest> {
        self.coordinator(&request.workflow).map(|own| own.inner_requests(request)).unwrap_or_default()
    }

    /// A workflow that a change needs and this list lacks. Only the build that started the change can go on with it.
    pub async fn lacking_for(&self, header: &Header, ledger: &Ledger) -> Result<Option<WorkflowName>> {
        let mut needed = vec![header.workflow.clone()];
        if self.coordinator(&header.workflow).is_some() {
            needed.extend(
                self.inner_requests(&ledger.request(&header.id).await?).into_iter().map(|inner| inner.workflow),
            );
        }
        Ok(needed.into_iter().find(|workflow| self.get(workflow.as_str()).is_none()))
    }

    /// The safeguards that a request sets, by their field's name. Those of an inner request are named `name.field`.
    pub fn safeguards(&self, request: &Request) -> BTreeMap<String, Value> {
        let of = |workflow: &WorkflowName, fields: Value| {
            self.get(workflow.as_str()).map(|entry| entry.form.declaration().safeguards(&fields)).unwrap_or_default()
        };
        let mut shown = of(&request.workflow, json!(request));
        for InnerRequest { name, workflow, fields } in self.inner_requests(request) {
            shown.extend(
                of(&workflow, fields.into()).into_iter().map(|(field, value)| (format!("{name}.{field}"), value)),
            );
        }
        shown
    }

    /// The checks of a request and of its inner requests, apart from those that need another inner request's output.
    pub fn checks(&self, request: &Request) -> Vec<Check> {
        let mut all = [&request.common.require[..], &request.common.verify].concat();
        for InnerRequest { fields, .. } in self.inner_requests(request) {
            let written = ["require", "verify"].into_iter().filter_map(|name| fields.get(name)).flat_map(entries);
            all.extend(written.filter_map(|check| Check::read(&mut Fields::accepted_earlier(check).ok()?)));
        }
        all
    }

    /// The alarms that a request, or any of its inner requests, is known to watch.
    pub fn alarm_names(&self, request: &Request) -> BTreeSet<String> {
        let mut names =
            self.coordinator(&request.workflow).map(|own| own.inner_alarms(request, self)).unwrap_or_default();
        names.extend(request.common.rollback_alarms.iter().flat_map(|alarms| alarms.names.clone()));
        names
    }
}
