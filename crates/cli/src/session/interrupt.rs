//! Ctrl-C detaches from Step Functions, and rolls back a change that runs in this process.

use std::future::pending;

use stepback_client::{Engine, Error};

use super::Session;
use crate::{render, terminal};

/// Returns when the command should leave. Until an execution has started, Ctrl-C ends the process as usual.
pub async fn on_ctrl_c(session: &Session) -> Error {
    let started = session.started.clone().wait_for(Option::is_some).await.ok().and_then(|started| started.clone());
    let Some(execution) = started else { return pending().await };
    let id = &execution.change;
    ctrl_c().await;
    if session.engine() == Engine::StepFunctions {
        let (watch, stop) = (session.command(&format!("watch {id}")), session.command(&format!("stop {id}")));
        return Error::new(
            format!("Detached from change `{id}`, which goes on"),
            format!("`{watch}` follows it, and `{stop}` rolls it back"),
        );
    }
    terminal::note(["Rolling back. Ctrl-C again leaves at once, with the change open."]);
    let roll_back = async {
        terminal::note(match session.cancel(&execution).await {
            Ok(report) => {
                report.reasons.iter().map(|reason| format!("It cannot be stopped: {}", reason.message)).collect()
            }
            Err(error) => render::error(&error),
        });
        pending().await
    };
    tokio::select! {
        () = roll_back => {}
        () = ctrl_c() => {}
    }
    Error::new(
        format!("Left before change `{id}` had ended"),
        format!("After 30 seconds, `{}` ends it", session.command("recover")),
    )
}

async fn ctrl_c() {
    if tokio::signal::ctrl_c().await.is_err() {
        pending().await
    }
}
