//! Checks that a new environment is fit to take jobs.

use serde::{Deserialize, Serialize};
use stepback_core::{Action, Attempt, Context, JobInput, LedgerAccess, Progress, Spec};
use stepback_model::error::Result;
use stepback_model::journal::{Entry, Status};
use stepback_model::op::Operation;

use crate::errors::invalid;
use crate::ids::EnvironmentName;
use crate::read;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdmitEnvironmentOp {
    pub environment: EnvironmentName,
}

impl Operation for AdmitEnvironmentOp {
    const NAME: &'static str = "AdmitEnvironment";
}

/// Checks that an environment is `VALID` and `ENABLED`. It writes nothing to the account, but its entry in the
/// journal tells a rollback that the environment may have jobs from now on.
pub struct AdmitEnvironment;

impl Action for AdmitEnvironment {
    const SPEC: Spec =
        Spec::new("AdmitEnvironment", "Checks the new environment, and notes that it may get jobs from now on")
            .needs(&[read::PERMISSIONS])
            .ledger(LedgerAccess::Write);
    type Input = JobInput<AdmitEnvironmentOp>;
    type Output = Progress;

    async fn run(cx: &Context, input: Self::Input) -> Result<Progress> {
        Attempt::take(cx, input, admit).await
    }
}

async fn admit(mut attempt: Attempt<'_>, op: AdmitEnvironmentOp) -> Result<Progress> {
    if attempt.entry().is_some() {
        return Ok(Progress::Done);
    }
    let name = &op.environment;
    let environment = read::environment(attempt.cx, name).await?.ok_or_else(|| attempt.gone(name.as_str()))?;
    environment.check_settled()?;
    if environment.is_invalid() {
        return Err(invalid(name, &environment.readiness));
    }
    if !environment.is_enabled() {
        return Err(attempt.drift(&format!("`{name}` is disabled")));
    }
    attempt.enter(Entry { status: Status::Done, ..attempt.entry_to_edit() }).await.map(|()| Progress::Done)
}
