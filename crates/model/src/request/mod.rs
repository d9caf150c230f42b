//! Requests: the one document that the CLI, the console, a schedule and a pipeline all send.

mod batch;
mod batch_delete;
mod batch_replace;
mod batch_settings;
mod cloudformation;
mod common;
mod declaration;
mod declared;
mod decode;
mod ec2;
mod egress_disable;
mod egress_enable;
mod eip_attach;
mod eip_release;
mod env_join;
mod env_leave;
mod exclusion;
mod fields;
mod form;
pub mod format;
mod goal;
mod input;
mod janitor;
mod member;
mod network_create;
mod network_delete;
mod placeholders;
pub mod reference;
mod route53;
pub mod schema;
mod selector;
mod source;
mod subnet_route;
mod transaction;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use batch::LONGEST_DRAIN;
pub use batch_delete::{BatchDelete, BatchTarget};
pub use batch_replace::{BatchReplace, Replacement, Strategy};
pub(crate) use batch_settings::written_name;
pub use cloudformation::Claim;
pub use common::{Common, OnFailure, RollbackAlarms, RunOptions, Sweep, Within, losses, parse_digest, parse_loss};
pub use declaration::{Declaration, FieldDeclaration};
#[doc(hidden)]
pub use declared::macro_support;
pub use declared::{Declared, Flattened};
pub use decode::{LONGEST_FILE_BYTES, decode, decode_template};
pub(crate) use ec2::overlap;
pub use ec2::{AddressSelector, Holders};
pub use egress_disable::EgressDisable;
pub use egress_enable::{EgressEnable, Gateways};
pub use eip_attach::EipAttach;
pub use eip_release::EipRelease;
pub use env_join::EnvJoin;
pub use env_leave::EnvLeave;
pub use fields::{Fields, entries, invalid};
pub use form::Form;
pub use format::{FieldType, Format};
pub use goal::{Goal, Workflow};
pub use input::Input;
pub use janitor::{Janitor, Mode};
pub use member::{Field, Member, OneOf, Storable};
pub use network_create::{NetworkCreate, WantedSubnet};
pub use network_delete::{Doomed, NetworkDelete};
pub use placeholders::{Placeholder, fill};
pub use route53::{Dns, LONGEST_TTL, ZoneSelector};
pub use selector::Selector;
pub use subnet_route::SubnetRoute;
pub use transaction::{Transaction, TransactionStep};

use crate::error::Error;
use crate::text::sha256;

/// A request that has been checked whole. It serialises to a request that reads back the same.
///
/// `Deserialize` is for a request that was checked when it came in, such as one in the ledger, and checks nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    #[serde(flatten)]
    pub goal: Goal,
    #[serde(flatten)]
    pub common: Common,
}

impl Request {
    /// Reads a new request from a JSON or YAML file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Vec<Error>> {
        Self::from_value(&decode(bytes).map_err(|error| vec![error])?)
    }

    /// Reads a new request.
    pub fn from_value(value: &Value) -> Result<Self, Vec<Error>> {
        let request = Self::read(Fields::new(value)?)?;
        let Goal::Transaction(transaction) = &request.goal else { return Ok(request) };
        let problems = transaction.problems(&request);
        if problems.is_empty() { Ok(request) } else { Err(problems) }
    }

    fn read(mut fields: Fields<'_>) -> Result<Self, Vec<Error>> {
        fields.require("workflow", "eip-attach");
        let Some(workflow) = Workflow::format().read(&mut fields, "workflow") else {
            return Err(fields.give_up("workflow"));
        };
        let (goal, common) = (Goal::read(workflow, &mut fields), workflow.form().read_common(&mut fields));
        fields.finish(goal.zip(common).map(|(goal, common)| Self { goal, common }))
    }

    pub fn workflow(&self) -> Workflow {
        self.goal.workflow()
    }

    /// Equal for two requests that ask for the same.
    pub fn fingerprint(&self) -> String {
        let common = Common { options: RunOptions::default(), ..self.common.clone() };
        sha256(json!([self.goal, common]).to_string())
    }

    /// Its safeguards by their field's name. Those of a transaction's step are named `step.field`.
    pub fn safeguards(&self) -> BTreeMap<String, Value> {
        let mut shown = self.workflow().form().declaration().safeguards(&json!(self));
        if let Goal::Transaction(transaction) = &self.goal {
            for step in &transaction.steps {
                let own = step.workflow.form().declaration().safeguards(&json!(step.fields));
                shown.extend(own.into_iter().map(|(name, value)| (format!("{}.{name}", step.name), value)));
            }
        }
        shown
    }
}
