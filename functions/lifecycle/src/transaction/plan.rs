//! Plans a transaction: first what is to be read, then the whole.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use stepback_action::{Action, ChangeInput, Context, LedgerAccess, Spec};
use stepback_aws::unless_code;
use stepback_ledger::{NO_TABLE, Phase};
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::facts::Facts;
use stepback_model::ids::{ChangeId, LockKey};
use stepback_model::planner::transaction::{self, Preflight};
use stepback_model::quota::Quota;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::{Request, RunOptions, TransactionStep, Workflow};

use super::steps::run_key;
use super::transaction_of;
use crate::next::Next;
use crate::plan::{begin, refusal, setting};
use crate::plan_undo::{Findings, plan_undo};
use crate::{gate, reports};

pub struct PrepareTransaction;
pub struct PlanTransaction;

#[derive(Serialize)]
pub struct Prepared {
    /// Those that use no output, or the undos of all, each as a change that is only a plan.
    steps: Vec<Known>,
    keys: BTreeSet<LockKey>,
    quotas: Vec<Quota>,
}

#[derive(Serialize)]
struct Known {
    name: String,
    workflow: Workflow,
    change: Change,
}

impl Action for PrepareTransaction {
    const SPEC: Spec = Spec::new("PrepareTransaction", "Finds the steps that can be planned before any has run");
    type Input = ChangeInput;
    type Output = Prepared;

    async fn run(cx: &Context, ChangeInput { change }: ChangeInput) -> Result<Prepared> {
        if let Some(subject) = &change.undoes {
            let keys = cx.ledger.head(subject).await?.map(|head| head.value.locks).unwrap_or_default();
            return Ok(Prepared { steps: undos(cx, &change, subject).await?, keys, quotas: Vec::new() });
        }
        let transaction = transaction_of(&change)?;
        let known = |name: &String, mut request: Request| {
            // The transaction reads all its alarms at once.
            (request.common.options.plan_only, request.common.rollback_alarms) = (true, None);
            Known {
                name: name.clone(),
                workflow: request.workflow(),
                change: Change { request, approval: None, ..change.clone() },
            }
        };
        let steps = transaction
            .steps
            .iter()
            .filter_map(|step| Some(known(&step.name, step.known_request(&change.request)?)))
            .collect();
        Ok(Prepared {
            steps,
            keys: BTreeSet::new(),
            quotas: transaction::foreseeable_quotas(transaction, &change.request),
        })
    }
}

/// The undo of each step that stands.
async fn undos(cx: &Context, change: &Change, subject: &ChangeId) -> Result<Vec<Known>> {
    let (journal, mut undos) = (cx.ledger.journal(subject).await?, Vec::new());
    for step in &transaction_of(change)?.steps {
        let Some(id) = journal.get(&run_key(step)).and_then(|entry| entry.receipt.id.as_deref()).map(ChangeId::from)
        else {
            continue;
        };
        if cx
            .ledger
            .head(&id)
            .await?
            .is_some_and(|head| head.outcome == Some(Outcome::Done) && head.undone_by.is_none())
        {
            let mut request = cx.ledger.request(&id).await?;
            request.common.options =
                RunOptions { id: None, plan_only: true, expect_plan: None, ..request.common.options };
            request.common.accept.clone_from(&change.request.common.accept);
            let change = Change { request, undoes: Some(id), approval: None, ..change.clone() };
            undos.push(Known { name: step.name.clone(), workflow: step.workflow, change });
        }
    }
    Ok(undos)
}

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    preflights: Vec<Preflight>,
    facts: Facts,
}

impl Action for PlanTransaction {
    const SPEC: Spec = Spec::new("PlanTransaction", "Checks the whole, reserves its quota and saves the plan")
        .ledger(LedgerAccess::Write);
    type Input = Input;
    type Output = Next;

    async fn run(cx: &Context, Input { change, preflights, facts }: Input) -> Result<Next> {
        let head = if change.plan_only() { None } else { Some(cx.ledger.fence(&change).await?) };
        match (&head, &change.undoes) {
            (Some(head), _) if head.phase == Phase::Running => return Next::proceed(cx, head).await,
            (_, Some(subject)) => {
                let of_step = |step: &TransactionStep| {
                    let reasons = preflights
                        .iter()
                        .filter(|own| own.name == step.name)
                        .flat_map(|own| own.report.reasons.clone());
                    reasons.map(|reason| step.blame(reason)).collect::<Vec<_>>()
                };
                let reasons = transaction_of(&change)?.steps.iter().rev().flat_map(of_step).collect();
                let warnings = preflights.iter().flat_map(|own| {
                    own.report.warnings.iter().map(|warning| format!("Step `{}`: {warning}", own.name))
                });
                let findings = Findings::OfSteps { reasons, warnings: warnings.collect() };
                return plan_undo(cx, &change, subject, findings, head).await;
            }
            _ => {}
        }
        let reservations = unless_code(cx.ledger.reservations().await, NO_TABLE)?.unwrap_or_default();
        let (plan, view) = match transaction::plan(
            &change.request,
            transaction_of(&change)?,
            &preflights,
            facts,
            setting(cx, &change, &reservations),
        ) {
            Ok(planned) => planned,
            Err(reasons) => return Ok(refusal(cx, &change, reasons)),
        };
        let digest = plan.digest(&json!([change.account, change.region, change.request.fingerprint(), view.steps]));
        let outputs =
            preflights.iter().map(|preflight| (preflight.name.clone(), preflight.report.outputs.clone())).collect();
        let base =
            Report { warnings: plan.warnings.clone(), outputs, ..reports::report(cx, &change, Outcome::Unchanged) };
        match gate::pass(cx, &change, head, (view, &digest), base).await? {
            Ok(head) => begin(cx, head, &plan, reservations).await,
            Err(instead) => Ok(instead),
        }
    }
}
