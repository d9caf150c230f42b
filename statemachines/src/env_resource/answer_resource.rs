//! One round of `env-resource`. It has the change started, and answers once that has ended or the time is up.

use std::ops::ControlFlow::{self, Break, Continue};

use serde::Deserialize;
use serde_json::{Value, json};
use stepback_cloudformation::custom_resource::{Answer, Event, RequestType, ResourceRequest, ResponseUrl};
use stepback_cloudformation::read;
use stepback_core::{Action, Child, Context, LedgerAccess, Round, Spec, Unstarted};
use stepback_ledger::Stored;
use stepback_model::error::Result;
use stepback_model::ids::ChangeId;
use stepback_model::outage;
use stepback_model::place::Place;
use stepback_model::time::Seconds;
use stepback_sfn::resource_requests::Watcher;

use super::stacks::{has_claim, is_rolling_back};
use super::{outcome, properties};

const LONGEST_PAUSE_SECONDS: u32 = 15;
/// No upload takes this long.
const LONGEST_UPLOAD: Seconds = Seconds(12);
/// The presigned URL expires after this time.
const URL_LIFETIME: Seconds = Seconds::minutes(120);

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
        let request = ResourceRequest::read(&cx.ledger, &input.request).await?;
        let Some(mut request) = request.filter(|request| !request.is_sent) else { return Ok(Round::finished()) };
        if request.watcher.0 != input.execution {
            request.watcher = Watcher(input.execution.clone(), cx.now());
            ResourceRequest::save(&cx.ledger, &mut request).await?;
        }
        match advance(cx, &input, &mut request).await? {
            Break(answer) => send(cx, request, answer).await,
            Continue(round) => Ok(round),
        }
    }
}

/// Gives the answer if there is one by now, and otherwise the next round.
async fn advance(
    cx: &Context,
    input: &Input,
    request: &mut Stored<ResourceRequest>,
) -> Result<ControlFlow<Answer, Round>> {
    if let Some(answer) = &request.answer {
        return Ok(Break(answer.clone()));
    }
    if request.input.is_none() {
        let timeout = Seconds::between(cx.now(), request.event.work_until(request.received_at)).max(Seconds(1));
        match prepare(cx, &request.event, timeout).await? {
            Break(answer) => return Ok(Break(answer)),
            Continue(document) => request.input = Some(document),
        }
        ResourceRequest::save(&cx.ledger, request).await?;
    }
    follow(cx, input, request).await
}

/// Gives the change's input, or the answer if no change is to run.
async fn prepare(cx: &Context, event: &Event, timeout: Seconds) -> Result<ControlFlow<Answer, Value>> {
    let is_rollback = event.request_type != RequestType::Create && is_rolling_back(cx, event).await?;
    let [old, new] = [&event.old_resource_properties, &event.resource_properties].map(properties::environment);
    let is_move = old.zip(new).is_some_and(|(old, new)| old.short() != new.short());
    // The physical id never changes, so after a move no Delete would come for the old environment. Going back after
    // a refused move only looks like a move.
    if is_move && !is_rollback && has_claim(cx, event).await? != Some(true) {
        let reason = "`Stack` cannot be changed. To move to another environment, give this resource a new logical id.";
        return Ok(Break(Answer::Failed(reason.into())));
    }
    Ok(match properties::request(event, is_rollback, timeout, cx.workflows) {
        Ok(request) => Continue(json!(request)),
        // A resource with these properties cannot have been created, so it has no claim to give up.
        Err(_) if event.request_type == RequestType::Delete => Break(Answer::Success(Default::default())),
        Err(problems) => Break(Answer::Failed(outcome::reason(&problems))),
    })
}

/// Looks at how far the change has got, and has it started if it has not opened yet.
async fn follow(cx: &Context, input: &Input, request: &ResourceRequest) -> Result<ControlFlow<Answer, Round>> {
    let (event, id, now) = (&request.event, &input.request, cx.now());
    let place = Place::of_arn(&input.execution, &cx.settings.prefix);
    let show = cx.command(format_args!("show {id}"), &place.region);
    let (header, answer_by) = (cx.ledger.header(id).await?, event.answer_by(request.received_at));
    if header.as_ref().is_some_and(|header| !header.is_active()) {
        let answer = outcome::answer(event, &cx.ledger.result(id).await?, &show);
        // A Delete that has no claim to give up must not hold up its stack, whatever is wrong with the environment.
        let is_excused = event.request_type == RequestType::Delete
            && matches!(answer, Answer::Failed(_))
            && has_claim(cx, event).await? == Some(false);
        return Ok(Break(if is_excused { Answer::Success(Default::default()) } else { answer }));
    }
    let document = request.input.as_ref().filter(|_| header.is_none());
    let child = document.map(|document| Child::new(&place, &properties::workflow(event), id.as_str(), document));
    let reason = if now >= answer_by {
        format!(
            "The environment's update did not end within `ServiceTimeout`. \
             What has begun will settle, and nothing more will begin. `{show}` tells more."
        )
    } else if header.is_none() && now >= outage::PATIENCE.after(request.received_at) {
        // An execution keeps trying to open its change for that long in an outage.
        format!("The execution `{id}` never opened its change.")
    } else if let Some(refusal) = child.as_ref().and_then(|child| input.unstarted.refusal(child)) {
        outcome::reason([&refusal])
    } else {
        let waited = Seconds::between(request.received_at, now).0;
        let round = Round::going_on(Vec::from_iter(child), waited, format!("Change `{id}` is running"));
        let wait = round.wait.min(LONGEST_PAUSE_SECONDS).min(Seconds::between(now, answer_by).0);
        return Ok(Continue(Round { wait, ..round }));
    };
    Ok(Break(Answer::Failed(reason)))
}

/// Records the answer before it uploads it, so that any later try sends the same one.
async fn send(cx: &Context, mut request: Stored<ResourceRequest>, answer: Answer) -> Result<Round> {
    let now = cx.now();
    if let Some(until) = request.sending_until.filter(|until| *until > now) {
        let note = "An earlier upload may still be on its way".into();
        return Ok(Round { starts: Vec::new(), wait: Seconds::between(now, until).0, note });
    }
    let body = answer.body(&request.event);
    (request.answer, request.sending_until) = (Some(answer), Some(LONGEST_UPLOAD.after(now)));
    ResourceRequest::save(&cx.ledger, &mut request).await?;
    let sent = match request.response_url(&cx.ledger).await? {
        Some(url) if now < URL_LIFETIME.after(request.received_at) => {
            ResponseUrl::parse(cx, &url)?.upload(cx, body).await
        }
        _ => Ok(()),
    };
    (request.is_sent, request.sending_until) = (sent.is_ok(), None);
    ResourceRequest::save(&cx.ledger, &mut request).await?;
    sent.map(|()| Round::finished())
}
