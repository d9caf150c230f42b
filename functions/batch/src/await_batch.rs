//! Waits, by failing with `NotReady`, until Batch has carried a write out.

use stepback_action::{Action, Context, JobInput, LedgerAccess, Progress, Spec, Turn};
use stepback_model::batch::Status;
use stepback_model::batch_op;
use stepback_model::effect::{Effect, Resource};
use stepback_model::error::{Error, Result};
use stepback_model::facts::Facts;
use stepback_model::journal::{self, Entry};
use stepback_model::op::Op;

use crate::errors::{invalid, with_repair};
use crate::read;

pub struct AwaitBatch;
pub struct AdmitEnvironment;

impl Action for AwaitBatch {
    const SPEC: Spec = Spec::new("AwaitBatch", "Checks that one write reads back, and that Batch has finished with it")
        .needs(&[read::PERMISSIONS]);
    type Input = JobInput;
    type Output = Progress;

    async fn run(cx: &Context, input: JobInput) -> Result<Progress> {
        Turn::take(cx, input, await_batch).await
    }
}

async fn await_batch(turn: Turn<'_>) -> Result<Progress> {
    let Some(entry) = turn.journal.done(&turn.job.task.key) else { return Ok(Progress::Skipped) };
    let facts = read::facts(turn.cx).await?;
    // A resumed change passes its earlier steps again, and what they set may have been set anew since.
    entry
        .effects
        .iter()
        .filter(|effect| !turn.journal.has_superseded(entry, effect))
        .try_for_each(|effect| check(&turn, entry, effect, &facts))
        .map(|()| Progress::Done)
}

fn check(turn: &Turn<'_>, entry: &Entry, effect: &Effect, facts: &Facts) -> Result<()> {
    let (slot, all) = (&effect.slot, facts.batch.as_ref());
    let environment =
        all.and_then(|all| all.environment(&slot.id)).filter(|_| slot.resource == Resource::ComputeEnvironment);
    let Some(standing) = all.and_then(|all| all.standing(slot.resource, &slot.id)) else {
        // An undo that disables something has no more to do once it is gone.
        let may_be_gone = effect.deletes() || (turn.job.undoes.is_some() && turn.is_settled_since(entry.at));
        return if may_be_gone { Ok(()) } else { Err(turn.gone(&slot.id)) };
    };
    if effect.deletes() {
        let has_failed = standing.status == Status::Invalid && turn.is_settled_since(entry.at);
        let error = if has_failed {
            invalid(&slot.id, standing)
        } else {
            Error::not_ready(format!("`{}` is still {}", slot.id, standing.status))
        };
        return Err(environment.map_or(error.clone(), |environment| with_repair(environment)(error)));
    }
    read::check_settled(&slot.id, standing)?;
    let may_be_invalid = matches!(&turn.job.task.op, Op::SwitchEnvironment(op) if op.may_be_invalid)
        || matches!(turn.job.task.op, Op::SwitchQueue(_) | Op::ExpireEnvironment(_));
    if slot.holds(effect.after.as_deref(), facts) != Some(true) {
        Err(turn.drift(&format!("The {slot} is not as it was set")))
    } else if standing.status == Status::Invalid && !may_be_invalid {
        Err(invalid(&slot.id, standing))
    } else {
        Ok(())
    }
}

impl Action for AdmitEnvironment {
    const SPEC: Spec =
        Spec::new("AdmitEnvironment", "Checks the new environment, and notes that it may get jobs from now on")
            .needs(&[read::PERMISSIONS])
            .ledger(LedgerAccess::Write);
    type Input = JobInput;
    type Output = Progress;

    async fn run(cx: &Context, input: JobInput) -> Result<Progress> {
        Turn::take(cx, input, admit).await
    }
}

async fn admit(mut turn: Turn<'_>) -> Result<Progress> {
    if turn.entry().is_some() {
        return Ok(Progress::Done);
    }
    let batch_op::AdmitEnvironment { environment: name } = turn.op()?;
    let environment = read::environment(turn.cx, &name).await?.ok_or_else(|| turn.gone(name.as_str()))?;
    read::check_settled(&name, &environment.standing)?;
    if environment.standing.status == Status::Invalid {
        return Err(invalid(&name, &environment.standing));
    } else if !environment.serves() {
        return Err(turn.drift(&format!("`{name}` is disabled")));
    }
    turn.enter(Entry { status: journal::Status::Done, ..turn.entry_to_edit() }).await.map(|()| Progress::Done)
}
