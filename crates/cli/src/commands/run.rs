//! `plan` and `run`.

use std::path::Path;

use serde_json::json;
use stepback_client::{Execution, Outcome, Request, Result};

use super::{conclude, confirm_plan, request_file};
use crate::args::{Naming, Vars};
use crate::options::Options;
use crate::session::{Access, Session, in_session};
use crate::status::Status;
use crate::terminal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Plan,
    Wait,
    Detach,
}

pub fn file(options: &Options, path: &Path, vars: &Vars, naming: Naming, mode: Mode) -> Result<Status> {
    request_file::with(options, path, vars, |mut request| {
        let own = &mut request.common.options;
        own.id = naming.id.or(own.id.take());
        own.expect_plan = naming.expect_plan.or(own.expect_plan.take());
        if own.plan_only || mode == Mode::Plan {
            in_session(options, Access::Read, async |session| conclude(session, session.plan(&request).await?).await)
        } else {
            in_session(options, Access::Write, async |session| run(session, request, mode).await)
        }
    })
}

async fn run(session: &Session, mut request: Request, mode: Mode) -> Result<Status> {
    let earlier = match &request.common.options.id {
        Some(id) => session.find(id).await?,
        None => None,
    };
    // A request with the id of an earlier change writes nothing, so there is no plan to confirm.
    if session.options.asks() && earlier.is_none() {
        let planned = session.plan(&request).await?;
        if planned.outcome != Outcome::Planned {
            return conclude(session, planned).await;
        }
        request.common.options.expect_plan = confirm_plan(session, planned)?;
        if let Some(table) = session.missing_ledger().await? {
            session.confirm(&format!("stepback records its changes in a DynamoDB table. Create `{table}`"))?;
        }
    }
    let execution = session.start(&request).await?;
    // If the id belongs to another request, the refusal comes at once, and is worth waiting for.
    if mode == Mode::Detach && earlier.is_none_or(|earlier| earlier.is_repeated_by(&request)) {
        print_detached(session, &execution);
        return Ok(0);
    }
    conclude(session, session.wait(&execution).await?).await
}

fn print_detached(session: &Session, Execution { change: id, workflow, arn, console_url, .. }: &Execution) {
    let watch = session.command(&format!("watch {id}"));
    if session.options.json {
        terminal::print_json(&json!({
            "schema": 1,
            "id": id,
            "workflow": workflow,
            "outcome": null,
            "engine": session.engine(),
            "account": session.place().account,
            "region": session.place().region,
            "execution_arn": arn,
            "console_url": console_url,
            "next_command": watch,
        }));
    } else {
        terminal::print([
            format!("started: {workflow}, change `{id}`, {}", session.whereabouts()),
            String::new(),
            format!("next: `{watch}`"),
        ]);
    }
}
