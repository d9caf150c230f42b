//! The trait that a workflow implements.

use std::any::Any;
use std::collections::BTreeSet;
use std::marker::PhantomData;

use futures::future::LocalBoxFuture;
use serde_json::{Value, json};
use stepback_ledger::{ItemWrite, Ledger};
use stepback_model::change::Change;
use stepback_model::effect::Property;
use stepback_model::error::{Error, Result};
use stepback_model::facts::AnyFacts;
use stepback_model::ids::{ChangeId, LockKey};
use stepback_model::plan::Plan;
use stepback_model::quota::{Quota, QuotaTerms};
use stepback_model::request::{Declared, Form, Request};
use stepback_model::time::Seconds;
use stepback_model::vocabulary::{Lifetime, Vocabulary};

use crate::action::Action;
use crate::draft::{Draft, PlanContext};
use crate::machine::Machine;
use crate::samples::Samples;
use crate::service::Service;
use crate::staged::{FurtherRead, Planner, Reads, Staged};
use crate::undo::{Undo, UndoFindings};
use crate::workflows::{WorkflowEntry, WorkflowKind};

/// The facts that a workflow's service reads.
pub type FactsOf<W> = <<W as Workflow>::Service as Service>::Facts;

/// One kind of change. The type that implements it holds the fields of a request for it.
///
/// Nothing here calls AWS. The workflow says what is to be read, and decides from what has been read.
pub trait Workflow: Declared + 'static {
    /// The value of `workflow` in its requests, and the name of its state machine.
    const NAME: &'static str;
    /// What its state machine does, in a sentence or two.
    const SUMMARY: &'static str;
    /// The part of an installation that it belongs to.
    const FAMILY: &'static str;
    /// Whether it ends in a deletion, whatever the account is like. The janitor can delete through such a workflow.
    const IS_DELETION: bool = false;
    /// Whether it may take service down on purpose. Its `rollback_alarms` then count only during their watch.
    const MAY_INTERRUPT_SERVICE: bool = false;
    /// Functions of other services that add to the facts, in the order in which they run.
    const FURTHER_READS: &'static [FurtherRead] = &[];

    /// The service that reads the account for it.
    type Service: Service;
    /// Its stages, through whose handles [`plan`](Self::plan) adds steps.
    type Stages: Stages;

    /// What its service is to read, and to lock, for this request.
    fn query(&self) -> <Self::Service as Service>::Query;

    /// Adds the steps that make the account match this request, or every reason to refuse it.
    fn plan(&self, draft: &mut Draft<'_, FactsOf<Self>>, stages: &Self::Stages);

    /// Made-up outputs, by which a transaction tells whether its later steps ask for outputs that exist.
    fn sample_outputs(_samples: &Samples<'_>) -> Value {
        json!({})
    }

    /// The fields of `request`, if it is for this workflow.
    fn of(request: &Request) -> Option<Self> {
        (request.workflow == Self::NAME).then(|| request.own_fields().ok())?
    }
}

/// The handles of a workflow's stages.
pub trait Stages {
    /// Adds the stages to `machine`, in the order in which they run.
    fn add(machine: &mut Machine) -> Self;
}

impl FurtherRead {
    pub const fn once<A: Action>() -> Self {
        Self { function: A::SPEC, is_paged: false }
    }

    pub const fn paged<A: Action>() -> Self {
        Self { function: A::SPEC, is_paged: true }
    }
}

impl WorkflowEntry {
    pub fn of<W: Workflow>() -> Self {
        Self { planner: Some(&Untyped::<W>(PhantomData)), ..Self::without_planner::<W>() }
    }

    /// For a program whose functions never plan. The linker then leaves the planner out.
    pub fn without_planner<W: Workflow>() -> Self {
        let mut form = Form::of::<W>(W::NAME);
        form.is_deletion = W::IS_DELETION;
        let kind = WorkflowKind::Staged(&Untyped::<W>(PhantomData));
        Self {
            form,
            summary: W::SUMMARY,
            family: W::FAMILY,
            may_interrupt_service: W::MAY_INTERRUPT_SERVICE,
            kind,
            planner: None,
        }
    }
}

struct Untyped<W>(PhantomData<fn() -> W>);

impl<W: Workflow> Untyped<W> {
    fn own(facts: &dyn Any) -> Result<&FactsOf<W>> {
        facts.downcast_ref().ok_or_else(|| Error::unreadable("The facts", "they are of another service"))
    }
}

impl<W: Workflow> Staged for Untyped<W> {
    fn machine(&self) -> Machine {
        let mut machine = Machine::default();
        W::Stages::add(&mut machine);
        machine.verify();
        machine
    }

    fn reads(&self) -> Reads {
        Reads {
            own_search: W::Service::OWN_SEARCH,
            resolve: W::Service::RESOLVE,
            inspect: W::Service::INSPECT,
            further: W::FURTHER_READS,
            verify: W::Service::VERIFY,
            polling: W::Service::POLLING,
        }
    }

    fn longest_wait_for_locks(&self) -> Seconds {
        W::Service::LONGEST_WAIT_FOR_LOCKS
    }

    fn query(&self, request: &Request) -> Result<Box<dyn Any>> {
        Ok(Box::new(request.own_fields::<W>()?.query()))
    }

    fn must_not_give_up(&self, request: &Request) -> bool {
        W::of(request).is_some_and(|own| W::Service::must_not_give_up(&own.query()))
    }

    fn undo_refusal(&self, request: &Request, id: &ChangeId) -> Option<Error> {
        W::Service::undo_refusal(&W::of(request)?.query(), id)
    }

    fn sample_outputs(&self, samples: &Samples<'_>) -> Value {
        W::sample_outputs(samples)
    }
}

impl<W: Workflow> Planner for Untyped<W> {
    fn facts(&self, facts: &AnyFacts) -> Result<Box<dyn Any>> {
        Ok(Box::new(facts.parse::<FactsOf<W>>()?))
    }

    fn locks(&self, request: &Request, facts: &dyn Any) -> Result<BTreeSet<LockKey>> {
        Ok(W::Service::locks(&request.own_fields::<W>()?.query(), Self::own(facts)?))
    }

    fn plan<'a>(&self, request: &'a Request, facts: &'a dyn Any, context: PlanContext<'a>) -> Result<Draft<'a>> {
        let mut draft = Draft::new(&request.common, Self::own(facts)?, context);
        request.own_fields::<W>()?.plan(&mut draft, &W::Stages::add(&mut Machine::default()));
        Ok(draft.without_facts())
    }

    fn check_undo(&self, undo: &Undo<'_>, facts: &dyn Any, words: &dyn Vocabulary) -> Result<UndoFindings> {
        let facts = Self::own(facts)?;
        let conflicts = undo.conflicts(facts, words, |created| W::Service::dependants(created, undo, facts));
        let findings = W::Service::check_undo(undo, facts);
        Ok(UndoFindings { obstacles: [conflicts, findings.obstacles].concat(), ..findings })
    }

    fn claim_writes<'a>(
        &self,
        ledger: &'a Ledger,
        change: &'a Change,
        plan: &'a Plan,
    ) -> LocalBoxFuture<'a, Result<Vec<ItemWrite>>> {
        Box::pin(async {
            W::Service::claim_writes(ledger, change, &change.request.own_fields::<W>()?.query(), plan).await
        })
    }
}

impl<W: Workflow> Vocabulary for Untyped<W> {
    fn phrase(&self, property: &Property) -> Option<String> {
        W::Service::phrase(property)
    }

    fn goes_with_resource(&self, property: &Property, lifetime: Lifetime) -> bool {
        W::Service::goes_with_resource(property, lifetime)
    }

    fn quota_terms(&self, quota: &Quota) -> Option<QuotaTerms> {
        W::Service::quota_terms(quota)
    }
}
