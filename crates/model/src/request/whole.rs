//! A request as it is stored and passed on, whichever workflow it is for.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::common::{Common, RunOptions};
use super::declared::Declared;
use super::fields::{Fields, KnownWorkflow};
use super::form::Form;
use super::format::FieldType;
use super::selectors::{self, Selector, StandIns};
use crate::error::Error;
use crate::ids::WorkflowName;
use crate::text::sha256;

/// A request that has been checked whole. It serialises to a request that reads back the same.
///
/// `Deserialize` is for a request that was checked when it came in, such as one in the ledger. It checks nothing,
/// and need not know the workflow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Request {
    pub workflow: WorkflowName,
    /// The workflow's own fields.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
    #[serde(flatten)]
    pub common: Common,
}

impl Request {
    /// Reads a request for one of `forms`. The error has every problem with its fields.
    pub fn read(mut fields: Fields<'_>, forms: &[Form]) -> Result<Self, Vec<Error>> {
        fields.workflows =
            forms.iter().map(|form| KnownWorkflow { name: form.name, may_be_step: form.may_be_step }).collect();
        fields.require("workflow", forms.first().map_or("NAME", |form| form.name));
        let workflow = WorkflowName::format().read(&mut fields, "workflow");
        let Some(form) = workflow.and_then(|workflow| forms.iter().find(|form| workflow == form.name)) else {
            return Err(fields.give_up("workflow"));
        };
        let (values, stand_ins) = StandIns::put_in(&mut fields, form);
        let mut fields = fields.over(&values);
        let (mut own, common) = (form.read_own(&mut fields), form.read_common(&mut fields));
        own.iter_mut().flat_map(Map::values_mut).for_each(|field| stand_ins.take_out(field));
        let request = own.zip(common).map(|(own, common)| Self { workflow: form.name.into(), fields: own, common });
        let in_terms_of_tags = |problem| stand_ins.in_terms_of_tags(problem);
        fields.finish(request).map_err(|problems| problems.into_iter().map(in_terms_of_tags).collect())
    }

    /// The same request with the ids that `find` gives in place of its tags. Where it gives `None`, the tags stay.
    /// The ids are not checked.
    #[must_use]
    pub fn with_ids(mut self, forms: &[Form], mut find: impl FnMut(Selector) -> Option<Vec<String>>) -> Self {
        if let Some(form) = forms.iter().find(|form| self.workflow == form.name) {
            selectors::resolve(&mut self.fields, form, forms, &mut find);
        }
        self
    }

    /// The workflow's own fields, as that workflow's type. It fails while the request has tags in place of ids.
    pub fn own_fields<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(&self.fields).map_err(|error| Error::unreadable("The request", error))
    }

    /// Equal for two requests that ask for the same.
    pub fn fingerprint(&self) -> String {
        let mut own = Map::from_iter([("workflow".to_owned(), json!(self.workflow))]);
        own.extend(self.fields.clone());
        sha256(json!([own, Common { options: RunOptions::default(), ..self.common.clone() }]).to_string())
    }
}

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = Map::deserialize(deserializer)?;
        let workflow = fields.shift_remove("workflow").ok_or_else(|| D::Error::missing_field("workflow"))?;
        let workflow = WorkflowName::deserialize(workflow).map_err(D::Error::custom)?;
        let common = Common::deserialize(&fields).map_err(D::Error::custom)?;
        fields.retain(|name, _| !Common::declaration().fields.iter().any(|field| field.name == name));
        Ok(Self { workflow, fields, common })
    }
}
