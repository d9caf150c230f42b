//! Requests: the one document that the CLI, the console, a schedule and a pipeline all send.

mod address;
mod batch;
mod common;
mod decode;
mod egress;
mod environment;
mod exclusion;
mod fields;
mod goal;
mod guards;
mod input;
mod janitor;
mod network;
mod placeholders;
mod safeguards;
mod selector;
mod settings;
mod source;
mod transaction;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

pub use address::{AddressSelector, Dns, EipAttach, EipRelease, Holders, LONGEST_TTL, ZoneSelector};
pub(crate) use batch::LONGEST_DRAIN;
pub use batch::{BatchDelete, BatchReplace, QueueDelete, Replacement, Strategy};
pub use common::{Common, OnFailure, RunOptions, parse_digest, parse_loss};
pub use decode::LONGEST_FILE_BYTES;
pub(crate) use decode::decode_template;
pub use egress::{EgressDisable, EgressEnable, Gateways};
pub use environment::{Claim, EnvJoin, EnvLeave};
use fields::{Fields, one_of};
pub use goal::{Goal, Workflow};
pub use input::Input;
pub use janitor::{Janitor, Mode, Sweep};
pub(crate) use network::overlap;
pub use network::{Doomed, NetworkCreate, NetworkDelete, SubnetRoute, WantedSubnet};
pub use placeholders::Placeholder;
pub use safeguards::RollbackAlarms;
pub use selector::Selector;
pub(crate) use settings::written_name;
pub use transaction::{Transaction, TransactionStep, Within};

use crate::error::{Error, Kind};
use crate::text::sha256;

/// A request that has been checked whole. It serialises to a request that reads back the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Request {
    #[serde(flatten)]
    pub goal: Goal,
    #[serde(flatten)]
    pub common: Common,
}

impl Request {
    /// Reads a JSON or YAML file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Vec<Error>> {
        Self::from_value(&decode::decode(bytes).map_err(|error| vec![error])?)
    }

    /// Reads a new request.
    pub fn from_value(value: &Value) -> Result<Self, Vec<Error>> {
        let fields = fields_of(value)?;
        let workflow = Fields::new(fields).optional_with("workflow", one_of::<Workflow>);
        let mut problems = workflow.map(|workflow| guards::problems(workflow, fields)).unwrap_or_default();
        let request = Self::read(value).map_err(|own| [own, problems.clone()].concat())?;
        match &request.goal {
            Goal::Transaction(transaction) => problems.extend(transaction.problems(&request)),
            Goal::Janitor(janitor) => problems.extend(janitor.problems()),
            _ => {}
        }
        if problems.is_empty() { Ok(request) } else { Err(problems) }
    }

    /// Reads the fields, without the checks that only a new request must pass.
    fn read(value: &Value) -> Result<Self, Vec<Error>> {
        let mut fields = Fields::new(fields_of(value)?);
        fields.require("workflow", "eip-attach");
        let Some(workflow) = fields.optional_with("workflow", one_of) else {
            return Err(with_misspelt_workflow(fields.give_up(), fields_of(value)?));
        };
        let goal = match workflow {
            Workflow::EipAttach => EipAttach::read(&mut fields).map(Goal::EipAttach),
            Workflow::EipRelease => EipRelease::read(&mut fields).map(Goal::EipRelease),
            Workflow::EgressEnable => Some(Goal::EgressEnable(EgressEnable::read(&mut fields))),
            Workflow::BatchReplace => BatchReplace::read(&mut fields).map(Goal::BatchReplace),
            Workflow::BatchDelete => batch::read_deletion(&mut fields),
            Workflow::NetworkCreate => NetworkCreate::read(&mut fields).map(Goal::NetworkCreate),
            Workflow::NetworkDelete => NetworkDelete::read(&mut fields).map(Goal::NetworkDelete),
            Workflow::SubnetRoute => SubnetRoute::read(&mut fields).map(Goal::SubnetRoute),
            Workflow::Janitor => Some(Goal::Janitor(Janitor::read(&mut fields))),
            Workflow::EnvJoin => EnvJoin::read(&mut fields).map(Goal::EnvJoin),
            Workflow::EnvLeave => EnvLeave::read(&mut fields).map(Goal::EnvLeave),
            Workflow::Transaction => Some(Goal::Transaction(Transaction::read(&mut fields))),
            Workflow::EgressDisable => Some(Goal::EgressDisable(EgressDisable::read(&mut fields))),
        };
        let common = Common::read(&mut fields, workflow);
        if common.allow_managed && (workflow == Workflow::Janitor || common.sweep.is_some()) {
            fields.problem("The janitor has no `allow_managed`", "Remove the field");
        }
        if common.rollback_alarms.is_some() && workflow == Workflow::Janitor {
            fields.problem("The janitor has nothing to roll back, and so no `rollback_alarms`", "Remove the field");
        }
        if common.options.within.is_some() && matches!(workflow, Workflow::Janitor | Workflow::Transaction) {
            fields.problem(format!("`{workflow}` cannot be a step of a transaction"), "Remove `within`");
        }
        match (goal, fields.finish()) {
            (Some(goal), problems) if problems.is_empty() => Ok(Self { goal, common }),
            (_, problems) => Err(problems),
        }
    }

    pub fn workflow(&self) -> Workflow {
        self.goal.workflow()
    }

    /// Equal for two requests that ask for the same.
    pub fn fingerprint(&self) -> String {
        let common = Common { options: RunOptions::default(), ..self.common.clone() };
        sha256(serde_json::json!([self.goal, common]).to_string())
    }
}

/// For a request that was checked when it came in: one in the ledger, or in an execution's state.
impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Value::deserialize(deserializer)?).map_err(|problems| {
            serde::de::Error::custom(
                problems.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("; "),
            )
        })
    }
}

fn fields_of(value: &Value) -> Result<&Map<String, Value>, Vec<Error>> {
    value.as_object().ok_or_else(|| {
        vec![invalid("The request is not a set of fields", "Begin with a line such as `workflow: eip-attach`")]
    })
}

fn with_misspelt_workflow(mut problems: Vec<Error>, fields: &Map<String, Value>) -> Vec<Error> {
    let misspelt = fields.keys().find(|name| *name != "workflow" && crate::text::nearest(name, ["workflow"]).is_some());
    if let Some(name) = misspelt {
        problems.insert(
            0,
            invalid(format!("Unknown field `{}`", crate::text::shortened(name, 60)), "Did you mean `workflow`?"),
        );
    }
    problems
}

/// A fault in a request.
pub fn invalid(message: impl AsRef<str>, hint: impl Into<String>) -> Error {
    Error::new(Kind::Failed, "InvalidRequest", message).hint(hint)
}
