//! Waits out an outage. Close declines to end a change that only errors which pass have stopped. The state machine
//! then waits, and this function takes the change up again, as `resume` would.

use serde::Deserialize;
use stepback_action::{Action, Context, LedgerAccess, Spec};
use stepback_ledger::{Direction, Head, Phase};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::outage::Outage;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::OnFailure;

use crate::next::{Next, Stage};
use crate::open::Opened;

pub struct TryAgain;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    execution: String,
}

impl Action for TryAgain {
    const SPEC: Spec =
        Spec::new("TryAgain", "Takes the change up again after errors that pass").ledger(LedgerAccess::Write);
    type Input = Input;
    type Output = Opened;

    async fn run(cx: &Context, Input { change, execution }: Input) -> Result<Opened> {
        // A new epoch gives a transaction new names for the executions that it starts again.
        let renewed = Change { epoch: change.epoch + 1, ..change.clone() };
        let is_renewed = |head: &Head| head.epoch == renewed.epoch && head.owner == execution && head.is_active();
        let head = match cx.ledger.head(&change.id).await?.filter(|head| is_renewed(head)) {
            Some(head) => head,
            None => {
                let (mut head, now) = (cx.ledger.fence(&change).await?, cx.now());
                (head.epoch, head.owned_at) = (renewed.epoch, now);
                head.outage = Some(Outage { since: head.outage.map_or(now, |outage| outage.since), tried_at: now });
                if head.direction == Direction::Forward {
                    head.cause = None;
                }
                cx.ledger.save_head(&head).await?;
                head
            }
        };
        let next =
            if head.phase == Phase::Planning { Next::to(Stage::Resolve) } else { Next::proceed(cx, &head).await? };
        Ok(Opened::going_on(renewed, next))
    }
}

/// Fails with `NotReady` if the change should be tried again, instead of ending with this result.
pub(crate) fn check_may_end(change: &Change, head: &Head, report: &Report) -> Result<()> {
    let is_held = change.request.common.on_failure == OnFailure::Hold && head.direction == Direction::Forward;
    let is_unfinished = match report.outcome {
        Outcome::Stuck => !is_held,
        // Any other request can simply be sent again.
        Outcome::Refused => change.undoes.is_some() || change.serves_a_stack(),
        _ => false,
    };
    let passing = report.obstacles().into_iter().find(|cause| cause.error.passes());
    match passing.filter(|_| is_unfinished && head.may_wait_out_outage()) {
        Some(cause) => {
            Err(Error::not_ready(format!("AWS is failing at `{}`, so this will be tried again", cause.step)))
        }
        None => Ok(()),
    }
}
