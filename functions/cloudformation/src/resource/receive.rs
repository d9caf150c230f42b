//! The function behind the service token.

use serde_json::{Value, json};
use stepback_action::{Action, Context, LedgerAccess, Progress, Resources, Scope, Spec};
use stepback_aws::{Classify, unless_code};
use stepback_ledger::ResourceRequest;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::place::{Place, RESOURCE_MACHINE};
use stepback_model::stack::custom_resource::{Answer, Event};

use super::upload::Destination;

/// Lambda's own retries come minutes apart, which a short `ServiceTimeout` would not outlast.
const TRIES: usize = 3;

pub struct EnvironmentResource;

impl Action for EnvironmentResource {
    const SPEC: Spec = Spec::new("EnvironmentResource", "Takes the requests of Custom::StepbackEnvironment")
        .needs(&[Scope::new(Resources::StateMachine(RESOURCE_MACHINE)).allows(&["states:StartExecution"])])
        .ledger(LedgerAccess::Write)
        .slow();
    /// Not a typed one, so that no error can quote the presigned URL.
    type Input = Value;
    type Output = Progress;

    async fn run(cx: &Context, mut input: Value) -> Result<Progress> {
        let url = input.as_object_mut().and_then(|fields| fields.remove("ResponseURL")).unwrap_or_default();
        let unreadable = || Error::new(Kind::Failed, "InvalidPayload", "This is not a request of CloudFormation's");
        let destination = Destination::parse(cx, url.as_str().ok_or_else(unreadable)?)?;
        let event: Event = serde_json::from_value(input).map_err(|_| unreadable())?;
        let mut outcome = hand_over(cx, &event, &destination).await;
        for _ in 1..TRIES {
            if outcome.is_err() {
                outcome = hand_over(cx, &event, &destination).await;
            }
        }
        match outcome {
            Ok(()) => Ok(Progress::Done),
            Err(error) => give_up(cx, &event, &destination, error).await,
        }
    }
}

async fn hand_over(cx: &Context, event: &Event, destination: &Destination) -> Result<()> {
    let (key, place) = (event.key(), Place::of_arn(&event.stack_id, &cx.settings.prefix));
    match cx.ledger.resource_request(&key).await? {
        Some(known) if known.is_sent || known.input.is_some() => return Ok(()),
        Some(_) => {}
        None => {
            let watcher = (place.execution_arn(RESOURCE_MACHINE, key.as_str()), cx.now());
            let request = ResourceRequest {
                event: event.clone(),
                received_at: cx.now(),
                watcher,
                input: None,
                answer: None,
                sending_until: None,
                is_sent: false,
            };
            cx.ledger.receive(&request, destination.url()).await?;
        }
    }
    let call = cx
        .client(aws_sdk_sfn::Client::new)
        .start_execution()
        .state_machine_arn(place.state_machine_arn(RESOURCE_MACHINE));
    unless_code(
        call.name(&key).input(json!({ "request": key }).to_string()).send().await.classify(),
        "ExecutionAlreadyExists",
    )
    .map(drop)
}

/// Answers by itself, unless the state machine has taken the request up after all.
async fn give_up(cx: &Context, event: &Event, destination: &Destination, error: Error) -> Result<Progress> {
    let answer = Answer::Failed(format!("stepback could not begin: {error}. {}.", error.hint));
    // If the ledger cannot be read, neither can any execution read it.
    let mut known = cx.ledger.resource_request(&event.key()).await.ok().flatten();
    if let Some(request) = &mut known {
        if request.input.is_some() || request.answer.is_some() {
            return Ok(Progress::Skipped);
        }
        // Lambda tries again, and recovery starts an execution for any request that is in the ledger.
        if matches!(error.kind, Kind::Throttled | Kind::OutcomeUnknown) && event.can_wait_for_recovery() {
            return Err(error);
        }
        (request.answer, request.sending_until) = (Some(answer.clone()), Some(Spec::LONGEST_TIMEOUT.after(cx.now())));
        cx.ledger.save_resource_request(request).await?;
    }
    destination.upload(cx, event.body(&answer)).await?;
    if let Some(request) = &mut known {
        request.is_sent = true;
        cx.ledger.save_resource_request(request).await?;
    }
    Ok(Progress::Done)
}
