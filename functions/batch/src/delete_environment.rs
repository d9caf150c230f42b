//! Deletes an environment that is disabled, in no queue, and without tasks.

use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_model::batch::{Status, Switch};
use stepback_model::batch_op;
use stepback_model::effect::{AVAILABLE, Effect, Resource};
use stepback_model::error::{Error, Result};

use crate::api::batch;
use crate::check_successor::is_proven;
use crate::errors::Accepted;
use crate::{iam, read};

pub struct DeleteEnvironment;

impl Write for DeleteEnvironment {
    const SPEC: Spec =
        Spec::new("DeleteEnvironment", "Deletes a compute environment that no queue uses and no job runs on")
            .writes("batch:DeleteComputeEnvironment", &[iam::ENVIRONMENTS.when(iam::UNPROTECTED)])
            .needs(&[read::PERMISSIONS, read::TASK_PERMISSIONS]);
    type Op = batch_op::DeleteEnvironment;
    type Call = ();

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<()>> {
        if op.if_proven_by.as_ref().is_some_and(|check| !is_proven(turn, check)) {
            return Ok(Look::Needless);
        }
        let (name, all) = (&op.environment, read::everything(turn.cx).await?);
        let effect = Effect::deleted(Resource::ComputeEnvironment, name, AVAILABLE);
        let found =
            all.environment(name.as_str()).filter(|found| read::is_meant(turn, op.made_by.as_ref(), &found.standing));
        let Some(environment) = found.filter(|found| found.standing.status != Status::Deleting) else {
            return Ok(Look::Holds(vec![effect]));
        };
        turn.check_deletable(name, &environment.standing.marks)?;
        read::check_settled(name, &environment.standing)?;
        Ok(if let Some(queue) = all.queues_of(name).next() {
            read::check_settled(&queue.name, &queue.standing)?;
            Look::Drifted(format!("Queue `{}` uses `{name}`", queue.name))
        } else if environment.standing.state == Switch::Enabled {
            Look::Drifted(format!("`{name}` is enabled"))
        } else if read::tasks(turn.cx, environment).await? > 0 {
            return Err(Error::not_ready(format!("Jobs are still running on `{name}`")));
        } else {
            Look::Due((), Record::of([effect]))
        })
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), _: &mut Record) -> Result<()> {
        batch(turn.cx).delete_compute_environment().compute_environment(&op.environment).send().await.accepted()
    }
}
