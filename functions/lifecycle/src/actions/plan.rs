//! Makes the plan, and saves it before anything is written.

use std::any::Any;

use serde::Deserialize;
use serde_json::json;
use stepback_core::{Action, Context, LedgerAccess, Planner, Spec};
use stepback_ledger::{Header, Phase, Stored};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::facts::AnyFacts;
use stepback_model::journal::Journal;
use stepback_model::plan;
use stepback_model::quota::Reservation;
use stepback_model::report::{Outcome, Report};

use crate::next::{Destination, Next};
use crate::planning::{begin, plan_context, refusal, reservations};
use crate::reports::report;
use crate::{alarms, checks, gate, undo, within};

pub struct Plan;

#[derive(Deserialize)]
pub struct PlanInput {
    change: Change,
    facts: AnyFacts,
}

impl Action for Plan {
    const SPEC: Spec = Spec::new("Plan", "Makes the plan, reserves its quota and saves it").ledger(LedgerAccess::Write);
    type Input = PlanInput;
    type Output = Next;

    async fn run(cx: &Context, PlanInput { change, facts }: PlanInput) -> Result<Next> {
        if facts.is_unfinished {
            return Ok(Next::to(Destination::ReadOn));
        }
        let planner = cx.workflows.planner(&change.request.workflow)?;
        let own_facts = &*planner.facts(&facts)?;
        let header = if change.plan_only() { None } else { Some(cx.ledger.fence(&change).await?) };
        if let Some(header) = &header {
            if header.phase == Phase::Running {
                return Next::proceed(cx, header).await;
            }
            let keys = planner.locks(&change.request, own_facts)?;
            if !keys.is_subset(&header.locks) {
                return Ok(Next { keys: keys.union(&header.locks).cloned().collect(), ..Next::to(Destination::Lock) });
            }
        }
        let next = match &change.undoes {
            Some(subject) => {
                undo::plan(cx, &change, subject, undo::Checks::OfService(planner, own_facts), header).await
            }
            None if change.request.common.rollback_alarms.is_some() && facts.alarms.is_none() => {
                Ok(Next::to(Destination::Alarms))
            }
            None => Planning { cx, change: &change, planner, facts: &facts, own_facts }.run(header).await,
        };
        Ok(next?.with_names(&facts.names))
    }
}

/// Plans one request.
struct Planning<'a> {
    cx: &'a Context,
    change: &'a Change,
    planner: &'a dyn Planner,
    facts: &'a AnyFacts,
    /// The same facts, as the workflow takes them.
    own_facts: &'a dyn Any,
}

impl Planning<'_> {
    /// The plan, or every reason to refuse the request.
    fn plan(&self, reservations: &[Reservation]) -> Result<Result<plan::Plan, Vec<Error>>> {
        let Self { cx, change, planner, facts, own_facts } = *self;
        let (machine, within) = (cx.workflows.machine(&change.request.workflow), change.within());
        let mut draft = planner.plan(&change.request, own_facts, plan_context(cx, change))?;
        alarms::plan(&mut draft, &machine, facts);
        checks::plan(cx, change, &mut draft, &machine);
        if within.is_some_and(|within| !within.is_last) && draft.plan.steps.iter().any(|step| step.irreversible) {
            draft.refuse_with(within::irreversible_too_soon());
        }
        // What its transaction has reserved is there for it to use.
        let is_of_others = |one: &&Reservation| within.is_none_or(|within| within.transaction.as_str() != one.change);
        let of_others: Vec<Reservation> = reservations.iter().filter(is_of_others).cloned().collect();
        Ok(draft.finish(&machine, &facts.quotas, &of_others, cx.workflows))
    }

    async fn run(&self, header: Option<Stored<Header>>) -> Result<Next> {
        let Self { cx, change, planner, .. } = *self;
        let (common, reservations) = (&change.request.common, reservations(cx).await?);
        let mut plan = match self.plan(&reservations)? {
            Ok(plan) => plan,
            Err(reasons) => return Ok(refusal(cx, change, reasons)),
        };
        if let Some(expiry) = common.expires.filter(|expiry| expiry.instant(change.started_at) < change.started_at) {
            plan.warnings.push(format!("`expires` is {expiry}, which has passed"));
        }
        plan.names = self.facts.names.mentioned_in(&plan);
        let is_step = common.options.within.is_some();
        let intent = json!([change.account, change.region, common.tags, common.expires, common.on_failure]);
        // A transaction plans its steps without their alarms.
        let steps = plan.steps.iter().filter(|step| !is_step || step.key().state() != alarms::WATCH_STATE);
        // It also plans them as if they ran alone, when an idle one has no `verify`. The request's digest covers that.
        let steps = steps.filter(|step| step.key().state() != checks::VERIFY_STATE);
        let machine = cx.workflows.machine(&change.request.workflow);
        let digest = machine.digest(&intent, steps);
        let base = Report {
            warnings: plan.warnings.clone(),
            names: plan.names.clone(),
            outputs: plan.outputs(&Journal::default()),
            ..report(cx, change, Outcome::Unchanged)
        };
        let (view, claim_writes) = (machine.view(&plan), || planner.claim_writes(&cx.ledger, change, &plan));
        // The claims of a step are taken back with it, so they need a saved plan.
        let has_steps = !view.steps.is_empty() || (is_step && !claim_writes().await?.is_empty());
        match gate::pass(cx, change, header, (view, &digest), base.clone()).await? {
            Ok(header) if has_steps => begin(cx, header, &plan, reservations).await,
            Ok(header) => {
                // A change that has nothing to do in the account may still gain or lose a claim.
                let writes = claim_writes().await?;
                if !writes.is_empty() {
                    header.check_may_go_on(cx.now())?;
                    cx.ledger.commit(writes).await?;
                }
                let mut report = Report { plan_digest: header.value.plan_digest, ..base };
                if !is_step && !cx.workflows.checks(&change.request).is_empty() {
                    report.warnings.push(checks::NOT_CHECKED.into());
                }
                Ok(Next::verdict(report))
            }
            Err(instead) => Ok(instead),
        }
    }
}
