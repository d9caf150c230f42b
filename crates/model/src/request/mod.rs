//! Requests: the one document that the CLI, the console, a schedule and a pipeline all send.

mod address;
mod batch;
mod common;
mod decode;
mod egress;
mod environment;
mod fields;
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
pub use batch::{BatchDelete, BatchReplace, LONGEST_DRAIN, QueueDelete, Replacement, Strategy};
pub use common::{Common, OnFailure, RunOptions, parse_digest};
pub use decode::LONGEST_FILE_BYTES;
pub(crate) use decode::decode_template;
pub use egress::{EgressDisable, EgressEnable, Gateways};
pub use environment::{Claim, EnvJoin, EnvLeave};
use fields::{Fields, one_of};
pub use janitor::{Janitor, Mode, Sweep};
pub use network::{Doomed, NetworkCreate, NetworkDelete, SubnetRoute, WantedSubnet, overlap};
pub use placeholders::Placeholder;
pub use safeguards::RollbackAlarms;
pub use selector::Selector;
pub use settings::written_name;
pub use transaction::{Transaction, TransactionStep, Within};

use crate::error::{Error, Kind};
use crate::ids::{ChangeId, SubnetId};
use crate::text::sha256;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Workflow {
    EipAttach,
    EipRelease,
    EgressEnable,
    EgressDisable,
    BatchReplace,
    BatchDelete,
    NetworkCreate,
    NetworkDelete,
    SubnetRoute,
    Janitor,
    EnvJoin,
    EnvLeave,
    Transaction,
}

impl Workflow {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether it ends in a deletion, whatever the account is like.
    pub fn is_irreversible(self) -> bool {
        matches!(self, Self::EipRelease | Self::NetworkDelete | Self::BatchDelete)
    }
}

/// What a request asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "workflow", rename_all = "kebab-case")]
pub enum Goal {
    EipAttach(EipAttach),
    EipRelease(EipRelease),
    EgressEnable(EgressEnable),
    EgressDisable(EgressDisable),
    BatchReplace(BatchReplace),
    BatchDelete(BatchDelete),
    #[serde(rename = "batch-delete")]
    QueueDelete(QueueDelete),
    NetworkCreate(NetworkCreate),
    NetworkDelete(NetworkDelete),
    SubnetRoute(SubnetRoute),
    Janitor(Janitor),
    EnvJoin(EnvJoin),
    EnvLeave(EnvLeave),
    Transaction(Transaction),
}

impl Goal {
    pub fn workflow(&self) -> Workflow {
        match self {
            Self::EipAttach(_) => Workflow::EipAttach,
            Self::EipRelease(_) => Workflow::EipRelease,
            Self::EgressEnable(_) => Workflow::EgressEnable,
            Self::EgressDisable(_) => Workflow::EgressDisable,
            Self::BatchReplace(_) => Workflow::BatchReplace,
            Self::BatchDelete(_) | Self::QueueDelete(_) => Workflow::BatchDelete,
            Self::NetworkCreate(_) => Workflow::NetworkCreate,
            Self::NetworkDelete(_) => Workflow::NetworkDelete,
            Self::SubnetRoute(_) => Workflow::SubnetRoute,
            Self::Janitor(_) => Workflow::Janitor,
            Self::EnvJoin(_) => Workflow::EnvJoin,
            Self::EnvLeave(_) => Workflow::EnvLeave,
            Self::Transaction(_) => Workflow::Transaction,
        }
    }

    /// The addresses that the request names.
    pub fn addresses(&self) -> &[AddressSelector] {
        match self {
            Self::EipAttach(EipAttach { address, .. }) | Self::EipRelease(EipRelease { address, .. }) => {
                std::slice::from_ref(address)
            }
            Self::EgressEnable(request) => &request.addresses,
            _ => &[],
        }
    }

    /// The subnets whose routing the request is about.
    pub fn subnets(&self) -> &[SubnetId] {
        match self {
            Self::EgressEnable(EgressEnable { subnet_ids, .. })
            | Self::EgressDisable(EgressDisable { subnet_ids, .. }) => subnet_ids,
            Self::SubnetRoute(request) => std::slice::from_ref(&request.subnet_id),
            _ => &[],
        }
    }

    /// The compute environments that the request names.
    pub fn environments(&self) -> Vec<&crate::ids::EnvironmentName> {
        match self {
            Self::BatchReplace(BatchReplace { compute_environment, replacement: Replacement::To(other), .. }) => {
                vec![compute_environment, other]
            }
            Self::BatchReplace(BatchReplace { compute_environment, .. })
            | Self::BatchDelete(BatchDelete { compute_environment, .. }) => vec![compute_environment],
            _ => Vec::new(),
        }
    }

    /// The name by which the request finds its VPC.
    pub fn network_name(&self) -> Option<&str> {
        match self {
            Self::NetworkCreate(NetworkCreate { name, .. })
            | Self::NetworkDelete(NetworkDelete { doomed: Doomed::Name(name) }) => Some(name),
            _ => None,
        }
    }

    pub fn stack(&self) -> Option<&crate::ids::StackName> {
        match self {
            Self::EnvJoin(EnvJoin { stack, .. }) | Self::EnvLeave(EnvLeave { stack, .. }) => Some(stack),
            _ => None,
        }
    }

    pub fn claim(&self) -> Option<&Claim> {
        match self {
            Self::EnvJoin(EnvJoin { claim, .. }) | Self::EnvLeave(EnvLeave { claim, .. }) => claim.as_ref(),
            _ => None,
        }
    }

    pub fn dns(&self) -> Option<&Dns> {
        match self {
            Self::EipAttach(EipAttach { dns, .. }) | Self::EipRelease(EipRelease { dns, .. }) => dns.as_ref(),
            _ => None,
        }
    }
}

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

    pub fn from_value(value: &Value) -> Result<Self, Vec<Error>> {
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
            (Some(goal), problems) if problems.is_empty() => Self { goal, common }.with_valid_steps(),
            (_, problems) => Err(problems),
        }
    }

    fn with_valid_steps(self) -> Result<Self, Vec<Error>> {
        let problems =
            if let Goal::Transaction(transaction) = &self.goal { transaction.problems(&self) } else { Vec::new() };
        if problems.is_empty() { Ok(self) } else { Err(problems) }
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

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_value(&Value::deserialize(deserializer)?).map_err(|problems| {
            serde::de::Error::custom(
                problems.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("; "),
            )
        })
    }
}

/// Whatever a workflow's state machine may be started with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Input {
    Request(Box<Request>),
    Undo {
        undo: ChangeId,
        #[serde(flatten)]
        options: RunOptions,
    },
    Resume {
        resume: ChangeId,
    },
    Abandon {
        abandon: ChangeId,
    },
    /// Asks a running change to roll back.
    Stop {
        stop: ChangeId,
    },
    /// Takes over a change whose execution has died, provided that it still has this epoch.
    Recover {
        recover: ChangeId,
        epoch: u32,
    },
}

impl Input {
    /// A request may leave out `workflow`, since the state machine implies it.
    pub fn from_value(value: &Value, workflow: Workflow) -> Result<Self, Vec<Error>> {
        if value.to_string().len() > LONGEST_FILE_BYTES {
            return Err(vec![invalid("The request is larger than 128 KiB", "Split the request")]);
        }
        let mut fields = Fields::new(fields_of(value)?);
        let input = if fields.has("undo") {
            let options = RunOptions::read(&mut fields);
            fields.optional("undo").map(|undo| Self::Undo { undo, options })
        } else if fields.has("resume") {
            fields.optional("resume").map(|resume| Self::Resume { resume })
        } else if fields.has("abandon") {
            fields.optional("abandon").map(|abandon| Self::Abandon { abandon })
        } else if fields.has("stop") {
            fields.optional("stop").map(|stop| Self::Stop { stop })
        } else if fields.has("recover") {
            fields.require("epoch", "1");
            let epoch = fields.optional_with("epoch", |text| text.parse().map_err(|_| "write a whole number".into()));
            fields.optional("recover").zip(epoch).map(|(recover, epoch)| Self::Recover { recover, epoch })
        } else {
            let mut named = fields_of(value)?.clone();
            named.entry("workflow").or_insert(workflow.to_string().into());
            let request = Request::from_value(&named.into())?;
            if request.workflow() != workflow {
                let message =
                    format!("`workflow` is `{}`, but this state machine runs `{workflow}`", request.workflow());
                return Err(vec![invalid(message, "Start the state machine of that workflow")]);
            }
            return Ok(Self::Request(Box::new(request)));
        };
        match (input, fields.finish()) {
            (Some(input), problems) if problems.is_empty() => Ok(input),
            (_, problems) => Err(problems),
        }
    }
}

impl From<Request> for Input {
    fn from(request: Request) -> Self {
        Self::Request(Box::new(request))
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
