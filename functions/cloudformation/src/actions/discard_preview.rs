//! Deletes the change sets that a preview has made.

use serde::Deserialize;
use stepback_core::{Action, Context, LedgerAccess, Spec};
use stepback_model::error::Result;

use crate::change_set::{self, UPDATABLE_STACKS};
use crate::facts::Facts;

/// Runs after [`PreviewStack`](super::PreviewStack), and passes the facts on as they are.
pub struct DiscardPreview;

#[derive(Deserialize)]
pub struct DiscardPreviewInput {
    facts: Facts,
}

impl Action for DiscardPreview {
    const SPEC: Spec = Spec::new("DiscardPreview", "Deletes that change set")
        .needs(&[UPDATABLE_STACKS.allows(&["cloudformation:DeleteChangeSet"])])
        .ledger(LedgerAccess::None);
    type Input = DiscardPreviewInput;
    type Output = Facts;

    async fn run(cx: &Context, DiscardPreviewInput { facts }: Self::Input) -> Result<Facts> {
        if let Some(stack) = &facts.stack {
            change_set::delete(cx, &stack.id, &stack.change_sets).await?;
        }
        Ok(facts)
    }
}
