//! Calls the target of a step or of its undo, and follows the call to its end.

use serde::{Deserialize, Serialize};
use stepback_core::{Action, ArnList, Attempt, Condition, Context, Followed, JobInput, Progress, Scope, Spec};
use stepback_model::effect::{Effect, Property};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::journal::{Entry, Status};
use stepback_model::op::Operation;
use stepback_model::time::Seconds;

use crate::callable::CALLABLE_TARGETS;
use crate::event::{Event, Input};
use crate::record::{Record, look_again, reply_of, until_quiet};
use crate::target::Target;
use crate::targets::{self, Description, EXECUTIONS, READ_TARGETS, Run};

/// A call is sent only this soon after the change's epoch was checked. Recovery waits longer before it reads the
/// journal, and so sees the entry of every call that can still be sent.
const SENDING_TIME: Seconds = Seconds(30);
/// Allows for a call's way to AWS, and for a function's cold start.
const STARTING_TIME: Seconds = Seconds(30);
/// Is kept back from this function's own time-out, so that it can still enter what has happened.
const CLOSING_TIME: Seconds = Seconds(12);
/// A function that never answers is called this often.
const MOST_CALLS: u32 = 4;

const AUTOMATIONS: Scope = Scope::of("ssm", &["automation-execution/*"]);

pub struct CallTarget;

#[derive(Clone, Serialize, Deserialize)]
pub struct CallOp {
    pub target: Target,
    pub input: Input,
    /// For an undo: whether its input is the step's, because it has none of its own.
    pub inherits_input: bool,
    /// False for a step that changes nothing, which a result then does not list.
    pub changes_something: bool,
}

impl Operation for CallOp {
    const NAME: &str = "Call";
}

impl Action for CallTarget {
    const SPEC: Spec = Spec::new("CallTarget", "Calls a function, a state machine or an Automation, and follows it")
        .writes("lambda:InvokeFunction", &[CALLABLE_TARGETS.scope()])
        .needs(&[
            READ_TARGETS,
            CALLABLE_TARGETS.scope().allows(&["states:StartExecution", "ssm:StartAutomationExecution"]),
            EXECUTIONS.allows(&["states:DescribeExecution", "states:GetExecutionHistory"]),
            // Systems Manager checks the right to start on the new execution as well as on the document.
            AUTOMATIONS.allows(&["ssm:StartAutomationExecution", "ssm:GetAutomationExecution"]),
            ArnList::PASSABLE_ROLES
                .scope()
                .when(Condition::Equals("iam:PassedToService", "ssm.amazonaws.com"))
                .allows(&["iam:PassRole"]),
        ])
        .knowing(&[CALLABLE_TARGETS, ArnList::PASSABLE_ROLES])
        .awaiting_reply();
    type Input = JobInput<CallOp>;
    type Output = Followed;

    async fn run(cx: &Context, input: Self::Input) -> Result<Followed> {
        Attempt::take(cx, input, call).await
    }
}

async fn call(mut attempt: Attempt<'_>, op: CallOp) -> Result<Followed> {
    let entry = attempt.entry_to_edit();
    if entry.status == Status::Done {
        return Ok(Progress::Done.into());
    }
    let (record, is_function) = (Record::of_job(&attempt).await?, matches!(op.target, Target::Function(_)));
    match (&entry.receipt.failure, &entry.receipt.id) {
        _ if entry.status == Status::Void => {}
        (Some(failure), _) if record.is_of_this_turn(&attempt) => return Err(failure.clone()),
        (None, Some(id)) => {
            let run = targets::look(attempt.cx, &op.target, id).await?;
            let run = match run {
                None if attempt.is_settled_since(entry.at) => {
                    Run::Failed { why: format!("execution `{id}` is gone"), quiet_at: attempt.began }
                }
                run => run.unwrap_or_else(|| Run::Running(id.clone())),
            };
            return note(&mut attempt, &op.target, record, run).await;
        }
        // The same token gives the same execution, so a start that never answered can be sent again at once.
        (None, None) if !is_function => {}
        _ => {
            if let Some(pause) = until_quiet(&attempt, &op.target, entry.at) {
                return Ok(pause);
            } else if record.calls_in_this_turn(&attempt) >= MOST_CALLS {
                let message = format!("The {} was called {MOST_CALLS} times, and never answered", op.target);
                let error = Error::new(Kind::OutcomeUnknown, "StepUnanswered", message);
                return Err(error.hint("Look at its logs, and check the network and AWS's health"));
            }
        }
    }
    Box::pin(send(&mut attempt, &op, record, entry)).await
}

/// What a result lists for the call. An undo's effect cancels that of its step.
fn effects(attempt: &Attempt<'_>, op: &CallOp, record: &Record) -> Vec<Effect> {
    if let Some(step) = attempt.undone_entry() {
        return step.effects.iter().map(|own| own.property.clone().set(own.after.clone(), None)).collect();
    }
    let step = Property::new("step", format!("{}/{}", record.change, record.step), "call");
    let target = format!("{} {}", op.target.kind(), op.target.written());
    Vec::from_iter(op.changes_something.then(|| step.set(None, Some(target))))
}

/// Enters a call in the journal, and then sends it. `earlier` is the entry as it was.
async fn send(attempt: &mut Attempt<'_>, op: &CallOp, record: Record, earlier: Entry) -> Result<Followed> {
    let (cx, began) = (attempt.cx, attempt.began);
    let prepared = targets::prepare(cx, &attempt.change, &op.target, &op.input, op.inherits_input).await?;
    let timeout = if let Description::Function { timeout } = prepared.description { timeout } else { Seconds(0) };
    let longest = Seconds(timeout.0.saturating_add(STARTING_TIME.0));

    let (record, mut sent) = (record.calling(attempt), earlier.clone());
    (sent.status, sent.at) = (Status::Unknown, longest.after(SENDING_TIME.after(began)));
    (sent.effects, sent.receipt.id) = (effects(attempt, op, &record), None);
    sent.generation += u32::from(sent.receipt.failure.take().is_some());
    record.save(&mut sent);
    attempt.enter(sent.clone()).await?;

    let (action, result) = attempt.undone_entry().map_or(("do", Default::default()), |step| ("undo", reply_of(step)));
    let event =
        Event { action, change: &record.change, step: &record.step, key: &record.key, input: &op.input, result };
    let last_moment = Seconds(CallTarget::SPEC.timeout.0 - CLOSING_TIME.0).after(began);
    let answer = if cx.now() > SENDING_TIME.after(began) {
        Err(Error::not_ready("Preparing the call took too long, so it begins again"))
    } else {
        let patience = longest.min(Seconds::between(cx.now(), last_moment));
        targets::start(cx, &attempt.change, &prepared, &event, &record.token(&sent), patience).await
    };
    match answer {
        Ok(run) => note(attempt, &op.target, record, run).await,
        // A second call would take just as long.
        Err(error) if error.kind == Kind::OutcomeUnknown && cx.now() >= last_moment => {
            let why = format!("it had not answered after {}", Seconds::between(began, last_moment));
            note(attempt, &op.target, record, Run::Failed { why, quiet_at: sent.at }).await
        }
        Err(error) if error.kind == Kind::OutcomeUnknown => Err(error),
        // This call has not run. The cause is AWS's answer, and if the entry fails, the journal merely stays in doubt.
        Err(error) => {
            drop(attempt.enter(earlier).await);
            Err(error)
        }
    }
}

/// Enters how the call stands, and tells the state machine.
async fn note(attempt: &mut Attempt<'_>, target: &Target, record: Record, run: Run) -> Result<Followed> {
    let (mut entry, now) = (attempt.entry_to_edit(), attempt.cx.now());
    let (error, quiet_at) = match run {
        Run::Running(id) => {
            let note = format!("The {target} is running, as `{id}`");
            if entry.receipt.id.replace(id).is_none() {
                attempt.enter(entry).await?;
            }
            return look_again(attempt, record.called_at, note);
        }
        Run::Succeeded(reply) => match record.clone().succeed(&mut entry, target, reply, now) {
            Ok(()) => return attempt.enter(entry).await.map(|()| Progress::Done.into()),
            Err(error) => (error, now),
        },
        Run::Failed { why, quiet_at } => {
            let error = Error::new(Kind::Failed, "StepFailed", format!("The {target} has failed: {why}"));
            (error.hint("Look at its logs, and mend the cause before you try again"), quiet_at)
        }
    };
    record.fail(attempt, &mut entry, error.clone(), quiet_at);
    attempt.enter(entry).await?;
    Err(error)
}
