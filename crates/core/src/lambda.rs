//! Runs one function of a binary on Lambda.

use std::process::ExitCode;

use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::Value;
use stepback_model::report::Engine;

use crate::action::{Function, error_payload};
use crate::context::{Context, Settings, sdk_defaults};
use crate::workflows::Workflows;

/// The `main` of every function binary. `STEPBACK_ACTION` picks the function.
pub fn serve(functions: &[Function], workflows: &'static Workflows) -> ExitCode {
    tracing_subscriber::fmt().json().flatten_event(true).with_span_list(false).with_target(false).init();
    let name = std::env::var("STEPBACK_ACTION").unwrap_or_default();
    let Some(function) = functions.iter().find(|function| function.spec.name == name) else {
        let known: Vec<&str> = functions.iter().map(|function| function.spec.name).collect();
        tracing::error!("`STEPBACK_ACTION` is `{name}`; set it to one of {}", known.join(", "));
        return ExitCode::FAILURE;
    };
    if std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_none() {
        tracing::error!("This program runs on AWS Lambda: `AWS_LAMBDA_RUNTIME_API` is not set");
        return ExitCode::FAILURE;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(answer(function, workflows))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn answer(function: &Function, workflows: &'static Workflows) -> Result<(), lambda_runtime::Error> {
    let prefix = std::env::var("STEPBACK_PREFIX").unwrap_or_else(|_| stepback_model::place::DEFAULT_PREFIX.to_owned());
    let cx = &Context::new(&sdk_defaults().load().await, Settings::new(Engine::StepFunctions, &prefix), workflows);
    lambda_runtime::run(service_fn(|event: LambdaEvent<Value>| async move {
        function.call(cx, event.payload).await.map_err(|error| {
            let (error_type, error_message) = error_payload(&error);
            Diagnostic { error_type, error_message }
        })
    }))
    .await
}
