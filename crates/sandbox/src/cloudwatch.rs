//! CloudWatch's alarms, whose states follow a script.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::account::{Account, Alarm, AlarmState};
use crate::http::{Answer, Rejection, only_fields};
use crate::iam::Access;
use crate::world::World;

pub const CALLS: &[&str] = &["DescribeAlarms", "DescribeAlarmHistory"];

const MOST_NAMES: usize = 100;
const LARGEST_PAGE: u64 = 100;
const METRIC: &str = "MetricAlarm";
const COMPOSITE: &str = "CompositeAlarm";

impl AlarmState {
    fn reason(self) -> &'static str {
        match self {
            Self::Ok => "Threshold Crossed: 1 datapoint was not greater than the threshold.",
            Self::Alarm => "Threshold Crossed: 1 datapoint was greater than the threshold.",
            Self::InsufficientData => "Insufficient Data: 1 datapoint was unknown.",
        }
    }
}

impl Alarm {
    fn kind(&self) -> &'static str {
        if self.is_composite { COMPOSITE } else { METRIC }
    }

    /// When it has changed so far, from what and to what, oldest first.
    fn changes(&self, now: Timestamp) -> Vec<(Timestamp, AlarmState, AlarmState)> {
        let mut past: Vec<_> = self.states.iter().filter(|(at, _)| *at <= now).collect();
        past.sort_by_key(|(at, _)| *at);
        let mut current = AlarmState::default();
        let changes = past.into_iter().map(|(at, new)| (*at, std::mem::replace(&mut current, *new), *new));
        changes.filter(|(_, old, new)| old != new).collect()
    }
}

fn seconds(at: Timestamp) -> f64 {
    at.as_millisecond() as f64 / 1000.0
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

fn invalid(message: &str) -> Rejection {
    Rejection::new("ValidationError", message)
}

fn arn(account: &Account, name: &str) -> String {
    account.arn("cloudwatch", &format!("alarm:{name}"))
}

/// Composite alarms are shown only to those who may read every alarm.
pub fn accesses(account: &Account, name: &str, body: &Value) -> Vec<Access> {
    let mut names = texts(&body["AlarmNames"]);
    names.extend(body["AlarmName"].as_str());
    let resources = match names.as_slice() {
        _ if texts(&body["AlarmTypes"]).contains(&COMPOSITE) => vec!["*".to_owned()],
        [] => vec![arn(account, "*")],
        names => names.iter().map(|name| arn(account, name)).collect(),
    };
    resources.into_iter().map(|resource| Access::new(format!("cloudwatch:{name}"), resource)).collect()
}

pub fn perform(world: &World, name: &str, body: &Value) -> Answer {
    match name {
        "DescribeAlarms" => alarms(world, body),
        "DescribeAlarmHistory" => history(world, body),
        _ => Err(Rejection::unsupported(format!("cloudwatch:{name}"))),
    }
}

/// The alarms with these names, or all if there are no names. Composite ones are included only if `AlarmTypes` asks.
fn wanted<'a>(account: &'a Account, body: &Value, names: &[&str]) -> Answer<Vec<(&'a String, &'a Alarm)>> {
    let kinds = Some(texts(&body["AlarmTypes"])).filter(|kinds| !kinds.is_empty()).unwrap_or(vec![METRIC]);
    if let Some(kind) = kinds.iter().find(|kind| ![METRIC, COMPOSITE].contains(kind)) {
        return Err(Rejection::unsupported(format!("the alarm type {kind}")));
    } else if names.len() > MOST_NAMES {
        return Err(invalid("AlarmNames must have at most 100 members."));
    }
    let named = account.alarms.iter().filter(|(name, _)| names.is_empty() || names.contains(&name.as_str()));
    Ok(named.filter(|(_, alarm)| kinds.contains(&alarm.kind())).collect())
}

/// The page that the call asks for, and the token of the next.
fn page<T>(world: &World, body: &Value, items: Vec<T>) -> Answer<(Vec<T>, Option<String>)> {
    let size = body.get("MaxRecords").map_or(Some(LARGEST_PAGE), Value::as_u64);
    let size = size.filter(|size| (1..=LARGEST_PAGE).contains(size));
    let size = size.ok_or_else(|| invalid("MaxRecords must be from 1 to 100."))? as usize;
    let size = size.min(world.conditions.page_size.max(1));
    let start: usize = (body["NextToken"].as_str().map_or(Ok(0), str::parse))
        .map_err(|_| Rejection::new("InvalidNextToken", "The next token is not valid."))?;
    let end = start.saturating_add(size);
    let token = (end < items.len()).then(|| end.to_string());
    Ok((items.into_iter().skip(start).take(size).collect(), token))
}

fn alarms(world: &World, body: &Value) -> Answer {
    only_fields(body, &["AlarmNames", "AlarmTypes", "StateValue", "MaxRecords", "NextToken"])?;
    let shape = |(name, alarm): (&String, &Alarm)| {
        let (since, _, state) = alarm.changes(world.now()).pop().unwrap_or_default();
        let shape = json!({
            "AlarmName": name,
            "AlarmArn": arn(&world.account, name),
            "ActionsEnabled": true,
            "StateValue": state,
            "StateReason": state.reason(),
            "StateUpdatedTimestamp": seconds(since),
            "StateTransitionedTimestamp": seconds(since),
        });
        (alarm.kind(), shape)
    };
    let mut all: Vec<_> = wanted(&world.account, body, &texts(&body["AlarmNames"]))?.into_iter().map(shape).collect();
    all.retain(|(_, alarm)| body.get("StateValue").is_none_or(|state| alarm["StateValue"] == *state));
    let (page, token) = page(world, body, all)?;
    let of = |kind| page.iter().filter(|(own, _)| *own == kind).map(|(_, alarm)| alarm.clone()).collect::<Value>();
    Ok(json!({ "MetricAlarms": of(METRIC), "CompositeAlarms": of(COMPOSITE), "NextToken": token }))
}

fn history(world: &World, body: &Value) -> Answer {
    let known =
        ["AlarmName", "AlarmTypes", "HistoryItemType", "StartDate", "EndDate", "ScanBy", "MaxRecords", "NextToken"];
    only_fields(body, &known)?;
    let period = body["StartDate"].as_f64().unwrap_or(f64::MIN)..=body["EndDate"].as_f64().unwrap_or(f64::MAX);
    let wants_states = body.get("HistoryItemType").is_none_or(|kind| kind == "StateUpdate");
    let mut changes = Vec::new();
    for (name, alarm) in wanted(&world.account, body, body["AlarmName"].as_str().as_slice())? {
        changes.extend(alarm.changes(world.now()).into_iter().map(|change| (change, name, alarm.kind())));
    }
    changes.retain(|((at, ..), ..)| wants_states && period.contains(&seconds(*at)));
    changes.sort_by_key(|((at, ..), ..)| *at);
    if body["ScanBy"] != "TimestampAscending" {
        changes.reverse();
    }
    let (page, token) = page(world, body, changes)?;
    let state = |state: AlarmState| json!({ "stateValue": state, "stateReason": state.reason() });
    let items = page.into_iter().map(|((at, old, new), name, kind)| {
        json!({
            "AlarmName": name,
            "AlarmType": kind,
            "Timestamp": seconds(at),
            "HistoryItemType": "StateUpdate",
            "HistorySummary": format!("Alarm updated from {old} to {new}"),
            "HistoryData": json!({ "version": "1.0", "oldState": state(old), "newState": state(new) }).to_string(),
        })
    });
    Ok(json!({ "AlarmHistoryItems": items.collect::<Value>(), "NextToken": token }))
}
