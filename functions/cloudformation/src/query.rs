//! What a workflow wants of a shared stack.

use stepback_model::ids::ChangeId;

use crate::fields::{Claim, StackName};
use crate::lists::Entries;

/// One workload's business with one stack.
#[derive(Clone, Debug)]
pub struct Query {
    pub stack: StackName,
    pub workload: String,
    pub intent: Intent,
    /// The outputs of the stack that are to be read.
    pub outputs: Vec<String>,
    /// Absent if the request is a person's, and not made on behalf of a holder.
    pub claim: Option<Claim>,
}

/// What is to become of the workload's entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Intent {
    /// It is to have these entries, and gives up any others that it has claimed.
    Join(Entries),
    /// It gives up all its entries.
    Leave,
}

impl Query {
    /// The custom resource's request that this one was made for, if any.
    pub fn resource_request(&self) -> Option<&ChangeId> {
        self.claim.as_ref()?.request.as_ref()
    }

    /// The entries that the workload is to have.
    pub(crate) fn wanted(&self) -> Entries {
        match &self.intent {
            Intent::Join(entries) => entries.clone(),
            Intent::Leave => Entries::new(),
        }
    }

    pub(crate) fn is_rollback(&self) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.rollback)
    }

    /// A custom resource's Delete or rollback must not fail. So where removing an entry would do harm, the entry
    /// stays in its list. Any other request is refused.
    pub(crate) fn keeps_entries_on_loss(&self) -> bool {
        self.resource_request().is_some() && (self.is_rollback() || self.intent == Intent::Leave)
    }
}
