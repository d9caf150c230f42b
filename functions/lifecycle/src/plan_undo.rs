//! Plans the undo of a change that has ended, or finds what stands in its way.

use stepback_action::Context;
use stepback_ledger::{Head, Phase, Stored};
use stepback_model::change::Change;
use stepback_model::effect::Effect;
use stepback_model::error::{Error, Result};
use stepback_model::facts::Facts;
use stepback_model::ids::ChangeId;
use stepback_model::journal::Journal;
use stepback_model::planner;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Workflow;
use stepback_model::time::{Seconds, Timestamp};

use crate::gate;
use crate::next::{Next, Stage};
use crate::plan::{refusal, start};
use crate::reports::{command, report};

/// The release is retried for a little longer than this.
const LONGEST_WAIT_FOR_CACHES: Seconds = Seconds::minutes(8);

/// What has been read for an undo.
pub enum Findings<'a> {
    Facts(&'a Facts),
    /// Why the undos of a transaction's steps would be refused, and the accepted losses that they would cause.
    OfSteps {
        reasons: Vec<Error>,
        warnings: Vec<String>,
    },
}

/// While a transaction's undo is planned, what the steps after `subject` have done.
async fn undone_first(cx: &Context, change: &Change, subject: &ChangeId) -> Result<Vec<Effect>> {
    let Some(within) = change.request.common.options.within.as_ref().filter(|_| change.plan_only()) else {
        return Ok(Vec::new());
    };
    let (plan, journal) = (cx.ledger.plan(&within.transaction).await?, cx.ledger.journal(&within.transaction).await?);
    let entries = plan.steps.iter().filter_map(|step| journal.get(step.key()));
    let later = entries.skip_while(|entry| entry.receipt.id.as_deref() != Some(subject.as_str())).skip(1);
    Ok(later.flat_map(|entry| entry.effects.clone()).collect())
}

pub async fn plan_undo(
    cx: &Context,
    change: &Change,
    subject: &ChangeId,
    findings: Findings<'_>,
    head: Option<Stored<Head>>,
) -> Result<Next> {
    let (plan, journal) = (cx.ledger.plan(subject).await?, cx.ledger.journal(subject).await?);
    let mut view = planner::undo_view(&plan, &journal);
    let digest = view.digest(subject);
    if let Findings::Facts(Facts { stack: Some(stack), .. }) = &findings {
        view.differences = stack.differences();
    }
    let mut reasons = later_dependants(cx, change, subject, &journal).await?;
    let mut warnings = Vec::new();
    // What a later change has altered would only be listed twice.
    if reasons.is_empty() {
        reasons = match findings {
            Findings::Facts(facts) => {
                planner::undo_blockers(&plan, &journal, facts, &undone_first(cx, change, subject).await?)
            }
            Findings::OfSteps { reasons, warnings: own } => {
                warnings = own;
                reasons
            }
        };
    }
    let is_held =
        cx.ledger.head(subject).await?.is_some_and(|head| head.phase == Phase::Stuck && head.within.is_none());
    if is_held {
        // Like a rollback, it takes back as much as it can, unless that would do harm or could never finish.
        reasons.retain(|reason| reason.loss.is_some() || reason.code == "NoWayBack");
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
        return Ok(if reasons.is_empty() { Next::to(Stage::Reopen) } else { refusal(cx, change, reasons) });
    }
    let cached_until = cached_until(cx, &journal).await?;
    if let Some(until) = cached_until.filter(|until| *until > LONGEST_WAIT_FOR_CACHES.after(cx.now())) {
        let message = format!("DNS caches may give out an address that this undo releases until {until:.0}");
        reasons.push(
            Error::conflict("StillCached", message).hint("Undo it after that time, or use `eip-release`, which waits"),
        );
    }
    if !reasons.is_empty() && !view.steps.is_empty() {
        return Ok(refusal(cx, change, reasons));
    }
    let has_steps = !view.steps.is_empty() || plan.claims.is_some();
    let base = Report { warnings, ..report(cx, change, Outcome::Unchanged) };
    let mut head = match gate::pass(cx, change, head, (view, &digest), base.clone()).await? {
        Ok(head) if has_steps => head,
        Ok(head) => return Ok(Next::verdict(Report { plan_digest: head.value.plan_digest, ..base })),
        Err(instead) => return Ok(instead),
    };
    start(cx, &mut head);
    (head.cached_until, head.undo_warnings) = (cached_until, base.warnings);
    cx.ledger.save_head(&head).await?;
    Next::proceed(cx, &head).await
}

/// Whether a transaction that has failed is taking this step back, without anybody having asked for an undo.
async fn is_part_of_rollback(cx: &Context, change: &Change) -> Result<bool> {
    let Some(within) = change.request.common.options.within.as_ref().filter(|_| !change.plan_only()) else {
        return Ok(false);
    };
    Ok(cx.ledger.head(&within.transaction).await?.is_some_and(|whole| !whole.asked_to_undo))
}

async fn cached_until(cx: &Context, journal: &Journal) -> Result<Option<Timestamp>> {
    let mut latest = None;
    for ip in journal.0.values().filter_map(|entry| entry.receipt.ip.as_ref()) {
        latest = latest.max(cx.ledger.address_records(ip).await?.cached_until);
    }
    Ok(latest)
}

/// Later changes that rely on something which the subject created or altered.
async fn later_dependants(cx: &Context, change: &Change, subject: &ChangeId, journal: &Journal) -> Result<Vec<Error>> {
    let heads = cx.ledger.heads().await?;
    let own = heads.iter().find(|head| head.id == *subject);
    let planned_at = own.and_then(|head| head.planned_at);
    let effects = journal.net_effects();
    let stands = |head: &&Head| {
        (head.outcome == Some(Outcome::Done) || head.abandoned) && head.undoes.is_none() && head.undone_by.is_none()
    };
    let later = heads.iter().filter(stands).filter(|head| head.id != *subject && head.planned_at >= planned_at);
    // A transaction's steps speak for it, and its own are undone with it.
    let whole =
        change.request.common.options.within.as_ref().and(own.and_then(|own| own.within.as_ref())).unwrap_or(subject);
    let later = later.filter(|head| head.workflow != Workflow::Transaction && head.within.as_ref() != Some(whole));
    let mut reasons = Vec::new();
    for head in later {
        let Some(shared) = effects.iter().find(|effect| head.uses.contains(&effect.slot.id)) else { continue };
        let (id, slot) = (&head.id, &shared.slot);
        let message = format!("The later change `{id}` ({}) depends on {} `{}`", head.workflow, slot.resource, slot.id);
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
