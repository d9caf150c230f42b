//! Updates an environment's settings in place, provided that they are still as the plan found them.

use serde_json::{Value, json};
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_model::batch::{Settings, Switch, UPDATE_POLICY, setting_text};
use stepback_model::batch_op;
use stepback_model::effect::{Attribute, Effect, Resource, Slot};
use stepback_model::error::{Error, Result};

use crate::api::{self, RawBody, batch};
use crate::errors::Accepted;
use crate::{iam, read};

pub struct UpdateEnvironment;

impl Write for UpdateEnvironment {
    const SPEC: Spec = Spec::new(
        "UpdateEnvironment",
        "Updates settings of a compute environment that are still as the plan found them",
    )
    .writes("batch:UpdateComputeEnvironment", &[iam::ENVIRONMENTS])
    .needs(&[read::PERMISSIONS, read::TASK_PERMISSIONS, api::DEFINING_PERMISSIONS, api::PASS_ROLES]);
    type Op = batch_op::UpdateEnvironment;
    type Call = Switch;

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<Switch>> {
        let name = &op.environment;
        let Some(environment) = read::environment(turn.cx, name).await? else {
            return Ok(Look::Drifted(format!("`{name}` is gone")));
        };
        let effect = |field: &String| {
            let slot = Slot::new(Resource::ComputeEnvironment, name, Attribute::Setting { field: field.clone() });
            slot.set(setting_text(field, op.from.get(field)), setting_text(field, op.to.get(field)))
        };
        let effects: Vec<Effect> = op.to.keys().map(effect).collect();
        let holds = |values: &Settings| {
            values.iter().all(|(field, value)| {
                setting_text(field, environment.setting(field)) == setting_text(field, Some(value))
            })
        };
        if holds(&op.to) {
            return Ok(Look::Holds(effects));
        }
        read::check_settled(name, &environment.standing)?;
        // A new environment may come with a default policy.
        if !holds(&op.from) && !op.to.contains_key(UPDATE_POLICY) {
            return Ok(Look::Drifted(format!("The settings of `{name}` have been changed")));
        } else if environment.is_scaled_above(&op.to) {
            let message =
                format!("Batch has scaled `{name}` to {} vCPUs, beyond that maximum", environment.desired_vcpus);
            return Err(Error::not_ready(message).hint("Try again when its jobs have ended and it has scaled down"));
        } else if op.replaces_instances && read::tasks(turn.cx, &environment).await? > 0 {
            return Ok(Look::Drifted(format!(
                "Jobs are running on the instances of `{name}`, which this update would replace"
            )));
        }
        Ok(Look::Due(environment.standing.state, Record::of(effects)))
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, state: Switch, _: &mut Record) -> Result<()> {
        let mut body = json!({ "computeEnvironment": op.environment });
        // Some regions reject an update that has only a policy.
        if op.to.contains_key(UPDATE_POLICY) {
            body["state"] = json!(state);
        }
        for (field, value) in &op.to {
            let holder = if field == UPDATE_POLICY { &mut body } else { &mut body["computeResources"] };
            holder[field] = if value.is_null() { eraser(field, op.from.get(field)) } else { value.clone() };
        }
        batch(turn.cx).update_compute_environment().customize().interceptor(RawBody(body)).send().await.accepted()
    }
}

/// Batch leaves alone what an update omits, and removes what it sets to an empty value.
fn eraser(field: &str, current: Option<&Value>) -> Value {
    match current {
        _ if field == "launchTemplate" => json!({ "launchTemplateId": "" }),
        _ if field == "scalingPolicy" => json!({ "minScaleDownDelayMinutes": 0 }),
        Some(Value::Array(_)) => json!([]),
        Some(Value::Object(_)) => json!({}),
        Some(Value::Number(_)) => json!(0),
        _ => json!(""),
    }
}
