//! How each step stands, and the entries in the transaction's journal that mirror it.

use serde_json::json;
use stepback_action::{Child, Context, RoundInput};
use stepback_ledger::{Direction, Head, OpenJournal, Phase, Stored};
use stepback_model::effect::Effect;
use stepback_model::error::{Cause, Error, Kind, Result};
use stepback_model::ids::{ChangeId, StepKey};
use stepback_model::journal::{Entry, Receipt, Status};
use stepback_model::plan::State;
use stepback_model::report::Outcome;
use stepback_model::request::{Input, TransactionStep, Within};
use stepback_model::time::{Seconds, Timestamp};

use super::voucher;

/// An execution that has not shown in the ledger by then never will.
const LONGEST_OPENING: Seconds = Seconds::minutes(3);
/// The entry for what has been undone of a step. The undo's own entry says only whether it has finished.
const SO_FAR: &str = "Undone";

/// How one change stands that the transaction has started, or may start.
pub enum Standing {
    /// It has not been tried, or only before the transaction was last resumed.
    Untried,
    Opening,
    Running(Stored<Head>),
    Done(Stored<Head>),
    Stuck(Stored<Head>),
    /// It has left nothing behind.
    Failed(Cause),
}

pub struct Steps<'a> {
    pub cx: &'a Context,
    pub input: &'a RoundInput,
    pub head: Stored<Head>,
    pub journal: OpenJournal,
}

pub fn run_key(step: &TransactionStep) -> StepKey {
    StepKey::of(State::RunStep, Some(&step.name))
}

pub fn undo_key(step: &TransactionStep) -> StepKey {
    StepKey::of(State::UndoRunStep, Some(&step.name))
}

pub fn cause(step: &TransactionStep, state: &str, error: Error) -> Cause {
    Cause { step: format!("{}/{state}", step.name), error }
}

pub fn cause_of(step: &TransactionStep, head: &Head) -> Cause {
    let unexplained = || {
        cause(
            step,
            "Close",
            Error::new(Kind::Failed, "Failed", format!("Change `{}` ended `{}`", head.id, head.status())),
        )
    };
    head.cause.clone().map_or_else(unexplained, |own| cause(step, &own.step, own.error))
}

impl Steps<'_> {
    /// Whether this happened before somebody resumed the transaction, and so deserves another try.
    pub fn is_before_resumption(&self, time: Timestamp) -> bool {
        !self.input.is_recovery && time <= self.head.owned_at
    }

    pub fn has_had_time_to_open(&self, since: Timestamp) -> bool {
        self.cx.now() > LONGEST_OPENING.after(since)
    }

    /// The same within one epoch, and different in the next. No step has a dot in its name.
    pub fn name(&self, step: &TransactionStep, verb: &str) -> ChangeId {
        let which = match (verb, self.head.epoch) {
            ("", 1) => step.name.clone(),
            ("", epoch) => format!("{}.{epoch}", step.name),
            (verb, epoch) => format!("{verb}.{}.{epoch}", step.name),
        };
        self.head.id.child(self.head.started_at, which)
    }

    pub fn child(&self, step: &TransactionStep, name: &ChangeId, input: &Input) -> Child {
        Child::new(&self.input.place(self.cx), step.workflow, name.as_str(), &json!(input))
    }

    /// The id of the change that this entry stands for.
    pub fn started(&self, key: &StepKey) -> Option<ChangeId> {
        self.journal.get(key)?.receipt.id.as_deref().map(Into::into)
    }

    pub async fn edit(&mut self, key: &StepKey, edit: impl FnOnce(&mut Entry)) -> Result<()> {
        let mut entry =
            self.journal.get(key).cloned().unwrap_or_else(|| Entry::blank(self.journal.next_sequence(), self.cx.now()));
        edit(&mut entry);
        if self.journal.get(key) == Some(&entry) {
            Ok(())
        } else {
            self.cx.ledger.enter(&mut self.journal, key, entry).await
        }
    }

    /// Entered before the execution is started, as any write is.
    pub async fn vouch(
        &mut self,
        key: &StepKey,
        undoes: Option<StepKey>,
        id: &ChangeId,
        fingerprint: &str,
        within: &Within,
    ) -> Result<()> {
        // What was undone of an earlier try says nothing of this one.
        for stale in [State::UndoRunStep.into(), SO_FAR].map(|state: &str| StepKey::of(state, key.item())) {
            if undoes.is_none() && self.journal.get(&stale).is_some() {
                self.edit(&stale, |entry| *entry = Entry::blank(entry.sequence, entry.at)).await?;
            }
        }
        let (at, receipt) = (
            self.cx.now(),
            Receipt { id: Some(id.to_string()), voucher: Some(voucher(fingerprint, within)), ..Receipt::default() },
        );
        self.edit(key, |entry| {
            *entry = Entry { status: Status::Unknown, undoes, receipt, ..Entry::blank(entry.sequence, at) }
        })
        .await
    }

    /// From now on its change, should it still open, is refused its locks.
    pub async fn disown(&mut self, key: &StepKey, why: Error) -> Result<()> {
        let at = self.cx.now();
        self.edit(key, |entry| (entry.status, entry.at, entry.receipt.failure) = (Status::Void, at, Some(why))).await
    }

    pub async fn standing(&mut self, step: &TransactionStep, key: &StepKey) -> Result<Standing> {
        let Some(entry) = self.journal.get(key).cloned() else { return Ok(Standing::Untried) };
        let head = match self.started(key) {
            Some(id) => self.cx.ledger.head(&id).await?,
            None => None,
        };
        let (failure, at) = match head {
            None if entry.status == Status::Unknown => return Ok(Standing::Opening),
            None => (
                cause(
                    step,
                    "Open",
                    entry.receipt.failure.unwrap_or_else(|| Error::new(Kind::Failed, "NotOpened", "It never began")),
                ),
                entry.at,
            ),
            Some(head) if head.is_active() => return Ok(Standing::Running(head)),
            Some(head) if head.phase == Phase::Stuck || head.abandoned && head.undone_by.is_none() => {
                return Ok(Standing::Stuck(head));
            }
            Some(head) if head.abandoned || matches!(head.outcome, Some(Outcome::Done | Outcome::Unchanged)) => {
                return Ok(Standing::Done(head));
            }
            Some(head) => (cause_of(step, &head), head.ended_at.unwrap_or(entry.at)),
        };
        Ok(if self.is_before_resumption(at) { Standing::Untried } else { Standing::Failed(failure) })
    }

    /// Copies what the step's change has done, so that the transaction's result is made like any other.
    pub async fn mirror(&mut self, step: &TransactionStep) -> Result<()> {
        let (key, ledger) = (run_key(step), &self.cx.ledger);
        let Some(id) = self.started(&key) else { return Ok(()) };
        let Some(head) = ledger.head(&id).await? else { return Ok(()) };
        let own = ledger.journal(&id).await?;
        let has_ended = !head.is_active();
        let result = if has_ended { Some(ledger.result(&id).await?) } else { None };
        let (done, undone) = (own.forward_effects(), own.undo_effects());

        let is_taken_back = has_ended
            && (head.undone_by.is_some() || head.outcome == Some(Outcome::RolledBack) || head.planned_at.is_none());
        let status = match head.outcome.filter(|_| has_ended) {
            None => Status::Unknown,
            Some(Outcome::Refused) => Status::Void,
            Some(_) => Status::Done,
        };
        let undo_error =
            result.iter().flat_map(|result| &result.undo_errors).next().map(|cause| step.blame(cause.error.clone()));
        let warnings: Vec<String> = result
            .iter()
            .flat_map(|result| &result.warnings)
            .map(|warning| format!("Step `{}`: {warning}", step.name))
            .collect();
        self.edit(&key, |entry| {
            (entry.status, entry.effects, entry.irreversible) = (status, done, own.point_of_no_return().is_some());
            (entry.receipt.outputs, entry.receipt.warnings) = (result.map(|result| result.outputs), warnings);
            entry.receipt.failure = head.cause.clone().map(|cause| cause.error);
        })
        .await?;
        let so_far = StepKey::of(SO_FAR, Some(&step.name));
        if !undone.is_empty() || undo_error.is_some() || self.journal.get(&so_far).is_some() {
            let failure = undo_error.filter(|_| head.phase == Phase::Stuck && head.direction == Direction::Backward);
            self.finish_undo(&so_far, &so_far, undone, failure).await?;
        }
        if is_taken_back && status == Status::Done {
            self.finish_undo(&undo_key(step), &key, Vec::new(), None).await?;
        }
        Ok(())
    }

    /// The next `mirror` of the step replaces it.
    pub async fn note_undo_failure(&mut self, step: &TransactionStep, error: Error) -> Result<()> {
        let key = StepKey::of(SO_FAR, Some(&step.name));
        let effects = self.journal.get(&key).map(|entry| entry.effects.clone()).unwrap_or_default();
        self.finish_undo(&key, &key, effects, Some(step.blame(error))).await
    }

    pub async fn finish_undo(
        &mut self,
        key: &StepKey,
        of: &StepKey,
        effects: Vec<Effect>,
        failure: Option<Error>,
    ) -> Result<()> {
        self.edit(key, |entry| {
            (entry.status, entry.undoes, entry.effects, entry.receipt.failure) =
                (Status::Done, Some(of.clone()), effects, failure)
        })
        .await
    }
}
