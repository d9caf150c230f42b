//! Checks that all of a change's writes, or all of its undos, read back together.

use serde::Deserialize;
use stepback_ledger::Direction;
use stepback_model::change::Change;
use stepback_model::effect::{Attribute, Resource, Slot, Witness};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::facts::Facts;
use stepback_model::time::{Seconds, Timestamp};

use crate::{Context, Progress};

/// For which EC2 may not know a new id.
const LONGEST_LAG: Seconds = Seconds::minutes(5);

#[derive(Deserialize)]
pub struct ChangeInput {
    pub change: Change,
}

/// `observe` reads what the slots hold.
pub async fn verify(
    cx: &Context,
    change: &Change,
    observe: impl AsyncFnOnce(&[&Slot]) -> Result<Facts>,
) -> Result<Progress> {
    let began = cx.now();
    let head = cx.ledger.fence(change).await?;
    let journal = cx.ledger.journal(change.subject()).await?;
    let is_forward = head.direction == Direction::Forward;
    if is_forward && journal.point_of_no_return().is_none() {
        head.check_may_go_on(began)?;
    }
    let undone = journal.undo_effects();
    let mut witnesses = journal.witnesses(Timestamp::MAX);
    witnesses.retain(|witness| {
        witness.slot.resource != Resource::Record
            && (is_forward || undone.iter().any(|effect| effect.slot == witness.slot))
    });
    let facts = observe(&witnesses.iter().map(|witness| &witness.slot).collect::<Vec<_>>()).await?;
    let is_missing = |witness: &&Witness| {
        witness.slot.attribute == Attribute::Existence
            && witness.value.is_some()
            && witness.slot.read(&facts) == Some(None)
    };
    let is_past_lag = journal.last_write().is_some_and(|write| began >= LONGEST_LAG.after(write));
    if let Some(witness) = witnesses.iter().find(is_missing).filter(|_| is_forward && is_past_lag) {
        return Err(Error::vanished(&witness.slot.id));
    }
    if let Some(witness) = witnesses.iter().find(|witness| witness.finds_stale(&facts, began)) {
        return Err(Error::not_ready(format!("The {} does not yet read as it was left", witness.slot)));
    }
    // After an undo, somebody else's later value is their business.
    match witnesses
        .iter()
        .find(|witness| is_forward && witness.slot.holds(witness.value.as_deref(), &facts) == Some(false))
    {
        Some(witness) => {
            let is_settled = journal.last_write().is_none_or(|write| began >= change.settle().after(write));
            let kind = if is_settled { Kind::Drifted } else { Kind::NotReady };
            Err(Error::new(kind, kind.to_string(), format!("The {} has been changed by somebody else", witness.slot)))
        }
        None => Ok(Progress::Done),
    }
}
