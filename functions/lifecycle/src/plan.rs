//! Makes the plan, and saves it before anything is written.

use serde::Deserialize;
use serde_json::json;
use stepback_action::{Action, Context, LedgerAccess, Spec};
use stepback_aws::unless_code;
use stepback_ledger::{Head, NO_TABLE, Phase, Stored};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::facts::Facts;
use stepback_model::journal::Journal;
use stepback_model::op::Op;
use stepback_model::plan;
use stepback_model::planner::{self, Setting};
use stepback_model::quota::Reservation;
use stepback_model::report::{Outcome, Report};
use stepback_model::stack::Claims;

use crate::gate;
use crate::next::{Next, Stage};
use crate::plan_undo::{Findings, plan_undo};
use crate::reports::report;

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
        if facts.dns_search.resume_at.is_some() {
            return Ok(Next::to(Stage::Dns));
        }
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

pub fn start(cx: &Context, head: &mut Head) {
    (head.phase, head.planned_at, head.outage) = (Phase::Running, Some(cx.now()), None);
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
    let has_steps = !view.steps.is_empty() || (is_step && altered_claims(cx, &plan).await?.is_some());
    match gate::pass(cx, change, head, (view, &digest), base.clone()).await? {
        Ok(head) if has_steps => begin(cx, head, &plan, reservations).await,
        Ok(head) => {
            // A stack that needs no update may still gain or lose a claim.
            if let Some((stack, claims)) = altered_claims(cx, &plan).await? {
                head.check_may_go_on(cx.now())?;
                cx.ledger.check_unanswered(change.request.goal.claim()).await?;
                cx.ledger.save_claims(stack, &claims).await?;
            }
            Ok(Next::verdict(Report { plan_digest: head.value.plan_digest, ..base }))
        }
        Err(instead) => Ok(instead),
    }
}

/// Saves the plan and reserves its quota, which a step takes over from its transaction.
pub async fn begin(
    cx: &Context,
    mut head: Stored<Head>,
    plan: &plan::Plan,
    mut reservations: Stored<Vec<Reservation>>,
) -> Result<Next> {
    for need in &plan.quotas {
        let is_the_wholes = |one: &&mut Reservation| {
            one.quota == need.quota && head.within.as_ref().is_some_and(|whole| whole.as_str() == one.change)
        };
        reservations.iter_mut().filter(is_the_wholes).for_each(|one| one.count = one.count.saturating_sub(need.need));
        reservations.push(Reservation { change: head.id.to_string(), quota: need.quota.clone(), count: need.need });
    }
    start(cx, &mut head);
    cx.ledger.save_plan(&head, plan, Some(&reservations).filter(|_| !plan.quotas.is_empty())).await?;
    Ok(Next { jobs: plan.jobs(), ..Next::to(Stage::Forward) })
}

/// The stack's ARN and its claims as the plan would leave them, unless they are so already.
async fn altered_claims<'a>(cx: &Context, plan: &'a plan::Plan) -> Result<Option<(&'a str, Stored<Claims>)>> {
    let Some(update) = &plan.claims else { return Ok(None) };
    let mut claims = cx.ledger.claims(&update.stack).await?;
    let before = claims.value.clone();
    claims.apply(update);
    Ok((claims.value != before).then_some((update.stack.as_str(), claims)))
}
