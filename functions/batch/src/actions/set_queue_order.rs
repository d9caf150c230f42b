//! Sets a queue's environments.

use aws_sdk_batch::types::ComputeEnvironmentOrder;
use serde::{Deserialize, Serialize};
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::effect::Property;
use stepback_model::error::Result;
use stepback_model::op::Operation;

use crate::api::batch;
use crate::errors::ClassifyByMessage;
use crate::facts::{Environment, Order};
use crate::ids::{EnvironmentName, QueueName};
use crate::resource::{Attribute, Resource};
use crate::{iam, read};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetOrder {
    pub queue: QueueName,
    pub from: Order,
    pub to: Order,
    /// Used instead of `to` if an environment that only `to` has is `INVALID`, because Batch would reject that list.
    pub fallback: Option<Order>,
}

impl SetOrder {
    pub fn new(queue: &QueueName, from: &Order, to: &Order) -> Self {
        Self { queue: queue.clone(), from: from.clone(), to: to.clone(), fallback: None }
    }
}

impl Operation for SetOrder {
    const NAME: &'static str = "SetOrder";
}

/// Sets a queue's environments. Batch replaces the whole list, so this first checks that it is still `from`.
pub struct SetQueueOrder;

impl Write for SetQueueOrder {
    const SPEC: Spec =
        Spec::new("SetQueueOrder", "Sets the environments of a queue that is still as the plan found it")
            .writes("batch:UpdateJobQueue", &[iam::QUEUES, iam::ENVIRONMENTS])
            .needs(&[read::PERMISSIONS, read::jobs::TASK_PERMISSIONS]);
    type Op = SetOrder;
    type Call = Vec<ComputeEnvironmentOrder>;

    async fn look(attempt: &Attempt<'_>, op: &SetOrder) -> Result<Look<Self::Call>> {
        let (name, facts) = (&op.queue, read::everything(attempt.cx).await?);
        let environment = |name: &EnvironmentName| facts.environment(name.as_str());
        let is_invalid = |name| environment(name).is_some_and(Environment::is_invalid);
        let to = match &op.fallback {
            Some(fallback) if op.to.names().any(|name| !fallback.has(name) && is_invalid(name)) => fallback,
            _ => &op.to,
        };
        let effect = Property::new(Resource::JobQueue, name, Attribute::Environments)
            .set(Some(op.from.to_string()), Some(to.to_string()));
        match facts.queue(name.as_str()) {
            None => return Ok(Look::Drifted(format!("Queue `{name}` is gone"))),
            Some(queue) if queue.order == *to => return Ok(Look::AlreadyApplied(vec![effect])),
            Some(queue) if queue.order != op.from => {
                return Ok(Look::Drifted(format!("Queue `{name}` now has {}", queue.order)));
            }
            Some(queue) => queue.check_settled()?,
        }
        // Taking an environment out of a queue may kill its jobs, and it may have got new ones since it was drained.
        for leaving in op.from.names().filter(|name| !to.has(name)).filter_map(environment) {
            if leaving.is_invalid() {
                read::jobs::check_drained(attempt.cx, leaving).await?;
            } else if leaving.is_enabled() {
                return Ok(Look::Drifted(format!("`{}` is enabled, and may have jobs", leaving.name)));
            }
        }
        let mut places = Vec::new();
        for (number, name) in to.places() {
            let Some(staying) = environment(name).filter(|found| !found.is_invalid()) else {
                return Ok(Look::Drifted(format!("`{name}` is INVALID or gone")));
            };
            staying.check_settled()?;
            places.push(ComputeEnvironmentOrder::builder().order(*number).compute_environment(&staying.arn).build());
        }
        Ok(Look::Due(places, Written::of([effect])))
    }

    async fn send(attempt: &Attempt<'_>, op: &SetOrder, places: Self::Call, _: &mut Written) -> Result<()> {
        let call = batch(attempt.cx).update_job_queue().job_queue(&op.queue);
        call.set_compute_environment_order(Some(places)).send().await.accepted()
    }
}
