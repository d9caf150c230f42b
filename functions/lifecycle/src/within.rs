//! How the shared functions treat a transaction and its steps.
//!
//! Each step is a change of its own workflow, which takes its locks in the transaction's name. The transaction's
//! journal has an entry for each, which mirrors what the step has done.

use stepback_core::Context;
use stepback_ledger::{Direction, Header, Phase, Stored};
use stepback_model::error::{Cause, Error, Kind, Result};
use stepback_model::journal::{Journal, Note, Status};
use stepback_model::names::Names;
use stepback_model::plan::Plan;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Within;
use stepback_model::text::sha256;

/// The name of the workflow whose steps are other changes.
pub const TRANSACTION: &str = "transaction";

/// Marks the entry of a step that has done work, even if it lists no effect. The transaction is then not `unchanged`.
pub const HAS_WORKED: Note<bool> = Note::named("has_worked");

/// What the journal keeps of a change that the transaction starts. `fingerprint` is that change's header's.
pub fn voucher(fingerprint: &str, within: &Within) -> String {
    sha256(serde_json::json!([fingerprint, within]).to_string())
}

/// The header of the transaction, provided that it has started just this change and still wants it.
pub(crate) async fn parent_transaction(cx: &Context, own: &Header, within: &Within) -> Result<Stored<Header>> {
    let id = &within.transaction;
    let unwanted = || {
        Error::conflict("NotAStep", format!("Transaction `{id}` has not started this change, or has ended"))
            .hint("Leave `within` out")
    };
    let header = cx.ledger.header(id).await?.filter(|header| header.is_active()).ok_or_else(unwanted)?;
    let (journal, voucher) = (cx.ledger.journal(header.subject()).await?, Some(voucher(&own.fingerprint, within)));
    let mut open = journal.0.values().filter(|entry| entry.status == Status::Unknown).map(|entry| &entry.receipt);
    open.any(|receipt| receipt.id.as_deref() == Some(own.id.as_str()) && receipt.voucher == voucher)
        .then_some(header)
        .ok_or_else(unwanted)
}

/// The changes that a transaction has started. Any other change has none.
pub(crate) async fn step_headers(cx: &Context, header: &Header, journal: &Journal) -> Result<Vec<Header>> {
    let mut headers = Vec::new();
    let receipts = journal.0.values().map(|entry| &entry.receipt).filter(|_| header.workflow == TRANSACTION);
    for id in receipts.filter_map(|receipt| receipt.id.as_deref()) {
        headers.extend(cx.ledger.header(&id.into()).await?.map(|step| step.value));
    }
    Ok(headers)
}

/// The names in a change's plan. A transaction also has those of the steps that were planned when their turn came.
pub(crate) async fn names(cx: &Context, header: &Header, plan: &Plan, journal: &Journal) -> Result<Names> {
    let mut names = plan.names.clone();
    for step in step_headers(cx, header, journal).await?.iter().filter(|step| step.planned_at.is_some()) {
        names.extend(cx.ledger.plan(step.subject()).await?.names);
    }
    Ok(names)
}

/// Adds the errors of a transaction's undos to its result. If no step has altered anything, it also sets the outcome, and gives true.
pub(crate) fn conclude(
    cx: &Context,
    report: &mut Report,
    header: &Header,
    plan: &Plan,
    journal: &Journal,
    steps: &[Header],
) -> bool {
    // Its undos are other executions, so their errors come by way of its journal.
    for (key, entry) in journal.0.iter().filter(|(_, entry)| entry.undoes.is_some()) {
        report.undo_errors.extend(entry.receipt.failure.clone().map(|error| Cause { step: key.to_string(), error }));
    }
    if header.direction == Direction::Forward && report.cause.is_none() {
        let has_worked = journal.0.values().any(|entry| HAS_WORKED.get(&entry.receipt).is_some());
        let is_unchanged = !has_worked && journal.net_effects(cx.workflows).is_empty();
        if is_unchanged {
            (report.outcome, report.outputs) = (Outcome::Unchanged, plan.outputs(journal));
        }
        return is_unchanged;
    }
    // A stuck step needs the transaction's locks.
    let is_refused = steps.iter().all(|step| step.phase == Phase::Closed) && has_only_been_refused(cx, report, journal);
    if is_refused {
        report.cause = report.cause.take().or_else(|| report.undo_errors.pop());
        (report.outcome, report.reasons) =
            (Outcome::Refused, report.cause.iter().map(|cause| cause.error.clone()).collect());
    }
    is_refused
}

/// Whether its first step was refused, or the undo of its last.
fn has_only_been_refused(cx: &Context, report: &Report, journal: &Journal) -> bool {
    let is_refusal = |error: &Cause| error.error.kind == Kind::Conflict;
    match report.undoes {
        Some(_) => {
            journal.undo_effects(cx.workflows).is_empty()
                && !report.undo_errors.is_empty()
                && report.undo_errors.iter().all(is_refusal)
        }
        None => {
            journal.0.values().all(|entry| {
                entry.status == Status::Void || (entry.effects.is_empty() && entry.receipt.failure.is_none())
            }) && report.undo_errors.is_empty()
        }
    }
}

/// The refusal of a step that would do something irreversible while others are still to follow.
pub fn irreversible_too_soon() -> Error {
    Error::conflict("IrreversibleStep", "It would do something irreversible, and only the last step may")
        .hint("Move it to the end, or run it apart")
}
