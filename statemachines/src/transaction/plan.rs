//! Plans a transaction, from the plans of those steps that could be planned before any has run.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::json;
use stepback_core::{Action, Context, Draft, LedgerAccess, Machine, Spec};
use stepback_ledger::Phase;
use stepback_lifecycle::planning::{begin, plan_context, refusal, reservations};
use stepback_lifecycle::undo::{self, Checks};
use stepback_lifecycle::within::irreversible_too_soon;
use stepback_lifecycle::{Next, WATCH_STATE, alarms, gate, reports};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::facts::AnyFacts;
use stepback_model::ids::{LockKey, StepKey};
use stepback_model::names::Names;
use stepback_model::plan::{Plan, PlanView, Step, StepView, Task};
use stepback_model::quota::{Reservation, Usage};
use stepback_model::report::{Outcome, Report};
use stepback_model::request::RollbackAlarms;
use stepback_model::text::listed;

use super::fields::{Transaction, TransactionStep};
use super::keys::{RunStep, UNDO, run_key};
use super::{checks, egress, own_steps};

pub struct PlanTransaction;

#[derive(Deserialize)]
pub struct PlanTransactionInput {
    change: Change,
    preflights: Vec<Preflight>,
    facts: AnyFacts,
}

/// The result of planning one step against the account as it is now.
#[derive(Deserialize)]
struct Preflight {
    name: String,
    /// The locks that the step needs.
    keys: BTreeSet<LockKey>,
    report: Report,
}

impl Action for PlanTransaction {
    const SPEC: Spec = Spec::new("PlanTransaction", "Checks the whole, reserves its quota and saves the plan")
        .ledger(LedgerAccess::Write);
    type Input = PlanTransactionInput;
    type Output = Next;

    async fn run(cx: &Context, PlanTransactionInput { change, preflights, facts }: Self::Input) -> Result<Next> {
        let header = if change.plan_only() { None } else { Some(cx.ledger.fence(&change).await?) };
        if let Some(header) = header.as_ref().filter(|header| header.phase == Phase::Running) {
            return Next::proceed(cx, header).await;
        }
        let Transaction { steps } = change.request.own_fields()?;
        let planner = Planner { cx, change: &change, steps: &steps, preflights: &preflights };
        let names: Names = preflights.iter().flat_map(|preflight| preflight.report.names.clone()).collect();
        if let Some(subject) = &change.undoes {
            return Ok(undo::plan(cx, &change, subject, planner.checks_of_undos(), header).await?.with_names(&names));
        }
        let reservations = reservations(cx).await?;
        let (plan, view) = match planner.plan(facts, &reservations) {
            Ok((plan, view)) => (Plan { names, ..plan }, view),
            Err(reasons) => return Ok(refusal(cx, &change, reasons).with_names(&names)),
        };
        let intent = json!([change.account, change.region, cx.workflows.fingerprint(&change.request)?, view.steps]);
        let digest = Machine::default().digest(&intent, &plan.steps);
        let outputs = preflights.into_iter().map(|preflight| (preflight.name, preflight.report.outputs)).collect();
        let base = Report {
            warnings: plan.warnings.clone(),
            names: plan.names.clone(),
            outputs,
            ..reports::report(cx, &change, Outcome::Unchanged)
        };
        match gate::pass(cx, &change, header, (view, &digest), base).await? {
            Ok(header) => begin(cx, header, &plan, reservations).await,
            Err(instead) => Ok(instead),
        }
    }
}

struct Planner<'a> {
    cx: &'a Context,
    change: &'a Change,
    steps: &'a [TransactionStep],
    preflights: &'a [Preflight],
}

/// The reports of the steps whose plans can be relied on, by the step's name.
type Planned<'a> = BTreeMap<&'a str, &'a Report>;

impl Planner<'_> {
    fn preflight(&self, step: &TransactionStep) -> Option<&Report> {
        self.preflights.iter().find(|preflight| preflight.name == step.name).map(|preflight| &preflight.report)
    }

    /// The refusals and warnings from planning the undos of the steps.
    fn checks_of_undos(&self) -> Checks<'static> {
        let reports = || self.steps.iter().filter_map(|step| Some((step, self.preflight(step)?)));
        let reasons =
            reports().rev().flat_map(|(step, own)| own.reasons.iter().map(|reason| step.blame(reason.clone())));
        let warnings = reports().flat_map(|(step, own)| own.warnings.iter().map(|warning| step.label(warning)));
        Checks::OfSteps { reasons: reasons.collect(), warnings: warnings.collect() }
    }

    /// Leaves out each step that shares a lock with an earlier one, because the earlier one may alter what it was
    /// planned on. It also leaves out a step that is refused only for losses which earlier steps may avert.
    fn planned(&self) -> Planned<'_> {
        let (mut locked, mut planned) = (BTreeSet::new(), Planned::new());
        for Preflight { name, keys, report } in self.preflights {
            let may_be_spared =
                !report.reasons.is_empty() && report.reasons.iter().all(|reason| may_be_averted(reason, &locked));
            // A step that uses outputs has had only its stand-in planned.
            let is_known = |step: &TransactionStep| {
                step.name == *name && step.known_request(&self.change.request, self.cx.workflows).is_some()
            };
            if keys.is_disjoint(&locked) && !may_be_spared && self.steps.iter().any(is_known) {
                planned.insert(name, report);
            }
            locked.extend(keys.iter().cloned());
        }
        planned
    }

    /// The plan, and the view of it that shows each step's own steps. The error has every reason to refuse.
    fn plan(&self, mut facts: AnyFacts, reservations: &[Reservation]) -> Result<(Plan, PlanView), Vec<Error>> {
        let (whole, workflows, planned) = (&self.change.request, self.cx.workflows, self.planned());
        let (mut draft, mut view) =
            (Draft::new(&whole.common, &(), plan_context(self.cx, self.change)), PlanView::default());
        for need in planned.values().flat_map(|report| &report.plan).flat_map(|plan| &plan.quotas) {
            // This leaves out `need.reserved`, because `finish` counts the reservations again.
            facts.quotas.push(Usage { limit: need.limit, used: need.used, ..Usage::unread(need.quota.clone()) });
            (0..need.need).for_each(|_| draft.need(need.quota.clone()));
        }
        draft.refuse_with_all(alarms::obstacles(&workflows.alarm_names(whole), &facts));

        for (index, step) in self.steps.iter().enumerate() {
            let report = planned.get(step.name.as_str());
            let shown = match report {
                Some(report) => include(&mut draft, step, &self.with_idle_checks(step, report)),
                None => vec![self.defer(&mut draft, step, &planned)],
            };
            let irreversible = shown.iter().any(|own| own.irreversible);
            if irreversible && index + 1 < self.steps.len() {
                draft.refuse_with(step.blame(irreversible_too_soon()));
            }
            view.steps.extend(shown);
            view.differences.extend(report.iter().flat_map(|own| &own.plan).flat_map(|plan| plan.differences.clone()));
            let own_plan = report.and_then(|own| own.plan.as_ref());
            view.not_created_by_stepback
                .extend(own_plan.into_iter().flat_map(|plan| plan.not_created_by_stepback.clone()));
            let plan_digest = report.and_then(|report| report.plan_digest.clone());
            draft.plan.steps.push(Step { irreversible, ..run_step(step, plan_digest) });
            draft.plan.outputs[&step.name] = json!({ "outputs_of": run_key(&step.name) });
        }
        if self.steps.last().is_some_and(|last| !planned.contains_key(last.name.as_str())) {
            let position = view.steps.iter().position(|step| step.irreversible).unwrap_or(view.steps.len());
            view.steps.splice(position..position, checks::line_of_whole(whole));
        }
        if let Some(alarms) = &whole.common.rollback_alarms {
            let position = view.steps.iter().position(|step| step.irreversible).unwrap_or(view.steps.len());
            view.steps.insert(position, watch(alarms));
        }
        let plan = draft.finish(&Machine::default(), &facts.quotas, reservations, workflows)?;
        (view.quotas, view.monthly_cost_usd) = (plan.quotas.clone(), plan.monthly_cost_cents as f64 / 100.0);
        Ok((plan, view))
    }

    fn with_idle_checks(&self, step: &TransactionStep, report: &Report) -> Report {
        let mut report = report.clone();
        if let Some((plan, request)) =
            report.plan.as_mut().zip(step.known_request(&self.change.request, self.cx.workflows))
        {
            checks::show_if_idle(plan, &request);
        }
        report
    }

    /// Adds what is known of a step that is planned only when its turn comes, and gives its line in the view.
    fn defer(&self, draft: &mut Draft<'_>, step: &TransactionStep, planned: &Planned<'_>) -> StepView {
        // An id that is written out and unknown to EC2 stays unknown, because no earlier step can choose an id.
        let reasons = self.preflight(step).into_iter().flat_map(|report| &report.reasons);
        let lasting =
            reasons.filter(|reason| reason.code.ends_with("ID.NotFound") || own_steps::is_lasting(step, reason));
        draft.refuse_with_all(lasting.map(|reason| step.blame(reason.clone())));

        let has_no_vpc_yet = |report: &&Report| report.outputs["vpc_id"].is_null();
        let networks: Vec<_> =
            self.steps.iter().filter(|other| planned.get(other.name.as_str()).is_some_and(has_no_vpc_yet)).collect();
        for gateway in egress::gateways(step, &networks, &self.change.request, self.cx.workflows) {
            gateway.add_to(draft);
        }
        let (TransactionStep { name, workflow, fields }, irreversible) =
            (step, step.is_irreversible(self.cx.workflows));
        StepView {
            step: name.as_str().into(),
            summary: format!(
                "{name}: {workflow} {}, which is planned when the steps before it have run",
                json!(fields)
            ),
            undo: Vec::from_iter((!irreversible).then(|| undo_summary(step))),
            irreversible,
        }
    }
}

/// Whether the earlier steps, which hold the locks `locked`, may prevent this loss. For example, one may
/// repoint the record that names the address which a later one releases.
fn may_be_averted(reason: &Error, locked: &BTreeSet<LockKey>) -> bool {
    let Some(loss) = reason.loss.as_deref() else { return false };
    let is_of_network = ["route:", "address:", "firewall:"].iter().any(|kind| loss.starts_with(kind));
    locked.iter().any(|key| key.as_str() == loss || (is_of_network && key.as_str().starts_with("vpc:")))
}

/// Adds the refusals, warnings and cost of a step that has been planned, and gives its lines in the view.
fn include(draft: &mut Draft<'_>, step: &TransactionStep, report: &Report) -> Vec<StepView> {
    if report.outcome != Outcome::Planned {
        draft.refuse_with_all(report.reasons.iter().map(|reason| step.blame(reason.clone())));
    }
    report.warnings.iter().for_each(|warning| draft.warn(step.label(warning)));
    let Some(plan) = &report.plan else { return Vec::new() };
    draft.plan.monthly_cost_cents += (plan.monthly_cost_usd * 100.0).round() as i64;
    let own = |own: &StepView| StepView {
        step: format!("{}/{}", step.name, own.step).as_str().into(),
        summary: format!("{}: {}", step.name, own.summary),
        ..own.clone()
    };
    plan.steps.iter().map(own).collect()
}

fn run_step(step: &TransactionStep, plan_digest: Option<String>) -> Step {
    let op = RunStep { name: step.name.clone(), plan_digest };
    let mut run = Step::new(Task::new(run_key(&step.name), step.label(step.workflow.as_str()), &op));
    run.add_undo(UNDO, undo_summary(step), &op);
    run
}

fn undo_summary(step: &TransactionStep) -> String {
    format!("Undo step `{}`", step.name)
}

/// The view's line for the transaction's own alarms. It is the last step that watches them.
fn watch(RollbackAlarms { names, period }: &RollbackAlarms) -> StepView {
    let summary = format!("Watch {} for {period}, and roll everything back if one fires", listed(names));
    StepView { step: StepKey::of(WATCH_STATE, None), summary, undo: Vec::new(), irreversible: false }
}
