//! `list`, `show`, `check` and `why`.

use std::path::Path;

use serde_json::json;
use stepback_client::terraform::HandOver;
use stepback_client::why::Query;
use stepback_client::{Change, ChangeId, ChangeState, Error, Filter, Result};

use super::{janitor_csv, print_lines};
use crate::options::Format;
use crate::session::Session;
use crate::status::Status;
use crate::{html, render, terminal};

pub async fn list(session: &Session, filter: &Filter) -> Result<Status> {
    let changes = session.list_matching(filter).await?;
    if session.options.json {
        terminal::print_json(&changes);
    } else if session.options.format == Format::Csv {
        terminal::print(render::changes::csv(&changes));
    } else if changes.is_empty() {
        let adjective = filter.status.as_ref().map_or(String::new(), |status| format!("{status} "));
        let is_narrowed = Filter { status: None, ..filter.clone() } != Filter::default();
        let that_match = if is_narrowed { " that match" } else { "" };
        terminal::print([format!("No {adjective}changes{that_match}: {}", session.whereabouts())]);
    } else {
        terminal::print([format!("Changes: {}", session.whereabouts()), String::new()]);
        terminal::print(render::changes::list(&changes));
    }
    Ok(0)
}

pub async fn show(session: &Session, id: &ChangeId) -> Result<Status> {
    let (Change { summary, state }, workflows) = (session.show(id).await?, session.workflows());
    janitor_csv::check(&session.options, &summary.workflow)?;
    let is_csv = session.options.format == Format::Csv;
    match (state, session.options.json) {
        (ChangeState::Ended(report), _) if is_csv => janitor_csv::print(&session.options, &report),
        (ChangeState::Open(so_far), _) if is_csv => {
            let message = format!("Change `{id}` has not ended, and has no report yet");
            return Err(Error::refused(message, format!("Run `{}` first", so_far.next_command)));
        }
        (ChangeState::Ended(report), true) => terminal::print_json(&report),
        (ChangeState::Ended(report), false) => {
            let mut lines = render::audit::with_history(render::report::lines(&report, workflows), &report);
            lines.extend(render::changes::undone_note(&summary).into_iter().flat_map(|note| [String::new(), note]));
            print_lines(&session.options, lines);
        }
        (ChangeState::Open(so_far), true) => {
            let parts = [json!(summary), json!(so_far)];
            let fields = parts.iter().filter_map(|part| part.as_object().cloned()).flatten();
            terminal::print_json(&serde_json::Map::from_iter(fields));
        }
        (ChangeState::Open(so_far), false) => {
            print_lines(&session.options, render::changes::open(&summary, *so_far, &session.whereabouts(), workflows));
        }
    }
    Ok(0)
}

pub async fn show_page(session: &Session, id: &ChangeId, file: &Path) -> Result<Status> {
    let (change, request, timeline) =
        (session.show(id).await?, session.request_of(id).await?, session.timeline(id).await?);
    html::page::write(file, html::change::page(change, &timeline, request, session.workflows()))?;
    Ok(0)
}

pub async fn show_hand_over(session: &Session, id: &ChangeId) -> Result<Status> {
    match session.hand_over(id).await? {
        HandOver::Found { comments, edits, imports } => {
            terminal::print(render::terraform::file(&comments, &edits, &imports));
        }
        HandOver::Nothing(reason) => terminal::note([format!("Nothing to hand over: change `{id}` {reason}")]),
    }
    Ok(0)
}

pub async fn check(session: &Session, id: &ChangeId) -> Result<Status> {
    let report = session.check(id).await?;
    if session.options.json {
        terminal::print_json(&report);
    } else {
        print_lines(&session.options, render::drift::lines(&report, session.workflows()));
    }
    Ok(report.verdict.exit_status())
}

pub async fn why(session: &Session, query: &Query) -> Result<Status> {
    let explanation = session.why(query).await;
    if session.options.json {
        terminal::print_json(&explanation);
    } else {
        terminal::print(render::why::lines(&explanation, &session.whereabouts(), session.now(), session.workflows()));
    }
    Ok(0)
}
