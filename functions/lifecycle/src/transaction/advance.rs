//! One round of a transaction: sees how its current step stands, and starts what comes next.

use std::collections::BTreeSet;

use stepback_action::{Action, Child, Context, LedgerAccess, Round, RoundInput, Spec};
use stepback_ledger::{Direction, Head, Phase, Stored};
use stepback_model::error::{Cause, Error, Kind, Result};
use stepback_model::ids::{ChangeId, StepKey};
use stepback_model::op::Op;
use stepback_model::request::{Input, OnFailure, Placeholder, Request, RunOptions, TransactionStep, Within};
use stepback_model::time::{Seconds, Timestamp};

use super::steps::{Standing, Steps, cause, cause_of, run_key, undo_key};
use super::transaction_of;
use crate::gate::needs_approval;
use crate::reports::interruption;

/// A step that takes days is looked at often enough, within the limit on history.
const SLOW_AFTER: Seconds = Seconds::minutes(120);
const SLOWEST_PAUSE: u32 = 3600;

pub struct AdvanceTransaction;

impl Action for AdvanceTransaction {
    const SPEC: Spec = Spec::new("AdvanceTransaction", "Follows the current step, and names what to start next")
        .ledger(LedgerAccess::Write)
        .slow();
    type Input = RoundInput;
    type Output = Round;

    async fn run(cx: &Context, input: RoundInput) -> Result<Round> {
        let (change, all) = (&input.change, &transaction_of(&input.change)?.steps);
        let mut steps = Steps {
            cx,
            input: &input,
            head: cx.ledger.fence(change).await?,
            journal: cx.ledger.journal(change.subject()).await?,
        };
        if steps.head.phase == Phase::Planning {
            steps.head.cause.get_or_insert(interruption("Open"));
            return cx.ledger.save_head(&steps.head).await.map(|()| Round::through());
        }
        if steps.head.direction == Direction::Forward {
            let cause = match steps.forward(all).await? {
                Ok(round) => return Ok(round),
                Err(cause) => cause,
            };
            if !steps.turn(cause).await? {
                return Ok(Round::through());
            }
        }
        steps.backward(all).await
    }
}

impl Steps<'_> {
    fn wait(&self, start: Option<Child>, since: Timestamp, note: String) -> Round {
        let quiet = Seconds::between(since, self.cx.now());
        let round = Round::going_on(start.into_iter().collect(), quiet.0, note);
        Round { wait: if quiet > SLOW_AFTER { (quiet.0 / 60).min(SLOWEST_PAUSE) } else { round.wait.min(30) }, ..round }
    }

    fn following(&self, step: &TransactionStep, child: &Head) -> Round {
        self.wait(None, child.owned_at, format!("Step `{}` is {}, as change `{}`", step.name, child.status(), child.id))
    }

    /// Why it should go no further, apart from its steps.
    fn objection(&self, step: &TransactionStep) -> Option<Cause> {
        let stopped =
            self.head.check_may_go_on(self.cx.now()).err().map(|error| Cause { step: step.name.clone(), error });
        stopped
            .or_else(|| self.input.is_recovery.then(|| interruption(&step.name)))
            .filter(|_| self.journal.point_of_no_return().is_none())
    }

    /// Whoever stops a change on purpose wants it rolled back.
    fn is_held(&self) -> bool {
        self.input.change.request.common.on_failure == OnFailure::Hold && !self.head.stop
    }

    /// Saves the cause. True if the transaction now goes back.
    async fn turn(&mut self, cause: Cause) -> Result<bool> {
        self.head.cause.get_or_insert(cause);
        let has_written = !self.journal.forward_effects().is_empty();
        let goes_back = !(self.is_held() && has_written) && self.journal.point_of_no_return().is_none();
        if goes_back {
            (self.head.direction, self.head.outage) = (Direction::Backward, None);
        }
        self.cx.ledger.save_head(&self.head).await.map(|()| goes_back)
    }

    /// The next round, or why it has failed.
    async fn forward(&mut self, all: &[TransactionStep]) -> Result<Result<Round, Cause>> {
        for (index, step) in all.iter().enumerate() {
            let (key, is_last) = (run_key(step), index + 1 == all.len());
            let standing = self.standing(step, &key).await?;
            self.mirror(step).await?;
            let objection = self.objection(step);
            return Ok(match (standing, objection) {
                (Standing::Done(_), Some(objection)) if is_last => Err(objection),
                (Standing::Done(_), _) => continue,
                (Standing::Running(mut child), objection) => {
                    if objection.is_some() && !self.is_held() && !child.stop {
                        child.stop = true;
                        self.cx.ledger.save_head(&child).await?;
                    }
                    Ok(self.following(step, &child))
                }
                // The step may open just now, so the next round looks once more.
                (Standing::Opening, Some(objection)) => {
                    self.disown(&key, objection.error).await?;
                    Ok(self.wait(None, self.cx.now(), format!("Step `{}` is called off", step.name)))
                }
                (Standing::Untried, Some(objection)) => Err(objection),
                (Standing::Untried | Standing::Opening, None) => self.run_step(step, is_last).await?,
                (Standing::Stuck(child), _) if child.direction == Direction::Backward => Err(cause_of(step, &child)),
                (Standing::Stuck(child), _) => {
                    self.nudge(step, &child, "resume", Input::Resume { resume: child.id.clone() }).map_err(|unopened| {
                        unopened.map_or_else(|| cause_of(step, &child), |why| cause(step, "Open", why))
                    })
                }
                // A step that was stopped, or called off, only passes the reason on.
                (Standing::Failed(own), Some(objection)) if ["Stopped", "NotAStep"].contains(&&*own.error.code) => {
                    Err(objection)
                }
                (Standing::Failed(own), _) => Err(own),
            });
        }
        Ok(Ok(Round::through()))
    }

    /// Takes a stuck change up again, once for each time that the transaction is. If it should be taken up and
    /// cannot be, the error says why.
    fn nudge(&self, step: &TransactionStep, child: &Head, verb: &str, input: Input) -> Result<Round, Option<Error>> {
        let start = self.child(step, &self.name(step, verb), &input);
        let is_due = child.ended_at.is_some_and(|time| self.is_before_resumption(time))
            || (verb == "undo" && child.direction == Direction::Forward);
        let since = self.head.owned_at.max(child.ended_at.unwrap_or_default());
        if !is_due || child.abandoned {
            return Err(None);
        }
        match self.failure_to_open(&start, since) {
            Some(error) => Err(Some(error)),
            None => Ok(self.wait(Some(start), since, format!("Step `{}` is taken up again", step.name))),
        }
    }

    /// Why it is no use to wait any longer for this execution. Mere silence may be an outage, which passes.
    fn failure_to_open(&self, execution: &Child, since: Timestamp) -> Option<Error> {
        let message = format!("The execution `{}` never opened its change", execution.name);
        let silence = self.has_had_time_to_open(since).then(|| Error::new(Kind::OutcomeUnknown, "NotOpened", message));
        self.input.start_failure(execution).or(silence)
    }

    async fn request_of(&self, step: &TransactionStep, id: &ChangeId, is_last: bool) -> Result<Result<Request, Error>> {
        let whole = &self.input.change.request;
        let resolve = |placeholder: &Placeholder| {
            let outputs = self
                .journal
                .done(&StepKey::of(stepback_model::plan::State::RunStep, Some(&placeholder.step)))
                .and_then(|entry| entry.receipt.outputs.as_ref());
            outputs
                .and_then(|outputs| placeholder.find(outputs))
                .cloned()
                .ok_or_else(|| format!("Step `{}` has no output `{placeholder}`", placeholder.step))
        };
        let mut request = match step.request(whole, resolve) {
            Ok(request) => request,
            Err(problems) => {
                return Ok(Err(problems
                    .into_iter()
                    .next()
                    .unwrap_or_else(|| Error::new(Kind::Failed, "InvalidRequest", "It is invalid"))));
            }
        };
        if is_last && whole.common.rollback_alarms.is_some() {
            request.common.rollback_alarms.clone_from(&whole.common.rollback_alarms);
        }
        // What somebody has reviewed is what runs, and so is what passed without approval because it was nothing.
        let is_reviewed = whole.common.options.expect_plan.is_some()
            || self.head.approval.is_some()
            || needs_approval(self.cx, &self.input.change);
        let planned =
            self.cx.ledger.plan(&self.head.id).await?.steps.into_iter().find(|own| *own.key() == run_key(step));
        let digest = planned.and_then(|own| if let Op::RunStep(op) = own.task.op { op.plan_digest } else { None });
        let within = Some(Within { transaction: self.head.id.clone(), is_last });
        request.common.options =
            RunOptions { id: Some(id.clone()), plan_only: false, expect_plan: digest.filter(|_| is_reviewed), within };
        Ok(Ok(request))
    }

    async fn run_step(&mut self, step: &TransactionStep, is_last: bool) -> Result<Result<Round, Cause>> {
        let key = run_key(step);
        let id = self.opening(&key).unwrap_or_else(|| self.name(step, ""));
        match self.request_of(step, &id, is_last).await? {
            Ok(request) => {
                let (fingerprint, within) =
                    (request.fingerprint(), Within { transaction: self.head.id.clone(), is_last });
                self.launch(step, (&key, None), &id, (&fingerprint, &within), request.into()).await.map(Ok)
            }
            Err(error) => Ok(Err(cause(step, "Plan", error))),
        }
    }

    /// The id of a change that has been entered, and has not shown yet.
    fn opening(&self, key: &StepKey) -> Option<ChangeId> {
        self.started(key).filter(|_| self.journal.touched(key).is_some() && self.journal.done(key).is_none())
    }

    /// Starts the change, again and again until it shows or plainly never will.
    async fn launch(
        &mut self,
        step: &TransactionStep,
        (key, undoes): (&StepKey, Option<StepKey>),
        id: &ChangeId,
        (fingerprint, within): (&str, &Within),
        input: Input,
    ) -> Result<Round> {
        if self.opening(key).as_ref() != Some(id) {
            self.vouch(key, undoes, id, fingerprint, within).await?;
        }
        let (child, since) =
            (self.child(step, id, &input), self.journal.get(key).map_or(self.cx.now(), |entry| entry.at));
        let note = format!("Step `{}` begins, as change `{id}`", step.name);
        match self.failure_to_open(&child, since.max(self.head.owned_at)) {
            Some(error) => self.disown(key, error).await.map(|()| self.wait(None, self.cx.now(), note)),
            None => Ok(self.wait(Some(child), since, note)),
        }
    }

    /// Each undo may rest on those after it, so the first that cannot finish ends the round trip.
    async fn backward(&mut self, all: &[TransactionStep]) -> Result<Round> {
        for step in all.iter().rev() {
            let standing = self.standing(step, &run_key(step)).await?;
            self.mirror(step).await?;
            return Ok(match standing {
                Standing::Untried | Standing::Failed(_) => continue,
                Standing::Opening => {
                    self.disown(&run_key(step), interruption(&step.name).error).await?;
                    self.wait(None, self.cx.now(), format!("Step `{}` is called off", step.name))
                }
                Standing::Running(child) => self.following(step, &child),
                Standing::Done(_) if self.journal.done(&undo_key(step)).is_some() => continue,
                Standing::Stuck(child) if !child.abandoned => {
                    let undo =
                        Input::Undo { undo: child.id.clone(), options: RunOptions::default(), accept: BTreeSet::new() };
                    match self.nudge(step, &child, "undo", undo) {
                        Ok(round) => round,
                        Err(Some(unopened)) => {
                            self.note_undo_failure(step, unopened).await.map(|()| Round::through())?
                        }
                        Err(None) => Round::through(),
                    }
                }
                Standing::Done(child) | Standing::Stuck(child) => match self.undo_step(step, &child).await? {
                    Some(round) => round,
                    None => continue,
                },
            });
        }
        Ok(Round::through())
    }

    /// Absent once the step has been undone.
    async fn undo_step(&mut self, step: &TransactionStep, child: &Stored<Head>) -> Result<Option<Round>> {
        let key = undo_key(step);
        let failure = match self.standing(step, &key).await? {
            Standing::Done(_) => return self.finish_undo(&key, &run_key(step), Vec::new(), None).await.map(|()| None),
            Standing::Running(undo) => return Ok(Some(self.following(step, &undo))),
            Standing::Untried | Standing::Opening => {
                let (id, within) = (
                    self.opening(&key).unwrap_or_else(|| self.name(step, "undo")),
                    Within { transaction: self.head.id.clone(), is_last: false },
                );
                let id = if self.cx.ledger.head(&id).await?.is_some() { self.name(step, "undo") } else { id };
                let options =
                    RunOptions { id: Some(id.clone()), within: Some(within.clone()), ..RunOptions::default() };
                // What the transaction's own request accepted was for going forward.
                let accept = match &self.input.change.undoes {
                    Some(_) => &self.input.change.request.common.accept,
                    None => &BTreeSet::new(),
                };
                let accept = accept.union(&self.head.accepted_for_undo).cloned().collect();
                let input = Input::Undo { undo: child.id.clone(), options, accept };
                return self
                    .launch(
                        step,
                        (&key, Some(run_key(step))),
                        &id,
                        (&Head::fingerprint_of_undo(&child.id), &within),
                        input,
                    )
                    .await
                    .map(Some);
            }
            Standing::Stuck(undo) => match self.nudge(step, &undo, "resume", Input::Resume { resume: undo.id.clone() })
            {
                Ok(round) => return Ok(Some(round)),
                Err(unopened) => unopened.unwrap_or_else(|| cause_of(step, &undo).error),
            },
            // An outage kept it from opening until it had been called off, so another try can succeed.
            Standing::Failed(cause) if cause.error.code == "NotAStep" => cause.error.into_kind(Kind::OutcomeUnknown),
            Standing::Failed(cause) => cause.error,
        };
        self.edit(&key, |entry| entry.receipt.failure = Some(step.blame(failure)))
            .await
            .map(|()| Some(Round::through()))
    }
}
