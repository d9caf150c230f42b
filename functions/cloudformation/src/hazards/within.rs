//! The harm that an update would do to the stack's own resources.

use std::collections::BTreeSet;

use stepback_model::error::Error;

use super::{DATA, Hazard, StackUpdate, UNRELATED_CHANGE, WOULD_DESTROY};
use crate::lists::ALIASES;

impl StackUpdate<'_> {
    /// Resources that go although a workload still uses them, lost data, and changes that the edit does not explain.
    pub fn hazards_within(&self) -> Vec<Hazard> {
        let (name, vacated) = (self.stack.short(), self.parameters.vacated_by(self.edit));
        let mut hazards = Vec::new();
        for change in self.changes {
            let (id, doing) = (change.id(self.stack), format!("Updating `{name}` would {change}"));
            // A certificate covers a fixed set of names, so new aliases need a new one.
            let is_reissued =
                change.resource_type == "AWS::CertificateManager::Certificate" && change.depends_on.contains(ALIASES);
            if change.destroys() && change.depends_on.is_disjoint(&vacated) && !is_reissued {
                let (loss, with_data) = if change.loses_data() { (DATA, " with its data") } else { ("resource:", "") };
                let hint = if change.path.contains('/') {
                    "Check the nested stack's inputs: \
                     CloudFormation reports a replacement wherever one comes from another nested stack"
                } else {
                    "Deploy the environment's own pending changes first, or correct its template"
                };
                let reason = Error::conflict(
                    WOULD_DESTROY,
                    format!("{doing}{with_data}, although its last user is not leaving"),
                );
                hazards.push(Hazard::of(change, reason.hint(hint).acceptable_as(format!("{loss}{id}"))));
                continue;
            }
            if change.loses_data() {
                let workaround = "Keep a workload in that list, or first deploy the environment with \
                    `DeletionPolicy: Retain` and `UpdateReplacePolicy: Retain` on that resource";
                let reason =
                    Error::loss(format!("{DATA}{id}"), format!("{doing}, and its data would be lost"), workaround);
                hazards.push(Hazard::of(change, reason));
            }
            if let Some(why) = &change.unrelated {
                let reason =
                    Error::conflict(UNRELATED_CHANGE, format!("Updating `{name}` would also {change}, because {why}"))
                        .hint("Deploy the environment by itself first, so that this change is made on purpose");
                hazards.push(Hazard { reason: reason.acceptable_as(format!("change:{id}")), lists: BTreeSet::new() });
            }
        }
        hazards
    }
}
