//! Waits until an update has ended, and then reads the stack's outputs or the cause of the failure.

use serde_json::json;
use stepback_core::{Action, Attempt, Context, JobInput, LedgerAccess, Progress, Spec};
use stepback_model::error::{Error, Result};
use stepback_model::journal::{Entry, Status};
use stepback_model::text::listed;

use super::update_stack::{UpdateStackOp, token};
use crate::read::{self, Stack, events, is_updatable};

/// Fails with `NotReady` for as long as the update is in progress.
pub struct AwaitStack;

impl Action for AwaitStack {
    const SPEC: Spec =
        Spec::new("AwaitStack", "Checks that the stack has settled, and reads its outputs or its first failure")
            .needs(&[read::PERMISSIONS, events::PERMISSIONS])
            .ledger(LedgerAccess::Write)
            .slow();
    type Input = JobInput<UpdateStackOp>;
    type Output = Progress;

    async fn run(cx: &Context, input: Self::Input) -> Result<Progress> {
        Attempt::take(cx, input, await_stack).await
    }
}

async fn await_stack(mut attempt: Attempt<'_>, op: UpdateStackOp) -> Result<Progress> {
    let name = op.stack.short();
    let mut entry = match attempt.entry().cloned() {
        Some(entry) if entry.status == Status::Done && entry.receipt.outputs.is_none() => entry,
        // This function has already found that the update failed, but its answer was lost.
        Some(Entry { status: Status::Void, receipt, .. }) => return receipt.failure.map_or(Ok(Progress::Skipped), Err),
        _ => return Ok(Progress::Done),
    };
    let Some(stack) = read::stack(attempt.cx, &op.stack).await? else {
        return if attempt.job.undoes.is_some() { Ok(Progress::Done) } else { Err(Error::vanished(name)) };
    };
    stack.check_settled()?;
    let lacking = stack.parameters.lacking(&op.edit).effects(&op.stack);
    if !is_updatable(&stack.status) || lacking.iter().any(|effect| entry.effects.contains(effect)) {
        return Err(failure(&mut attempt, &stack, entry).await?);
    }
    let missing: Vec<&String> = op.outputs.iter().filter(|output| !stack.outputs.contains_key(*output)).collect();
    if !missing.is_empty() {
        let message = format!("After its update, stack `{name}` has no output {}", listed(missing));
        if !attempt.job.irreversible {
            return Err(Error::conflict("MissingOutput", message)
                .hint("Its condition does not hold: see whether `uses` lacks a list"));
        }
        entry.receipt.warnings.push(message);
    }
    // CloudFormation counts an update as a success even if its cleanup fails.
    if stack.reason.contains("could not be deleted") {
        entry.receipt.warnings.push(format!(
            "Stack `{name}` could not delete a resource, which is left in the account. Its events name it"
        ));
    }
    let outputs = op.outputs.iter().map(|output| (output.clone(), json!(stack.outputs.get(output))));
    entry.receipt.outputs = Some(outputs.collect());
    attempt.enter(entry).await.map(|()| Progress::Done)
}

/// Why the stack is not as the update should have left it.
async fn failure(attempt: &mut Attempt<'_>, stack: &Stack, mut entry: Entry) -> Result<Error> {
    let events = events::of_update(attempt.cx, &stack.id, &token(attempt), entry.at).await?;
    let Some(failure) = events::first_failure(attempt.cx, &stack.id, &events, &attempt.change.region).await? else {
        let (name, status) = (stack.id.short(), &stack.status);
        return Ok(
            attempt.drift(&format!("Stack `{name}` is {status}, without the workload's entries as they were set"))
        );
    };
    // CloudFormation has put everything back, so there is nothing to undo. The next generation gets a new token.
    if stack.status == "UPDATE_ROLLBACK_COMPLETE" {
        entry.receipt.failure = Some(failure.clone());
        attempt.enter(Entry { status: Status::Void, generation: entry.generation + 1, ..entry }).await?;
    }
    Ok(failure)
}
