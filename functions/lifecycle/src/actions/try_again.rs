//! Takes a change up again during an outage, as `resume` would.
//!
//! Close does not end a change that has failed only on errors that pass. The state machine waits, and then calls this.

use serde::Deserialize;
use stepback_core::{Action, Context, LedgerAccess, Spec};
use stepback_ledger::{Direction, Header, Phase};
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::outage::Outage;

use crate::next::{Next, Opened};

pub struct TryAgain;

#[derive(Deserialize)]
pub struct TryAgainInput {
    change: Change,
    execution: String,
}

impl Action for TryAgain {
    const SPEC: Spec =
        Spec::new("TryAgain", "Takes the change up again after errors that pass").ledger(LedgerAccess::Write);
    type Input = TryAgainInput;
    type Output = Opened;

    async fn run(cx: &Context, TryAgainInput { change, execution }: TryAgainInput) -> Result<Opened> {
        // A new epoch gives a transaction new names for the executions that it starts again.
        let renewed = Change { epoch: change.epoch + 1, ..change.clone() };
        let is_renewed =
            |header: &Header| header.epoch == renewed.epoch && header.owner == execution && header.is_active();
        let header = match cx.ledger.header(&change.id).await?.filter(|header| is_renewed(header)) {
            Some(header) => header,
            None => {
                let (mut header, now) = (cx.ledger.fence(&change).await?, cx.now());
                (header.epoch, header.owned_at) = (renewed.epoch, now);
                header.outage = Some(Outage { since: header.outage.map_or(now, |outage| outage.since), tried_at: now });
                if header.direction == Direction::Forward {
                    header.cause = None;
                }
                cx.ledger.save_header(&header).await?;
                header
            }
        };
        let next = if header.phase == Phase::Planning {
            Next::planning(cx, &change)
        } else {
            Next::proceed(cx, &header).await?
        };
        Ok(Opened::going_on(renewed, next))
    }
}
