//! Plans that wait for a person.

use serde::{Deserialize, Serialize};
use stepback_model::error::Result;
use stepback_model::ids::ChangeId;
use stepback_model::report::{Decision, Report};
use stepback_model::time::Timestamp;

use crate::item::{ItemWrite, Key, Stored};
use crate::{Header, Ledger};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    /// The plan, as `stepback plan` would give it.
    pub report: Report,
    pub deadline: Timestamp,
    /// It is of use only to those whom IAM allows to answer a task.
    pub task_token: Option<String>,
    /// Set by `approve` and `reject` where there is no Step Functions to tell.
    pub decision: Option<Decision>,
}

fn key(id: &ChangeId) -> Key {
    Key::document(id, "proposal")
}

impl Ledger {
    pub async fn proposal(&self, id: &ChangeId) -> Result<Option<Stored<Proposal>>> {
        self.get(key(id)).await
    }

    /// Saves it along with the header.
    pub async fn propose(&self, header: &Stored<Header>, proposal: &Proposal) -> Result<()> {
        self.commit(vec![ItemWrite::header(header), ItemWrite::overwrite(key(&header.id), proposal)]).await
    }

    pub async fn save_proposal(&self, id: &ChangeId, proposal: &Stored<Proposal>) -> Result<()> {
        self.put(key(id), &proposal.value, Some(proposal.revision)).await
    }
}
