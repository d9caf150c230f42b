//! Undoes a transaction's steps in reverse.

use stepback_core::Round;
use stepback_ledger::Header;
use stepback_lifecycle::reports::interruption;
use stepback_lifecycle::within::voucher;
use stepback_model::error::{Kind, Result};
use stepback_model::request::{Input, RunOptions, Within};

use super::children::{Purpose, Restart};
use super::fields::TransactionStep;
use super::keys::{run_key, undo_key};
use super::tracker::{ChildStatus, Tracker, cause_of};

impl Tracker<'_> {
    /// Starts or follows the undo of the last step that needs one. If that cannot finish, the rounds end there,
    /// because the step may still rely on the earlier ones.
    pub async fn backward(&mut self, steps: &[TransactionStep]) -> Result<Round> {
        for step in steps.iter().rev() {
            let status = self.status(step, &run_key(&step.name)).await?;
            self.mirror(step).await?;
            return Ok(match status {
                ChildStatus::Untried | ChildStatus::Failed(_) => continue,
                ChildStatus::Opening => self.call_off(step, interruption(&step.name).error).await?,
                ChildStatus::Running(child) => self.follow(step, &child),
                ChildStatus::Done(_) if self.journal.done(&undo_key(&step.name)).is_some() => continue,
                ChildStatus::Stuck(child) if !child.abandoned => match self.undo_stuck(step, &child) {
                    Restart::Started(round) => round,
                    Restart::NotDue => Round::finished(),
                    Restart::Failed(error) => self.note_undo_failure(step, error).await.map(|()| Round::finished())?,
                },
                ChildStatus::Done(child) | ChildStatus::Stuck(child) => match self.undo_step(step, &child).await? {
                    Some(round) => round,
                    None => continue,
                },
            });
        }
        Ok(Round::finished())
    }

    /// Starts or follows the undo of a child that has been closed. It gives `None` once that undo is done.
    async fn undo_step(&mut self, step: &TransactionStep, child: &Header) -> Result<Option<Round>> {
        let key = undo_key(&step.name);
        let failure = match self.status(step, &key).await? {
            ChildStatus::Done(_) => return self.finish_undo(step).await.map(|()| None),
            ChildStatus::Running(undo) => return Ok(Some(self.follow(step, &undo))),
            ChildStatus::Untried | ChildStatus::Opening => return self.start_undo(step, child).await.map(Some),
            ChildStatus::Stuck(undo) => match self.resume_stuck(step, &undo) {
                Restart::Started(round) => return Ok(Some(round)),
                Restart::NotDue => cause_of(step, &undo).error,
                Restart::Failed(error) => error,
            },
            // An outage kept the undo from opening until its voucher had been withdrawn, so another try can succeed.
            ChildStatus::Failed(cause) if cause.error.code == "NotAStep" => cause.error.into_kind(Kind::OutcomeUnknown),
            ChildStatus::Failed(cause) => cause.error,
        };
        self.edit(&key, |entry| entry.receipt.failure = Some(step.blame(failure))).await?;
        Ok(Some(Round::finished()))
    }

    async fn start_undo(&mut self, step: &TransactionStep, child: &Header) -> Result<Round> {
        let fresh = self.execution_name(step, Purpose::Undo);
        let pending = self.pending_id(&undo_key(&step.name)).unwrap_or_else(|| fresh.clone());
        // A pending undo that is in the ledger failed before the transaction was resumed, so its id is used up.
        let id = if self.cx.ledger.header(&pending).await?.is_some() { fresh } else { pending };
        let within = Within { transaction: self.header.id.clone(), is_last: false };
        let voucher = voucher(&Header::fingerprint_of_undo(&child.id), &within);
        let options = RunOptions { id: Some(id.clone()), within: Some(within), ..RunOptions::default() };
        // Only the losses that an undo accepts count here. The original request's were for going forward.
        let (change, mut accept) = (&self.input.change, self.header.accepted_for_undo.clone());
        if change.undoes.is_some() {
            accept.extend(change.request.common.accept.iter().cloned());
        }
        self.launch(step, &id, voucher, Input::Undo { undo: child.id.clone(), options, accept }).await
    }
}
