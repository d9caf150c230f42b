//! The steps that every write goes through: look, enter it in the journal, send it, enter the answer.

use stepback_model::effect::Effect;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::journal::{Entry, Receipt, Status};
use stepback_model::op::Operation;

use crate::action::Action;
use crate::attempt::{Attempt, JobInput, Progress};
use crate::context::Context;
use crate::spec::Spec;

/// What the journal keeps of a write.
#[derive(Clone, Debug, Default)]
pub struct Written {
    pub effects: Vec<Effect>,
    pub receipt: Receipt,
}

impl Written {
    pub fn of(effects: impl IntoIterator<Item = Effect>) -> Self {
        Self { effects: effects.into_iter().collect(), receipt: Receipt::default() }
    }

    /// What the journal keeps of a create.
    pub fn made(effect: Effect) -> Self {
        Self { receipt: Receipt { id: Some(effect.property.id.clone()), ..Receipt::default() }, effects: vec![effect] }
    }
}

/// What a function finds before it writes.
pub enum Look<Call> {
    /// The write is needed, and will have these effects.
    Due(Call, Written),
    /// The account reads as if a write with these effects had been made. The read may be stale.
    AlreadyApplied(Vec<Effect>),
    /// An earlier attempt did create it.
    Made(Written),
    /// There is certainly nothing to do.
    Needless,
    /// The account is neither as the plan expected nor as it should become.
    Drifted(String),
    /// The resource with this id, which the plan relies on, does not read back.
    Gone(String),
}

/// A function that makes one kind of write.
///
/// `look` only reads. `send` runs only after the journal says that it may have, so an undo can
/// always tell whether it has work, even if this process dies before the reply.
pub trait Write {
    const SPEC: Spec;
    /// Set for a create that AWS would carry out twice if it were sent twice.
    const NOT_IDEMPOTENT: bool = false;
    /// Its input, as the plan stores it.
    type Op: Operation;
    /// What `look` has found out for `send`.
    type Call;

    fn look(attempt: &Attempt<'_>, op: &Self::Op) -> impl Future<Output = Result<Look<Self::Call>>>;

    /// Makes the call, and completes `written` with what the reply tells.
    fn send(
        attempt: &Attempt<'_>,
        op: &Self::Op,
        call: Self::Call,
        written: &mut Written,
    ) -> impl Future<Output = Result<()>>;
}

impl<W: Write> Action for W {
    const SPEC: Spec = <W as Write>::SPEC;
    type Input = JobInput<W::Op>;
    type Output = Progress;

    async fn run(cx: &Context, input: Self::Input) -> Result<Progress> {
        Attempt::take(cx, input, write::<W>).await
    }
}

async fn write<W: Write>(mut attempt: Attempt<'_>, op: W::Op) -> Result<Progress> {
    if attempt.entry().is_some_and(|entry| entry.status == Status::Done) {
        return Ok(Progress::Done);
    }
    match W::look(&attempt, &op).await? {
        Look::Due(call, written) => send::<W>(&mut attempt, &op, call, written).await,
        Look::AlreadyApplied(effects) => accept_as_applied(&mut attempt, effects).await,
        Look::Made(written) => finish(&mut attempt, written).await,
        Look::Needless => Ok(Progress::Skipped),
        Look::Drifted(message) => Err(attempt.drift(&message)),
        Look::Gone(id) => Err(attempt.gone(&id)),
    }
}

async fn finish(attempt: &mut Attempt<'_>, Written { effects, receipt }: Written) -> Result<Progress> {
    let entry = Entry { status: Status::Done, at: attempt.cx.now(), effects, receipt, ..attempt.entry_to_edit() };
    attempt.enter(entry).await.map(|()| Progress::Done)
}

async fn accept_as_applied(attempt: &mut Attempt<'_>, effects: Vec<Effect>) -> Result<Progress> {
    // A stale read from before the step looks just like a finished undo, so wait until no read can be that old.
    if !attempt.is_settled_since(attempt.undone_entry().map_or(attempt.planned_at(), |entry| entry.at)) {
        return Err(Error::not_ready(format!(
            "Waiting for AWS to confirm that this is done already: {}",
            attempt.job.task.summary
        )));
    }
    if attempt.is_in_doubt() {
        let Entry { effects, receipt, .. } = attempt.entry_to_edit();
        finish(attempt, Written { effects, receipt }).await
    } else if attempt.job.undoes.is_some() {
        finish(attempt, Written::of(effects)).await
    } else {
        // Somebody else did it, so it is not ours to undo.
        Ok(Progress::Skipped)
    }
}

async fn send<W: Write>(
    attempt: &mut Attempt<'_>,
    op: &W::Op,
    call: W::Call,
    mut written: Written,
) -> Result<Progress> {
    let earlier = attempt.entry_to_edit();
    let earlier_may_still_show = earlier.status == Status::Unknown && !attempt.is_settled_since(earlier.at);
    if earlier_may_still_show && W::NOT_IDEMPOTENT {
        return Err(Error::not_ready("AWS never answered an earlier call. Looking for anything that it created"));
    }
    let sent = Entry {
        status: Status::Unknown,
        at: <W as Write>::SPEC.timeout.after(attempt.began),
        unanswered: earlier.unanswered + 1,
        effects: written.effects.clone(),
        receipt: written.receipt.clone(),
        ..earlier.clone()
    };
    attempt.enter(sent.clone()).await?;
    let error = match W::send(attempt, op, call, &mut written).await {
        Ok(()) => {
            let Written { effects, receipt } = written;
            let done = Entry { status: Status::Done, at: attempt.cx.now(), effects, receipt, ..earlier };
            return attempt.enter(done).await.map(|()| Progress::Done);
        }
        Err(error) => error,
    };
    let (entry, error) = match error.kind {
        Kind::OutcomeUnknown => (Entry { at: attempt.cx.now(), ..sent }, error),
        // The refusal may only mean that the earlier call did get through.
        _ if earlier_may_still_show => (earlier, error.into_kind(Kind::NotReady)),
        // The earlier call may have created a duplicate that appears late. Keep the entry, so the undo searches for it.
        _ if W::NOT_IDEMPOTENT && earlier.status == Status::Unknown => (earlier, error),
        // An undo's effects may be the only record of what an unanswered create has made, so they are kept.
        _ if earlier.undoes.is_some() => (Entry { status: Status::Void, effects: sent.effects, ..earlier }, error),
        _ => (Entry { status: Status::Void, ..earlier }, error),
    };
    // The cause is AWS's answer. If this entry fails, the journal merely stays in doubt.
    if let Err(unsaved) = attempt.enter(entry).await {
        tracing::warn!("the answer was not entered in the journal: {unsaved}");
    }
    Err(error)
}
