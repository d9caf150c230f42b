//! The three functions that read a [`Service`] for any of its workflows.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use serde::Deserialize;
use stepback_ledger::Direction;
use stepback_model::change::Change;
use stepback_model::effect::{Observed, RecentWrite};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::LockKey;
use stepback_model::request::Request;
use stepback_model::time::{Seconds, Timestamp};
use stepback_model::vocabulary::Vocabulary;

use crate::action::{Action, Function};
use crate::attempt::Progress;
use crate::context::Context;
use crate::read_back::ReadBack;
use crate::service::Service;
use crate::spec::Spec;

/// AWS may not know a new id for this long.
const LONGEST_LAG: Seconds = Seconds::minutes(5);

/// The input of a function that needs only the change.
#[derive(Deserialize)]
pub struct ChangeInput {
    pub change: Change,
}

impl Context {
    /// What the change's workflow wants read of the service `S`.
    pub fn query<S: Service>(&self, change: &Change) -> Result<S::Query> {
        self.query_of::<S>(&change.request)
    }

    fn query_of<S: Service>(&self, request: &Request) -> Result<S::Query> {
        let query = self.workflows.staged(&request.workflow)?.query(request)?;
        let foreign = |_| Error::unreadable("The request", "its workflow is built on another service");
        query.downcast().map(|query| *query).map_err(foreign)
    }

    /// Fails with `NotReady` if `facts`, whose reads began at `began`, may date from before one of the `recent` writes.
    pub fn check_fresh(&self, facts: &impl Observed, recent: &[RecentWrite], began: Timestamp) -> Result<()> {
        match recent.iter().find(|write| write.is_missed_by(facts, began)) {
            Some(write) => Err(self.waiting_for(write)),
            None => Ok(()),
        }
    }

    /// The error with which a read waits to see a write.
    pub fn waiting_for(&self, write: &RecentWrite) -> Error {
        Error::not_ready(format!(
            "Waiting for AWS to show the last change to the {}",
            self.workflows.describe(&write.property)
        ))
    }
}

impl Function {
    /// The three functions that read the service `S`.
    pub const fn reads<S: Service>() -> [Self; 3] {
        [Self::of::<Resolve<S>>(), Self::of::<Inspect<S>>(), Self::of::<Verify<S>>()]
    }
}

/// Finds the locks that a request needs.
pub struct Resolve<S>(PhantomData<S>);

impl<S: Service> Action for Resolve<S> {
    const SPEC: Spec = S::RESOLVE;
    type Input = ChangeInput;
    type Output = BTreeSet<LockKey>;

    async fn run(cx: &Context, ChangeInput { change }: ChangeInput) -> Result<Self::Output> {
        let query = cx.query::<S>(&change)?;
        Ok(S::locks(&query, &S::resolve(cx, &query).await?))
    }
}

/// Reads what the plan depends on, under the change's locks.
pub struct Inspect<S>(PhantomData<S>);

#[derive(Deserialize)]
pub struct InspectInput {
    change: Change,
    recent_writes: Vec<RecentWrite>,
}

impl<S: Service> Action for Inspect<S> {
    const SPEC: Spec = S::INSPECT;
    type Input = InspectInput;
    type Output = S::Facts;

    async fn run(cx: &Context, InspectInput { change, recent_writes }: InspectInput) -> Result<S::Facts> {
        S::inspect(cx, &change, &cx.query::<S>(&change)?, &recent_writes).await
    }
}

/// Checks that all of a change's writes, or all of its undos, read back together.
pub struct Verify<S>(PhantomData<S>);

impl<S: Service> Action for Verify<S> {
    const SPEC: Spec = S::VERIFY;
    const READ_BACK: Option<ReadBack> = Some(|cx, request, properties| {
        Box::pin(async move {
            let facts = S::observe(cx, &cx.query_of::<S>(request)?, properties).await?;
            Ok(Box::new(facts) as Box<dyn Observed>)
        })
    });
    type Input = ChangeInput;
    type Output = Progress;

    async fn run(cx: &Context, ChangeInput { change }: ChangeInput) -> Result<Progress> {
        let began = cx.now();
        let header = cx.ledger.fence(&change).await?;
        let journal = cx.ledger.journal(change.subject()).await?;
        let is_forward = header.direction == Direction::Forward;
        if is_forward && journal.point_of_no_return().is_none() {
            header.check_may_go_on(began)?;
        }
        let mut writes = journal.recent_writes(Timestamp::MAX);
        if !is_forward {
            let undone = journal.undo_effects(cx.workflows);
            writes.retain(|write| undone.iter().any(|effect| effect.property == write.property));
        }
        let written: Vec<_> = writes.iter().map(|write| &write.property).collect();
        let facts = S::observe(cx, &cx.query::<S>(&change)?, &written).await?;
        let has_passed = |wait: Seconds| journal.last_write().is_none_or(|write| began >= wait.after(write));

        let is_missing = |write: &&RecentWrite| {
            write.property.attribute.is_existence()
                && write.value.is_some()
                && facts.value(&write.property) == Some(None)
        };
        if let Some(write) = writes.iter().find(is_missing).filter(|_| is_forward && has_passed(LONGEST_LAG)) {
            return Err(Error::vanished(&write.property.id));
        }
        cx.check_fresh(&facts, &writes, began)?;
        // After an undo, a value that somebody else has set since is their business.
        let differs = |write: &&RecentWrite| facts.holds(&write.property, write.value.as_deref()) == Some(false);
        let Some(write) = writes.iter().find(differs).filter(|_| is_forward) else { return Ok(Progress::Done) };
        let kind = if has_passed(change.settle()) { Kind::Drifted } else { Kind::NotReady };
        let message = format!("The {} has been changed by somebody else", cx.workflows.describe(&write.property));
        Err(Error::new(kind, kind.to_string(), message))
    }
}
