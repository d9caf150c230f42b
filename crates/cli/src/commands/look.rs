//! `list`, `show`, `why` and `watch`.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use stepback_client::{Result, follow};
use stepback_ledger::{Head, Phase};
use stepback_model::ids::ChangeId;
use stepback_model::report::{Engine, Outcome, Report};

use super::{conclude, decide};
use crate::session::Session;
use crate::status::Status;
use crate::why::{self, Query};
use crate::{html, janitor, render, terminal, terraform, timeline};

/// After `run --detach`, the change is in the ledger only once its first function has run.
const OPENING_TRIES: u32 = 10;

fn status_of(head: &Head) -> String {
    if head.undone_by.is_some() { "undone".to_owned() } else { head.status() }
}

fn summary(session: &Session, head: &Head) -> Value {
    json!({
        "schema": 1,
        "id": head.id,
        "workflow": head.workflow,
        "outcome": head.outcome.filter(|_| !head.is_active()),
        "status": status_of(head),
        "engine": head.engine,
        "account": session.place.account,
        "region": session.place.region,
        "started_at": head.started_at,
        "ended_at": head.ended_at.filter(|_| !head.is_active()),
        "cause": head.cause,
        "undoes": head.undoes,
        "undone_by": head.undone_by,
        "within": head.within,
        "execution_arn": (head.engine == Engine::StepFunctions).then_some(&head.owner),
    })
}

fn remark(head: &Head) -> String {
    let undone = head.undone_by.as_ref().map(|undo| format!("undone by {undo}"));
    let undoes = head.undoes.as_ref().map(|subject| format!("undoes {subject}"));
    undone
        .or(undoes)
        .or(head.cause.as_ref().map(|cause| format!("{}: {}", cause.step, cause.error.code)))
        .or(head.within.as_ref().map(|whole| format!("step of {whole}")))
        .unwrap_or_default()
}

pub async fn list(session: &Session, status: Option<&str>) -> Result<Status> {
    let mut heads = session.or_empty(session.ledger.heads().await)?;
    heads.retain(|head| status.is_none_or(|status| status_of(head) == status));
    if session.options.json {
        terminal::print_json(&heads.iter().map(|head| summary(session, head)).collect::<Value>());
    } else if heads.is_empty() {
        terminal::print([format!(
            "No {}changes: {}",
            status.map_or(String::new(), |status| format!("{status} ")),
            session.whereabouts()
        )]);
    } else {
        let row = |head: &Head| {
            vec![
                head.id.to_string(),
                head.workflow.to_string(),
                status_of(head),
                format!("{:.0}", head.started_at),
                remark(head),
            ]
        };
        let rows: Vec<_> = [["ID", "WORKFLOW", "OUTCOME", "STARTED"].map(str::to_owned).into()]
            .into_iter()
            .chain(heads.iter().map(row))
            .collect();
        terminal::print(
            [format!("Changes: {}", session.whereabouts()), String::new()]
                .into_iter()
                .chain(terminal::table("", &rows)),
        );
    }
    Ok(0)
}

async fn existing(session: &Session, id: &ChangeId) -> Result<Head> {
    session.find(id).await?.ok_or_else(|| follow::no_such_change(session, id))
}

async fn whole_result(session: &Session, id: &ChangeId) -> Result<Report> {
    Ok(janitor::with_whole_report(session, session.ledger.result(id).await?).await)
}

pub async fn show(session: &Session, id: &ChangeId) -> Result<Status> {
    let head = existing(session, id).await?;
    if head.is_active() {
        return show_open(session, &head).await;
    }
    let report = Report { undone_by: head.undone_by.clone(), ..whole_result(session, id).await? };
    conclude(&session.options, &report);
    if let Some(undo) = head.undone_by.filter(|_| !session.options.json) {
        terminal::print([String::new(), format!("It has since been undone, by `{undo}`.")]);
    }
    Ok(0)
}

pub async fn show_page(session: &Session, id: &ChangeId, file: &Path) -> Result<Status> {
    let head = existing(session, id).await?;
    let report = if head.is_active() { so_far(session, &head).await? } else { whole_result(session, id).await? };
    // An undo works from its subject's request, which would read as its own.
    let request = if head.undoes.is_none() { Some(session.ledger.request(id).await?) } else { None };
    let timeline = timeline::gather(session, &head).await?;
    html::page::write(file, &html::change::page(&head, &report, &timeline, request.as_ref()))?;
    Ok(0)
}

pub async fn show_imports(session: &Session, id: &ChangeId) -> Result<Status> {
    match terraform::file(session, &existing(session, id).await?).await? {
        Ok(lines) => terminal::print(lines),
        Err(reason) => terminal::note([format!("Nothing to import: change `{id}` {reason}")]),
    }
    Ok(0)
}

/// An open change, in the form of a result.
async fn so_far(session: &Session, head: &Head) -> Result<Report> {
    let written = match head.phase {
        Phase::Planning => Vec::new(),
        _ => session.ledger.journal(head.subject()).await?.net_effects(),
    };
    let proposed = decide::open_proposal(session, head).await?.map(|proposal| proposal.value.report);
    let next = session.command(&if proposed.is_some() {
        format!("approve {}", head.id)
    } else if follow::is_dead(session, head).await? {
        "recover".to_owned()
    } else {
        format!("watch {}", head.id)
    });
    Ok(Report {
        account: Some(session.place.account.clone()),
        region: Some(session.place.region.clone()),
        left: written,
        plan_digest: proposed.as_ref().and_then(|report| report.plan_digest.clone()),
        warnings: proposed.iter().flat_map(|report| report.warnings.clone()).collect(),
        plan: proposed.and_then(|report| report.plan),
        cause: head.cause.clone(),
        next_command: Some(next),
        ..Report::new(Outcome::Stuck, head.engine, head.started_at)
    })
}

async fn show_open(session: &Session, head: &Head) -> Result<Status> {
    let so_far = so_far(session, head).await?;
    if session.options.json {
        let mut document = summary(session, head);
        (document["left"], document["next_command"]) = (json!(so_far.left), json!(so_far.next_command));
        document["warnings"] = json!(so_far.warnings);
        if so_far.plan.is_some() {
            (document["plan"], document["plan_digest"]) = (json!(so_far.plan), json!(so_far.plan_digest));
        }
        terminal::print_json(&document);
        return Ok(0);
    }
    let heading = [
        format!("{}: {} has not ended", head.status(), head.workflow),
        format!(
            "  change `{}`, {}, started at {:.0} on {}",
            head.id,
            session.whereabouts(),
            head.started_at,
            head.engine
        ),
    ];
    terminal::print(heading.into_iter().chain(render::report::body(&so_far)));
    Ok(0)
}

pub async fn why(session: &Session, query: &Query) -> Result<Status> {
    let answer = why::ask(session, query).await;
    if session.options.json {
        terminal::print_json(&answer);
    } else {
        terminal::print(render::why::lines(&answer, &session.whereabouts(), session.now()));
    }
    Ok(0)
}

pub async fn watch(session: &Session, id: &ChangeId) -> Result<Status> {
    for _ in 0..OPENING_TRIES {
        if session.engine() != Engine::StepFunctions || session.find(id).await?.is_some() {
            break;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let report = follow::change(session, id, None).await?;
    Ok(conclude(&session.options, &janitor::for_a_person(session, report).await))
}
