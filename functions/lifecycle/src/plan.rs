//! Makes the plan, and saves it before anything is written.

use serde::Deserialize;
use serde_json::json;
use stepback_action::{Action, Context, LedgerAccess, Spec};
use stepback_aws::unless_code;
use stepback_ledger::{Head, NO_TABLE, Phase, Stored};
use stepback_model::change::Change;
use stepback_model::effect::Effect;
use stepback_model::error::{Error, Result};
use stepback_model::facts::Facts;
use stepback_model::ids::ChangeId;
use stepback_model::journal::Journal;
use stepback_model::op::Op;
use stepback_model::plan;
use stepback_model::planner::{self, Setting};
use stepback_model::quota::Reservation;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Workflow;
use stepback_model::stack::ClaimsUpdate;
use stepback_model::time::{Seconds, Timestamp};

use crate::gate;
use crate::next::{Next, Stage};
use crate::reports::{command, report};

/// The release is retried for a little longer than this.
const LONGEST_WAIT_FOR_CACHES: Seconds = Seconds::minutes(8);

pub struct Plan;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    facts: Facts,
}

impl Action for Plan {
    const SPEC: Spec = Spec::new("Plan", "Makes the plan, reserves its quota and saves it").ledger(LedgerAccess::Write);
    type Input = Input;
    type Output = Next;

    async fn run(cx: &Context, Input { change, facts }: Input) -> Result<Next> {
        let head = if change.plan_only() { None } else { Some(cx.ledger.fence(&change).await?) };
        if let Some(head) = &head {
            if head.phase == Phase::Running {
                return Next::proceed(cx, head).await;
            }
            let keys = planner::lock_keys(&change.request.goal, &facts);
            if !keys.is_subset(&head.locks) {
                return Ok(Next { keys: keys.union(&head.locks).cloned().collect(), ..Next::to(Stage::Lock) });
            }
        }
        match &change.undoes {
            Some(subject) => plan_undo(cx, &change, subject, Findings::Facts(&facts), head).await,
            None if change.request.common.rollback_alarms.is_some() && facts.alarms.is_none() => {
                Ok(Next::to(Stage::Alarms))
            }
            None => plan_request(cx, &change, &facts, head).await,
        }
    }
}

pub fn refusal(cx: &Context, change: &Change, reasons: Vec<Error>) -> Next {
    Next::verdict(report(cx, change, Outcome::Refused).because("Plan", reasons))
}

pub fn setting<'a>(cx: &Context, change: &'a Change, reservations: &'a [Reservation]) -> Setting<'a> {
    Setting {
        account: &change.account,
        region: &change.region,
        now: cx.now(),
        engine: cx.settings.engine,
        reservations,
    }
}

fn start(cx: &Context, head: &mut Head, digest: String) {
    (head.phase, head.planned_at, head.plan_digest) = (Phase::Running, Some(cx.now()), Some(digest));
}

async fn plan_request(cx: &Context, change: &Change, facts: &Facts, head: Option<Stored<Head>>) -> Result<Next> {
    let reservations = unless_code(cx.ledger.reservations().await, NO_TABLE)?.unwrap_or_default();
    // What its transaction has reserved is there for it to use.
    let whole = change.request.common.options.within.as_ref().map(|within| within.transaction.as_str());
    let of_others: Vec<Reservation> =
        reservations.iter().filter(|one| Some(one.change.as_str()) != whole).cloned().collect();
    let mut plan = match planner::plan(&change.request, facts, setting(cx, change, &of_others)) {
        Ok(plan) => plan,
        Err(reasons) => return Ok(refusal(cx, change, reasons)),
    };
    let common = &change.request.common;
    if let Some(expiry) = common.expires.filter(|expiry| expiry.instant(change.started_at) < change.started_at) {
        plan.warnings.push(format!("`expires` is {expiry}, which has passed"));
    }
    let is_step = common.options.within.is_some();
    // A transaction plans its steps without their alarms.
    let mut identified = plan.clone();
    identified.steps.retain(|step| !is_step || !matches!(step.task.op, Op::RollbackAlarms(_)));
    let digest =
        identified.digest(&json!([change.account, change.region, common.tags, common.expires, common.on_failure]));
    let base = Report {
        warnings: plan.warnings.clone(),
        outputs: plan.outputs(&Journal::default()),
        ..report(cx, change, Outcome::Unchanged)
    };
    let view = plan.view();
    // The claims of a step are taken back with it, so they need a saved plan.
    let has_steps = !view.steps.is_empty() || (is_step && alters_claims(cx, &plan).await?);
    match gate::pass(cx, change, head, (view, &digest), base.clone()).await? {
        Ok(head) if has_steps => begin(cx, head, &plan, digest, reservations).await,
        Ok(head) => save_claims(cx, change, &head, plan.claims.as_ref())
            .await
            .map(|()| Next::verdict(Report { plan_digest: Some(digest), ..base })),
        Err(instead) => Ok(instead),
    }
}

/// Saves the plan and reserves its quota, which a step takes over from its transaction.
pub async fn begin(
    cx: &Context,
    mut head: Stored<Head>,
    plan: &plan::Plan,
    digest: String,
    mut reservations: Stored<Vec<Reservation>>,
) -> Result<Next> {
    for need in &plan.quotas {
        let is_the_wholes = |one: &&mut Reservation| {
            one.quota == need.quota && head.within.as_ref().is_some_and(|whole| whole.as_str() == one.change)
        };
        reservations.iter_mut().filter(is_the_wholes).for_each(|one| one.count = one.count.saturating_sub(need.need));
        reservations.push(Reservation { change: head.id.to_string(), quota: need.quota.clone(), count: need.need });
    }
    start(cx, &mut head, digest);
    cx.ledger.save_plan(&head, plan, Some(&reservations).filter(|_| !plan.quotas.is_empty())).await?;
    Ok(Next { jobs: plan.jobs(), ..Next::to(Stage::Forward) })
}

async fn alters_claims(cx: &Context, plan: &plan::Plan) -> Result<bool> {
    let Some(update) = &plan.claims else { return Ok(false) };
    let mut claims = cx.ledger.claims(&update.stack).await?.value;
    let before = claims.clone();
    claims.apply(update);
    Ok(claims != before)
}

/// A stack that needs no update may still gain or lose a claim.
async fn save_claims(cx: &Context, change: &Change, head: &Head, update: Option<&ClaimsUpdate>) -> Result<()> {
    let Some(update) = update else { return Ok(()) };
    let mut claims = cx.ledger.claims(&update.stack).await?;
    let before = claims.value.clone();
    claims.apply(update);
    if claims.value == before {
        return Ok(());
    }
    head.check_may_go_on(cx.now())?;
    cx.ledger.check_unanswered(change.request.goal.claim()).await?;
    cx.ledger.save_claims(&update.stack, &claims).await
}

/// What has been read for an undo.
pub enum Findings<'a> {
    Facts(&'a Facts),
    /// Why the undos of a transaction's steps would be refused.
    OfSteps(Vec<Error>),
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
    let view = planner::undo_view(&plan, &journal);
    let mut reasons = later_dependants(cx, change, subject, &journal).await?;
    // What a later change has altered would only be listed twice.
    if reasons.is_empty() {
        reasons = match findings {
            Findings::Facts(facts) => {
                planner::undo_blockers(&plan, &journal, facts, &undone_first(cx, change, subject).await?)
            }
            Findings::OfSteps(reasons) => reasons,
        };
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
    let digest = view.digest(subject);
    let (has_steps, base) = (!view.steps.is_empty() || plan.claims.is_some(), report(cx, change, Outcome::Unchanged));
    let mut head = match gate::pass(cx, change, head, (view, &digest), base.clone()).await? {
        Ok(head) if has_steps => head,
        Ok(_) => return Ok(Next::verdict(Report { plan_digest: Some(digest), ..base })),
        Err(instead) => return Ok(instead),
    };
    start(cx, &mut head, digest);
    head.cached_until = cached_until;
    cx.ledger.save_head(&head).await?;
    Next::proceed(cx, &head).await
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
