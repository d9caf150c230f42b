//! Edits a workload's entries, by executing a change set that it has just checked.

use aws_sdk_cloudformation::types::{Capability, Parameter};
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::error::{Error, Result};
use stepback_model::stack::{self, Harm, Preview, Update, is_updatable};

use crate::change_set::{self, ChangeSet};
use crate::explain::explain;
use crate::read::{self, by_message};
use crate::{cloudformation, events};

pub struct UpdateStack;

pub enum Call {
    /// Any other update of the stack makes it obsolete, so it is a compare-and-swap.
    Execute(String),
    /// Where a change set sees nothing to do, a plain update may still store the new values.
    Update(Vec<Parameter>, Vec<Capability>),
}

/// CloudFormation stamps it on the update's events.
pub fn token(turn: &Turn<'_>) -> String {
    format!("{}{}", change_set::PREFIX, turn.client_token())
}

impl Write for UpdateStack {
    const SPEC: Spec = Spec::new("UpdateStack", "Edits one workload's entries, and keeps everything else as it is")
        .writes("cloudformation:ExecuteChangeSet", &[change_set::UPDATABLE_STACKS])
        .needs(&[
            read::PERMISSIONS,
            change_set::PERMISSIONS,
            change_set::READ_PERMISSIONS,
            events::PERMISSIONS,
            read::TEMPLATE_PERMISSIONS,
            read::RESOURCE_PERMISSIONS,
            change_set::UPDATABLE_STACKS.allows(&["cloudformation:UpdateStack"]),
        ]);
    type Op = stack::UpdateStack;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<Call>> {
        let (cx, name) = (turn.cx, op.stack.short());
        if let Some(entry) = turn.entry().filter(|_| turn.is_in_doubt())
            && !events::of_update(cx, &op.stack, &token(turn), entry.at).await?.is_empty()
        {
            return Ok(Look::Made(Record { effects: entry.effects.clone(), receipt: entry.receipt.clone() }));
        }
        let Some(stack) = read::stack(cx, &op.stack).await? else {
            return Ok(if turn.job.undoes.is_some() {
                Look::Holds(taken_back(turn))
            } else {
                Look::Gone(name.to_owned())
            });
        };
        stack.check_settled()?;
        // An undo takes back only what its step did, which may be less than was planned.
        let mut edit = stack.parameters.lacking(&op.edit);
        if let Some(done) = turn.undone_entry() {
            let was_written =
                |entry: &stack::Membership| done.effects.iter().any(|effect| effect.slot == entry.slot(&op.stack));
            edit.add.retain(was_written);
            edit.remove.retain(was_written);
        }
        if edit.is_empty() && (turn.job.undoes.is_none() || is_updatable(&stack.status)) {
            return Ok(if turn.job.undoes.is_some() {
                Look::Holds(taken_back(turn))
            } else {
                Look::Made(Record::default())
            });
        } else if !is_updatable(&stack.status) {
            let error = Error::conflict("StackNotUpdatable", format!("Stack `{name}` is {}", stack.status));
            return Err(
                error.hint("Repair the stack, as with `aws cloudformation continue-update-rollback`, then try again")
            );
        } else if let Some((parameter, why)) =
            edit.parameters().into_iter().find_map(|one| Some((one, stack.parameters.obstacle(one)?)))
        {
            return Ok(Look::Drifted(format!("The parameter `{parameter}` of `{name}` {why}")));
        }
        let set = ChangeSet::new(cx, &turn.change, &token(turn), &stack, &edit);
        let mut described = set.preview(&format!("Change {}", turn.change.id)).await?;
        Box::pin(explain(cx, &stack, &edit, &mut described)).await?;
        let preview = described.preview;
        // Parameter Store may have changed since the plan was made.
        let update =
            Update { stack: &op.stack, parameters: &stack.parameters, edit: &edit, changes: preview.changes() };
        let mut unrelated = update.harms_within().into_iter().filter(Harm::is_unrelated_change).map(|harm| harm.reason);
        let unrelated = unrelated.find(|reason| reason.accepted(&turn.change.request.common.accept).is_none());
        let mut record = Record::of(
            edit.effects(&op.stack)
                .into_iter()
                .chain(preview.changes().iter().filter_map(|change| change.effect(&op.stack))),
        );
        let forbidden = preview.changes().iter().find(|change| op.forbids(change));
        if forbidden.is_some() || unrelated.is_some() || !matches!(preview, Preview::Changes(_)) {
            change_set::delete(cx, &op.stack, &set.name).await?;
        }
        if let Some(reason) = unrelated {
            return Err(reason);
        }
        match (&preview, forbidden) {
            (Preview::Failed(reason), _) => {
                Err(Error::conflict("ChangeSetFailed", format!("CloudFormation cannot update `{name}`: {reason}")))
            }
            (_, Some(change)) => Err(Error::conflict(
                "WouldDestroy",
                format!("Updating `{name}` would now {change}, which the plan does not allow"),
            )
            .hint("Somebody else has updated the stack meanwhile: plan again")),
            (Preview::Nothing, _) => Ok(Look::Due(Call::Update(set.parameters, stack.capabilities.clone()), record)),
            _ => {
                record.receipt.id = Some(set.name.clone());
                Ok(Look::Due(Call::Execute(set.name), record))
            }
        }
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, call: Call, record: &mut Record) -> Result<()> {
        let client = cloudformation(turn.cx);
        if turn.job.undoes.is_none() {
            // At the last moment, since the answer to a custom resource follows soon after the deadline.
            turn.cx.ledger.check_unanswered(turn.change.request.goal.claim()).await?;
            turn.head.check_may_go_on(turn.cx.now())?;
        }
        let reply = match call {
            Call::Execute(name) => client
                .execute_change_set()
                .stack_name(&op.stack)
                .change_set_name(name)
                .client_request_token(token(turn))
                .send()
                .await
                .classify()
                .map(drop),
            Call::Update(parameters, capabilities) => {
                let call = client
                    .update_stack()
                    .stack_name(&op.stack)
                    .use_previous_template(true)
                    .client_request_token(token(turn));
                call.set_parameters(Some(parameters))
                    .set_capabilities(Some(capabilities))
                    .send()
                    .await
                    .classify()
                    .map(drop)
            }
        };
        match reply {
            Err(error) if error.message.contains("No updates are to be performed") => {
                *record = Record::default();
                record.receipt.warnings.push(format!(
                    "CloudFormation saw nothing to update in `{}`, and has not stored the new lists. Give the template an output that shows them",
                    op.stack.short()
                ));
                Ok(())
            }
            reply => reply.map_err(by_message),
        }
    }
}

/// The effects of an undo whose work CloudFormation's own rollback has done.
fn taken_back(turn: &Turn<'_>) -> Vec<stepback_model::effect::Effect> {
    let done = turn.undone_entry().into_iter().flat_map(|entry| entry.effects.iter().cloned());
    done.map(|effect| stepback_model::effect::Effect { before: effect.after, after: effect.before, ..effect }).collect()
}
