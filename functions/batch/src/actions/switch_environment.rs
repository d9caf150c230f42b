//! Enables or disables an environment.

use aws_sdk_batch::types::CeState;
use serde::{Deserialize, Serialize};
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::error::Result;
use stepback_model::ids::StepKey;
use stepback_model::op::Operation;

use crate::api::batch;
use crate::errors::ClassifyByMessage;
use crate::facts::State;
use crate::ids::{EnvironmentName, QueueName};
use crate::resource::Resource;
use crate::{iam, read};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SwitchEnvironmentOp {
    pub environment: EnvironmentName,
    pub to: State,
    /// The only queues that disabling it may leave without compute.
    pub may_stall: Vec<QueueName>,
    /// The step that was to create it. If somebody else has taken the name instead, their environment is left alone.
    pub made_by: Option<StepKey>,
    /// Whether the step counts as done even if the environment is `INVALID` afterwards.
    pub may_be_invalid: bool,
}

impl SwitchEnvironmentOp {
    /// Enables an existing environment, which must then be `VALID`.
    pub fn enable(environment: &EnvironmentName) -> Self {
        Self { to: State::Enabled, ..Self::disable(environment, Vec::new()) }
    }

    /// Disables an existing environment, which must then be `VALID`.
    pub fn disable(environment: &EnvironmentName, may_stall: Vec<QueueName>) -> Self {
        Self { environment: environment.clone(), to: State::Disabled, may_stall, made_by: None, may_be_invalid: false }
    }

    /// The same, except that the environment may be `INVALID` afterwards.
    #[must_use]
    pub fn even_if_invalid(self) -> Self {
        Self { may_be_invalid: true, ..self }
    }
}

impl Operation for SwitchEnvironmentOp {
    const NAME: &'static str = "SwitchEnvironment";
}

/// Enables or disables an environment. It does not disable the last one that serves a queue, unless the plan says so.
pub struct SwitchEnvironment;

impl Write for SwitchEnvironment {
    const SPEC: Spec = Spec::new(
        "SwitchEnvironment",
        "Enables a compute environment, or disables one whose queues have other compute",
    )
    .writes("batch:UpdateComputeEnvironment", &[iam::ENVIRONMENTS])
    .needs(&[read::PERMISSIONS]);
    type Op = SwitchEnvironmentOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<()>> {
        let (name, facts) = (&op.environment, read::everything(attempt.cx).await?);
        let effect = op.to.effect_on(Resource::ComputeEnvironment, name);
        let found = facts.environment(name.as_str());
        let Some(environment) = found.filter(|found| read::is_meant(attempt, op.made_by.as_ref(), &found.marks)) else {
            let is_needed = op.to == State::Enabled || attempt.job.undoes.is_none();
            return Ok(if is_needed {
                Look::Drifted(format!("`{name}` is gone"))
            } else {
                Look::AlreadyApplied(Vec::new())
            });
        };
        if environment.readiness.state == op.to {
            return Ok(Look::AlreadyApplied(vec![effect]));
        }
        environment.check_settled()?;
        let stalled = facts
            .queues_of(name)
            .find(|queue| !op.may_stall.contains(&queue.name) && !facts.is_served_without(queue, name));
        if let Some(queue) = stalled.filter(|_| op.to == State::Disabled && environment.serves()) {
            // Another of the queue's environments may only seem not to serve, because it is still being updated.
            facts.check_settled_around(queue)?;
            return Ok(Look::Drifted(format!("Disabling `{name}` would leave queue `{}` without compute", queue.name)));
        }
        Ok(Look::Due((), Written::of([effect])))
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), _: &mut Written) -> Result<()> {
        let call = batch(attempt.cx).update_compute_environment().compute_environment(&op.environment);
        call.state(CeState::from(op.to.to_string().as_str())).send().await.accepted()
    }
}
