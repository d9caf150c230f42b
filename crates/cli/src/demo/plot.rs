//! What happens while a story's request runs.

use std::time::Duration;

use serde_json::Value;
use stepback_client::{Client, Error, Execution, Report, Result};
use stepback_local::Simulation;

use crate::options::Options;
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
pub async fn run_unseen(options: &Options, simulation: &Simulation, request: &Value) -> Result<Report> {
    Client::simulated(options.settings.clone(), simulation).run(&options.workflows().request(request)?).await
}

impl Plot {
    pub async fn act(
        &self,
        session: &Session,
        simulation: &Simulation,
        name: &str,
        request: &Value,
    ) -> Result<Results> {
        let mut request = session.workflows().request(request)?;
        request.common.options.id = Some(name.into());
        let execution = session.start(&request).await?;
        match self {
            Self::Alone => Ok(Results { own: session.wait(&execution).await?, beside: None }),
            Self::Stopped { after } => {
                Ok(Results { own: stop_and_recover(session, &execution, *after).await?, beside: None })
            }
            Self::Beside { request, after } => {
                let beside = async {
                    tokio::time::sleep(*after).await;
                    let elapsed = format!("{}s", after.as_secs());
                    terminal::note([format!("{elapsed:>7}  {:10}  Somebody starts {request}", "meanwhile")]);
                    run_unseen(&session.options, simulation, request).await
                };
                let (own, beside) = tokio::try_join!(biased; session.wait(&execution), beside)?;
                Ok(Results { own, beside: Some(beside) })
            }
        }
    }
}

async fn stop_and_recover(session: &Session, execution: &Execution, after: Duration) -> Result<Report> {
    let stop = async {
        tokio::time::sleep(after).await;
        session.abort(&execution.arn).await
    };
    // The wait shows the progress. It ends with an error, because a stopped execution has no result.
    tokio::join!(biased; session.wait(execution), stop).1?;
    terminal::note(["The execution has been stopped."]);
    session.recover(None).await?.pop().ok_or_else(|| bug("Recovery found nothing to do"))
}
