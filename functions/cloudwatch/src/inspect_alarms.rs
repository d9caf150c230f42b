//! Adds the states of the request's alarms to the facts.

use aws_sdk_cloudwatch::types::{AlarmType, StateValue};
use serde::Deserialize;
use stepback_action::{Action, Context, LedgerAccess, Permission, Spec};
use stepback_aws::Classify;
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::facts::{Alarms, Facts};
use stepback_model::text::shortened;

use crate::cloudwatch;

pub const PERMISSIONS: Permission = Permission::reads(&["cloudwatch:DescribeAlarms"]);

pub struct InspectAlarms;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    facts: Facts,
}

impl Action for InspectAlarms {
    const SPEC: Spec = Spec::new("InspectAlarms", "Reads the alarms that are to be watched")
        .needs(&[PERMISSIONS])
        .ledger(LedgerAccess::None);
    type Input = Input;
    type Output = Facts;

    async fn run(cx: &Context, Input { change, facts }: Input) -> Result<Facts> {
        Ok(Facts { alarms: Some(read(cx, &Vec::from_iter(change.request.alarm_names())).await?), ..facts })
    }
}

/// Unless both are asked for, composite alarms are left out.
pub fn both_types() -> Option<Vec<AlarmType>> {
    Some(vec![AlarmType::MetricAlarm, AlarmType::CompositeAlarm])
}

pub async fn read(cx: &Context, names: &[String]) -> Result<Alarms> {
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
