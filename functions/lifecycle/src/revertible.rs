//! Refuses `revert_after` for a change that could never be undone.

use stepback_core::Context;
use stepback_model::change::Change;
use stepback_model::error::{Error, NO_WAY_BACK, Result};
use stepback_model::plan::PlanView;

/// Why a change with this plan cannot revert, if its request asks for that.
pub(crate) async fn refusal(cx: &Context, change: &Change, view: &PlanView) -> Result<Option<Error>> {
    let (request, is_temporary) = (&change.request, change.request.common.revert_after.is_some());
    let why = match view.steps.iter().find(|step| step.irreversible) {
        _ if change.undoes.is_some() => None,
        Some(step) if is_temporary || is_step_of_temporary(cx, change).await? => {
            Some(format!("This step is irreversible: {}", step.summary))
        }
        _ if is_temporary => {
            let workflow = cx.workflows.entry(&request.workflow)?.staged();
            workflow.and_then(|workflow| workflow.undo_refusal(request, &change.id)).map(|refusal| refusal.message)
        }
        _ => None,
    };
    let refusal = |why| Error::conflict(NO_WAY_BACK, format!("The change could not be reverted. {why}"));
    Ok(why.map(|why| refusal(why).hint("Leave `revert_after` out")))
}

/// A step that is planned only when its turn comes may be irreversible, although its transaction did not know that.
async fn is_step_of_temporary(cx: &Context, change: &Change) -> Result<bool> {
    let Some(within) = change.within().filter(|_| !change.plan_only()) else {
        return Ok(false);
    };
    Ok(cx.ledger.request(&within.transaction).await?.common.revert_after.is_some())
}
