//! Edits a workload's entries, by executing a change set that it has just checked.

use std::collections::BTreeSet;

use aws_sdk_cloudformation::types::{Capability, Parameter};
use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::effect::Effect;
use stepback_model::error::{Error, Result};
use stepback_model::op::Operation;

use crate::change_set::{self, ChangeSet, UPDATABLE_STACKS};
use crate::changes::{Preview, ResourceChange};
use crate::custom_resource::check_unanswered;
use crate::fields::StackName;
use crate::hazards::{Hazard, StackUpdate, WOULD_DESTROY};
use crate::lists::{Edit, ListEntry};
use crate::read::{self, Stack, events, is_updatable};
use crate::{CloudFormation, cloudformation};

/// Starts an update. [`AwaitStack`](super::AwaitStack) waits for it to end.
pub struct UpdateStack;

/// One edit of a stack's lists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpdateStackOp {
    pub stack: StackName,
    pub edit: Edit,
    /// The paths of the only resources that the update may remove or replace.
    pub may_destroy: BTreeSet<String>,
    /// The outputs to read once the stack has settled.
    pub outputs: Vec<String>,
}

impl Operation for UpdateStackOp {
    const NAME: &'static str = "UpdateStack";
}

impl UpdateStackOp {
    /// Whether the change destroys a resource that `may_destroy` does not cover. A nested stack covers its contents.
    pub(crate) fn forbids(&self, change: &ResourceChange) -> bool {
        let is_covered =
            |path: &String| change.path.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        change.destroys() && !self.may_destroy.iter().any(is_covered)
    }
}

/// The call that starts the update.
pub enum UpdateCall {
    /// Executes the change set with this name. Any other update makes it obsolete, so this is a compare-and-swap.
    Execute(String),
    /// Updates the stack directly. Where a change set sees nothing to do, this may still store the new values.
    Update(Vec<Parameter>, Vec<Capability>),
}

/// The update's client request token. CloudFormation puts it on each of the update's events.
pub(super) fn token(attempt: &Attempt<'_>) -> String {
    format!("{}{}", change_set::PREFIX, attempt.client_token())
}

impl Write for UpdateStack {
    const SPEC: Spec = Spec::new("UpdateStack", "Edits one workload's entries, and keeps everything else as it is")
        .writes("cloudformation:ExecuteChangeSet", &[UPDATABLE_STACKS])
        .needs(&[
            read::PERMISSIONS,
            change_set::PERMISSIONS,
            change_set::READ_PERMISSIONS,
            events::PERMISSIONS,
            read::TEMPLATE_PERMISSIONS,
            read::RESOURCE_PERMISSIONS,
            UPDATABLE_STACKS.allows(&["cloudformation:UpdateStack"]),
        ]);
    type Op = UpdateStackOp;
    type Call = UpdateCall;

    async fn look(attempt: &Attempt<'_>, op: &UpdateStackOp) -> Result<Look<UpdateCall>> {
        let (cx, name, is_undo) = (attempt.cx, op.stack.short(), attempt.job.undoes.is_some());
        if let Some(entry) = attempt.entry().filter(|_| attempt.is_in_doubt())
            && !events::of_update(cx, &op.stack, &token(attempt), entry.at).await?.is_empty()
        {
            return Ok(Look::Made(Written { effects: entry.effects.clone(), receipt: entry.receipt.clone() }));
        }
        let Some(stack) = read::stack(cx, &op.stack).await? else {
            return Ok(if is_undo { already_undone(attempt) } else { Look::Gone(name.to_owned()) });
        };
        stack.check_settled()?;
        let edit = remaining_edit(attempt, op, &stack);
        if edit.is_empty() && !is_undo {
            return Ok(Look::Made(Written::default()));
        }
        if !is_updatable(&stack.status) {
            return Err(Error::conflict("StackNotUpdatable", format!("Stack `{name}` is {}", stack.status))
                .hint("Repair the stack, as with `aws cloudformation continue-update-rollback`, then try again"));
        }
        if edit.is_empty() {
            return Ok(already_undone(attempt));
        }
        for parameter in edit.parameters() {
            if let Some(why) = stack.parameters.obstacle(parameter) {
                return Ok(Look::Drifted(format!("The parameter `{parameter}` of `{name}` {why}")));
            }
        }
        Box::pin(prepare(attempt, op, &stack, &edit)).await
    }

    async fn send(attempt: &Attempt<'_>, op: &UpdateStackOp, call: UpdateCall, written: &mut Written) -> Result<()> {
        let (cx, token) = (attempt.cx, token(attempt));
        if attempt.job.undoes.is_none() {
            // These checks come at the last moment, because a custom resource is answered soon after its deadline.
            check_unanswered(&cx.ledger, &cx.query::<CloudFormation>(&attempt.change)?).await?;
            attempt.header.check_may_go_on(cx.now())?;
        }
        let reply = match call {
            UpdateCall::Execute(name) => {
                let call = cloudformation(cx).execute_change_set().stack_name(&op.stack).change_set_name(name);
                call.client_request_token(token).send().await.classify().map(drop)
            }
            UpdateCall::Update(parameters, capabilities) => {
                let call = cloudformation(cx).update_stack().stack_name(&op.stack).use_previous_template(true);
                let call = call.set_parameters(Some(parameters)).set_capabilities(Some(capabilities));
                call.client_request_token(token).send().await.classify().map(drop)
            }
        };
        match reply {
            Err(error) if error.message.contains(change_set::NO_UPDATES) => {
                *written = Written::default();
                written.receipt.warnings.push(format!(
                    "CloudFormation saw nothing to update in `{}`, and has not stored the new lists. \
                     Give the template an output that shows them",
                    op.stack.short()
                ));
                Ok(())
            }
            reply => reply.map_err(change_set::classify_write),
        }
    }
}

/// The part of the edit that is still to do. An undo takes back only what its step did, which may be less than planned.
fn remaining_edit(attempt: &Attempt<'_>, op: &UpdateStackOp, stack: &Stack) -> Edit {
    let mut edit = stack.parameters.lacking(&op.edit);
    if let Some(step) = attempt.undone_entry() {
        let was_written =
            |entry: &ListEntry| step.effects.iter().any(|effect| effect.property == entry.property(&op.stack));
        edit.add.retain(was_written);
        edit.remove.retain(was_written);
    }
    edit
}

/// For an undo that has nothing left to do, as when CloudFormation has rolled the update back by itself.
fn already_undone(attempt: &Attempt<'_>) -> Look<UpdateCall> {
    let effects = attempt.undone_entry().into_iter().flat_map(|entry| entry.effects.iter().cloned());
    Look::AlreadyApplied(
        effects.map(|effect| Effect { before: effect.after, after: effect.before, ..effect }).collect(),
    )
}

/// Makes a change set for the edit, and deletes it again unless it is to be executed.
async fn prepare(attempt: &Attempt<'_>, op: &UpdateStackOp, stack: &Stack, edit: &Edit) -> Result<Look<UpdateCall>> {
    let set = ChangeSet::new(attempt.cx, &attempt.change, &token(attempt), stack, edit);
    let (preview, _) = set.explain(set.create(&format!("Change {}", attempt.change.id)).await?).await?;
    let update = StackUpdate { stack: &op.stack, parameters: &stack.parameters, edit, changes: preview.changes() };
    let objection =
        preview.failure(&op.stack).or_else(|| unplanned(&update, op, &attempt.change.request.common.accept));
    if objection.is_some() || preview == Preview::Nothing {
        change_set::delete(attempt.cx, &op.stack, [&set.name]).await?;
    }
    objection.map_or(Ok(()), Err)?;

    let of_resources = update.changes.iter().filter_map(|change| change.effect(&op.stack));
    let mut written = Written::of(edit.effects(&op.stack).into_iter().chain(of_resources));
    if preview == Preview::Nothing {
        return Ok(Look::Due(UpdateCall::Update(set.parameters(), stack.capabilities.clone()), written));
    }
    written.receipt.id = Some(set.name.clone());
    Ok(Look::Due(UpdateCall::Execute(set.name), written))
}

/// What the update would now do that its plan did not allow. The stack or Parameter Store may have changed since.
fn unplanned(update: &StackUpdate<'_>, op: &UpdateStackOp, accept: &BTreeSet<String>) -> Option<Error> {
    let mut unrelated =
        update.hazards_within().into_iter().filter(Hazard::is_unrelated_change).map(|hazard| hazard.reason);
    unrelated.find(|reason| reason.accepted(accept).is_none()).or_else(|| {
        let change = update.changes.iter().find(|change| op.forbids(change))?;
        let message = format!("Updating `{}` would now {change}, which the plan does not allow", op.stack.short());
        Some(Error::conflict(WOULD_DESTROY, message).hint("Somebody else has updated the stack meanwhile: plan again"))
    })
}
