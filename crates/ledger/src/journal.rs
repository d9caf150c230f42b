//! Stores journals, one item for each entry, so that steps side by side do not collide.

use std::collections::BTreeMap;

use stepback_model::error::Result;
use stepback_model::ids::{ChangeId, StepKey};
use stepback_model::journal::{Entry, Journal};

use crate::Ledger;
use crate::item::Key;

/// A journal that can be written to. A write fails if its entry has changed since it was read.
pub struct OpenJournal {
    partition: String,
    journal: Journal,
    revisions: BTreeMap<StepKey, u64>,
}

impl std::ops::Deref for OpenJournal {
    type Target = Journal;

    fn deref(&self) -> &Journal {
        &self.journal
    }
}

impl Ledger {
    pub async fn journal(&self, id: &ChangeId) -> Result<OpenJournal> {
        let mut open =
            OpenJournal { partition: format!("journal#{id}"), journal: Journal::default(), revisions: BTreeMap::new() };
        for (key, entry) in self.query::<Entry>(&open.partition).await? {
            open.revisions.insert(key.as_str().into(), entry.revision);
            open.journal.0.insert(key.as_str().into(), entry.value);
        }
        Ok(open)
    }

    pub async fn enter(&self, open: &mut OpenJournal, key: &StepKey, entry: Entry) -> Result<()> {
        let revision = open.revisions.get(key).copied().unwrap_or(0);
        self.put(Key::new(&open.partition, key), &entry, Some(revision)).await?;
        open.revisions.insert(key.clone(), revision + 1);
        open.journal.0.insert(key.clone(), entry);
        Ok(())
    }
}
