//! Creates a compute environment. Its name makes a repeat harmless.

use serde_json::{Value, json};
use stepback_action::{Look, Record, Spec, Turn, Write};
use stepback_model::batch_op;
use stepback_model::effect::{AVAILABLE, Effect, Resource};
use stepback_model::error::Result;

use crate::api::{self, RawBody, batch};
use crate::errors::Accepted;
use crate::{iam, read};

pub struct CreateEnvironment;

impl Write for CreateEnvironment {
    const SPEC: Spec =
        Spec::new("CreateEnvironment", "Creates a compute environment from a copy of another's definition")
            .writes("batch:CreateComputeEnvironment", &[iam::ENVIRONMENTS.when(iam::TAGGED)])
            .needs(&[
                read::PERMISSIONS,
                api::DEFINING_PERMISSIONS,
                api::PASS_ROLES,
                iam::ENVIRONMENTS.when(iam::TAGGED).allows(&["batch:TagResource"]),
                iam::ENVIRONMENTS.allows(&["batch:SetCapacityTags"]),
            ]);
    type Op = batch_op::CreateEnvironment;
    type Call = ();

    async fn look(turn: &Turn<'_>, op: &Self::Op) -> Result<Look<()>> {
        let record = Record::made(Effect::created(Resource::ComputeEnvironment, &op.name, AVAILABLE));
        Ok(match read::environment(turn.cx, &op.name).await? {
            None => Look::Due((), record),
            Some(found) if turn.made(&turn.job.task.key, &found.standing.marks) => Look::Made(record),
            Some(_) => Look::Drifted(format!("Somebody else has created `{}`", op.name)),
        })
    }

    async fn send(turn: &Turn<'_>, op: &Self::Op, (): (), _: &mut Record) -> Result<()> {
        let mut body = Value::from(op.definition.clone());
        (body["computeEnvironmentName"], body["state"]) = (json!(op.name), json!("ENABLED"));
        turn.tags().into_iter().for_each(|(key, value)| body["tags"][key] = json!(value));
        batch(turn.cx).create_compute_environment().customize().interceptor(RawBody(body)).send().await.accepted()
    }
}
