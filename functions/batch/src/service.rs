//! How Batch is read for a change, what stands in the way of an undo, and how messages name Batch's properties.

use std::collections::BTreeSet;

use stepback_core::{Context, LedgerAccess, Service, Spec, Undo, UndoFindings};
use stepback_model::change::Change;
use stepback_model::effect::{Property, RecentWrite};
use stepback_model::error::Result;
use stepback_model::ids::LockKey;
use stepback_model::op::Op;
use stepback_model::vocabulary::Lifetime;

use crate::actions::{SetOrder, SwitchEnvironmentOp, UpdateEnvironmentOp};
use crate::facts::{Facts, Queue, State, Status};
use crate::ids::EnvironmentName;
use crate::query::Query;
use crate::resource::{Attribute, Resource};
use crate::{fields, inspect, read};

/// AWS Batch, as the service that a workflow is built on.
///
/// A region has at most 50 environments and 50 queues, so every read lists them all.
pub struct Batch;

impl Service for Batch {
    const RESOLVE: Spec = Spec::new("ResolveBatch", "Finds the locks that the request needs")
        .needs(&[read::PERMISSIONS])
        .ledger(LedgerAccess::None);
    const INSPECT: Spec = Spec::new("InspectBatch", "Reads what the plan depends on")
        .needs(inspect::PERMISSIONS)
        .ledger(LedgerAccess::None)
        .slow();
    const VERIFY: Spec =
        Spec::new("VerifyBatch", "Checks that everything written reads back").needs(&[read::PERMISSIONS]);

    type Query = Query;
    type Facts = Facts;

    async fn resolve(cx: &Context, _: &Query) -> Result<Facts> {
        read::everything(cx).await
    }

    fn locks(query: &Query, facts: &Facts) -> BTreeSet<LockKey> {
        query.locks(facts)
    }

    async fn inspect(cx: &Context, change: &Change, query: &Query, recent: &[RecentWrite]) -> Result<Facts> {
        inspect::inspect(cx, change, query, recent).await
    }

    async fn observe(cx: &Context, _: &Query, _: &[&Property]) -> Result<Facts> {
        read::everything(cx).await
    }

    fn dependants(created: &Property, undo: &Undo<'_>, facts: &Facts) -> Vec<String> {
        if created.resource != Resource::ComputeEnvironment {
            return Vec::new();
        }
        let name = EnvironmentName::from(created.id.as_str());
        let is_new =
            |queue: &&Queue| !undo.wrote(&Property::new(Resource::JobQueue, &queue.name, Attribute::Environments));
        let queues = facts.queues_of(&name).filter(is_new).map(|queue| format!("now serves queue `{}`", queue.name));
        queues
            .chain(facts.environment(&created.id).into_iter().flat_map(|found| found.marks.reasons_to_stay()))
            .collect()
    }

    fn check_undo(undo: &Undo<'_>, facts: &Facts) -> UndoFindings {
        // In a transaction, what is missing now may be back once the later steps have been undone.
        let tasks = undo.tasks().filter(|_| undo.undone_first.is_empty());
        let obstacles = tasks.filter_map(|task| Some(Undo::no_way_back(task, why_impossible(&task.op, facts)?)));
        UndoFindings { obstacles: obstacles.collect(), ..UndoFindings::default() }
    }

    fn phrase(property: &Property) -> Option<String> {
        let (resource, id) = (&property.resource, &property.id);
        match Resource::parse(property)? {
            (_, Attribute::Environments) => Some(format!("order of {resource} `{id}`")),
            (_, Attribute::Setting { field }) => {
                Some(format!("`{}` of {resource} `{id}`", fields::written_name(&field)))
            }
            _ => None,
        }
    }

    fn goes_with_resource(property: &Property, lifetime: Lifetime) -> bool {
        matches!(Resource::parse(property), Some((_, Attribute::State | Attribute::Setting { .. })))
            && (lifetime.is_created || lifetime.is_deleted)
    }
}

/// Why an undo cannot be done, if what it would go back to is gone or broken.
fn why_impossible(op: &Op, facts: &Facts) -> Option<String> {
    if let Some(op) = op.get::<SetOrder>() {
        if facts.queue(op.queue.as_str()).is_none() {
            return Some(format!("queue `{}` is gone", op.queue));
        }
        op.fallback.as_ref().unwrap_or(&op.to).names().find_map(|name| why_unusable(name, facts))
    } else if let Some(op) = op.get::<SwitchEnvironmentOp>() {
        why_unusable(&op.environment, facts).filter(|_| op.to == State::Enabled && !op.may_be_invalid)
    } else {
        let op = op.get::<UpdateEnvironmentOp>()?;
        match facts.environment(op.environment.as_str()) {
            Some(environment) if environment.is_scaled_above(&op.to) => {
                Some(format!("Batch has scaled it to {} vCPUs, beyond the old maximum", environment.desired_vcpus))
            }
            Some(environment) => (op.replaces_instances && environment.tasks > 0)
                .then(|| "it would replace instances on which jobs are running".to_owned()),
            None => why_unusable(&op.environment, facts),
        }
    }
}

fn why_unusable(name: &EnvironmentName, facts: &Facts) -> Option<String> {
    match facts.environment(name.as_str()).map(|environment| environment.readiness.status) {
        None => Some(format!("`{name}` is gone")),
        Some(status @ (Status::Invalid | Status::Deleting)) => Some(format!("`{name}` is {status}")),
        Some(_) => None,
    }
}
