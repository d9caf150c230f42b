//! Updates an environment's settings in place.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::effect::{Effect, Property};
use stepback_model::error::{Error, Result};
use stepback_model::op::Operation;

use crate::api::{RawBody, batch};
use crate::errors::ClassifyByMessage;
use crate::facts::State;
use crate::ids::EnvironmentName;
use crate::resource::{Attribute, Resource};
use crate::settings::{Settings, UPDATE_POLICY, setting_text};
use crate::{iam, read};

/// The settings that change, with their old and their new values. Null stands for a setting that is not set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpdateEnvironmentOp {
    pub environment: EnvironmentName,
    pub from: Settings,
    pub to: Settings,
    /// Whether Batch will replace the instances. That would kill long jobs, so then none may be running.
    pub replaces_instances: bool,
}

impl Operation for UpdateEnvironmentOp {
    const NAME: &'static str = "UpdateEnvironment";
}

pub struct UpdateEnvironment;

impl Write for UpdateEnvironment {
    const SPEC: Spec = Spec::new(
        "UpdateEnvironment",
        "Updates settings of a compute environment that are still as the plan found them",
    )
    .writes("batch:UpdateComputeEnvironment", &[iam::ENVIRONMENTS])
    .needs(&[read::PERMISSIONS, read::jobs::TASK_PERMISSIONS, iam::READ_NAMED_RESOURCES, iam::PASS_ROLES]);
    type Op = UpdateEnvironmentOp;
    type Call = State;

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<State>> {
        let name = &op.environment;
        let Some(environment) = read::environment(attempt.cx, name).await? else {
            return Ok(Look::Drifted(format!("`{name}` is gone")));
        };
        let effect = |field: &String| {
            Property::new(Resource::ComputeEnvironment, name, Attribute::Setting { field: field.clone() })
                .set(setting_text(field, op.from.get(field)), setting_text(field, op.to.get(field)))
        };
        let effects: Vec<Effect> = op.to.keys().map(effect).collect();
        let has = |settings: &Settings| {
            settings.iter().all(|(field, value)| {
                setting_text(field, environment.setting(field)) == setting_text(field, Some(value))
            })
        };
        if has(&op.to) {
            return Ok(Look::AlreadyApplied(effects));
        }
        environment.check_settled()?;
        // Batch may give a new environment a default update policy, which the plan could not know.
        if !has(&op.from) && !op.to.contains_key(UPDATE_POLICY) {
            return Ok(Look::Drifted(format!("The settings of `{name}` have been changed")));
        }
        if environment.is_scaled_above(&op.to) {
            let message =
                format!("Batch has scaled `{name}` to {} vCPUs, beyond that maximum", environment.desired_vcpus);
            return Err(Error::not_ready(message).hint("Try again when its jobs have ended and it has scaled down"));
        }
        if op.replaces_instances && read::jobs::tasks_on(attempt.cx, &environment).await? > 0 {
            let message = format!("Jobs are running on the instances of `{name}`, which this update would replace");
            return Ok(Look::Drifted(message));
        }
        Ok(Look::Due(environment.readiness.state, Written::of(effects)))
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, state: State, _: &mut Written) -> Result<()> {
        let mut body = json!({ "computeEnvironment": op.environment });
        // Some regions reject an update that has only a policy, so it repeats the current state.
        if op.to.contains_key(UPDATE_POLICY) {
            body["state"] = json!(state);
        }
        for (field, value) in &op.to {
            let parent = if field == UPDATE_POLICY { &mut body } else { &mut body["computeResources"] };
            parent[field] = if value.is_null() { empty_value(field, op.from.get(field)) } else { value.clone() };
        }
        batch(attempt.cx).update_compute_environment().customize().interceptor(RawBody(body)).send().await.accepted()
    }
}

/// The value that removes a setting. Merely leaving the setting out of an update would keep it.
fn empty_value(field: &str, current: Option<&Value>) -> Value {
    match (field, current) {
        ("launchTemplate", _) => json!({ "launchTemplateId": "" }),
        ("scalingPolicy", _) => json!({ "minScaleDownDelayMinutes": 0 }),
        (_, Some(Value::Array(_))) => json!([]),
        (_, Some(Value::Object(_))) => json!({}),
        (_, Some(Value::Number(_))) => json!(0),
        _ => json!(""),
    }
}
