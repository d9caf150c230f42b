//! One round of `env-resource`: has the change started, and answers when it has ended or time is up.

use serde::Deserialize;
use serde_json::json;
use stepback_action::{Action, Child, Context, LedgerAccess, Round, Spec, Unstarted};
use stepback_ledger::{ResourceRequest, Stored};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::{ChangeId, StackName};
use stepback_model::outage;
use stepback_model::place::Place;
use stepback_model::stack::custom_resource::{Answer, Event, Verb};
use stepback_model::time::Seconds;

use super::upload::Destination;
use crate::read;

const LONGEST_PAUSE: u32 = 15;
/// Longer than an upload can take.
const SENDING: Seconds = Seconds(12);
/// The presigned URL is of no use after that.
const URL_LIFE: Seconds = Seconds::minutes(120);

pub struct AnswerResource;

#[derive(Deserialize)]
pub struct Input {
    request: ChangeId,
    execution: String,
    unstarted: Unstarted,
}

impl Action for AnswerResource {
    const SPEC: Spec = Spec::new("AnswerResource", "Has the change run, and answers CloudFormation once")
        .needs(&[read::PERMISSIONS])
        .ledger(LedgerAccess::Write);
    type Input = Input;
    type Output = Round;

    async fn run(cx: &Context, input: Input) -> Result<Round> {
        let Some(mut request) = cx.ledger.resource_request(&input.request).await?.filter(|request| !request.is_sent)
        else {
            return Ok(Round::through());
        };
        if request.watcher.0 != input.execution {
            request.watcher = (input.execution.clone(), cx.now());
            cx.ledger.save_resource_request(&mut request).await?;
        }
        let answer = match request.answer.clone() {
            Some(answer) => answer,
            None => match follow(cx, &input, &mut request).await? {
                Ok(answer) => answer,
                Err(round) => return Ok(round),
            },
        };
        send(cx, request, answer).await
    }
}

/// The answer, or the next round.
async fn follow(cx: &Context, input: &Input, request: &mut Stored<ResourceRequest>) -> Result<Result<Answer, Round>> {
    let (event, key, now) = (request.event.clone(), &input.request, cx.now());
    let Some(document) = request.input.clone() else {
        return match prepare(cx, &event, Seconds::between(now, event.work_until(request.received_at))).await? {
            Ok(document) => {
                request.input = Some(document);
                cx.ledger.save_resource_request(request).await?;
                Box::pin(follow(cx, input, request)).await
            }
            Err(answer) => Ok(Ok(answer)),
        };
    };
    let place = Place::of_arn(&input.execution, &cx.settings.prefix);
    let child = Child::new(&place, event.workflow(), key.as_str(), &document);
    let show = cx.settings.engine.command(&format!("show {key}"), &place.region, &place.prefix);
    let (head, answer_by) = (cx.ledger.head(key).await?, event.answer_by(request.received_at));
    let answer = match &head {
        Some(head) if !head.is_active() => event.answer(&cx.ledger.result(key).await?, &show),
        _ if now >= answer_by => Answer::Failed(format!(
            "The environment's update did not end within `ServiceTimeout`. What has begun will settle, and nothing more will begin. `{show}` tells more."
        )),
        // Opening a change waits out an outage.
        None if now >= outage::PATIENCE.after(request.received_at) => {
            Answer::Failed(format!("The execution `{key}` never opened its change."))
        }
        _ => match input.unstarted.refusal(&child).filter(|_| head.is_none()) {
            Some(error) => Answer::because(&[error]),
            None => {
                let round = Round::going_on(
                    Vec::from_iter(head.is_none().then_some(child)),
                    Seconds::between(request.received_at, now).0,
                    format!("Change `{key}` is running"),
                );
                return Ok(Err(Round {
                    wait: round.wait.min(LONGEST_PAUSE).min(Seconds::between(now, answer_by).0),
                    ..round
                }));
            }
        },
    };
    // A Delete that has nothing to give up must not hold its stack up, whatever is wrong with the environment.
    let has_ended = head.is_some_and(|head| !head.is_active());
    if event.request_type == Verb::Delete
        && has_ended
        && matches!(answer, Answer::Failed(_))
        && has_claim(cx, &event).await? == Some(false)
    {
        return Ok(Ok(Answer::Success(Default::default())));
    }
    Ok(Ok(answer))
}

/// The request for the change, or the answer if none is needed.
async fn prepare(cx: &Context, event: &Event, timeout: Seconds) -> Result<Result<serde_json::Value, Answer>> {
    let is_rollback = event.request_type != Verb::Create && is_rolling_back(cx, event).await?;
    // With one physical id for life, no Delete would ever come for the old environment.
    // The rollback of a refused move goes back to where the resource has been all along.
    if event.moves() && !is_rollback && has_claim(cx, event).await? != Some(true) {
        return Ok(Err(Answer::Failed(
            "`Stack` cannot be changed. To move to another environment, give this resource a new logical id.".into(),
        )));
    }
    Ok(match event.request(is_rollback, timeout.max(Seconds(1))) {
        Ok(request) => Ok(json!(request)),
        // Such a resource has never had a claim.
        Err(_) if event.request_type == Verb::Delete => Err(Answer::Success(Default::default())),
        Err(problems) => Err(Answer::because(&problems)),
    })
}

/// Absent if that cannot be read. An error that may pass is returned, so that the round is tried again.
async fn has_claim(cx: &Context, event: &Event) -> Result<Option<bool>> {
    match read_claim(cx, event).await {
        Err(error) if matches!(error.kind, Kind::Throttled | Kind::OutcomeUnknown) => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

async fn read_claim(cx: &Context, event: &Event) -> Result<bool> {
    let Some(name) = event.environment() else { return Ok(false) };
    let Some(stack) = read::stack(cx, &name).await? else { return Ok(false) };
    Ok(cx.ledger.claims(stack.id.as_str()).await?.by_holder.contains_key(&event.holder()))
}

/// The request itself does not say. In doubt it counts as a rollback, which removes less.
async fn is_rolling_back(cx: &Context, event: &Event) -> Result<bool> {
    let mut next = Some(StackName::from(event.stack_id.as_str()));
    while let Some(name) = next.take() {
        let stack = match read::stack(cx, &name).await {
            Ok(Some(stack)) => stack,
            Err(error) if matches!(error.kind, Kind::Throttled | Kind::OutcomeUnknown) => return Err(error),
            _ => return Ok(true),
        };
        // `--on-failure DELETE` rolls back by deleting the stack, and a nested stack's parent does too.
        if stack.status.contains("ROLLBACK") || stack.reason.contains("failed to create") {
            return Ok(true);
        }
        next = stack.root.filter(|root| *root != name);
    }
    Ok(false)
}

async fn send(cx: &Context, mut request: Stored<ResourceRequest>, answer: Answer) -> Result<Round> {
    let now = cx.now();
    if let Some(until) = request.sending_until.filter(|until| *until > now) {
        return Ok(Round {
            wait: Seconds::between(now, until).0,
            note: "An earlier upload may still be on its way".into(),
            starts: Vec::new(),
        });
    }
    let body = request.event.body(&answer);
    (request.answer, request.sending_until) = (Some(answer), Some(SENDING.after(now)));
    cx.ledger.save_resource_request(&mut request).await?;
    let url = cx.ledger.response_url(&request.event.key()).await?.filter(|_| now < URL_LIFE.after(request.received_at));
    let sent: Result<(), Error> = match url {
        Some(url) => Destination::parse(cx, &url)?.upload(cx, body).await,
        None => Ok(()),
    };
    (request.is_sent, request.sending_until) = (sent.is_ok(), None);
    cx.ledger.save_resource_request(&mut request).await?;
    sent.map(|()| Round::through())
}
