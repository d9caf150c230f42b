//! `transaction` runs several requests that all take effect, or none does.
//!
//! Each step is a change of its own workflow. It takes its locks in the transaction's name, and is taken back by an
//! ordinary undo. The transaction first plans the steps that it can (`prepare`, `plan`). Then it works in rounds
//! (`advance`): each looks at the current step and names the execution to start next.

mod advance;
mod backward;
mod check;
mod checks;
mod children;
mod definition;
mod done;
mod egress;
mod fields;
mod forward;
mod keys;
mod own_steps;
mod plan;
mod prepare;
mod tracker;

use std::collections::BTreeSet;

pub use fields::Transaction;
use fields::TransactionStep;
use serde_json::Value;
use stepback_asl::task::States;
use stepback_core::{Coordinator, Function, InnerRequest, WorkflowEntry, Workflows};
use stepback_lifecycle::within::TRANSACTION;
use stepback_model::error::Error;
use stepback_model::request::Request;
use stepback_rehearsal::{Footprint, ToCopy};

const SUMMARY: &str = "Runs several changes as one: if a step fails, the earlier ones are undone in reverse.";

/// The functions that only a transaction calls.
pub const FUNCTIONS: &[Function] = &[
    Function::of::<prepare::PrepareTransaction>(),
    Function::of::<plan::PlanTransaction>(),
    Function::of::<plan::PlanTransaction>().read_only("PlanTransactionReadOnly"),
    Function::of::<advance::AdvanceTransaction>(),
];

/// Its entry in a list of workflows. Every workflow with stages in that list can be a step.
pub fn entry() -> WorkflowEntry {
    WorkflowEntry::coordinator::<Transaction>(TRANSACTION, SUMMARY, "transactions", &Transactions)
}

struct Transactions;

impl Coordinator for Transactions {
    fn definition(&self, workflows: &Workflows) -> Value {
        definition::definition(SUMMARY, workflows)
    }

    fn planning(&self, workflows: &Workflows) -> States {
        let mut states = States::new();
        definition::add_planning(&mut states, workflows);
        states
    }

    fn starts(&self, workflows: &Workflows) -> Vec<&'static str> {
        workflows.iter().filter(|entry| entry.form.may_be_step).map(WorkflowEntry::name).collect()
    }

    fn problems(&self, request: &Request, workflows: &Workflows) -> Vec<Error> {
        check::problems(&steps_of(request), request, workflows)
    }

    fn inner_requests(&self, request: &Request) -> Vec<InnerRequest> {
        let inner = |TransactionStep { name, workflow, fields }| InnerRequest { name, workflow, fields };
        steps_of(request).into_iter().map(inner).collect()
    }

    fn inner_alarms(&self, request: &Request, workflows: &Workflows) -> BTreeSet<String> {
        check::known_alarms(&steps_of(request), request, workflows)
    }
}

fn steps_of(request: &Request) -> Vec<TransactionStep> {
    Transaction::of(request).map(|transaction| transaction.steps).unwrap_or_default()
}

/// A transaction touches nothing itself. Each of its steps has a footprint of its own.
impl Footprint for Transaction {
    fn footprint(_: &Value, _: &mut ToCopy) {}
}
