//! Makes sure that a step is no longer running, before it is undone. It stops what can be stopped, and waits for the rest.

use serde::{Deserialize, Serialize};
use stepback_core::{Action, Attempt, Context, Followed, JobInput, Permission, Progress, Scope, Spec};
use stepback_model::error::Result;
use stepback_model::journal::{Entry, Status};
use stepback_model::op::Operation;
use stepback_model::time::Timestamp;

use crate::record::{Record, look_again, until_quiet};
use crate::target::Target;
use crate::targets::{self, EXECUTIONS, Run, automation, execution_arn};

pub struct EndCall;

#[derive(Clone, Serialize, Deserialize)]
pub struct EndOp {
    pub target: Target,
}

impl Operation for EndOp {
    const NAME: &str = "EndCall";
}

impl Action for EndCall {
    const SPEC: Spec = Spec::new("EndCall", "Stops the step if it is still running, and waits for its end")
        .writes("states:StopExecution", &[EXECUTIONS])
        .needs(&[
            EXECUTIONS.allows(&["states:DescribeExecution", "states:GetExecutionHistory"]),
            Scope::of("ssm", &["automation-execution/*"])
                .allows(&["ssm:GetAutomationExecution", "ssm:StopAutomationExecution"]),
            Permission::reads(&["ssm:DescribeAutomationExecutions"]),
        ])
        .slow();
    type Input = JobInput<EndOp>;
    type Output = Followed;

    async fn run(cx: &Context, input: Self::Input) -> Result<Followed> {
        Attempt::take(cx, input, end).await
    }
}

async fn end(mut attempt: Attempt<'_>, EndOp { target }: EndOp) -> Result<Followed> {
    // While this waits, its own entry is void, and has the time at which the wait began.
    let own = attempt.entry_to_edit();
    if own.status == Status::Done {
        return Ok(Progress::Done.into());
    }
    let step = attempt.undone_entry().filter(|step| step.status != Status::Done).cloned();
    let pause = match step {
        Some(step) if matches!(target, Target::Function(_)) || step.receipt.failure.is_some() => {
            until_quiet(&attempt, &target, step.at)
        }
        Some(step) => Box::pin(end_execution(&mut attempt, &target, step, own.at)).await?,
        None => None,
    };
    if pause.is_none() {
        attempt.enter(Entry { status: Status::Done, at: attempt.began, ..own }).await?;
    } else if attempt.entry().is_none() {
        attempt.enter(own).await?;
    }
    Ok(pause.unwrap_or(Progress::Done.into()))
}

/// Gives a pause for as long as the step's execution may be running.
async fn end_execution(
    attempt: &mut Attempt<'_>,
    target: &Target,
    mut step: Entry,
    since: Timestamp,
) -> Result<Option<Followed>> {
    let (cx, address) = (attempt.cx, target.address(&attempt.change.account, &attempt.change.region)?);
    let (Some(record), Some(key)) = (Record::of(&step), attempt.job.undoes.clone()) else { return Ok(None) };
    // A start that never answered has left no id. That of a state machine's execution follows from its token.
    let derived = matches!(target, Target::StateMachine(_)).then(|| execution_arn(&address, &record.token(&step)));
    let id = step.receipt.id.clone().or(derived);
    let run = match &id {
        Some(id) => targets::look(cx, target, id).await?,
        None => None,
    };
    let note = match run {
        Some(Run::Running(id)) => {
            targets::stop(cx, target, &id).await?;
            format!("The {target} is being stopped, as `{id}`")
        }
        Some(Run::Succeeded(reply)) => {
            // The undo gets this reply, unless it is too large to keep.
            if record.succeed(&mut step, target, reply, attempt.began).is_ok() {
                cx.ledger.enter(&mut attempt.journal, &key, step).await?;
            }
            return Ok(None);
        }
        // A run that has ended without a task under way is quiet by the time of this look.
        Some(Run::Failed { quiet_at, .. }) if quiet_at <= cx.now() => return Ok(None),
        Some(Run::Failed { quiet_at, .. }) => return Ok(until_quiet(attempt, target, quiet_at)),
        None if !attempt.is_settled_since(step.at) => format!("Waiting for AWS to show whether the {target} has begun"),
        None if id.is_some() => return Ok(None),
        // That execution cannot be told from somebody else's, so it is awaited, and not stopped.
        None => match automation::running_since(cx, &address, record.began_at, step.at).await? {
            Some(id) => format!("The {target} may be running, as `{id}`"),
            None => return Ok(None),
        },
    };
    look_again(attempt, since, note).map(Some)
}
