//! The function behind the service token. It records CloudFormation's request, and starts `env-resource` for it.

use serde_json::Value;
use stepback_cloudformation::custom_resource::{Answer, Event, ResourceRequest, ResponseUrl};
use stepback_core::{Action, Context, LedgerAccess, Progress, Resources, Scope, Spec};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::place::Place;
use stepback_sfn::resource_requests::{RESOURCE_MACHINE, Watcher, start_watcher};

/// Lambda's own retries come minutes apart, which is too late for a short `ServiceTimeout`.
const TRIES: usize = 3;

pub struct EnvironmentResource;

impl Action for EnvironmentResource {
    const SPEC: Spec = Spec::new("EnvironmentResource", "Takes the requests of Custom::StepbackEnvironment")
        .needs(&[Scope::new(Resources::StateMachine(RESOURCE_MACHINE)).allows(&["states:StartExecution"])])
        .ledger(LedgerAccess::Write)
        .slow();
    /// It is left untyped, so that no error from reading it can quote the presigned URL.
    type Input = Value;
    type Output = Progress;

    async fn run(cx: &Context, mut input: Value) -> Result<Progress> {
        let url = input.as_object_mut().and_then(|fields| fields.remove("ResponseURL")).unwrap_or_default();
        let unreadable = || Error::new(Kind::Failed, "InvalidPayload", "This is not a request of CloudFormation's");
        let url = ResponseUrl::parse(cx, url.as_str().ok_or_else(unreadable)?)?;
        let event: Event = serde_json::from_value(input).map_err(|_| unreadable())?;
        let mut outcome = hand_over(cx, &event, &url).await;
        for _ in 1..TRIES {
            if outcome.is_err() {
                outcome = hand_over(cx, &event, &url).await;
            }
        }
        match outcome {
            Ok(()) => Ok(Progress::Done),
            Err(error) => give_up(cx, &event, &url, error).await,
        }
    }
}

async fn hand_over(cx: &Context, event: &Event, url: &ResponseUrl) -> Result<()> {
    let (id, place) = (event.id(), Place::of_arn(event.stack_id.as_str(), &cx.settings.prefix));
    match ResourceRequest::read(&cx.ledger, &id).await? {
        Some(known) if known.is_sent || known.input.is_some() => return Ok(()),
        Some(_) => {}
        None => {
            let watcher = Watcher(place.execution_arn(RESOURCE_MACHINE, id.as_str()), cx.now());
            ResourceRequest::create(&cx.ledger, event, url.as_str(), watcher).await?;
        }
    }
    start_watcher(cx, &place, &id).await
}

/// Answers with the failure, unless the state machine has taken up the request after all.
async fn give_up(cx: &Context, event: &Event, url: &ResponseUrl, error: Error) -> Result<Progress> {
    let answer = Answer::Failed(format!("stepback could not begin: {error}. {}.", error.hint));
    // If this function cannot read the ledger, then no execution can read it either.
    let mut known = ResourceRequest::read(&cx.ledger, &event.id()).await.ok().flatten();
    if let Some(request) = &mut known {
        if request.input.is_some() || request.answer.is_some() {
            return Ok(Progress::Skipped);
        }
        // Lambda will try again, and recovery starts an execution for any request that is in the ledger.
        if matches!(error.kind, Kind::Throttled | Kind::OutcomeUnknown) && event.can_wait_for_recovery() {
            return Err(error);
        }
        (request.answer, request.sending_until) = (Some(answer.clone()), Some(Spec::LONGEST_TIMEOUT.after(cx.now())));
        ResourceRequest::save(&cx.ledger, request).await?;
    }
    url.upload(cx, answer.body(event)).await?;
    if let Some(request) = &mut known {
        request.is_sent = true;
        ResourceRequest::save(&cx.ledger, request).await?;
    }
    Ok(Progress::Done)
}
