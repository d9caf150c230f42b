//! What `run`, `undo` and `resume` share: the person's consent, the wait, and Ctrl-C.

use std::time::Duration;

use serde_json::json;
use stepback_client::{Error, Executions, Result, follow};
use stepback_model::ids::ChangeId;
use stepback_model::janitor::Verdict;
use stepback_model::report::{Engine, Outcome, Report};
use stepback_model::request::{Input, Workflow};
use stepback_statemachines::StateMachine;
use tokio::signal::ctrl_c;

use crate::session::Session;
use crate::{render, terminal};

/// Shows a plan and asks. Gives the digest that was agreed to, or the result of a plan that cannot run.
pub async fn agree_on_plan(
    session: &Session,
    workflow: Workflow,
    planning: &Input,
) -> Result<Result<Option<String>, Report>> {
    let planned = follow::ask(session, workflow, "plan", planning).await?;
    if planned.outcome != Outcome::Planned {
        return Ok(Err(planned));
    }
    // An announcement is no step, but it starts the grace after which any run deletes.
    let announces = render::janitor::count(&planned, Verdict::Announced) > 0;
    if announces || planned.plan.as_ref().is_some_and(|plan| !plan.steps.is_empty()) {
        terminal::note(render::report::lines(&planned).into_iter().chain([String::new()]));
        session.confirm("Go ahead")?;
    }
    Ok(Ok(planned.plan_digest))
}

/// Starts an execution that works on change `id`, and returns its ARN.
pub async fn start(session: &Session, workflow: Workflow, name: &str, id: &ChangeId, input: &Input) -> Result<String> {
    let arn = session.start(StateMachine::Workflow(workflow), name, json!(input)).await?;
    terminal::note([format!("Change `{id}`: {}", session.whereabouts())].into_iter().chain(session.console_url(&arn)));
    Ok(arn)
}

pub async fn await_result(session: &Session, workflow: Workflow, arn: &str, id: &ChangeId) -> Result<Report> {
    tokio::select! {
        biased;
        result = follow::result(session, arn, id) => result,
        failure = on_interrupt(session, workflow, arn, id) => Err(failure),
    }
}

async fn interrupt(session: &Session) {
    // A sandbox that is killed is simply not saved.
    if session.engine() == Engine::Sandbox || ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

async fn on_interrupt(session: &Session, workflow: Workflow, arn: &str, id: &ChangeId) -> Error {
    interrupt(session).await;
    let Executions::Local(runner) = &session.executions else {
        let (watch, stop) = (session.command(&format!("watch {id}")), session.command(&format!("stop {id}")));
        return Error::new(
            format!("Detached from change `{id}`, which goes on"),
            format!("`{watch}` follows it, and `{stop}` rolls it back"),
        );
    };
    let roll_back = async {
        // The change may not be open yet, and one that another process runs is not ours to stop.
        while !session.find(id).await.is_ok_and(|head| head.is_some_and(|head| head.owner == arn)) {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        match follow::ask(session, workflow, "stop", &Input::Stop { stop: id.clone() }).await {
            Ok(report) => {
                terminal::note(report.reasons.iter().map(|reason| format!("It cannot be stopped: {}", reason.message)))
            }
            Err(failure) => terminal::note(render::error(&failure)),
        }
        runner.run(arn).inspect(|run| run.hurry());
        std::future::pending::<()>().await;
    };
    terminal::note(["Rolling back. Ctrl-C again leaves at once, with the change open."]);
    tokio::select! {
        () = roll_back => {}
        () = interrupt(session) => {}
    }
    Error::new(
        format!("Left before change `{id}` had ended"),
        format!("After 30 seconds, `{}` ends it", session.command("recover")),
    )
}
