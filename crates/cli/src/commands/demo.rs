//! `demo`: short stories, played by the real state machines on an account of their own.

use std::time::Duration;

use serde_json::{Value, json};
use stepback_engine::Thrown;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::{Input, Request};
use stepback_model::time::Seconds;
use stepback_sandbox::{Fault, Trouble, sample};

use super::{execute, recover};
use crate::args::{Global, Weather};
use crate::failure::{Failure, Result, Status};
use crate::render::account::Part;
use crate::session::{Executions, Session, simulate};
use crate::{follow, render, store, terminal};

struct Story {
    name: &'static str,
    premise: &'static str,
    request: Value,
    weather: Weather,
    address_quota: u32,
    /// When somebody stops the execution, which then runs no Catch.
    stopped_after: Option<Duration>,
    shows: &'static [Part],
    ends: Outcome,
}

fn stories() -> [Story; 5] {
    let dns = json!({ "hosted_zone": "example.com", "record": "www.example.com" });
    let attach = json!({ "workflow": "eip-attach", "name": "web", "target": sample::WEB, "dns": dns });
    let egress = json!({ "workflow": "egress-enable", "subnet_ids": [sample::APP_A, sample::APP_B] });
    let groups = [sample::SECURITY_GROUP, "sg-0c000000000000002"];
    let batch = json!({ "workflow": "batch-replace", "compute_environment": sample::ENVIRONMENT, "set": { "security_group_ids": groups } });
    let usual = |name, premise, request: &Value, ends| Story {
        name,
        premise,
        request: request.clone(),
        weather: Weather::default(),
        address_quota: 5,
        stopped_after: None,
        shows: &[Part::Addresses, Part::Gateways, Part::Subnets],
        ends,
    };
    [
        Story {
            weather: Weather {
                lag: Some(Seconds(20)),
                faults: vec![Fault::once("ec2:AllocateAddress", Trouble::LoseReply, 1)],
                seed: None,
            },
            shows: &[Part::Addresses, Part::Records],
            ..usual(
                "lag",
                "The reply to AllocateAddress is lost, and EC2 takes 20 s to show the new address.",
                &attach,
                Outcome::Done,
            )
        },
        Story {
            address_quota: 3,
            shows: &[Part::Addresses, Part::Gateways],
            ..usual(
                "quota",
                "Two NAT gateways need two addresses, and the quota has room for one.",
                &egress,
                Outcome::Refused,
            )
        },
        Story {
            weather: Weather { faults: vec![Fault::once("ec2:CreateRoute", Trouble::Deny, 2)], ..Weather::default() },
            ..usual(
                "rollback",
                "Two gateways are up and one route is switched, when a policy denies the second.",
                &egress,
                Outcome::RolledBack,
            )
        },
        Story {
            stopped_after: Some(Duration::from_secs(40)),
            shows: &[Part::Addresses, Part::Gateways],
            ..usual(
                "recovery",
                "Somebody stops the execution while its gateways are pending, so no Catch runs.",
                &egress,
                Outcome::RolledBack,
            )
        },
        Story {
            shows: &[Part::Environments, Part::Queues],
            ..usual(
                "batch",
                "A compute environment needs one more security group, while jobs run and more keep coming.",
                &batch,
                Outcome::Done,
            )
        },
    ]
}

pub fn names() -> [&'static str; 5] {
    stories().map(|story| story.name)
}

pub async fn play(options: &Global, only: Option<&str>) -> Result<Status> {
    // One stream keeps a story in order when it is piped.
    terminal::send_notes_to_output(!options.json);
    let mut results = Vec::new();
    for story in stories().iter().filter(|story| only.is_none_or(|name| name == story.name)) {
        results.push(tell(options, story).await?);
    }
    if options.json {
        terminal::print_json(&results);
    } else {
        terminal::print([
            "Try your own: `stepback run examples/egress-enable.yaml --engine sandbox --fault ec2:CreateRoute:deny`",
        ]);
    }
    Ok(0)
}

async fn tell(options: &Global, story: &Story) -> Result<Value> {
    let mut account = store::new_account();
    account.quotas.insert(sample::ADDRESS_QUOTA.into(), story.address_quota);
    let simulation = simulate(account, &story.weather);
    let session = Session::simulated(options, &simulation);
    let picture = || simulation.with_account(|account| render::account::lines(account, story.shows));
    let indented = |lines: Vec<String>| {
        lines.into_iter().filter(|line| !line.is_empty()).map(|line| format!("  {line}")).chain([String::new()])
    };

    let before = simulation.resources();
    terminal::note([
        format!("=== {}: {}", story.name, story.premise),
        String::new(),
        format!("Request: {}", story.request),
        String::new(),
        "Before".into(),
    ]);
    terminal::note(indented(picture()));
    let report = act(&session, story).await?;
    terminal::note(
        [String::new()].into_iter().chain(render::report::lines(&report)).chain([String::new(), "After".into()]),
    );
    terminal::note(indented(picture()));
    if report.outcome != story.ends {
        return Err(Failure::new(
            format!("The story `{}` ended `{}`, not `{}`", story.name, report.outcome, story.ends),
            "This is a bug in stepback",
        ));
    }
    Ok(
        json!({ "name": story.name, "request": story.request, "result": report, "before": before, "after": simulation.resources() }),
    )
}

async fn act(session: &Session, story: &Story) -> Result<Report> {
    let request: Request = serde_json::from_value(story.request.clone())
        .map_err(|error| Failure::new(error.to_string(), "This is a bug in stepback"))?;
    let (workflow, id) = (request.workflow(), story.name.into());
    let arn = execute::start(session, workflow, story.name, &id, &Input::from(request)).await?;
    let (Some(delay), Executions::Local(runner)) = (story.stopped_after, &session.executions) else {
        return follow::result(session, &arn, &id).await;
    };
    let stop = async {
        tokio::time::sleep(delay).await;
        if let Some(run) = runner.run(&arn) {
            run.stop(Thrown::default()).await;
        }
    };
    drop(futures::join!(follow::execution(session, &arn), stop).0?);
    terminal::note(["The execution has been stopped."]);
    recover::results(session)
        .await?
        .pop()
        .ok_or_else(|| Failure::new("Recovery found nothing to do", "This is a bug in stepback"))
}
