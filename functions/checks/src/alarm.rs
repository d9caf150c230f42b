//! The check `alarm_ok`.

use std::collections::BTreeMap;

use aws_sdk_cloudwatch::types::{AlarmType, StateValue};
use stepback_aws::Classify;
use stepback_core::{Context, Permission};
use stepback_model::error::Result;

use crate::finding::{Finding, excerpt};

pub const PERMISSIONS: Permission = Permission::reads(&["cloudwatch:DescribeAlarms"]);

/// Tries all these alarms in one call, since CloudWatch answers only nine in a second. One that does not exist is left out.
pub async fn try_all(cx: &Context, names: Vec<String>) -> Result<BTreeMap<String, Finding>> {
    let mut findings = BTreeMap::new();
    // Without names, CloudWatch would list every alarm.
    if names.is_empty() {
        return Ok(findings);
    }
    let call = cx.client(aws_sdk_cloudwatch::Client::new).describe_alarms().set_alarm_names(Some(names));
    let mut pages =
        call.alarm_types(AlarmType::MetricAlarm).alarm_types(AlarmType::CompositeAlarm).into_paginator().send();
    while let Some(page) = pages.try_next().await.classify()? {
        let metric = page.metric_alarms().iter().map(|own| (own.alarm_name(), own.state_value(), own.state_reason()));
        let composite =
            page.composite_alarms().iter().map(|own| (own.alarm_name(), own.state_value(), own.state_reason()));
        for (name, state, reason) in metric.chain(composite) {
            let finding = match state.unwrap_or(&StateValue::InsufficientData) {
                StateValue::Ok => Ok(()),
                state => {
                    Err(format!("its state is {state}, because {}", excerpt(reason.unwrap_or_default().as_bytes())))
                }
            };
            findings.extend(name.map(|name| (name.to_owned(), finding)));
        }
    }
    Ok(findings)
}
