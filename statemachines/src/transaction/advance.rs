//! One round of a transaction. It looks at the current step, and names the execution to start next.

use stepback_core::{Action, Context, LedgerAccess, Round, RoundInput, Spec};
use stepback_ledger::{Direction, Phase};
use stepback_lifecycle::reports::interruption;
use stepback_model::error::Result;

use super::fields::Transaction;
use super::tracker::Tracker;

pub struct AdvanceTransaction;

impl Action for AdvanceTransaction {
    const SPEC: Spec = Spec::new("AdvanceTransaction", "Follows the current step, and names what to start next")
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = RoundInput;
    type Output = Round;

    async fn run(cx: &Context, input: RoundInput) -> Result<Round> {
        let Transaction { steps } = input.change.request.own_fields()?;
        let header = cx.ledger.fence(&input.change).await?;
        let journal = cx.ledger.journal(input.change.subject()).await?;
        let mut tracker = Tracker { cx, input: &input, header, journal };
        if tracker.header.phase == Phase::Planning {
            // Recovery has taken over before a plan was saved, so no step has started.
            tracker.header.cause.get_or_insert(interruption("Open"));
            return cx.ledger.save_header(&tracker.header).await.map(|()| Round::finished());
        }
        if tracker.header.direction == Direction::Forward {
            match tracker.forward(&steps).await? {
                Ok(round) => return Ok(round),
                Err(cause) => tracker.record_failure(cause).await?,
            }
        }
        match tracker.header.direction {
            Direction::Forward => Ok(Round::finished()),
            Direction::Backward => tracker.backward(&steps).await,
        }
    }
}
