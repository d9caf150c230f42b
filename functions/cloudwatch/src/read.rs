//! Reads alarms, and their history.

use aws_sdk_cloudwatch::primitives::DateTime;
use aws_sdk_cloudwatch::types::{AlarmType, HistoryItemType, StateValue};
use serde_json::Value;
use stepback_aws::Classify;
use stepback_core::{Context, Permission};
use stepback_model::error::Result;
use stepback_model::facts::Alarms;
use stepback_model::text::shortened;
use stepback_model::time::Timestamp;

pub const PERMISSIONS: Permission = Permission::reads(&["cloudwatch:DescribeAlarms"]);

fn cloudwatch(cx: &Context) -> aws_sdk_cloudwatch::Client {
    cx.client(aws_sdk_cloudwatch::Client::new)
}

/// Unless both are asked for, composite alarms are left out.
fn both_types() -> Option<Vec<AlarmType>> {
    Some(vec![AlarmType::MetricAlarm, AlarmType::CompositeAlarm])
}

pub async fn alarms(cx: &Context, names: &[String]) -> Result<Alarms> {
    let mut alarms = Alarms::new();
    // A call takes 100 names.
    for chunk in names.chunks(100) {
        let mut pages = cloudwatch(cx)
            .describe_alarms()
            .set_alarm_names(Some(chunk.to_vec()))
            .set_alarm_types(both_types())
            .into_paginator()
            .send();
        while let Some(page) = pages.try_next().await.classify()? {
            let metric = page
                .metric_alarms()
                .iter()
                .map(|alarm| (alarm.alarm_name(), alarm.state_value(), alarm.state_reason()));
            let composite = page
                .composite_alarms()
                .iter()
                .map(|alarm| (alarm.alarm_name(), alarm.state_value(), alarm.state_reason()));
            for (name, state, reason) in metric.chain(composite) {
                let firing = (state == Some(&StateValue::Alarm)).then(|| shortened(reason.unwrap_or_default(), 300));
                alarms.extend(name.map(|name| (name.to_owned(), firing)));
            }
        }
    }
    Ok(alarms)
}

/// The reason with which the alarm has fired since that time, if it has.
pub async fn fired_since(cx: &Context, name: &str, since: Timestamp) -> Result<Option<String>> {
    let call = cloudwatch(cx)
        .describe_alarm_history()
        .alarm_name(name)
        .set_alarm_types(both_types())
        .history_item_type(HistoryItemType::StateUpdate);
    let mut items = call.start_date(DateTime::from_millis(since.as_millisecond())).into_paginator().items().send();
    while let Some(item) = items.try_next().await.classify()? {
        let data: Value = serde_json::from_str(item.history_data().unwrap_or_default()).unwrap_or_default();
        if data["newState"]["stateValue"] == "ALARM" {
            return Ok(Some(data["newState"]["stateReason"].as_str().unwrap_or_default().to_owned()));
        }
    }
    Ok(None)
}
