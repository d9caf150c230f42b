//! Waits, by failing with `NotReady`, until an update has ended, and then reads the outputs or the cause.

use stepback_action::{Action, Context, JobInput, LedgerAccess, Progress, Spec, Turn};
use stepback_model::error::{Error, Result};
use stepback_model::journal::{Entry, Status};
use stepback_model::stack::{UpdateStack, is_updatable};
use stepback_model::text::listed;

use crate::update_stack::token;
use crate::{events, read};

pub struct AwaitStack;

impl Action for AwaitStack {
    const SPEC: Spec =
        Spec::new("AwaitStack", "Checks that the stack has settled, and reads its outputs or its first failure")
            .needs(&[read::PERMISSIONS, events::PERMISSIONS])
            .ledger(LedgerAccess::Write)
            .slow();
    type Input = JobInput;
    type Output = Progress;

    async fn run(cx: &Context, input: JobInput) -> Result<Progress> {
        Turn::take(cx, input, await_stack).await
    }
}

async fn await_stack(mut turn: Turn<'_>) -> Result<Progress> {
    let cx = turn.cx;
    let op: UpdateStack = turn.op()?;
    let mut entry = match turn.entry().cloned() {
        Some(entry) if entry.status == Status::Done && entry.receipt.outputs.is_none() => entry,
        // This function ran before, but its answer was lost.
        Some(Entry { status: Status::Void, receipt, .. }) => {
            return receipt.failure.map_or(Ok(Progress::Skipped), Err);
        }
        _ => return Ok(Progress::Done),
    };
    let Some(stack) = read::stack(cx, &op.stack).await? else {
        return if turn.job.undoes.is_some() { Ok(Progress::Done) } else { Err(Error::vanished(op.stack.short())) };
    };
    stack.check_settled()?;
    let lacking = stack.parameters.lacking(&op.edit).effects(&op.stack);
    if !is_updatable(&stack.status) || lacking.iter().any(|effect| entry.effects.contains(effect)) {
        let events = events::of_update(cx, &op.stack, &token(&turn), entry.at).await?;
        let Some(failure) = events::first_failure(cx, &op.stack, &events, &turn.change.region).await? else {
            return Err(turn.drift(&format!(
                "Stack `{}` is {}, without the workload's entries as they were set",
                op.stack.short(),
                stack.status
            )));
        };
        // CloudFormation has put everything back, so there is nothing to undo. Another try needs a new token.
        if stack.status == "UPDATE_ROLLBACK_COMPLETE" {
            entry.receipt.failure = Some(failure.clone());
            turn.enter(Entry { status: Status::Void, generation: entry.generation + 1, ..entry }).await?;
        }
        return Err(failure);
    }
    let missing: Vec<&String> = op.outputs.iter().filter(|name| !stack.outputs.contains_key(*name)).collect();
    if !missing.is_empty() {
        let message = format!("After its update, stack `{}` has no output {}", op.stack.short(), listed(missing));
        if !turn.job.irreversible {
            return Err(Error::conflict("MissingOutput", message)
                .hint("Its condition does not hold: see whether `uses` lacks a list"));
        }
        entry.receipt.warnings.push(message);
    }
    // An update succeeds even if its cleanup fails.
    if stack.reason.contains("could not be deleted") {
        let name = op.stack.short();
        entry.receipt.warnings.push(format!(
            "Stack `{name}` could not delete a resource, which is left in the account. Its events name it"
        ));
    }
    entry.receipt.outputs =
        Some(op.outputs.iter().map(|name| (name.clone(), serde_json::json!(stack.outputs.get(name)))).collect());
    turn.enter(entry).await.map(|()| Progress::Done)
}
