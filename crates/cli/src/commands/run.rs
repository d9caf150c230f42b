//! `plan` and `run`.

use std::path::Path;

use serde_json::json;
use stepback_client::{Error, Execution, Outcome, Report, Request, Result, SavedPlan};

use super::{conclude, confirm_plan, janitor_csv, plan_file, print_lines, request_file};
use crate::args::{Naming, Vars};
use crate::options::Options;
use crate::session::{Access, Session, in_session};
use crate::status::Status;
use crate::terminal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Wait,
    Detach,
}

pub fn plan(options: &Options, path: &Path, vars: &Vars, out: Option<&Path>) -> Result<Status> {
    out.map_or(Ok(()), plan_file::clear)?;
    request_file::with(options, path, vars, |request| {
        janitor_csv::check(options, &request.workflow)?;
        in_session(options, Access::Read, async |session| {
            let planned = session.plan(&request).await?;
            if let Some((out, saved)) = out.zip(SavedPlan::new(&request, &planned)) {
                plan_file::write(out, &saved)?;
            }
            conclude(session, planned).await
        })
    })
}

/// Runs a request, or a saved plan. Given both, it runs the plan only if that was made for this request.
pub fn file(
    options: &Options,
    path: Option<&Path>,
    plan: Option<&Path>,
    vars: &Vars,
    naming: Naming,
    mode: Mode,
) -> Result<Status> {
    let saved = plan.map(plan_file::read).transpose()?;
    let go = |mut request: Request| {
        janitor_csv::check(options, &request.workflow)?;
        let expected = saved.as_ref().and_then(|saved| saved.request().common.options.expect_plan);
        let own = &mut request.common.options;
        own.id = naming.id.or(own.id.take());
        own.expect_plan = expected.or(naming.expect_plan).or(own.expect_plan.take());
        let access = if own.plan_only { Access::Read } else { Access::Write };
        in_session(options, access, async |session| {
            match saved.as_ref().and_then(|saved| session.refusal_of_plan(saved, &request)) {
                Some(refusal) => conclude(session, refusal).await,
                None => run(session, request, saved.as_ref().map(|saved| saved.planned().clone()), mode).await,
            }
        })
    };
    match (path, &saved) {
        (Some(path), _) => request_file::with(options, path, vars, go),
        (None, Some(saved)) if vars.given.is_empty() => go(saved.request()),
        (None, _) => Err(Error::usage("A saved plan has its variables filled in already", "Leave `--var` out")),
    }
}

async fn run(session: &Session, mut request: Request, mut reviewed: Option<Report>, mode: Mode) -> Result<Status> {
    if request.common.options.plan_only {
        return conclude_review(session, session.plan(&request).await?, reviewed).await;
    }
    let earlier = match &request.common.options.id {
        Some(id) => session.find(id).await?,
        None => None,
    };
    // A request with the id of an earlier change writes nothing, so there is no plan to confirm.
    if session.options.asks() && earlier.is_none() {
        let planned = session.plan(&request).await?;
        if planned.outcome != Outcome::Planned {
            return conclude_review(session, planned, reviewed).await;
        }
        reviewed = Some(planned.clone());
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
    conclude_review(session, session.wait(&execution).await?, reviewed).await
}

/// Prints the result. If the plan is no longer the `reviewed` one, it shows how they differ.
async fn conclude_review(session: &Session, report: Report, reviewed: Option<Report>) -> Result<Status> {
    match reviewed {
        Some(plan) => conclude(session, session.with_plan_difference(report, &plan).await).await,
        None => conclude(session, report).await,
    }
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
        print_lines(
            &session.options,
            vec![
                format!("started: {workflow}, change `{id}`, {}", session.whereabouts()),
                String::new(),
                format!("next: `{watch}`"),
            ],
        );
    }
}
