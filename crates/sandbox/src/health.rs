//! Answers health checks: connections to servers, and the reads of target groups.

use serde_json::{Value, json};

use crate::account::{Account, HttpAnswer};
use crate::fault::Trouble;
use crate::http::{Answer, Rejection, only_fields};
use crate::world::World;

/// The names by which faults and the call log know a check's connection. Neither is a call of AWS.
pub const HTTP_CHECK: &str = "check:Http";
pub const TCP_CHECK: &str = "check:Tcp";

/// The answer to one connection, or why there is none. `None` stands for a healthy server that has no script.
pub fn answer(
    account: &mut Account,
    action: &str,
    target: &str,
    trouble: Option<Trouble>,
) -> Result<Option<HttpAnswer>, String> {
    let failing = |status, body: &str| Ok(Some(HttpAnswer { status, body: body.to_owned() }));
    match (action, trouble) {
        (HTTP_CHECK, Some(Trouble::Deny)) => failing(403, "Forbidden"),
        (HTTP_CHECK, Some(Trouble::Throttle)) => failing(429, "Too Many Requests"),
        (HTTP_CHECK, Some(Trouble::Error)) => failing(503, "Service Unavailable"),
        (_, Some(_)) => Err("the connection was reset".into()),
        (_, None) => Ok(account.http_answers.get_mut(target).and_then(|answers| match answers.len() {
            0 | 1 => answers.first().cloned(),
            _ => Some(answers.remove(0)),
        })),
    }
}

fn not_found() -> Rejection {
    Rejection::new("TargetGroupNotFound", "One or more target groups not found")
}

pub fn target_groups(world: &mut World, body: &Value) -> Answer {
    only_fields(body, &["Action", "Version", "Names.member.1"])?;
    let name = body["Names.member.1"].as_str().filter(|name| world.account.target_groups.contains_key(*name));
    let name = name.ok_or_else(not_found)?;
    let arn = world.account.arn("elasticloadbalancing", &format!("targetgroup/{name}/0123456789abcdef"));
    let group = json!({ "TargetGroupName": name, "TargetGroupArn": arn });
    Ok(json!({ "DescribeTargetGroupsResult": { "TargetGroups": { "member": [group] } } }))
}

pub fn target_health(world: &mut World, body: &Value) -> Answer {
    only_fields(body, &["Action", "Version", "TargetGroupArn"])?;
    let start = world.account.arn("elasticloadbalancing", "targetgroup/");
    let name = body["TargetGroupArn"].as_str().and_then(|arn| arn.strip_prefix(&start)?.split('/').next());
    let targets = name.and_then(|name| world.account.target_groups.get(name)).ok_or_else(not_found)?;
    let described = Vec::from_iter(targets.iter().map(|target| {
        let description = (target.state == "unhealthy").then_some("Health checks failed");
        json!({
            "Target": { "Id": target.id, "Port": target.port },
            "TargetHealth": { "State": target.state, "Description": description },
        })
    }));
    Ok(json!({ "DescribeTargetHealthResult": { "TargetHealthDescriptions": { "member": described } } }))
}
