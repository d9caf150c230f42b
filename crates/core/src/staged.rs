//! A workflow with stages, as the shared functions see it: without its types.

use std::any::Any;
use std::collections::BTreeSet;

use futures::future::LocalBoxFuture;
use serde_json::Value;
use stepback_ledger::{ItemWrite, Ledger};
use stepback_model::change::Change;
use stepback_model::error::{Error, Result};
use stepback_model::facts::AnyFacts;
use stepback_model::ids::{ChangeId, LockKey};
use stepback_model::plan::Plan;
use stepback_model::request::Request;
use stepback_model::time::Seconds;
use stepback_model::vocabulary::Vocabulary;

use crate::draft::{Draft, PlanContext};
use crate::machine::{Machine, Polling};
use crate::samples::Samples;
use crate::spec::Spec;
use crate::undo::{Undo, UndoFindings};

/// How long a request without a `timeout` waits for the locks of other changes, unless its service says otherwise.
pub(crate) const USUAL_WAIT_FOR_LOCKS: Seconds = Seconds::minutes(30);

/// A function that adds to the facts which a service has read. It takes `change` and `facts`, and gives the facts.
#[derive(Clone, Copy, Debug)]
pub struct FurtherRead {
    pub function: Spec,
    /// Whether it may set `is_unfinished` in the facts, and is then called again.
    pub is_paged: bool,
}

/// The functions that read the account for a workflow.
#[derive(Clone, Copy, Debug)]
pub struct Reads {
    pub own_search: Option<Spec>,
    pub resolve: Spec,
    pub inspect: Spec,
    pub further: &'static [FurtherRead],
    pub verify: Spec,
    pub polling: Polling,
}

/// Each [`Workflow`](crate::Workflow) gets this from the core. Its methods are those of the workflow and of its
/// [`Service`](crate::Service), and they fail if the request is another workflow's.
pub trait Staged: Vocabulary + Sync {
    fn machine(&self) -> Machine;
    fn reads(&self) -> Reads;
    fn longest_wait_for_locks(&self) -> Seconds;
    fn query(&self, request: &Request) -> Result<Box<dyn Any>>;
    fn must_not_give_up(&self, request: &Request) -> bool;
    fn undo_refusal(&self, request: &Request, id: &ChangeId) -> Option<Error>;
    fn sample_outputs(&self, samples: &Samples<'_>) -> Value;
}

/// The part of such a workflow that decides from facts. It is most of the workflow's code, and few functions need it.
pub trait Planner: Sync {
    /// The facts in their service's own type, as the methods below take them.
    fn facts(&self, facts: &AnyFacts) -> Result<Box<dyn Any>>;
    fn locks(&self, request: &Request, facts: &dyn Any) -> Result<BTreeSet<LockKey>>;
    fn plan<'a>(&self, request: &'a Request, facts: &'a dyn Any, context: PlanContext<'a>) -> Result<Draft<'a>>;
    fn check_undo(&self, undo: &Undo<'_>, facts: &dyn Any, words: &dyn Vocabulary) -> Result<UndoFindings>;
    fn claim_writes<'a>(
        &self,
        ledger: &'a Ledger,
        change: &'a Change,
        plan: &'a Plan,
    ) -> LocalBoxFuture<'a, Result<Vec<ItemWrite>>>;
}
