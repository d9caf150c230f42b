//! Finds the steps that can be planned before any has run.

use std::collections::BTreeSet;

use serde::Serialize;
use stepback_core::{Action, ChangeInput, Context, Spec};
use stepback_ledger::{Header, Stored};
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::ids::{ChangeId, LockKey, WorkflowName};
use stepback_model::quota::Quota;
use stepback_model::report::Outcome;
use stepback_model::request::{Request, RunOptions};

use super::fields::{Transaction, TransactionStep};
use super::keys::run_key;
use super::{egress, own_steps};

pub struct PrepareTransaction;

/// What the state machine must lock, read and plan before the transaction itself is planned.
#[derive(Serialize)]
pub struct Prepared {
    /// The steps that use no output, and stand-ins for the calls that do. For an undo, these are the undos of the steps.
    steps: Vec<StepToPlan>,
    /// Locks besides those that the steps ask for.
    keys: BTreeSet<LockKey>,
    /// Quotas besides those that the steps read.
    quotas: Vec<Quota>,
}

/// A step, as a change that stops after its plan.
#[derive(Serialize)]
struct StepToPlan {
    name: String,
    workflow: WorkflowName,
    change: Change,
}

impl StepToPlan {
    fn new(step: &TransactionStep, whole: &Change, mut request: Request, undoes: Option<ChangeId>) -> Self {
        request.common.options.plan_only = true;
        let change = Change { request, undoes, approval: None, ..whole.clone() };
        Self { name: step.name.clone(), workflow: step.workflow.clone(), change }
    }
}

impl Action for PrepareTransaction {
    const SPEC: Spec = Spec::new("PrepareTransaction", "Finds the steps that can be planned before any has run");
    type Input = ChangeInput;
    type Output = Prepared;

    async fn run(cx: &Context, ChangeInput { change }: ChangeInput) -> Result<Prepared> {
        let Transaction { steps } = change.request.own_fields()?;
        if let Some(subject) = &change.undoes {
            let keys = cx.ledger.header(subject).await?.map(|header| header.value.locks).unwrap_or_default();
            return Ok(Prepared { steps: undos(cx, &change, &steps, subject).await?, keys, quotas: Vec::new() });
        }
        let to_plan = |step: &TransactionStep| {
            let known = step.known_request(&change.request, cx.workflows);
            let mut request = known.or_else(|| own_steps::stand_in(step, &change.request, cx.workflows))?;
            // The transaction reads the alarms of all its steps at once.
            request.common.rollback_alarms = None;
            Some(StepToPlan::new(step, &change, request, None))
        };
        Ok(Prepared {
            steps: steps.iter().filter_map(to_plan).collect(),
            keys: BTreeSet::new(),
            quotas: egress::quotas(&steps, &change.request, cx.workflows),
        })
    }
}

/// The undo of each step of the transaction `subject` that is done and has not been undone yet.
async fn undos(
    cx: &Context,
    change: &Change,
    steps: &[TransactionStep],
    subject: &ChangeId,
) -> Result<Vec<StepToPlan>> {
    let (journal, mut undos) = (cx.ledger.journal(subject).await?, Vec::new());
    let is_in_effect = |header: Stored<Header>| header.outcome == Some(Outcome::Done) && header.undone_by.is_none();
    for step in steps {
        let id = journal.get(&run_key(&step.name)).and_then(|entry| entry.receipt.id.as_deref());
        if let Some(id) = id.map(ChangeId::from)
            && cx.ledger.header(&id).await?.is_some_and(is_in_effect)
        {
            let mut request = cx.ledger.request(&id).await?;
            request.common.options = RunOptions { id: None, expect_plan: None, ..request.common.options };
            request.common.accept.clone_from(&change.request.common.accept);
            undos.push(StepToPlan::new(step, change, request, Some(id)));
        }
    }
    Ok(undos)
}
