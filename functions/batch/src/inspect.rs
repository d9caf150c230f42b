//! Reads Batch before a change, for its locks and its plan, and after it.

use std::collections::BTreeSet;

use serde::Deserialize;
use stepback_action::{Action, ChangeInput, Context, LedgerAccess, Permission, Progress, Spec, verify};
use stepback_aws::Classify;
use stepback_model::batch::{BatchFacts, Environment};
use stepback_model::change::Change;
use stepback_model::effect::Witness;
use stepback_model::error::{Error, Result};
use stepback_model::facts::Facts;
use stepback_model::ids::LockKey;
use stepback_model::planner::lock_keys;
use stepback_model::request::{BatchDelete, BatchTarget, Goal};
use stepback_model::tags::Manager;

use crate::api::batch;
use crate::errors::with_repair;
use crate::read;

/// CloudFormation's names for an environment and a queue.
pub const ENVIRONMENT_TYPE: &str = "AWS::Batch::ComputeEnvironment";
pub const QUEUE_TYPE: &str = "AWS::Batch::JobQueue";

pub struct ResolveBatch;
pub struct InspectBatch;
pub struct VerifyBatch;

impl Action for ResolveBatch {
    const SPEC: Spec = Spec::new("ResolveBatch", "Finds the locks that the request needs")
        .needs(&[read::PERMISSIONS])
        .ledger(LedgerAccess::None);
    type Input = ChangeInput;
    type Output = BTreeSet<LockKey>;

    async fn run(cx: &Context, input: ChangeInput) -> Result<Self::Output> {
        Ok(lock_keys(&input.change.request.goal, &read::facts(cx).await?))
    }
}

impl Action for VerifyBatch {
    const SPEC: Spec =
        Spec::new("VerifyBatch", "Checks that everything written reads back").needs(&[read::PERMISSIONS]);
    type Input = ChangeInput;
    type Output = Progress;

    async fn run(cx: &Context, input: ChangeInput) -> Result<Progress> {
        verify(cx, &input.change, async |_| read::facts(cx).await).await
    }
}

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    witnesses: Vec<Witness>,
}

impl Action for InspectBatch {
    const SPEC: Spec = Spec::new("InspectBatch", "Reads what the plan depends on")
        .needs(&[
            read::PERMISSIONS,
            read::JOB_PERMISSIONS,
            read::TASK_PERMISSIONS,
            Permission::reads(&["batch:DescribeJobDefinitions"]),
            stepback_lookup::STACK_PERMISSIONS,
        ])
        .ledger(LedgerAccess::None)
        .slow();
    type Input = Input;
    type Output = Facts;

    async fn run(cx: &Context, Input { change, witnesses }: Input) -> Result<Facts> {
        let (began, goal) = (cx.now(), &change.request.goal);
        let mut facts = read::facts(cx).await?;
        if let Some(witness) = witnesses.iter().find(|witness| witness.finds_stale(&facts, began)) {
            return Err(Error::not_ready(format!("The {} does not yet read as the last change left it", witness.slot)));
        }
        let mut all = facts.batch.take().unwrap_or_default();
        let is_named = |environment: &Environment| goal.environments().iter().any(|name| environment.goes_by(name));
        check_settled(&change, &all, began)?;
        for environment in &mut all.environments {
            if is_named(environment) {
                environment.tasks = read::tasks(cx, environment).await?;
            } else {
                trim(environment);
            }
        }
        find_stacks(cx, goal, &mut all).await?;
        match goal {
            Goal::BatchReplace(replace) if change.undoes.is_none() => {
                all.has_canary = is_active(cx, replace.canary.as_deref()).await?
            }
            Goal::BatchDelete(BatchDelete { target: BatchTarget::ComputeEnvironment(named), .. }) => {
                let meant = all.meant_by(named).first().map(|environment| environment.name.clone());
                for queue in
                    all.queues.iter_mut().filter(|queue| meant.as_ref().is_some_and(|name| queue.order.has(name)))
                {
                    queue.jobs = read::jobs(cx, &queue.name).await?;
                }
            }
            Goal::BatchDelete(BatchDelete { target: BatchTarget::JobQueue(named), .. }) => {
                for queue in all.queues.iter_mut().filter(|queue| queue.name == *named && !queue.has_service_jobs) {
                    read::check_settled(&queue.name, &queue.standing)?;
                    queue.jobs = read::jobs(cx, &queue.name).await?;
                }
            }
            _ => {}
        }
        Ok(Facts { batch: Some(all), ..facts })
    }
}

/// Marks what the change may alter with the stack that owns it. CloudFormation puts no tags on Batch's resources.
async fn find_stacks(cx: &Context, goal: &Goal, all: &mut BatchFacts) -> Result<()> {
    let named = all.environments.iter().filter(|one| goal.environments().iter().any(|name| one.goes_by(name)));
    let queues = all.queues.iter().filter(|queue| {
        named.clone().any(|environment| queue.order.has(&environment.name)) || goal.queue() == Some(&queue.name)
    });
    let environments = named.clone().map(|environment| (environment.arn.as_str(), ENVIRONMENT_TYPE));
    let asked: Vec<_> = environments.chain(queues.map(|queue| (queue.arn.as_str(), QUEUE_TYPE))).collect();
    let owners = stepback_lookup::stacks_owning(cx, &asked).await?;
    let environments = all.environments.iter_mut().map(|one| (&one.arn, &mut one.standing));
    for (arn, standing) in environments.chain(all.queues.iter_mut().map(|one| (&one.arn, &mut one.standing))) {
        if let Some(stack) = owners.get(arn) {
            standing.marks.managed_by = Some(Manager::Stack(stack.clone()));
        }
    }
    Ok(())
}

/// Waits out whatever is in progress on the named environments, their queues and their neighbours there.
fn check_settled(change: &Change, all: &BatchFacts, now: stepback_model::time::Timestamp) -> Result<()> {
    for name in change.request.goal.environments() {
        let meant = all.meant_by(name);
        // A pipeline may have created it a moment ago.
        let is_needed =
            matches!(&change.request.goal, Goal::BatchReplace(replace) if replace.needs(name)) && !change.plan_only();
        if meant.is_empty() && is_needed && now < change.settle().after(change.started_at) {
            return Err(Error::not_ready(format!("`{name}` is not there, by a read that may be stale")));
        }
        for environment in meant {
            read::check_settled(&environment.name, &environment.standing).map_err(with_repair(environment))?;
            for queue in all.queues_of(&environment.name) {
                read::check_settled(&queue.name, &queue.standing)?;
                let mut neighbours = queue.order.names().filter_map(|name| all.environment(name.as_str()));
                neighbours.try_for_each(|neighbour| read::check_settled(&neighbour.name, &neighbour.standing))?;
            }
        }
    }
    Ok(())
}

/// Keeps what tells whether it can share a queue, since the facts must fit in a 256 KiB payload.
fn trim(environment: &mut Environment) {
    environment.definition.retain(|name, _| name == "computeResources");
    let resources = environment.definition.values_mut().filter_map(serde_json::Value::as_object_mut);
    resources.for_each(|resources| resources.retain(|name, _| name == "type" || name == "instanceTypes"));
}

async fn is_active(cx: &Context, job_definition: Option<&str>) -> Result<bool> {
    let Some(wanted) = job_definition else { return Ok(false) };
    let (name, revision) =
        wanted.split_once(':').map_or((wanted, None), |(name, revision)| (name, revision.parse().ok()));
    let mut found =
        batch(cx).describe_job_definitions().job_definition_name(name).status("ACTIVE").into_paginator().items().send();
    while let Some(definition) = found.try_next().await.classify()? {
        if definition.job_definition_name() == Some(name) && (revision.is_none() || definition.revision() == revision) {
            return Ok(true);
        }
    }
    Ok(false)
}
