//! Enforces `approval: {not_self: true}`.

use stepback_model::audit::self_approval;
use stepback_model::change::Change;
use stepback_model::error::Error;
use stepback_model::report::Approval;
use stepback_model::request::ApprovalRule;

/// Why a change that needs approval cannot get it, or has got it from the wrong person.
pub fn refusal(change: &Change) -> Option<Error> {
    let common = &change.request.common;
    if common.approval != ApprovalRule::NotSelf {
        return None;
    }
    let Some(starter) = &common.options.origin.started_by else {
        let reason = Error::conflict("UnknownStarter", "The request has `not_self`, but does not say who started it");
        return Some(reason.hint("Add `started_by` with your ARN, as the `run` command does"));
    };
    match change.approval.as_ref()?.by.trim() {
        "" | "null" | Approval::UNKNOWN => {
            let message = "The request has `not_self`, but the approval does not say who gave it";
            let hint = "Run the request again, and approve it with the `approve` command";
            Some(Error::conflict("UnknownApprover", message).hint(hint))
        }
        approver => Some(self_approval(starter, approver)?.hint("Run the request again, and ask somebody else")),
    }
}
