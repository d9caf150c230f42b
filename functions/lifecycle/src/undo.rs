//! Plans the undo of a change that has ended, or finds what stands in its way.

use std::any::Any;

use stepback_core::{Context, Planner, Undo, UndoFindings};
use stepback_ledger::{Header, Phase, Stored};
use stepback_model::change::Change;
use stepback_model::effect::Effect;
use stepback_model::error::{Error, NO_WAY_BACK, Result};
use stepback_model::ids::ChangeId;
use stepback_model::journal::Journal;
use stepback_model::report::{Outcome, Report};

use crate::gate;
use crate::next::{Destination, Next};
use crate::planning::{refusal, start};
use crate::reports::{command, report};
use crate::within::TRANSACTION;

/// How an undo is checked against the account.
pub enum Checks<'a> {
    /// The workflow's service checks it against these facts.
    OfService(&'a dyn Planner, &'a dyn Any),
    /// The undos of a transaction's steps have been checked already, and have given these refusals and warnings.
    OfSteps { reasons: Vec<Error>, warnings: Vec<String> },
}

/// While a transaction's undo is planned, what the steps after `subject` have done.
async fn undone_first(cx: &Context, change: &Change, subject: &ChangeId) -> Result<Vec<Effect>> {
    let Some(within) = change.within().filter(|_| change.plan_only()) else {
        return Ok(Vec::new());
    };
    let (plan, journal) = (cx.ledger.plan(&within.transaction).await?, cx.ledger.journal(&within.transaction).await?);
    let entries = plan.steps.iter().filter_map(|step| journal.get(step.key()));
    let later = entries.skip_while(|entry| entry.receipt.id.as_deref() != Some(subject.as_str())).skip(1);
    Ok(later.flat_map(|entry| entry.effects.clone()).collect())
}

/// Plans `change`, which is the undo of `subject`. The header is absent if only the plan is wanted.
pub async fn plan(
    cx: &Context,
    change: &Change,
    subject: &ChangeId,
    checks: Checks<'_>,
    header: Option<Stored<Header>>,
) -> Result<Next> {
    let (plan, journal) = (cx.ledger.plan(subject).await?, cx.ledger.journal(subject).await?);
    let mut view = cx.workflows.machine(&change.request.workflow).undo_view(&plan, &journal);
    let digest = view.digest(subject);
    let (findings, mut warnings) = match checks {
        Checks::OfService(planner, facts) => {
            let undone_first = &undone_first(cx, change, subject).await?;
            let undo = Undo { plan: &plan, journal: &journal, undone_first, now: cx.now() };
            (planner.check_undo(&undo, facts, cx.workflows)?, Vec::new())
        }
        Checks::OfSteps { reasons, warnings } => {
            (UndoFindings { obstacles: reasons, ..UndoFindings::default() }, warnings)
        }
    };
    view.differences = findings.differences;
    let own = cx.ledger.header(subject).await?;
    let mut reasons = later_dependants(cx, change, subject, own.as_deref(), &journal).await?;
    // What a later change has altered would only be listed twice.
    if reasons.is_empty() {
        reasons = findings.obstacles;
    }
    let is_held = own.is_some_and(|header| header.phase == Phase::Stuck && header.within.is_none());
    if is_held {
        // The undo of a held change is a rollback: it takes back what it can, unless that does harm or cannot finish.
        reasons.retain(|reason| reason.loss.is_some() || reason.code == NO_WAY_BACK);
    }
    let mut accept = change.request.common.accept.clone();
    if is_part_of_rollback(cx, change).await? {
        // The step has only just created whatever holds that data.
        let losses = reasons.iter().filter_map(|reason| reason.loss.as_deref());
        accept.extend(losses.filter(|loss| loss.starts_with("data:")).map(str::to_owned));
    }
    warnings.extend(reasons.iter().filter_map(|reason| reason.accepted(&accept)));
    reasons.retain(|reason| reason.accepted(&accept).is_none());
    if is_held {
        return Ok(if reasons.is_empty() { Next::to(Destination::Reopen) } else { refusal(cx, change, reasons) });
    }
    if !reasons.is_empty() && !view.steps.is_empty() {
        return Ok(refusal(cx, change, reasons));
    }
    let has_steps = !view.steps.is_empty() || plan.claims.is_some();
    let base = Report { warnings, names: plan.names.clone(), ..report(cx, change, Outcome::Unchanged) };
    let mut header = match gate::pass(cx, change, header, (view, &digest), base.clone()).await? {
        Ok(header) if has_steps => header,
        Ok(header) => return Ok(Next::verdict(Report { plan_digest: header.value.plan_digest, ..base })),
        Err(instead) => return Ok(instead),
    };
    start(cx, &mut header);
    (header.deletes_after, header.undo_warnings) = (findings.deletes_after, base.warnings);
    cx.ledger.save_header(&header).await?;
    Next::proceed(cx, &header).await
}

/// Whether a transaction that has failed is taking this step back, without anybody having asked for an undo.
async fn is_part_of_rollback(cx: &Context, change: &Change) -> Result<bool> {
    let Some(within) = change.within().filter(|_| !change.plan_only()) else {
        return Ok(false);
    };
    Ok(cx.ledger.header(&within.transaction).await?.is_some_and(|transaction| !transaction.asked_to_undo))
}

/// Later changes that rely on something which the subject created or altered.
async fn later_dependants(
    cx: &Context,
    change: &Change,
    subject: &ChangeId,
    own: Option<&Header>,
    journal: &Journal,
) -> Result<Vec<Error>> {
    let planned_at = own.and_then(|header| header.planned_at);
    let effects = journal.net_effects(cx.workflows);
    let ids = Vec::from_iter(effects.iter().map(|effect| effect.property.id.as_str()));
    let headers = cx.ledger.history(cx.now()).await?.about(&ids, planned_at).await?;
    let stands = |header: &&Header| {
        (header.outcome == Some(Outcome::Done) || header.abandoned)
            && header.undoes.is_none()
            && header.undone_by.is_none()
    };
    let later = headers.iter().filter(stands).filter(|header| header.id != *subject && header.planned_at >= planned_at);
    // A later transaction counts through its steps. The steps of this same transaction are undone along with it.
    let transaction = change.within().and(own.and_then(|own| own.within.as_ref())).unwrap_or(subject);
    let later = later.filter(|header| header.workflow != TRANSACTION && header.within.as_ref() != Some(transaction));
    let mut reasons = Vec::new();
    for header in later {
        let Some(shared) = effects.iter().find(|effect| header.uses.contains(&effect.property.id)) else { continue };
        let (id, property) = (&header.id, &shared.property);
        let message =
            format!("The later change `{id}` ({}) depends on {} `{}`", header.workflow, property.resource, property.id);
        let hint = match cx.ledger.journal(id).await?.point_of_no_return() {
            Some(_) => "That one cannot be undone: write a new request for the state that you want".to_owned(),
            None => format!(
                "Undo that one first, with `{}`, or write a new request",
                command(cx, "undo", id, &change.region)
            ),
        };
        reasons.push(Error::conflict("LaterChangeDepends", message).hint(hint));
    }
    Ok(reasons)
}
