//! Finds out what an update would do, with a change set that is deleted again.

use serde::Deserialize;
use stepback_action::{Action, Context, LedgerAccess, Spec};
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::facts::Facts;
use stepback_model::planner::stack_obstacles;
use stepback_model::stack::{StackFacts, Update};

use crate::change_set::{self, ChangeSet};
use crate::explain::explain;
use crate::inspect::settled;
use crate::read::{self, Stack};
use crate::surroundings;

pub struct PreviewStack;
pub struct DiscardPreview;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    facts: Facts,
}

impl Action for PreviewStack {
    const SPEC: Spec = Spec::new("PreviewStack", "Asks CloudFormation what the update would do, with a change set")
        .needs(&[
            read::PERMISSIONS,
            read::TEMPLATE_PERMISSIONS,
            read::RESOURCE_PERMISSIONS,
            change_set::PERMISSIONS,
            change_set::READ_PERMISSIONS,
            surroundings::IMPORT_PERMISSIONS,
            stepback_ec2::SURROUNDINGS_PERMISSIONS,
            stepback_route53::SEARCH_PERMISSIONS,
            stepback_route53::RECORD_PERMISSIONS,
        ])
        .slow();
    type Input = Input;
    type Output = Facts;

    async fn run(cx: &Context, Input { change, mut facts }: Input) -> Result<Facts> {
        let can_preview = |known: &&mut StackFacts| {
            !known.reckoning.edit.is_empty()
                && stack_obstacles(&change.request.goal, known, cx.settings.engine).is_empty()
        };
        let Some(known) = facts.stack.as_mut().filter(can_preview) else { return Ok(facts) };
        let stack = settled(cx, &change).await?.ok_or_else(|| Error::vanished(known.id.short()))?;
        // Somebody else may have joined or left since the stack was inspected.
        for (name, value) in &mut known.parameters.0 {
            *value = stack.parameters.0.get(name).cloned().unwrap_or_default();
        }
        match Box::pin(preview(cx, &change, &stack, known)).await {
            // A denial is not retried, so `DiscardPreview` will not run.
            Err(error) if error.kind == Kind::Denied => discard(cx, known).await.and(Err(error)),
            outcome => outcome.map(|()| facts),
        }
    }
}

/// Where entries have to stay, it previews again without them. A retry finds the change sets that it has made.
async fn preview(cx: &Context, change: &Change, stack: &Stack, known: &mut StackFacts) -> Result<()> {
    while !known.reckoning.edit.is_empty() {
        let edit = &known.reckoning.edit;
        let set = ChangeSet::new(cx, change, "preview", stack, edit);
        let mut described = set.preview("A preview, which stepback deletes again").await?;
        known.change_sets.push(set.name);
        let findings = explain(cx, stack, edit, &mut described).await?;
        let changes = described.preview.changes();
        let update = Update { stack: &stack.id, parameters: &known.parameters, edit, changes };
        let around = surroundings::read(cx, changes, findings, &change.region).await?;
        known.harms = [update.harms_within(), update.harms_outside(&around, &change.region)].concat();
        known.preview = Some(described.preview);
        if !change.request.goal.keeps_entries_on_loss() || !known.keep_harmful_entries(&change.request.common.accept) {
            return Ok(());
        }
    }
    (known.preview, known.harms) = (None, Vec::new());
    Ok(())
}

async fn discard(cx: &Context, known: &StackFacts) -> Result<()> {
    for name in &known.change_sets {
        change_set::delete(cx, &known.id, name).await?;
    }
    Ok(())
}

impl Action for DiscardPreview {
    const SPEC: Spec = Spec::new("DiscardPreview", "Deletes that change set")
        .needs(&[change_set::UPDATABLE_STACKS.allows(&["cloudformation:DeleteChangeSet"])])
        .ledger(LedgerAccess::None);
    type Input = Input;
    type Output = Facts;

    async fn run(cx: &Context, Input { facts, .. }: Input) -> Result<Facts> {
        if let Some(known) = &facts.stack {
            discard(cx, known).await?;
        }
        Ok(facts)
    }
}
