//! Reverts that are still to come. They have a partition of their own, so that recovery need not read the history.

use stepback_model::error::Result;
use stepback_model::ids::ChangeId;
use stepback_model::report::Report;
use stepback_model::revert::{Revert, RevertStatus};
use stepback_model::time::Timestamp;

use crate::item::{ItemWrite, Key, Stored};
use crate::{Header, Ledger};

const REVERTS: &str = "reverts";

impl Header {
    /// When the change reverts, unless its revert has started or has been called off.
    pub fn reverts_at(&self) -> Option<Timestamp> {
        self.revert.as_ref().filter(|revert| revert.status == RevertStatus::Pending).map(|revert| revert.at)
    }

    /// Notes what the change `by` has made of this one's revert.
    pub fn settle_revert(&mut self, status: RevertStatus, by: &ChangeId) {
        self.revert = self.revert.take().map(|revert| Revert { status, by: Some(by.clone()), ..revert });
    }

    /// The change's stored result, without its notice of a revert that is no longer to come.
    pub fn without_stale_revert(&self, result: Report) -> Report {
        if result.reverts_at.is_some() && self.reverts_at().is_none() {
            return Report { reverts_at: None, next_command: None, ..result };
        }
        result
    }
}

impl ItemWrite {
    /// Saves a header whose revert may have changed, and lists the change only while that revert is pending.
    ///
    /// The header is saved only if it is as it was read. That gives a race between a keep and the revert one winner.
    pub fn header_with_revert(header: &Stored<Header>) -> Vec<Self> {
        let key = Key::new(REVERTS, &header.id);
        let listing = header.revert.as_ref().map(|_| match header.reverts_at() {
            Some(at) => Self::overwrite(key, &at),
            None => Self::Delete(key),
        });
        [Self::header(header)].into_iter().chain(listing).collect()
    }
}

impl Ledger {
    /// The changes whose revert is pending and is due by `time`, the earliest first.
    pub async fn reverts_due_by(&self, time: Timestamp) -> Result<Vec<Header>> {
        let mut headers = Vec::new();
        for (id, _) in self.query::<Timestamp>(REVERTS).await?.into_iter().filter(|(_, at)| at.value <= time) {
            let header = self.header(&id.as_str().into()).await?;
            headers.extend(header.map(|header| header.value).filter(|header| header.reverts_at().is_some()));
        }
        headers.sort_by_key(Header::reverts_at);
        Ok(headers)
    }

    /// The changes whose revert is pending, the earliest first.
    pub async fn pending_reverts(&self) -> Result<Vec<Header>> {
        self.reverts_due_by(Timestamp::MAX).await
    }
}
