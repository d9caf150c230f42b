//! Shared CloudFormation stacks, whose parameters list the workloads that need each resource.

mod causes;
mod changes;
mod claims;
pub mod custom_resource;
mod dependants;
mod entries;
mod harms;
mod new_routing;
mod outline;
mod version;

use std::collections::{BTreeMap, BTreeSet};

pub use causes::{Causes, Sources};
pub use changes::{Fate, Policy, Preview, ResourceChange};
pub use claims::{Claims, ClaimsUpdate, Reckoning};
pub use dependants::{Import, Pointer, Surroundings};
pub(crate) use entries::ALIASES;
pub use entries::{Edit, Membership, Parameters};
pub use harms::{Harm, Update};
pub use outline::Outline;
use serde::{Deserialize, Serialize};
pub use version::Version;

use crate::ids::StackName;
use crate::plan::Difference;

/// Marks the warning that a Delete or a rollback has left an entry in its list.
const KEPT: &str = "removing it is not safe";

/// One stack as a change sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StackFacts {
    /// Its ARN.
    pub id: StackName,
    pub status: String,
    pub has_role: bool,
    /// The ones that may list workloads.
    pub parameters: Parameters,
    /// Each output that the request asks for.
    pub outputs: BTreeMap<String, Output>,
    pub version: Option<String>,
    /// Whether a transform would keep new parameter values from applying.
    pub has_language_extensions: bool,
    pub reckoning: Reckoning,
    pub preview: Option<Preview>,
    /// The names of those that were made for the preview.
    #[serde(default)]
    pub change_sets: Vec<String>,
    /// What the preview shows that the request does not ask for.
    #[serde(default)]
    pub harms: Vec<Harm>,
    /// The role that the stack offers in an output, as Copilot's do.
    #[serde(default)]
    pub offered_role: Option<String>,
}

impl StackFacts {
    pub fn is_updatable(&self) -> bool {
        is_updatable(&self.status)
    }

    /// Each list that the update edits, and each resource that it alters.
    pub fn differences(&self) -> Vec<Difference> {
        let changes = self.preview.as_ref().map_or(&[][..], Preview::changes);
        let of_list = |(field, after): (String, String)| Difference {
            before: self.parameters.0.get(&field).filter(|text| !text.is_empty()).cloned(),
            after: Some(after).filter(|text| !text.is_empty()),
            note: format!(
                "{} resources change with it",
                changes.iter().filter(|change| change.depends_on.contains(&field)).count()
            ),
            field,
        };
        let lists = self.parameters.edited(&self.reckoning.edit).into_iter().map(of_list);
        lists.chain(changes.iter().map(|change| change.difference(&self.id))).collect()
    }

    /// Leaves in place the entries whose removal would do a harm that is not accepted. False if there are none.
    pub fn keep_harmful_entries(&mut self, accept: &BTreeSet<String>) -> bool {
        let reckoning = &mut self.reckoning;
        let count = reckoning.edit.remove.len();
        // A harm that no list explains comes with any update, so it keeps every entry.
        for Harm { reason, lists } in self.harms.iter().filter(|harm| harm.reason.accepted(accept).is_none()) {
            let way_on = reason.loss.as_ref().map_or("later".to_owned(), |name| format!("with `accept: [{name}]`"));
            let why = format!("{KEPT}. {}. To remove it, run `env-leave` {way_on}", reason.message);
            reckoning.keep(|entry| lists.is_empty() || lists.contains(&entry.parameter), &why);
        }
        reckoning.edit.remove.len() < count
    }

    /// Leaves in place the last entry of a list that another workload claims but is missing from.
    pub fn keep_claimed_lists(&mut self) {
        for other in std::mem::take(&mut self.reckoning.unlisted) {
            let why = format!("{KEPT}. `{}` still claims that list", other.workload);
            self.reckoning.keep(|entry| entry.parameter == other.parameter, &why);
        }
    }
}

pub fn is_updatable(status: &str) -> bool {
    matches!(
        status,
        "CREATE_COMPLETE"
            | "UPDATE_COMPLETE"
            | "UPDATE_ROLLBACK_COMPLETE"
            | "IMPORT_COMPLETE"
            | "IMPORT_ROLLBACK_COMPLETE"
    )
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Output {
    pub value: Option<String>,
    pub is_declared: bool,
    /// The parameters that decide whether the stack has it.
    pub depends_on: BTreeSet<String>,
}

/// The input of the action that updates a stack. It is stored with the plan, so a field may be added but never changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpdateStack {
    pub stack: StackName,
    pub edit: Edit,
    /// The paths of the only resources that it may remove or replace.
    pub may_destroy: BTreeSet<String>,
    /// To be read once the stack has settled.
    pub outputs: Vec<String>,
}

impl UpdateStack {
    /// A nested stack's resources go with it.
    pub fn forbids(&self, change: &ResourceChange) -> bool {
        let is_allowed =
            |path: &String| change.path.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        change.destroys() && !self.may_destroy.iter().any(is_allowed)
    }
}
