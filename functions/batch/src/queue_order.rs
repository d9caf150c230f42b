//! Sets a queue's environments. Batch replaces the list whole, so it is compared first.

use aws_sdk_batch::types::ComputeEnvironmentOrder;
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_model::batch::{Status, Switch};
use stepback_model::batch_op::SetOrder;
use stepback_model::effect::{Attribute, Resource, Slot};
use stepback_model::error::{Error, Result};
use stepback_model::ids::EnvironmentName;

use crate::api::batch;
use crate::errors::Accepted;
use crate::{iam, read};

pub struct SetQueueOrder;

impl Write for SetQueueOrder {
    const SPEC: Spec =
        Spec::new("SetQueueOrder", "Sets the environments of a queue that is still as the plan found it")
            .writes("batch:UpdateJobQueue", &[iam::QUEUES, iam::ENVIRONMENTS])
            .needs(&[read::PERMISSIONS, read::TASK_PERMISSIONS]);
    type Op = SetOrder;
    type Call = Vec<ComputeEnvironmentOrder>;

    async fn look(turn: &Turn<'_>, op: &SetOrder) -> Result<Look<Self::Call>> {
        let (name, all) = (&op.queue, read::everything(turn.cx).await?);
        let is_invalid = |name: &EnvironmentName| {
            all.environment(name.as_str()).is_some_and(|found| found.standing.status == Status::Invalid)
        };
        let to = op
            .fallback
            .as_ref()
            .filter(|fallback| op.to.names().any(|name| !fallback.has(name) && is_invalid(name)))
            .unwrap_or(&op.to);
        let effect = Slot::new(Resource::JobQueue, name, Attribute::Environments)
            .set(Some(op.from.to_string()), Some(to.to_string()));
        let queue = match all.queue(name.as_str()) {
            None => return Ok(Look::Drifted(format!("Queue `{name}` is gone"))),
            Some(queue) if queue.order == *to => return Ok(Look::Holds(vec![effect])),
            Some(queue) if queue.order != op.from => {
                return Ok(Look::Drifted(format!("Queue `{name}` now has {}", queue.order)));
            }
            Some(queue) => queue,
        };
        read::check_settled(name, &queue.standing)?;
        // Leaving a queue may kill an environment's jobs, and it may have got some since its drain.
        for leaving in op.from.names().filter(|name| !to.has(name)).filter_map(|name| all.environment(name.as_str())) {
            if is_invalid(&leaving.name) {
                if read::tasks(turn.cx, leaving).await? > 0 {
                    return Err(Error::not_ready(format!("Jobs are still running on `{}`", leaving.name)));
                }
            } else if leaving.standing.state == Switch::Enabled {
                return Ok(Look::Drifted(format!("`{}` is enabled, and may have jobs", leaving.name)));
            }
        }
        let mut places = Vec::new();
        for (number, name) in to.places() {
            let Some(environment) =
                all.environment(name.as_str()).filter(|found| found.standing.status != Status::Invalid)
            else {
                return Ok(Look::Drifted(format!("`{name}` is INVALID or gone")));
            };
            read::check_settled(name, &environment.standing)?;
            places
                .push(ComputeEnvironmentOrder::builder().order(*number).compute_environment(&environment.arn).build());
        }
        Ok(Look::Due(places, Record::of([effect])))
    }

    async fn send(turn: &Turn<'_>, op: &SetOrder, places: Self::Call, _: &mut Record) -> Result<()> {
        batch(turn.cx)
            .update_job_queue()
            .job_queue(&op.queue)
            .set_compute_environment_order(Some(places))
            .send()
            .await
            .accepted()
    }
}
