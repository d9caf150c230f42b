//! The result document: `--json` output, execution output or failure cause, and event detail.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::audit::{Act, Verb};
use crate::effect::Effect;
use crate::error::{Cause, Error};
use crate::ids::{ChangeId, WorkflowName};
use crate::names::Names;
use crate::plan::PlanView;
use crate::request::Origin;
use crate::time::Timestamp;

/// Step Functions allows a failure's cause 32,768 characters.
const LONGEST_BYTES: usize = 30_000;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Done,
    Unchanged,
    Planned,
    Invalid,
    Refused,
    RolledBack,
    Stuck,
}

impl Outcome {
    pub const FAILURES: [Self; 4] = [Self::Invalid, Self::Refused, Self::RolledBack, Self::Stuck];

    pub fn exit_status(self) -> u8 {
        match self {
            Self::Done | Self::Unchanged | Self::Planned => 0,
            Self::Invalid => 2,
            Self::Refused => 3,
            Self::RolledBack => 4,
            Self::Stuck => 5,
        }
    }

    /// The error with which the execution fails.
    pub fn execution_error(self) -> Option<&'static str> {
        match self {
            Self::Done | Self::Unchanged | Self::Planned => None,
            Self::Invalid => Some("InvalidRequest"),
            Self::Refused => Some("Refused"),
            Self::RolledBack => Some("RolledBack"),
            Self::Stuck => Some("Stuck"),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Engine {
    StepFunctions,
    Direct,
    Sandbox,
}

impl Engine {
    /// A command line of `program` that reaches this engine, in this region and installation.
    pub fn command(self, program: &str, words: &str, region: &str, prefix: &str) -> String {
        let mut command = format!("{program} {words}");
        if self != Self::StepFunctions {
            command += &format!(" --engine {self}");
        }
        if self != Self::Sandbox {
            command += &format!(" --region {region}");
        }
        if prefix != crate::place::DEFAULT_PREFIX {
            command += &format!(" --prefix {prefix}");
        }
        command
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// The identity that the approver's own command sent. Only CloudTrail proves it.
    pub by: String,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Approval {
    /// Stands for an approver whose answer has no `by`.
    pub const UNKNOWN: &str = "somebody";

    pub fn act(&self) -> Act {
        Act::answer(Verb::Approve, self.at, &self.by, self.reason.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub is_approved: bool,
    pub by: String,
    pub at: Timestamp,
    pub reason: Option<String>,
}

impl Decision {
    /// The answer for the waiting task: its output if approved, and its error if rejected.
    pub fn answer(&self) -> Result<Approval, Error> {
        if self.is_approved {
            return Ok(Approval { by: self.by.clone(), at: self.at, reason: self.reason.clone() });
        }
        let message = format!(
            "{} rejected the plan{}",
            self.by,
            self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default()
        );
        Err(Error::conflict("Rejected", message).hint("Talk it over before you run the request again"))
    }

    /// The cause with which a rejection fails the waiting task. It has the decision too, for the change's history.
    pub fn cause(&self, rejection: &Error) -> String {
        let mut cause = json!(rejection);
        cause["decision"] = json!(self);
        cause.to_string()
    }

    pub fn act(&self) -> Act {
        let verb = if self.is_approved { Verb::Approve } else { Verb::Reject };
        Act::answer(verb, self.at, &self.by, self.reason.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub id: Option<ChangeId>,
    pub workflow: Option<WorkflowName>,
    pub outcome: Outcome,
    pub engine: Engine,
    pub account: Option<String>,
    pub region: Option<String>,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    /// Who started the change, and why.
    #[serde(flatten)]
    pub origin: Origin,
    /// What has been done to the change since, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acts: Vec<Act>,
    pub plan_digest: Option<String>,
    pub cause: Option<Cause>,
    pub reasons: Vec<Error>,
    pub warnings: Vec<String>,
    pub undo_errors: Vec<Cause>,
    pub next_command: Option<String>,
    pub outputs: Value,
    pub created: Vec<Effect>,
    pub changed: Vec<Effect>,
    pub deleted: Vec<Effect>,
    pub left: Vec<Effect>,
    /// The `Name` tags of the resources that it mentions.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub names: Names,
    /// The change had ended before; this is its first result.
    #[serde(default)]
    pub replayed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abandoned: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<ChangeId>,
    /// The later change that has taken this one back. Only `stepback show` sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone_by: Option<ChangeId>,
    /// When the change is undone, unless `keep` comes first. `next_command` is then that command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverts_at: Option<Timestamp>,
    /// Whether this is an undo that `revert_after` has started.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_revert: bool,
    /// Whether recovery has tried again, and has been stopped as before by something that passes, such as an outage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_repeat: bool,
    /// The change whose revert this one calls off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keeps: Option<ChangeId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanView>,
    /// For a change that is refused because its plan has changed: how `plan` differs from the one that was reviewed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plan_difference: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// The transaction that this change is a step of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<ChangeId>,
    /// The full length of each list that was cut short. The ledger has them whole.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<String, usize>,
}

impl Report {
    pub fn new(outcome: Outcome, engine: Engine, at: Timestamp) -> Self {
        Self {
            schema: 1,
            id: None,
            workflow: None,
            outcome,
            engine,
            account: None,
            region: None,
            started_at: at,
            ended_at: at,
            origin: Origin::default(),
            acts: Vec::new(),
            plan_digest: None,
            cause: None,
            reasons: Vec::new(),
            warnings: Vec::new(),
            undo_errors: Vec::new(),
            next_command: None,
            outputs: Value::Object(serde_json::Map::new()),
            created: Vec::new(),
            changed: Vec::new(),
            deleted: Vec::new(),
            left: Vec::new(),
            names: Names::default(),
            replayed: false,
            abandoned: false,
            undoes: None,
            undone_by: None,
            reverts_at: None,
            is_revert: false,
            is_repeat: false,
            keeps: None,
            plan: None,
            plan_difference: Vec::new(),
            approval: None,
            within: None,
            counts: BTreeMap::new(),
        }
    }

    /// Gives the reasons for a refusal. The first is also the cause.
    #[must_use]
    pub fn because(mut self, step: &str, reasons: Vec<Error>) -> Self {
        self.cause = reasons.first().map(|error| Cause { step: step.to_owned(), error: error.clone() });
        self.reasons = reasons;
        self
    }

    /// Takes from `known` the names of the resources that the report mentions.
    pub fn add_names(&mut self, known: &Names) {
        let mentioned = known.mentioned_in(self);
        self.names.extend(mentioned);
    }

    pub fn list_effects(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            let list = match &effect {
                effect if effect.creates() => &mut self.created,
                effect if effect.deletes() => &mut self.deleted,
                _ => &mut self.changed,
            };
            list.push(effect);
        }
    }

    /// Shortens the lists until the report fits in the cause of a failed execution. A `planned` report stays whole,
    /// because its plan is stored nowhere else, and an execution's output has room for it.
    #[must_use]
    pub fn fitted(mut self) -> Self {
        fn cut<T>(list: &mut Vec<T>, keep: usize, name: &str, counts: &mut BTreeMap<String, usize>) {
            if list.len() > keep {
                counts.entry(name.to_owned()).or_insert(list.len());
                list.truncate(keep);
            }
        }
        for keep in [64, 32, 16, 8, 4, 1] {
            if self.outcome == Outcome::Planned
                || serde_json::to_vec(&self).is_ok_and(|json| json.len() <= LONGEST_BYTES)
            {
                break;
            }
            if self.plan.take().is_some() {
                continue;
            }
            self.names = Names::default();
            cut(&mut self.plan_difference, keep, "plan_difference", &mut self.counts);
            cut(&mut self.acts, keep, "acts", &mut self.counts);
            cut(&mut self.created, keep, "created", &mut self.counts);
            cut(&mut self.changed, keep, "changed", &mut self.counts);
            cut(&mut self.deleted, keep, "deleted", &mut self.counts);
            cut(&mut self.left, keep, "left", &mut self.counts);
            cut(&mut self.reasons, keep, "reasons", &mut self.counts);
            cut(&mut self.warnings, keep, "warnings", &mut self.counts);
            cut(&mut self.undo_errors, keep, "undo_errors", &mut self.counts);
        }
        self
    }
}
