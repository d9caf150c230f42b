//! What an update of a stack would do that its request does not ask for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{ALIASES, Edit, Parameters, ResourceChange};
use crate::error::{Error, LOSS};
use crate::ids::StackName;

const WOULD_DESTROY: &str = "WouldDestroy";
const UNRELATED_CHANGE: &str = "UnrelatedChange";
const DATA: &str = "data:";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Harm {
    pub reason: Error,
    /// The lists whose edit brings it about. Without any, it comes with every update.
    pub lists: BTreeSet<String>,
}

impl Harm {
    pub(super) fn of(change: &ResourceChange, reason: Error) -> Self {
        Self { reason, lists: change.depends_on.clone() }
    }

    /// Whether it is data that goes with its last user.
    pub(crate) fn is_data_of_last_user(&self) -> bool {
        self.reason.code == LOSS && self.reason.loss.as_ref().is_some_and(|name| name.starts_with(DATA))
    }

    pub fn is_unrelated_change(&self) -> bool {
        self.reason.code == UNRELATED_CHANGE
    }

    pub(crate) fn is_unasked_removal(&self) -> bool {
        self.reason.code == WOULD_DESTROY
    }
}

/// An edit of a stack's lists, with what its change set says.
pub struct Update<'a> {
    pub stack: &'a StackName,
    pub parameters: &'a Parameters,
    pub edit: &'a Edit,
    pub changes: &'a [ResourceChange],
}

impl Update<'_> {
    pub fn harms_within(&self) -> Vec<Harm> {
        let (name, vacated) = (self.stack.short(), self.parameters.vacated_by(self.edit));
        let mut harms = Vec::new();
        for change in self.changes {
            let (id, doing) = (change.id(self.stack), format!("Updating `{name}` would {change}"));
            // A certificate covers a fixed set of names, so new aliases need a new one.
            let is_reissued =
                change.kind == "AWS::CertificateManager::Certificate" && change.depends_on.contains(ALIASES);
            if change.destroys() && change.depends_on.is_disjoint(&vacated) && !is_reissued {
                let (loss, with_data) = if change.loses_data() { (DATA, " with its data") } else { ("resource:", "") };
                let hint = if change.path.contains('/') {
                    "Check the nested stack's inputs: CloudFormation reports a replacement wherever one comes from another nested stack"
                } else {
                    "Deploy the environment's own pending changes first, or correct its template"
                };
                let reason = Error::conflict(
                    WOULD_DESTROY,
                    format!("{doing}{with_data}, although its last user is not leaving"),
                );
                harms.push(Harm::of(change, reason.hint(hint).acceptable_as(format!("{loss}{id}"))));
                continue;
            }
            if change.loses_data() {
                let way_round = "Keep a workload in that list, or first deploy the environment with `DeletionPolicy: Retain` and \
                    `UpdateReplacePolicy: Retain` on that resource";
                let reason =
                    Error::loss(format!("{DATA}{id}"), format!("{doing}, and its data would be lost"), way_round);
                harms.push(Harm::of(change, reason));
            }
            if let Some(why) = &change.unrelated {
                let reason =
                    Error::conflict(UNRELATED_CHANGE, format!("Updating `{name}` would also {change}, because {why}"))
                        .hint("Deploy the environment by itself first, so that this change is made on purpose");
                harms.push(Harm { reason: reason.acceptable_as(format!("change:{id}")), lists: BTreeSet::new() });
            }
        }
        harms
    }
}
