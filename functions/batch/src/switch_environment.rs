//! Enables or disables an environment, but never the last one that serves a queue.

use aws_sdk_batch::types::CeState;
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_model::batch::Switch;
use stepback_model::batch_op;
use stepback_model::effect::{Effect, Resource};
use stepback_model::error::Result;

use crate::api::batch;
use crate::errors::Accepted;
use crate::{iam, read};

pub struct SwitchEnvironment;

impl Write for SwitchEnvironment {
    const SPEC: Spec = Spec::new(
        "SwitchEnvironment",
        "Enables a compute environment, or disables one whose queues have other compute",
    )
    .writes("batch:UpdateComputeEnvironment", &[iam::ENVIRONMENTS])
    .needs(&[read::PERMISSIONS]);
    type Op = batch_op::SwitchEnvironment;
    type Call = ();

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<()>> {
        let (name, all) = (&op.environment, read::everything(turn.cx).await?);
        let effect = Effect::switched(Resource::ComputeEnvironment, name, op.to);
        let Some(environment) =
            all.environment(name.as_str()).filter(|found| read::is_meant(turn, op.made_by.as_ref(), &found.standing))
        else {
            let needs_it = op.to == Switch::Enabled || turn.job.undoes.is_none();
            return Ok(if needs_it { Look::Drifted(format!("`{name}` is gone")) } else { Look::Holds(Vec::new()) });
        };
        if environment.standing.state == op.to {
            return Ok(Look::Holds(vec![effect]));
        }
        read::check_settled(name, &environment.standing)?;
        let stalls = all
            .queues_of(name)
            .find(|queue| !op.may_stall.contains(&queue.name) && !all.is_served_without(&queue.order, name));
        Ok(match stalls.filter(|_| op.to == Switch::Disabled && environment.serves()) {
            Some(queue) => {
                // A stale read may show an update that ended a moment ago, however long ago it began.
                read::check_settled(&queue.name, &queue.standing)?;
                let mut others = queue.order.names().filter_map(|other| all.environment(other.as_str()));
                others.try_for_each(|other| read::check_settled(&other.name, &other.standing))?;
                Look::Drifted(format!("Disabling `{name}` would leave queue `{}` without compute", queue.name))
            }
            None => Look::Due((), Record::of([effect])),
        })
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), _: &mut Record) -> Result<()> {
        let call = batch(turn.cx).update_compute_environment().compute_environment(&op.environment);
        call.state(CeState::from(op.to.to_string().as_str())).send().await.accepted()
    }
}
