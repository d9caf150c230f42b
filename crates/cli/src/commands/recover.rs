//! `recover`.

use serde::Deserialize;
use serde_json::{Value, json};
use stepback_client::{Error, Result, follow};
use stepback_model::report::{Outcome, Report};
use stepback_sfn::Recovery;
use stepback_statemachines::StateMachine;

use crate::session::Session;
use crate::status::Status;
use crate::{render, terminal};

async fn find(session: &Session, trigger: Value) -> Result<Vec<Recovery>> {
    let arn = session.start(StateMachine::Recover, &session.new_name("recover"), trigger).await?;
    let output = follow::execution(session, &arn).await?.map_err(|thrown| follow::without_result(session, &thrown))?;
    Vec::deserialize(&output["interrupted"]).map_err(|error| {
        Error::new(format!("Recovery's answer cannot be read: {error}"), "Run `stepback doctor` to compare versions")
    })
}

/// Recovers every change that was interrupted or is stuck on an outage, and gives their results.
pub async fn results(session: &Session) -> Result<Vec<Report>> {
    let open = session.or_empty(session.ledger.open_heads().await)?;
    let mut is_needed = false;
    for head in &open {
        is_needed = is_needed || head.is_active() || session.ledger.is_stuck_on_outage(head).await?;
    }
    if !is_needed {
        return Ok(Vec::new());
    }
    let mut trigger = json!({});
    if session.options.asks() {
        let found = find(session, json!({ "plan_only": true })).await?;
        if !found.is_empty() {
            terminal::note(found.iter().map(|recovery| {
                format!(
                    "Change `{}` ({}) was interrupted, or is stuck on an outage",
                    recovery.change, recovery.workflow
                )
            }));
            session.confirm("Roll each back, or finish it if it has passed an irreversible step")?;
        }
        trigger["only"] = found.iter().map(|recovery| json!(recovery.change)).collect();
    }
    let recoveries = find(session, trigger).await?;
    let mut reports = Vec::new();
    for recovery in &recoveries {
        terminal::note([format!("Recovering change `{}`: {}", recovery.change, session.whereabouts())]);
        reports.push(result_of(session, recovery).await);
    }
    // Only now may one that failed end the process, and with it the others.
    let reports = reports.into_iter().collect();
    for head in
        open.iter().filter(|head| head.is_active() && !recoveries.iter().any(|recovery| recovery.change == head.id))
    {
        terminal::note([format!(
            "Change `{}` is left alone: its execution is running, or was in the last 30 seconds",
            head.id
        )]);
    }
    reports
}

async fn result_of(session: &Session, recovery: &Recovery) -> Result<Report> {
    let arn = session.place.execution_arn(recovery.workflow, &recovery.name);
    match follow::result(session, &arn, &recovery.change).await? {
        // Another recovery was quicker.
        report if report.outcome == Outcome::Unchanged => follow::change(session, &recovery.change, Some(&arn)).await,
        report => Ok(report),
    }
}

/// A rollback is what recovery is for, so only a stuck change makes it fail.
pub async fn recover(session: &Session) -> Result<Status> {
    let reports = results(session).await?;
    if session.options.json {
        terminal::print_json(&reports);
    } else if reports.is_empty() {
        terminal::print([format!("No change needs recovery: {}", session.whereabouts())]);
    } else {
        terminal::print(reports.iter().map(render::report::lines).collect::<Vec<_>>().join(&String::new()));
    }
    Ok(reports.iter().find(|report| report.outcome == Outcome::Stuck).map_or(0, |stuck| stuck.outcome.exit_status()))
}
