//! EventBridge Scheduler: one-time schedules that are deleted when they fire.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Account;
use crate::account::Schedule;
use crate::http::{Answer, Rejection, Request, only_fields};
use crate::iam::Access;

const FIELDS: &[&str] = &[
    "Name",
    "GroupName",
    "Description",
    "ClientToken",
    "ScheduleExpression",
    "ScheduleExpressionTimezone",
    "FlexibleTimeWindow",
    "ActionAfterCompletion",
    "Target",
];

/// The body of a call of `CreateSchedule`, with the name that its path gives.
pub fn read(request: &Request) -> Option<Value> {
    let name = request.path.strip_prefix("/schedules/").filter(|_| request.method == "POST")?;
    let mut fields: serde_json::Map<_, _> = serde_json::from_slice(&request.body).ok()?;
    fields.insert("Name".into(), name.into());
    Some(fields.into())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn arn(account: &Account, body: &Value) -> String {
    let group = body["GroupName"].as_str().unwrap_or("default");
    account.arn("scheduler", &format!("schedule/{group}/{}", text(&body["Name"])))
}

pub fn accesses(account: &Account, body: &Value) -> Vec<Access> {
    let role = Access::new("iam:PassRole", text(&body["Target"]["RoleArn"]));
    vec![
        Access::new("scheduler:CreateSchedule", arn(account, body)),
        role.with("iam:PassedToService", "scheduler.amazonaws.com"),
    ]
}

pub fn create(account: &mut Account, body: &Value) -> Answer {
    only_fields(body, FIELDS)?;
    let invalid = |message| Rejection::new("ValidationException", message);
    let (name, target) = (text(&body["Name"]), &body["Target"]);
    if !(1..=64).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        return Err(invalid("The name must be 1 to 64 letters, digits, hyphens, underscores or dots."));
    }
    let is_simulated = body["ActionAfterCompletion"] == "DELETE"
        && body["FlexibleTimeWindow"]["Mode"] == "OFF"
        && body["ScheduleExpressionTimezone"].as_str().is_none_or(|zone| zone == "UTC")
        && text(&target["Arn"]).contains(":stateMachine:");
    let time = text(&body["ScheduleExpression"]).strip_prefix("at(").and_then(|rest| rest.strip_suffix(')'));
    let time = time.filter(|_| is_simulated).ok_or_else(|| {
        Rejection::unsupported(
            "a schedule, unless it starts a state machine once, at a time in UTC, and is then deleted",
        )
    })?;
    let at = format!("{time}Z").parse::<Timestamp>().ok().filter(|at| *at > account.clock);
    let at = at.ok_or_else(|| invalid("The schedule expression must name a time in the future."))?;
    let input = serde_json::from_str(target["Input"].as_str().unwrap_or("{}"));
    let input = input.map_err(|_| invalid("The target's input must be JSON."))?;
    let arn = arn(account, body);
    if account.schedules.contains_key(&arn) {
        return Err(Rejection::with_status(409, "ConflictException", format!("Schedule {name} already exists.")));
    }
    account.schedules.insert(arn.clone(), Schedule { at, state_machine: text(&target["Arn"]).into(), input });
    Ok(json!({ "ScheduleArn": arn }))
}
