//! What happens while a story's request runs.

use std::time::Duration;

use serde_json::{Value, json};
use stepback_client::{Error, Executions, Result, follow};
use stepback_engine::Thrown;
use stepback_model::report::Report;
use stepback_model::request::{Input, Request};
use stepback_statemachines::StateMachine;

use crate::commands::{execute, recover};
use crate::session::Session;
use crate::terminal;

pub enum Plot {
    Alone,
    /// Somebody stops the execution, which then runs no Catch.
    Stopped {
        after: Duration,
    },
    /// Somebody else starts another request.
    Beside {
        request: Value,
        after: Duration,
    },
}

pub struct Results {
    pub own: Report,
    pub beside: Option<Report>,
}

pub fn bug(message: impl ToString) -> Error {
    Error::new(message.to_string(), "This is a bug in stepback")
}

/// Runs a request without showing its progress.
pub async fn offstage(session: &Session, request: &Value) -> Result<Report> {
    let workflow = serde_json::from_value::<Request>(request.clone()).map_err(bug)?.workflow();
    let arn = session.start(StateMachine::Workflow(workflow), &session.new_name(workflow), json!(request)).await?;
    let ending = local_run(session, &arn)?.ended().await;
    follow::report_in(ending).map_err(|thrown| follow::without_result(session, &thrown))
}

fn local_run(session: &Session, arn: &str) -> Result<std::rc::Rc<stepback_local::Run>> {
    let Executions::Local(runner) = &session.executions else { return Err(bug("A story needs the sandbox")) };
    runner.run(arn).ok_or_else(|| bug(format!("`{arn}` does not run here")))
}

impl Plot {
    pub async fn act(&self, session: &Session, name: &str, request: &Value) -> Result<Results> {
        let request: Request = serde_json::from_value(request.clone()).map_err(bug)?;
        let (workflow, id) = (request.workflow(), name.into());
        let arn = execute::start(session, workflow, name, &id, &Input::from(request)).await?;
        match self {
            Self::Alone => Ok(Results { own: follow::result(session, &arn, &id).await?, beside: None }),
            Self::Stopped { after } => {
                Ok(Results { own: stop_and_recover(session, &arn, *after).await?, beside: None })
            }
            Self::Beside { request, after } => {
                let beside = async {
                    tokio::time::sleep(*after).await;
                    let elapsed = format!("{}s", after.as_secs());
                    terminal::note([format!("{elapsed:>7}  {:10}  Somebody starts {request}", "meanwhile")]);
                    offstage(session, request).await
                };
                let (own, beside) = futures::try_join!(follow::result(session, &arn, &id), beside)?;
                Ok(Results { own, beside: Some(beside) })
            }
        }
    }
}

async fn stop_and_recover(session: &Session, arn: &str, after: Duration) -> Result<Report> {
    let run = local_run(session, arn)?;
    let stop = async {
        tokio::time::sleep(after).await;
        run.stop(Thrown::default()).await;
    };
    drop(futures::join!(follow::execution(session, arn), stop).0?);
    terminal::note(["The execution has been stopped."]);
    recover::results(session).await?.pop().ok_or_else(|| bug("Recovery found nothing to do"))
}
