//! A step and its undo in one Lambda function. It raises a maintenance flag in Parameter Store, and takes it down.
//!
//! ```yaml
//! workflow: call
//! function: maintenance
//! input: { flag: /shop/maintenance }
//! undo: { function: maintenance }
//! ```
//!
//! Its role needs `ssm:GetParameter`, `ssm:PutParameter` and `ssm:DeleteParameter`.

use aws_config::BehaviorVersion;
use aws_sdk_ssm::error::DisplayErrorContext;
use aws_sdk_ssm::types::ParameterType;
use aws_sdk_ssm::{Client, Error};
use lambda_runtime::{LambdaEvent, service_fn};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Event {
    action: Action,
    change: String,
    step: String,
    input: Input,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Do,
    Undo,
}

#[derive(Deserialize)]
struct Input {
    flag: String,
}

async fn holder_of(ssm: &Client, flag: &str) -> Result<Option<String>, Error> {
    match ssm.get_parameter().name(flag).send().await.map_err(Error::from) {
        Err(Error::ParameterNotFound(_)) => Ok(None),
        reply => Ok(reply?.parameter.and_then(|parameter| parameter.value)),
    }
}

async fn handle(ssm: &Client, Event { action, change, step, input: Input { flag } }: Event) -> Result<Value, Error> {
    // The flag says who raised it. So a retry finds its own work, and the undo does not need the step's reply.
    let mark = format!("{change}/{step}");
    let is_ours = holder_of(ssm, &flag).await?.as_ref() == Some(&mark);
    match action {
        // Without `overwrite`, this fails if somebody else has raised the flag.
        Action::Do if !is_ours => {
            ssm.put_parameter().name(&flag).value(mark).r#type(ParameterType::String).send().await?;
        }
        Action::Undo if is_ours => {
            ssm.delete_parameter().name(&flag).send().await?;
        }
        Action::Do | Action::Undo => {}
    }
    Ok(json!({ "flag": flag }))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    let ssm = &Client::new(&aws_config::load_defaults(BehaviorVersion::latest()).await);
    lambda_runtime::run(service_fn(|event: LambdaEvent<Event>| async move {
        handle(ssm, event.payload).await.map_err(|error| DisplayErrorContext(error).to_string())
    }))
    .await
}
