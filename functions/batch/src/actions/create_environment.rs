//! Creates a compute environment.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepback_core::{Attempt, Look, Spec, Write, Written};
use stepback_model::effect::{AVAILABLE, Effect};
use stepback_model::error::Result;
use stepback_model::op::Operation;

use crate::api::{RawBody, batch};
use crate::errors::ClassifyByMessage;
use crate::ids::EnvironmentName;
use crate::resource::Resource;
use crate::settings::Settings;
use crate::{iam, read};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateEnvironmentOp {
    pub name: EnvironmentName,
    /// The body of the call, apart from the name, the state and the change's own tags.
    pub definition: Settings,
}

impl Operation for CreateEnvironmentOp {
    const NAME: &'static str = "CreateEnvironment";
}

/// Creates an environment. Names are unique, so a repeated call cannot make a second one.
pub struct CreateEnvironment;

impl Write for CreateEnvironment {
    const SPEC: Spec =
        Spec::new("CreateEnvironment", "Creates a compute environment from a copy of another's definition")
            .writes("batch:CreateComputeEnvironment", &[iam::ENVIRONMENTS.when(iam::TAGGED)])
            .needs(&[
                read::PERMISSIONS,
                iam::READ_NAMED_RESOURCES,
                iam::PASS_ROLES,
                iam::ENVIRONMENTS.when(iam::TAGGED).allows(&["batch:TagResource"]),
                iam::ENVIRONMENTS.allows(&["batch:SetCapacityTags"]),
            ]);
    type Op = CreateEnvironmentOp;
    type Call = ();

    async fn look(attempt: &Attempt<'_>, op: &Self::Op) -> Result<Look<()>> {
        let written = Written::made(Effect::created(Resource::ComputeEnvironment, &op.name, AVAILABLE));
        Ok(match read::environment(attempt.cx, &op.name).await? {
            None => Look::Due((), written),
            Some(found) if attempt.made(&attempt.job.task.key, &found.marks) => Look::Made(written),
            Some(_) => Look::Drifted(format!("Somebody else has created `{}`", op.name)),
        })
    }

    async fn send(attempt: &Attempt<'_>, op: &Self::Op, (): (), _: &mut Written) -> Result<()> {
        let mut body = Value::from(op.definition.clone());
        body["computeEnvironmentName"] = json!(op.name);
        body["state"] = json!("ENABLED");
        for (key, value) in attempt.tags() {
            body["tags"][key] = json!(value);
        }
        batch(attempt.cx).create_compute_environment().customize().interceptor(RawBody(body)).send().await.accepted()
    }
}
