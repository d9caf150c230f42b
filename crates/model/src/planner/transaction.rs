//! Plans a transaction, from the plans of those steps that can be planned before any has run.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::draft::{ADDRESS_CENTS, Draft, GATEWAY_CENTS};
use super::{Setting, alarms};
use crate::error::Error;
use crate::facts::Facts;
use crate::ids::{LockKey, StepKey, Zone};
use crate::op::RunStep;
use crate::plan::{Plan, PlanView, State, Step, StepView};
use crate::quota::{Quota, Usage};
use crate::report::{Outcome, Report};
use crate::request::{Gateways, Goal, Request, Transaction, TransactionStep};

/// What came of planning one step against the account as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preflight {
    pub name: String,
    pub keys: BTreeSet<LockKey>,
    pub report: Report,
}

/// The zones that will need a gateway, for egress from subnets that an earlier step names.
fn new_egress(
    transaction: &Transaction,
    whole: &Request,
    step: &TransactionStep,
    is_new: impl Fn(&str, &str) -> bool,
) -> Vec<(Zone, bool)> {
    let mut zones = Vec::new();
    let request = step.request(whole, |placeholder| {
        let source = transaction
            .steps
            .iter()
            .find(|other| other.name == placeholder.step)
            .and_then(|other| other.known_request(whole));
        let (Some(Goal::NetworkCreate(network)), [kind, name]) =
            (source.map(|request| request.goal), &placeholder.path[..])
        else {
            return Err(String::new());
        };
        let subnet = network
            .subnets
            .iter()
            .find(|subnet| kind == "subnets" && subnet.name == *name && is_new(&placeholder.step, name));
        zones.push(subnet.ok_or("")?.availability_zone.clone());
        Ok(json!(format!("subnet-{:017x}", zones.len())))
    });
    let Ok(Goal::EgressEnable(goal)) = request.map(|request| request.goal) else { return Vec::new() };
    let zone_of = |id: &crate::ids::SubnetId| {
        zones.get(usize::from_str_radix(id.as_str().strip_prefix("subnet-")?, 16).ok()?.checked_sub(1)?)
    };
    let used: BTreeSet<&Zone> = goal.subnet_ids.iter().map(zone_of).collect::<Option<_>>().unwrap_or_default();
    let count = if goal.gateways == Gateways::Single { 1 } else { used.len() };
    used.into_iter().take(count).map(|zone| (zone.clone(), goal.addresses.is_empty())).collect()
}

/// The quotas that steps which cannot be planned yet may turn out to need.
pub fn foreseeable_quotas(transaction: &Transaction, whole: &Request) -> Vec<Quota> {
    let zones: BTreeSet<Zone> = transaction
        .steps
        .iter()
        .flat_map(|step| new_egress(transaction, whole, step, |_, _| true))
        .map(|(zone, _)| zone)
        .collect();
    (!zones.is_empty())
        .then_some(Quota::Addresses)
        .into_iter()
        .chain(zones.into_iter().map(Quota::NatGateways))
        .collect()
}

/// Whether this is a loss that the earlier steps, which hold these locks, may do away with. One may repoint the
/// record that names the address which a later one releases.
fn may_be_averted(reason: &Error, locked: &BTreeSet<LockKey>) -> bool {
    let Some(loss) = reason.loss.as_deref() else { return false };
    let is_of_network = ["route:", "address:", "firewall:"].iter().any(|kind| loss.starts_with(kind));
    locked.iter().any(|key| key.as_str() == loss || (is_of_network && key.as_str().starts_with("vpc:")))
}

/// Also gives the plan as a person sees it, with each step's own steps.
pub fn plan(
    whole: &Request,
    transaction: &Transaction,
    preflights: &[Preflight],
    mut facts: Facts,
    setting: Setting<'_>,
) -> Result<(Plan, PlanView), Vec<Error>> {
    // A step that shares a lock with an earlier one would find another account than was planned on.
    let (mut locked, mut planned) = (BTreeSet::new(), BTreeMap::new());
    for preflight in preflights {
        let reasons = &preflight.report.reasons;
        let may_be_spared = !reasons.is_empty() && reasons.iter().all(|reason| may_be_averted(reason, &locked));
        if preflight.keys.is_disjoint(&locked) && !may_be_spared {
            planned.insert(preflight.name.as_str(), &preflight.report);
        }
        locked.extend(preflight.keys.iter().cloned());
    }
    let needs = || planned.values().flat_map(|report| &report.plan).flat_map(|plan| &plan.quotas);
    // What others have reserved is counted again below.
    facts.quotas.extend(needs().map(|need| Usage {
        quota: need.quota.clone(),
        limit: need.limit,
        used: need.used,
        made_by: Vec::new(),
    }));
    let (mut draft, mut view) = (Draft::new(&whole.common, &facts, setting), PlanView::default());
    needs().for_each(|need| (0..need.need).for_each(|_| draft.need(need.quota.clone())));
    alarms::obstacles(whole, &facts).into_iter().for_each(|reason| draft.refuse_with(reason));

    let mut outputs = serde_json::Map::new();
    for (index, step) in transaction.steps.iter().enumerate() {
        let report = planned.get(step.name.as_str());
        let own = match report {
            Some(report) => include(&mut draft, step, report),
            None => {
                // No earlier step can bring an id into being that is written out.
                let reasons = preflights.iter().filter(|own| own.name == step.name).flat_map(|own| &own.report.reasons);
                reasons
                    .filter(|reason| reason.code.ends_with("ID.NotFound"))
                    .for_each(|reason| draft.refuse_with(step.blame(reason.clone())));
                let is_new = |network: &str, _: &str| {
                    planned.get(network).is_some_and(|report| report.outputs["vpc_id"].is_null())
                };
                defer(&mut draft, step, &new_egress(transaction, whole, step, is_new))
            }
        };
        let irreversible = own.iter().any(|own| own.irreversible);
        if irreversible && index + 1 < transaction.steps.len() {
            draft.refuse_with(step.blame(irreversible_too_soon()));
        }
        view.steps.extend(own);
        view.differences
            .extend(report.iter().flat_map(|report| &report.plan).flat_map(|plan| plan.differences.clone()));

        let op = RunStep { name: step.name.clone(), plan_digest: report.and_then(|report| report.plan_digest.clone()) };
        let run = Step {
            irreversible,
            ..Step::new(
                State::RunStep,
                Some(&step.name),
                format!("Step `{}`: {}", step.name, step.workflow),
                op.clone(),
            )
        };
        let key = draft.add(run.undone_by(State::UndoRunStep, format!("Undo step `{}`", step.name), op));
        outputs.insert(step.name.clone(), json!({ "outputs_of": key }));
    }
    if let Some(alarms) = &whole.common.rollback_alarms {
        let summary = format!(
            "Watch {} for {}, and roll everything back if one fires",
            crate::text::listed(&alarms.names),
            alarms.period
        );
        let watch =
            StepView { step: StepKey::of(State::AwaitAlarms, None), summary, undo: Vec::new(), irreversible: false };
        view.steps.insert(view.steps.iter().position(|step| step.irreversible).unwrap_or(view.steps.len()), watch);
    }
    draft.plan.outputs = Value::Object(outputs);
    let plan = draft.finish(setting.reservations, setting.region)?;
    let view =
        PlanView { quotas: plan.quotas.clone(), monthly_cost_usd: plan.monthly_cost_cents as f64 / 100.0, ..view };
    Ok((plan, view))
}

pub(super) fn irreversible_too_soon() -> Error {
    Error::conflict("IrreversibleStep", "It would do something irreversible, and only the last step may")
        .hint("Move it to the end, or run it apart")
}

fn include(draft: &mut Draft<'_>, step: &TransactionStep, report: &Report) -> Vec<StepView> {
    report
        .reasons
        .iter()
        .filter(|_| report.outcome != Outcome::Planned)
        .for_each(|reason| draft.refuse_with(step.blame(reason.clone())));
    report.warnings.iter().for_each(|warning| draft.warn(format!("Step `{}`: {warning}", step.name)));
    let Some(plan) = &report.plan else { return Vec::new() };
    draft.plan.monthly_cost_cents += (plan.monthly_cost_usd * 100.0).round() as i64;
    let own = |own: &StepView| StepView {
        step: format!("{}/{}", step.name, own.step).as_str().into(),
        summary: format!("{}: {}", step.name, own.summary),
        ..own.clone()
    };
    plan.steps.iter().map(own).collect()
}

fn defer(draft: &mut Draft<'_>, step: &TransactionStep, gateways: &[(Zone, bool)]) -> Vec<StepView> {
    for (zone, needs_address) in gateways {
        draft.need(Quota::NatGateways(zone.clone()));
        draft.plan.monthly_cost_cents += GATEWAY_CENTS;
        if *needs_address {
            draft.need(Quota::Addresses);
            draft.plan.monthly_cost_cents += ADDRESS_CENTS;
        }
    }
    let irreversible = step.workflow.is_irreversible();
    vec![StepView {
        step: step.name.as_str().into(),
        summary: format!(
            "{}: {} {}, which is planned when the steps before it have run",
            step.name,
            step.workflow,
            json!(step.fields)
        ),
        undo: Vec::from_iter((!irreversible).then(|| format!("Undo step `{}`", step.name))),
        irreversible,
    }]
}
