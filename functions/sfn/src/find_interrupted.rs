//! Finds the work that nothing is doing any more: changes whose execution has died or that an outage has left
//! stuck, and unanswered requests of the custom resource.

use aws_sdk_sfn::types::ExecutionStatus;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepback_action::{Action, Context, Resources, Scope, Spec};
use stepback_aws::{Classify, unless_code};
use stepback_ledger::{Head, ResourceRequest};
use stepback_model::error::{Error, Result};
use stepback_model::ids::ChangeId;
use stepback_model::place::{Place, RESOURCE_MACHINE};
use stepback_model::report::Engine;
use stepback_model::request::{self, Workflow};
use stepback_model::text::sha256;
use stepback_model::time::{Seconds, Timestamp};

/// `DescribeExecution` is eventually consistent, so it may not know an execution that is younger.
const LONGEST_UNLISTED: Seconds = Seconds::minutes(5);

/// Keeps the output far below a payload's limit. The next run takes the rest.
const MOST_AT_ONCE: usize = 100;

pub struct FindInterrupted;

#[derive(Deserialize)]
pub struct Input {
    execution: String,
    /// A status event, or `{"only": [ids]}`, or anything else.
    trigger: Value,
}

/// An execution that would take one change over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recovery {
    pub change: ChangeId,
    pub workflow: Workflow,
    pub state_machine: String,
    pub name: String,
    /// JSON text.
    pub input: String,
}

impl Action for FindInterrupted {
    const SPEC: Spec = Spec::new("FindInterrupted", "Finds open changes whose execution has ended or died")
        .needs(&[Scope::new(Resources::Executions).allows(&["states:DescribeExecution"])])
        .slow();
    type Input = Input;
    type Output = Vec<Value>;

    async fn run(cx: &Context, input: Input) -> Result<Vec<Value>> {
        check_trigger(&input.trigger)?;
        let only = input.trigger["only"].as_array();
        // An event concerns its own execution only. Otherwise each failed recovery would start more.
        let ended = input.trigger["detail"]["executionArn"].as_str();
        let is_wanted = |head: &&Head| {
            // A change that has only just ended stuck waits for the schedule, or it would be resumed without a pause.
            (head.is_active() || ended.is_none())
                && only.is_none_or(|ids| ids.contains(&json!(head.id)))
                && ended.is_none_or(|arn| arn == head.owner)
        };
        let (mut found, mut unknown): (_, Option<Error>) = (Vec::new(), None);
        for head in cx.ledger.open_heads().await?.iter().filter(is_wanted) {
            match is_orphaned(cx, head, &input.trigger["detail"]).await {
                Ok(true) => found.push(json!(recovery(cx, head, &input.execution))),
                Ok(false) => {}
                Err(error) => unknown = Some(error),
            }
        }
        // On a laptop, nothing could carry CloudFormation's requests on.
        let requests = if cx.settings.engine == Engine::Direct { Vec::new() } else { cx.ledger.unanswered().await? };
        for request in
            requests.iter().filter(|request| only.is_none() && ended.is_none_or(|arn| arn == request.watcher.0))
        {
            match has_ended(cx, (&request.watcher.0, request.watcher.1), &input.trigger["detail"]).await {
                Ok(true) => found.push(new_watcher(cx, request, &input.execution)),
                Ok(false) => {}
                Err(error) => unknown = Some(error),
            }
        }
        found.truncate(MOST_AT_ONCE);
        // One execution that cannot be read must not hold up the recovery of the others.
        unknown.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }
}

/// Ignoring one of these would recover changes that were meant to be left alone.
fn check_trigger(trigger: &Value) -> Result<()> {
    if trigger.get("only").is_some_and(|only| !only.is_array()) {
        Err(request::invalid("`only` is not a list", r#"Write the changes' ids, as in `"only": ["web"]`"#))
    } else if trigger.get("plan_only").is_some_and(|flag| !flag.is_boolean()) {
        Err(request::invalid("`plan_only` is neither `true` nor `false`", "Write one of the two, without quotes"))
    } else {
        Ok(())
    }
}

async fn is_orphaned(cx: &Context, head: &Head, event: &Value) -> Result<bool> {
    if !head.is_active() {
        return cx.ledger.is_stuck_on_outage(head).await;
    }
    if head.engine == Engine::Direct {
        return cx.ledger.has_fallen_silent(&head.owner, cx.now()).await;
    }
    has_ended(cx, (&head.owner, head.owned_at), event).await
}

async fn has_ended(cx: &Context, (arn, since): (&str, Timestamp), event: &Value) -> Result<bool> {
    // The event may be newer than what `DescribeExecution` says.
    if event["executionArn"] == arn && event["status"] != "RUNNING" {
        return Ok(true);
    }
    let reply = cx.client(aws_sdk_sfn::Client::new).describe_execution().execution_arn(arn).send().await;
    Ok(match unless_code(reply.classify(), "ExecutionDoesNotExist")? {
        Some(execution) => execution.status != ExecutionStatus::Running,
        None => cx.now() > LONGEST_UNLISTED.after(since),
    })
}

/// An execution that would answer a custom resource's request.
fn new_watcher(cx: &Context, request: &ResourceRequest, execution: &str) -> Value {
    let (key, place) = (request.event.key(), Place::of_arn(execution, &cx.settings.prefix));
    let name = format!("{key}-{:.8}", sha256(execution));
    json!({ "state_machine": place.state_machine_arn(RESOURCE_MACHINE), "name": name, "input": json!({ "request": key }).to_string() })
}

fn recovery(cx: &Context, head: &Head, execution: &str) -> Recovery {
    // A name of its own for each try: one that failed before it took over must not block the next.
    let unique = &sha256(format!("{execution} {} {}", head.id, head.epoch))[..8];
    Recovery {
        change: head.id.clone(),
        workflow: head.workflow,
        state_machine: Place::of_arn(execution, &cx.settings.prefix).state_machine_arn(head.workflow),
        name: format!("recover-{:.60}-{unique}", head.id),
        input: json!(request::Input::Recover { recover: head.id.clone(), epoch: head.epoch }).to_string(),
    }
}
