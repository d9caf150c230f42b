//! Keeps the task token for `stepback approve`, and tells people that a plan waits for them.

use serde::Deserialize;
use serde_json::json;
use stepback_core::{Action, Context, LedgerAccess, Progress, Spec};
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};

use crate::bus::{PUT_EVENTS, SOURCE, put};
use crate::chat;

pub const APPROVAL_DETAIL_TYPE: &str = "Approval Request";

pub struct RequestApproval;

#[derive(Deserialize)]
pub struct RequestApprovalInput {
    change: Change,
    token: String,
    state_machine: String,
}

impl Action for RequestApproval {
    const SPEC: Spec =
        Spec::new("RequestApproval", "Publishes the plan, and waits for a person to approve or reject it")
            .needs(PUT_EVENTS)
            .ledger(LedgerAccess::Write);
    type Input = RequestApprovalInput;
    type Output = Progress;

    async fn run(
        cx: &Context,
        RequestApprovalInput { change, token, state_machine }: RequestApprovalInput,
    ) -> Result<Progress> {
        cx.ledger.fence(&change).await?.check_may_go_on(cx.now())?;
        let unsaved = || {
            Error::new(
                Kind::Failed,
                "DamagedLedger",
                format!("The ledger lacks the proposal of change `{}`", change.id),
            )
        };
        let mut proposal = cx.ledger.proposal(&change.id).await?.ok_or_else(unsaved)?;
        proposal.task_token = Some(token);
        cx.ledger.save_proposal(&change.id, &proposal).await?;
        let mut detail = json!(proposal.report);
        detail["deadline"] = json!(proposal.deadline);
        let progress = put(cx, SOURCE, APPROVAL_DETAIL_TYPE, &state_machine, &detail).await?;
        chat::tell_proposal(cx, &state_machine, &proposal.report, proposal.deadline).await;
        Ok(progress)
    }
}
