//! The list of workflows that a program knows. Whatever is shared between workflows finds them here.

use std::collections::BTreeSet;

use futures::future::LocalBoxFuture;
use serde_json::{Map, Value};
use stepback_ledger::{Header, Ledger};
use stepback_model::effect::Property;
use stepback_model::error::{Error, Result};
use stepback_model::ids::WorkflowName;
use stepback_model::place::{PLANNING, RECOVERY};
use stepback_model::quota::{Quota, QuotaTerms};
use stepback_model::report::Report;
use stepback_model::request::{Declared, Form, Request, invalid};
use stepback_model::time::Seconds;
use stepback_model::vocabulary::{Lifetime, Vocabulary};

use crate::machine::Machine;
use crate::staged::{Planner, Staged, USUAL_WAIT_FOR_LOCKS};

/// One workflow in the list.
#[derive(Clone, Copy)]
pub struct WorkflowEntry {
    /// Its name, and the fields of its requests.
    pub form: Form,
    /// What it does, in a sentence or two.
    pub summary: &'static str,
    /// The part of an installation that it belongs to.
    pub family: &'static str,
    /// Whether it may take service down on purpose.
    pub may_interrupt_service: bool,
    pub kind: WorkflowKind,
    pub(crate) planner: Option<&'static dyn Planner>,
}

#[derive(Clone, Copy)]
pub enum WorkflowKind {
    /// It makes one change, in stages.
    Staged(&'static dyn Staged),
    /// It starts changes of other workflows.
    Coordinator(&'static dyn Coordinator),
}

/// A request within the request of a [`Coordinator`], with its fields as they were written.
pub struct InnerRequest {
    pub name: String,
    pub workflow: WorkflowName,
    pub fields: Map<String, Value>,
}

/// A workflow that has no stages, and instead starts changes of other workflows.
pub trait Coordinator: Sync {
    /// The definition of its state machine.
    fn definition(&self, workflows: &Workflows) -> Value;

    /// The states of that definition which plan a request, for the state machine `plan`. They begin with the first,
    /// set `$verdict` or `$failures`, and lead to `AfterPlan` or `Close`.
    fn planning(&self, workflows: &Workflows) -> Map<String, Value>;

    /// The workflows whose changes it may start.
    fn starts(&self, workflows: &Workflows) -> Vec<&'static str>;

    /// What is wrong with a new request whose fields are each valid.
    fn problems(&self, _request: &Request, _workflows: &Workflows) -> Vec<Error> {
        Vec::new()
    }

    /// The requests that `request` spells out. Their safeguards and their need for approval count as its own.
    fn inner_requests(&self, _request: &Request) -> Vec<InnerRequest> {
        Vec::new()
    }

    /// The alarms that those requests are known to watch.
    fn inner_alarms(&self, _request: &Request, _workflows: &Workflows) -> BTreeSet<String> {
        BTreeSet::new()
    }

    /// Works out the outcome of a change that has begun, and tells whether it has. Otherwise the journal decides.
    fn conclude<'a>(
        &self,
        _ledger: &'a Ledger,
        _header: &'a Header,
        _report: &'a mut Report,
    ) -> LocalBoxFuture<'a, Result<bool>> {
        Box::pin(async { Ok(false) })
    }

    /// What chat is told of a change that is `done`, in place of its effects. If that is nothing, chat stays silent.
    fn highlights(&self, _report: &Report) -> Option<Vec<String>> {
        None
    }

    /// Why none of its changes can be undone.
    fn undo_refusal(&self) -> Option<Error> {
        None
    }
}

impl WorkflowEntry {
    /// The entry of a coordinator whose requests have the fields `F`.
    pub fn coordinator<F: Declared>(
        name: &'static str,
        summary: &'static str,
        family: &'static str,
        coordinator: &'static dyn Coordinator,
    ) -> Self {
        let mut form = Form::of::<F>(name);
        form.may_be_step = false;
        Self {
            form,
            summary,
            family,
            may_interrupt_service: false,
            kind: WorkflowKind::Coordinator(coordinator),
            planner: None,
        }
    }

    pub fn name(&self) -> &'static str {
        self.form.name
    }

    pub fn longest_wait_for_locks(&self) -> Seconds {
        self.staged().map_or(USUAL_WAIT_FOR_LOCKS, Staged::longest_wait_for_locks)
    }

    pub fn staged(&self) -> Option<&'static dyn Staged> {
        if let WorkflowKind::Staged(staged) = self.kind { Some(staged) } else { None }
    }

    pub fn as_coordinator(&self) -> Option<&'static dyn Coordinator> {
        if let WorkflowKind::Coordinator(coordinator) = self.kind { Some(coordinator) } else { None }
    }
}

/// A state machine that takes no requests itself, and starts workflows for some other caller.
#[derive(Clone, Copy)]
pub struct Companion {
    pub name: &'static str,
    /// The workflows that it starts. It is installed along with the first.
    pub starts: &'static [&'static str],
    pub definition: fn() -> Value,
}

/// Workflows, in the order in which messages and the manual list them.
#[derive(Clone)]
pub struct Workflows {
    /// The name of the command that has them all, for hints that say what to run next.
    pub program: &'static str,
    pub companions: Vec<Companion>,
    entries: Vec<WorkflowEntry>,
}

impl Workflows {
    pub fn new(program: &'static str, entries: impl IntoIterator<Item = WorkflowEntry>) -> Self {
        Self { program, companions: Vec::new(), entries: entries.into_iter().collect() }
    }

    #[must_use]
    pub fn with_companion(mut self, companion: Companion) -> Self {
        self.companions.push(companion);
        self
    }

    /// The name of every state machine that an installation can have, without its prefix.
    pub fn machine_names(&self) -> impl Iterator<Item = &'static str> {
        let companions = self.companions.iter().map(|companion| companion.name);
        self.iter().map(WorkflowEntry::name).chain([RECOVERY, PLANNING]).chain(companions)
    }

    /// Adds a workflow. It panics if there is one of that name already.
    pub fn add(&mut self, entry: WorkflowEntry) {
        assert!(self.get(entry.name()).is_none(), "there is a workflow named `{}` already", entry.name());
        self.entries.push(entry);
    }

    pub fn iter(&self) -> impl Iterator<Item = &WorkflowEntry> {
        self.entries.iter()
    }

    pub fn forms(&self) -> Vec<Form> {
        self.iter().map(|entry| entry.form).collect()
    }

    pub fn get(&self, name: &str) -> Option<&WorkflowEntry> {
        self.iter().find(|entry| entry.name() == name)
    }

    /// Fails for a workflow that another build of stepback has run.
    pub fn entry(&self, name: &WorkflowName) -> Result<&WorkflowEntry> {
        self.get(name.as_str()).ok_or_else(|| {
            invalid(format!("This build of stepback has no workflow `{name}`"), "Use the command that has it")
        })
    }

    /// Also fails for a coordinator.
    pub fn staged(&self, name: &WorkflowName) -> Result<&'static dyn Staged> {
        self.entry(name)?.staged().ok_or_else(|| Error::unreadable("The request", "its workflow has no stages"))
    }

    /// Of the stock programs for Lambda, only `stepback-lifecycle` has planners.
    pub fn planner(&self, name: &WorkflowName) -> Result<&'static dyn Planner> {
        self.entry(name)?.planner.ok_or_else(|| Error::unreadable("The request", "this program lacks its planner"))
    }

    pub fn coordinator(&self, name: &WorkflowName) -> Option<&'static dyn Coordinator> {
        self.get(name.as_str())?.as_coordinator()
    }

    /// The workflow's stages. A coordinator has none, and neither has a workflow that is not in the list.
    pub fn machine(&self, name: &WorkflowName) -> Machine {
        self.get(name.as_str()).and_then(WorkflowEntry::staged).map(Staged::machine).unwrap_or_default()
    }

    fn all_staged(&self) -> impl Iterator<Item = &'static dyn Staged> {
        self.iter().filter_map(WorkflowEntry::staged)
    }
}

impl Vocabulary for Workflows {
    fn phrase(&self, property: &Property) -> Option<String> {
        self.all_staged().find_map(|workflow| workflow.phrase(property))
    }

    fn goes_with_resource(&self, property: &Property, lifetime: Lifetime) -> bool {
        self.all_staged().any(|workflow| workflow.goes_with_resource(property, lifetime))
    }

    fn quota_terms(&self, quota: &Quota) -> Option<QuotaTerms> {
        self.all_staged().find_map(|workflow| workflow.quota_terms(quota))
    }
}
