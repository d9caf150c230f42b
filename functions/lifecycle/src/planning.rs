//! The steps that every function takes which plans a change.

use stepback_aws::unless_code;
use stepback_core::{Context, PlanContext};
use stepback_ledger::{Header, NO_TABLE, Phase, Stored};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::plan::Plan;
use stepback_model::quota::Reservation;
use stepback_model::report::Outcome;

use crate::next::{Destination, Next};
use crate::reports::report;

/// What open changes have reserved. A plan can be made before there is a ledger.
pub async fn reservations(cx: &Context) -> Result<Stored<Vec<Reservation>>> {
    Ok(unless_code(cx.ledger.reservations().await, NO_TABLE)?.unwrap_or_default())
}

/// Ends the change as refused.
pub fn refusal(cx: &Context, change: &Change, reasons: Vec<Error>) -> Next {
    Next::verdict(report(cx, change, Outcome::Refused).because("Plan", reasons))
}

pub fn plan_context<'a>(cx: &Context, change: &'a Change) -> PlanContext<'a> {
    PlanContext { account: &change.account, region: &change.region, now: cx.now(), engine: cx.settings.engine }
}

/// Marks the change as one that may write from now on.
pub fn start(cx: &Context, header: &mut Header) {
    (header.phase, header.planned_at, header.outage) = (Phase::Running, Some(cx.now()), None);
}

/// Saves the plan and reserves its quota, which a step takes over from its transaction.
pub async fn begin(
    cx: &Context,
    mut header: Stored<Header>,
    plan: &Plan,
    mut reservations: Stored<Vec<Reservation>>,
) -> Result<Next> {
    for need in &plan.quotas {
        let is_own_transaction = |one: &&mut Reservation| {
            one.quota == need.quota
                && header.within.as_ref().is_some_and(|transaction| transaction.as_str() == one.change)
        };
        reservations
            .iter_mut()
            .filter(is_own_transaction)
            .for_each(|one| one.count = one.count.saturating_sub(need.need));
        reservations.push(Reservation { change: header.id.to_string(), quota: need.quota.clone(), count: need.need });
    }
    start(cx, &mut header);
    cx.ledger.save_plan(&header, plan, Some(&reservations).filter(|_| !plan.quotas.is_empty())).await?;
    let jobs = cx.workflows.machine(&header.workflow).jobs(plan);
    Ok(Next { jobs, names: plan.names.clone(), ..Next::to(Destination::Forward) })
}
