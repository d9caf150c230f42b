//! The ledger's record of who has asked for each entry. An entry leaves its list only with its last claim.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use stepback_ledger::{ItemWrite, Key, Ledger, Stored};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::plan::Plan;

use crate::lists::{Entries, ListEntry};
use crate::version::Version;

/// What the ledger knows of one stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claims {
    pub by_holder: BTreeMap<String, Entries>,
    /// The entries that were in their lists before anybody claimed them. No rollback removes these.
    pub inherited: Entries,
    /// The highest `Metadata.Version` that the stack's template has been seen to have.
    pub highest_version: Option<String>,
}

/// How one change alters a stack's [`Claims`]. A plan stores it as its `claims`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimsUpdate {
    /// The stack's ARN, so that a later stack with the same name starts without claims.
    pub stack: String,
    /// For each holder whose claim changes, its entries before and after.
    pub holders: BTreeMap<String, (Entries, Entries)>,
    /// The entries that the change claims, and that were in their lists already without a claim.
    pub inherited: Entries,
    /// The entries that the change itself adds to their lists.
    pub added: Entries,
    /// The template's version at the time.
    pub version: Option<String>,
}

impl ClaimsUpdate {
    pub fn of(plan: &Plan) -> Result<Option<Self>> {
        let update = plan.claims.as_ref().map(Self::deserialize).transpose();
        update.map_err(|error| Error::unreadable("The plan", error))
    }
}

fn key(stack_arn: &str) -> Key {
    Key::new("claims", stack_arn)
}

/// The write that saves a plan's claims, or takes them back if `change` is an undo. Absent if nothing would change.
pub async fn write_for(ledger: &Ledger, change: &Change, plan: &Plan) -> Result<Option<ItemWrite>> {
    let Some(update) = ClaimsUpdate::of(plan)? else { return Ok(None) };
    let stored = Claims::read(ledger, &update.stack).await?;
    let claims = if change.undoes.is_some() { stored.without(&update) } else { stored.with(&update) };
    Ok((claims != stored.value).then(|| ItemWrite::at_revision(key(&update.stack), &claims, stored.revision)))
}

impl Claims {
    /// Reads the claims on a stack. One that nobody has joined has none.
    pub async fn read(ledger: &Ledger, stack_arn: &str) -> Result<Stored<Self>> {
        ledger.get_or_default(key(stack_arn)).await
    }

    /// One of the holders that claim this entry.
    pub(crate) fn holder(&self, entry: &ListEntry) -> Option<&String> {
        self.by_holder.iter().find(|(_, entries)| entries.contains(entry)).map(|(holder, _)| holder)
    }

    /// The parameters in which anybody claims an entry.
    pub(crate) fn parameters(&self) -> BTreeSet<&String> {
        self.by_holder.values().flatten().map(|entry| &entry.parameter).collect()
    }

    /// The claims as they are after `update`.
    pub(crate) fn with(&self, update: &ClaimsUpdate) -> Self {
        let mut claims = self.setting(update.holders.iter().map(|(holder, (_, after))| (holder, after)));
        claims.inherited = &(&self.inherited - &update.added) | &update.inherited;
        if Version::of(update.version.as_deref()) > Version::of(self.highest_version.as_deref()) {
            claims.highest_version.clone_from(&update.version);
        }
        claims
    }

    /// The claims as they are once `update` has been undone. A holder whose claim has changed since then keeps it.
    pub(crate) fn without(&self, update: &ClaimsUpdate) -> Self {
        let is_unchanged =
            |holder: &String, after: &Entries| self.by_holder.get(holder).map_or(after.is_empty(), |now| now == after);
        let holders = update.holders.iter().filter(|(holder, (_, after))| is_unchanged(holder, after));
        self.setting(holders.map(|(holder, (before, _))| (holder, before)))
    }

    fn setting<'a>(&self, holders: impl Iterator<Item = (&'a String, &'a Entries)>) -> Self {
        let mut claims = self.clone();
        claims.by_holder.extend(holders.map(|(holder, entries)| (holder.clone(), entries.clone())));
        claims.by_holder.retain(|_, entries| !entries.is_empty());
        claims
    }
}
