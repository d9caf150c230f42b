//! Locks. A lock is freed only when the change that holds it is closed. It never expires.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use stepback_model::effect::RecentWrite;
use stepback_model::error::Result;
use stepback_model::ids::{ChangeId, LockKey};
use stepback_model::time::Timestamp;

use crate::item::{ItemWrite, Key, Stored};
use crate::{Header, Ledger};

/// A change's locks are taken and freed in one transaction, which holds 100 items.
pub const MOST_LOCKS: usize = 90;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lock {
    pub holder: Option<ChangeId>,
    /// The journals of earlier holders, and until when reads may lag behind each.
    recent: Vec<(ChangeId, Timestamp)>,
}

type Locks = BTreeMap<LockKey, Stored<Lock>>;

fn item_key(key: &LockKey) -> Key {
    Key::new(format!("lock#{key}"), "lock")
}

fn with_holder(key: &LockKey, lock: &Stored<Lock>, holder: Option<&ChangeId>) -> ItemWrite {
    ItemWrite::at_revision(item_key(key), &Lock { holder: holder.cloned(), ..lock.value.clone() }, lock.revision)
}

/// The writes that give those of `wanted` that are free to `holder`.
fn takings(wanted: &Locks, holder: &ChangeId) -> impl Iterator<Item = ItemWrite> {
    wanted.iter().filter(|(_, lock)| lock.holder.is_none()).map(move |(key, lock)| with_holder(key, lock, Some(holder)))
}

impl Ledger {
    pub async fn locks(&self, keys: &BTreeSet<LockKey>) -> Result<Locks> {
        let locks = try_join_all(keys.iter().map(|key| self.get_or_default(item_key(key)))).await?;
        Ok(keys.iter().cloned().zip(locks).collect())
    }

    /// Makes `wanted` the change's only locks. The caller has seen that nobody else holds them.
    pub async fn hold(&self, mut header: Stored<Header>, wanted: &Locks) -> Result<()> {
        let surplus = header.locks.iter().filter(|key| !wanted.contains_key(key)).cloned().collect();
        let freed = self.locks(&surplus).await?;
        let mut writes: Vec<ItemWrite> = freed.iter().map(|(key, lock)| with_holder(key, lock, None)).collect();
        writes.extend(takings(wanted, &header.id));
        if writes.is_empty() {
            return Ok(());
        }
        header.locks = wanted.keys().cloned().collect();
        writes.push(ItemWrite::header(&header));
        self.commit(writes).await
    }

    /// Adds `wanted` to a transaction's locks, for one of its steps. The caller has seen that nobody else holds them.
    pub async fn hold_within(&self, mut whole: Stored<Header>, mut step: Stored<Header>, wanted: &Locks) -> Result<()> {
        let mut writes: Vec<ItemWrite> = takings(wanted, &whole.id).collect();
        step.locks = wanted.keys().cloned().collect();
        whole.locks.extend(wanted.keys().cloned());
        writes.extend([&whole, &step].map(ItemWrite::header));
        self.commit(writes).await
    }

    /// The writes that free a change's locks, and note its journal on them for the next holder.
    /// A transaction's step frees none, and only leaves that note.
    pub(crate) async fn releases(
        &self,
        header: &Header,
        unsettled_until: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<Vec<ItemWrite>> {
        let holder = header.within.as_ref().unwrap_or(&header.id);
        let locks =
            self.locks(&header.locks).await?.into_iter().filter(|(_, lock)| lock.holder.as_ref() == Some(holder));
        let release = |(key, mut lock): (LockKey, Stored<Lock>)| {
            lock.holder.clone_from(&header.within);
            lock.recent.retain(|(_, until)| *until > now);
            lock.recent.extend(unsettled_until.map(|until| (header.subject().clone(), until)));
            ItemWrite::replace(item_key(&key), &lock)
        };
        Ok(locks.map(release).collect())
    }

    /// What the last holders of these locks wrote so recently that a read may not show it yet.
    pub async fn recent_writes(&self, locks: &Locks, now: Timestamp) -> Result<Vec<RecentWrite>> {
        let holders = locks.values().flat_map(|lock| &lock.recent).filter(|(_, until)| *until > now);
        let mut journals = Vec::new();
        for (until, id) in holders.map(|(id, until)| (*until, id)).collect::<BTreeSet<_>>() {
            let journal = self.journal(id).await?;
            journals.push((journal.last_write(), journal.recent_writes(until)));
        }
        journals.sort_by_key(|(last_write, _)| *last_write);
        let mut merged: Vec<RecentWrite> = Vec::new();
        for mut recent in journals.into_iter().flat_map(|(_, recent_writes)| recent_writes) {
            if let Some(index) = merged.iter().position(|known| known.property == recent.property) {
                recent.earlier.extend(merged.remove(index).earlier);
            }
            merged.push(recent);
        }
        Ok(merged)
    }
}
