//! `plan` and `run`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::json;
use stepback_client::{Result, follow, installation};
use stepback_model::error::Error;
use stepback_model::ids::ChangeId;
use stepback_model::report::Engine;
use stepback_model::request::{Input, LONGEST_FILE_BYTES, Request, invalid};

use super::{Access, conclude, execute, in_session, reject};
use crate::args::{Global, Naming};
use crate::session::Session;
use crate::status::Status;
use crate::{janitor, terminal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Plan,
    Wait,
    Detach,
}

pub fn file(options: &Global, path: &Path, naming: Naming, mode: Mode) -> Result<Status> {
    let mut request = match read(path) {
        Ok(request) => request,
        Err(problems) => return Ok(reject(options, problems)),
    };
    let own = &mut request.common.options;
    own.id = naming.id.or(own.id.take());
    own.expect_plan = naming.expect_plan.or(own.expect_plan.take());
    own.plan_only |= mode == Mode::Plan;
    if own.plan_only {
        return in_session(options, Access::Read, async |session| {
            Ok(conclude(options, &follow::ask(session, request.workflow(), "plan", &request.into()).await?))
        });
    }
    in_session(options, Access::Write, async |session| run(session, request, mode).await)
}

pub fn read(path: &Path) -> Result<Request, Vec<Error>> {
    let source = if path == Path::new("-") {
        Ok(Box::new(std::io::stdin()) as Box<dyn Read>)
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    let mut bytes = Vec::new();
    // One byte more than the limit is enough to refuse it, however long it goes on.
    match source.and_then(|source| source.take(LONGEST_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(_) => Request::from_bytes(&bytes),
        Err(error) => Err(vec![invalid(
            format!("`{}` cannot be read: {error}", path.display()),
            "Give the path of a request, or `-` for standard input",
        )]),
    }
}

async fn run(session: &Session, mut request: Request, mode: Mode) -> Result<Status> {
    let (workflow, given_id) = (request.workflow(), request.common.options.id.clone());
    let earlier = match &given_id {
        Some(id) => session.find(id).await?,
        None => None,
    };
    // The state machine turns that away at once, which is worth waiting for.
    let is_turned_away =
        earlier.as_ref().is_some_and(|head| head.fingerprint != request.fingerprint() || head.undone_by.is_some());
    if session.options.asks() && earlier.is_none() {
        let mut planning = request.clone();
        planning.common.options.plan_only = true;
        match execute::agree_on_plan(session, workflow, &planning.into()).await? {
            Ok(digest) => request.common.options.expect_plan = digest,
            Err(refusal) => return Ok(conclude(&session.options, &refusal)),
        }
    }
    if session.engine() == Engine::Direct {
        prepare_direct(session).await?;
    }

    // An execution's name can be used only once, while an id may be sent again.
    let name = given_id.as_ref().map_or_else(|| session.new_name(workflow), |id| session.new_name(id));
    let id = request.common.options.id.get_or_insert_with(|| name.as_str().into()).clone();
    let arn = execute::start(session, workflow, &name, &id, &Input::from(request)).await?;
    if mode == Mode::Detach && !is_turned_away {
        return Ok(announce(session, workflow, &id, &arn));
    }
    let report = execute::await_result(session, workflow, &arn, &id).await?;
    Ok(conclude(&session.options, &janitor::for_a_person(session, report).await))
}

async fn prepare_direct(session: &Session) -> Result<()> {
    if session.ledger.is_ready().await? != Some(true) {
        session.confirm(&format!(
            "stepback records its changes in a DynamoDB table. Create `{}`",
            session.ledger.table()
        ))?;
        return installation::ledger::ensure(session).await;
    }
    for head in session.ledger.open_heads().await?.iter().filter(|head| head.is_active() && !head.awaits_approval) {
        if follow::is_dead(session, head).await? {
            terminal::note([format!(
                "warning: Change `{}` was interrupted, and keeps its locks until `{}` ends it",
                head.id,
                session.command("recover")
            )]);
        }
    }
    Ok(())
}

fn announce(session: &Session, workflow: stepback_model::request::Workflow, id: &ChangeId, arn: &str) -> Status {
    let watch = session.command(&format!("watch {id}"));
    if session.options.json {
        terminal::print_json(&json!({
            "schema": 1,
            "id": id,
            "workflow": workflow,
            "outcome": null,
            "engine": session.engine(),
            "account": session.place.account,
            "region": session.place.region,
            "execution_arn": arn,
            "console_url": session.console_url(arn),
            "next_command": watch,
        }));
    } else {
        terminal::print([
            format!("started: {workflow}, change `{id}`, {}", session.whereabouts()),
            String::new(),
            format!("next: `{watch}`"),
        ]);
    }
    0
}
