//! Takes all of a change's locks at once, or none.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use stepback_aws::unless_code;
use stepback_core::{Action, Context, LedgerAccess, Spec};
use stepback_ledger::{MOST_LOCKS, NO_TABLE, Phase};
use stepback_model::change::Change;
use stepback_model::effect::RecentWrite;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::LockKey;

use crate::gate::stop_waiting;
use crate::reports::command;
use crate::within::parent_transaction;

pub struct Lock;

#[derive(Deserialize)]
pub struct LockInput {
    change: Change,
    keys: BTreeSet<LockKey>,
}

impl Action for Lock {
    const SPEC: Spec = Spec::new("Lock", "Takes all of the change's locks, or none").ledger(LedgerAccess::Write);
    type Input = LockInput;
    /// What the last holders wrote, so that Inspect can tell a stale read.
    type Output = Vec<RecentWrite>;

    async fn run(cx: &Context, LockInput { change, keys }: LockInput) -> Result<Vec<RecentWrite>> {
        let ledger = &cx.ledger;
        if keys.len() > MOST_LOCKS {
            return Err(too_many(keys.len()));
        }
        if change.plan_only() {
            let locks = unless_code(ledger.locks(&keys).await, NO_TABLE)?.unwrap_or_default();
            return ledger.recent_writes(&locks, cx.now()).await;
        }
        let mut header = ledger.fence(&change).await?;
        let transaction = match change.within() {
            Some(within) => Some(parent_transaction(cx, &header, within).await?),
            None => None,
        };
        // Before any lock is taken, since `stop` closes a waiting change from outside.
        if header.awaits_approval && change.approval.is_some() {
            stop_waiting(&mut header, &change);
            ledger.save_header(&header).await?;
            header = ledger.fence(&change).await?;
        }
        let count = transaction.as_ref().map_or(keys.len(), |transaction| keys.union(&transaction.locks).count());
        if count > MOST_LOCKS {
            return Err(too_many(count));
        }
        let owner = transaction.as_ref().map_or(&change.id, |transaction| &transaction.id).clone();
        let patience = cx.workflows.entry(&header.workflow)?.longest_wait_for_locks();
        let deadline = header
            .deadline
            .unwrap_or(patience.after(header.approval.as_ref().map_or(header.started_at, |approval| approval.at)));
        let locks = ledger.locks(&keys).await?;
        let others: BTreeMap<_, _> = locks
            .iter()
            .rev()
            .filter_map(|(key, lock)| Some((lock.holder.as_ref().filter(|holder| **holder != owner)?, key)))
            .collect();
        let Some((holder, key)) = others.first_key_value() else {
            header.check_may_go_on(cx.now())?;
            match transaction {
                Some(transaction) => ledger.hold_within(transaction, header, &locks).await?,
                None => ledger.hold(header, &locks).await?,
            }
            return ledger.recent_writes(&locks, cx.now()).await;
        };
        let may_go_on = header.check_may_go_on(cx.now());
        // Waiting while holding some would let two changes wait for each other.
        let holds_some = transaction.as_ref().is_some_and(|transaction| !transaction.locks.is_empty());
        if transaction.is_none() {
            ledger.hold(header, &BTreeMap::new()).await?;
        }
        for (holder, key) in &others {
            if ledger.header(holder).await?.is_some_and(|header| header.phase == Phase::Stuck) {
                let hint = format!(
                    "Resume, undo or abandon that change first: `{}`",
                    command(cx, "show", holder, &change.region)
                );
                return Err(Error::conflict(
                    "LockedByStuckChange",
                    format!("`{key}` is locked by change `{holder}`, which is stuck"),
                )
                .hint(hint));
            }
        }
        let message = format!("`{key}` is locked by change `{holder}`");
        // A janitor's deletion fails at once instead of waiting, since the resource is evidently in use.
        if cx.now() > deadline || holds_some || change.request.common.sweep.is_some() {
            let hint = format!("See how that change stands: `{}`", command(cx, "show", holder, &change.region));
            return Err(Error::conflict("LockTimeout", message).hint(hint));
        }
        may_go_on.and(Err(Error::new(Kind::Busy, "Locked", message)))
    }
}

fn too_many(count: usize) -> Error {
    Error::conflict("PlanTooLarge", format!("The request needs {count} locks; the limit is {MOST_LOCKS}"))
        .hint("Split the request")
}
