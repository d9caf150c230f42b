//! Checks that all of a change's writes, or all of its undos, read back together.

use serde::Deserialize;
use stepback_action::{Action, Context, Progress, Spec};
use stepback_ledger::Direction;
use stepback_model::change::Change;
use stepback_model::effect::Resource;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::time::Timestamp;

use crate::read::slots;

pub struct Verify;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
}

impl Action for Verify {
    const SPEC: Spec = Spec::new("Verify", "Checks that everything written reads back").needs(&[slots::PERMISSIONS]);
    type Input = Input;
    type Output = Progress;

    async fn run(cx: &Context, Input { change }: Input) -> Result<Progress> {
        let began = cx.now();
        let head = cx.ledger.fence(&change).await?;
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
        let facts = slots::observe(cx, &witnesses.iter().map(|witness| &witness.slot).collect::<Vec<_>>()).await?;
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
                Err(Error::new(
                    kind,
                    kind.to_string(),
                    format!("The {} has been changed by somebody else", witness.slot),
                ))
            }
            None => Ok(Progress::Done),
        }
    }
}
