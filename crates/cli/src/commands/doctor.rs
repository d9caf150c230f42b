//! `doctor`.

use serde::Serialize;
use serde_json::json;
use stepback_action::{Context, Settings};
use stepback_aws::{Classify, unless_code};
use stepback_client::installation::stack::{Stack, Stacks};
use stepback_client::{Executions, Result, follow};
use stepback_infra::VERSION;
use stepback_model::quota::Usage;
use stepback_model::report::Engine;
use stepback_statemachines::StateMachine;

use super::install::is_disabled;
use crate::session::Session;
use crate::status::Status;
use crate::terminal;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Health {
    Ok,
    Warning,
    Problem,
}

type Finding = (Health, String);

pub async fn examine(session: &Session) -> Result<Status> {
    // A session exists only once AWS has accepted the credentials.
    let mut checks = vec![("credentials", Ok(vec![(Health::Ok, session.whereabouts())]))];
    if let Executions::Cloud(client) = &session.executions {
        match Stacks::of(session).current().await {
            Ok(Some(stack)) if stack.is_ours() => checks.extend([
                ("stack", Ok(vec![status(&stack)])),
                ("version", Ok(vec![version(session, &stack)])),
                ("state machines", machines(session, client, &stack).await),
            ]),
            Ok(_) => checks.push(("stack", Err(session.not_installed("stepback")))),
            Err(failure) => checks.push(("stack", Err(failure))),
        }
    }
    checks.extend([("ledger", ledger(session).await), ("quota", quotas(session).await)]);

    let findings = checks.into_iter().flat_map(|(name, findings)| {
        findings
            .unwrap_or_else(|failure| vec![(Health::Problem, format!("{failure}. {}", failure.hint))])
            .into_iter()
            .map(move |(health, text)| (health, name, text))
    });
    let findings: Vec<_> = findings.collect();
    let is_healthy = findings.iter().all(|(health, ..)| *health != Health::Problem);
    if session.options.json {
        let checks: Vec<_> = findings
            .iter()
            .map(|(health, name, text)| json!({ "check": name, "status": health, "message": text }))
            .collect();
        let place = &session.place;
        terminal::print_json(
            &json!({ "healthy": is_healthy, "engine": session.engine(), "account": place.account, "region": place.region, "checks": checks }),
        );
    } else {
        let rows: Vec<_> =
            findings.into_iter().map(|(health, name, text)| vec![health.to_string(), name.to_owned(), text]).collect();
        terminal::print(terminal::table("", &rows));
    }
    Ok(u8::from(!is_healthy))
}

fn status(stack: &Stack) -> Finding {
    let health = match stack.status.as_str() {
        "UPDATE_ROLLBACK_COMPLETE" => Health::Warning,
        _ if stack.works() => Health::Ok,
        _ => Health::Problem,
    };
    (health, stack.status.clone())
}

fn version(session: &Session, stack: &Stack) -> Finding {
    match stack.version().zip(VERSION.parse::<semver::Version>().ok()) {
        Some((installed, own)) if installed == own => (Health::Ok, format!("{own}, here and installed")),
        Some((installed, own)) if installed < own => (
            Health::Warning,
            format!("{installed} is installed, and this is {own}: `{}` upgrades", session.command("install")),
        ),
        Some((installed, own)) => (Health::Warning, format!("{installed} is installed, and this is the older {own}")),
        None => (Health::Problem, "The stack gives no version".to_owned()),
    }
}

async fn machines(session: &Session, client: &aws_sdk_sfn::Client, stack: &Stack) -> Result<Vec<Finding>> {
    let (mut present, mut findings) = (Vec::new(), Vec::new());
    for machine in StateMachine::all() {
        let reply =
            client.describe_state_machine().state_machine_arn(session.place.state_machine_arn(machine)).send().await;
        match (unless_code(reply.classify(), "StateMachineDoesNotExist")?, machine.enabled_by()) {
            (Some(_), _) => present.push(machine.to_string()),
            (None, Some(workflow)) if is_disabled(&stack.parameters, workflow) => {}
            (None, _) => findings.push((Health::Problem, format!("`{}` is missing", session.place.name(machine)))),
        }
    }
    findings.extend((!present.is_empty()).then(|| (Health::Ok, present.join(", "))));
    Ok(findings)
}

async fn ledger(session: &Session) -> Result<Vec<Finding>> {
    let table = session.ledger.table();
    let mut findings = match session.ledger.is_ready().await? {
        Some(true) => vec![(Health::Ok, format!("`{table}`"))],
        Some(false) => return Ok(vec![(Health::Problem, format!("`{table}` is not ready"))]),
        None if session.engine() == Engine::Direct => {
            return Ok(vec![(Health::Ok, format!("The first change will create `{table}`"))]);
        }
        None => return Ok(vec![(Health::Problem, format!("`{table}` does not exist"))]),
    };
    for head in session.ledger.open_heads().await? {
        let id = &head.id;
        findings.push(match head.is_active() {
            false => (Health::Warning, format!("Change `{id}` is stuck: `{}`", session.command(&format!("show {id}")))),
            true if follow::is_dead(session, &head).await? => {
                (Health::Warning, format!("Change `{id}` was interrupted: `{}`", session.command("recover")))
            }
            true => (Health::Ok, format!("Change `{id}` is {}", head.status())),
        });
    }
    Ok(findings)
}

async fn quotas(session: &Session) -> Result<Vec<Finding>> {
    let cx = Context::new(&session.config, Settings::new(session.engine(), &session.place.prefix));
    let finding = |Usage { quota, limit, used, .. }| match limit {
        Some(limit) => {
            (if used < limit { Health::Ok } else { Health::Warning }, format!("{quota}: {used} of {limit} in use"))
        }
        None => (Health::Warning, format!("{quota}: {used} in use, and the limit cannot be read")),
    };
    Ok(stepback_ec2::headroom(&cx).await?.into_iter().map(finding).collect())
}
