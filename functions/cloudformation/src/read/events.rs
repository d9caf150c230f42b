//! Finds an update's events, and in them the resource that failed first.

use aws_sdk_cloudformation::types::StackEvent;
use stepback_aws::{Classify, present};
use stepback_core::{Context, Permission};
use stepback_ec2::Quota;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::quota::QuotaTerms;
use stepback_model::time::Timestamp;

use crate::changes::ResourceChange;
use crate::fields::StackName;
use crate::{DEEPEST_NESTING, cloudformation};

pub const PERMISSIONS: Permission = Permission::reads(&["cloudformation:DescribeStackEvents"]);
/// How far before a write's time in the journal its events may begin. That time can be late by a function's
/// time-out, and clocks differ.
const SLACK_SECONDS: i64 = 120;

fn second(event: &StackEvent) -> i64 {
    event.timestamp().map_or(0, |time| time.secs())
}

fn status(event: &StackEvent) -> &str {
    event.resource_status().map_or("", |status| status.as_str())
}

/// The stack's events from that second on, oldest first.
async fn since(cx: &Context, stack: &StackName, first_second: i64) -> Result<Vec<StackEvent>> {
    let (mut events, mut listed) =
        (Vec::new(), cloudformation(cx).describe_stack_events().stack_name(stack).into_paginator().items().send());
    while let Some(event) = listed.try_next().await.classify()?.filter(|event| second(event) >= first_second) {
        events.push(event);
    }
    events.reverse();
    Ok(events)
}

/// The events of the update that was sent with this token at about this time. Without such an update there are none.
pub async fn of_update(cx: &Context, stack: &StackName, token: &str, sent_at: Timestamp) -> Result<Vec<StackEvent>> {
    let mut events = since(cx, stack, sent_at.as_second() - SLACK_SECONDS).await?;
    events.retain(|event| event.client_request_token() == Some(token));
    Ok(events)
}

fn oldest_failure(events: &[StackEvent]) -> Option<&StackEvent> {
    let has_own_reason = |event: &&StackEvent| {
        present(event.resource_status_reason()).is_some_and(|reason| !reason.ends_with(" cancelled"))
    };
    let with_reason = || events.iter().filter(has_own_reason);
    // A failed output shows only as the reason for the rollback.
    with_reason()
        .find(|event| status(event).ends_with("_FAILED"))
        .or_else(|| with_reason().find(|event| status(event).ends_with("ROLLBACK_IN_PROGRESS")))
}

/// The first failure among an update's events. If a nested stack failed, it is the first failure in that stack.
pub async fn first_failure(
    cx: &Context,
    stack: &StackName,
    events: &[StackEvent],
    region: &str,
) -> Result<Option<Error>> {
    let (Some(start), Some(mut failed)) = (events.first().map(second), oldest_failure(events).cloned()) else {
        return Ok(None);
    };
    let mut path = vec![stack.short().to_owned()];
    while failed.physical_resource_id() != failed.stack_id() && path.len() <= DEEPEST_NESTING {
        path.push(failed.logical_resource_id().unwrap_or_default().to_owned());
        let nested =
            present(failed.physical_resource_id()).filter(|_| failed.resource_type() == Some(ResourceChange::STACK));
        let Some(nested) = nested.map(StackName::from) else { break };
        match oldest_failure(&since(cx, &nested, start).await?) {
            Some(deeper) => failed = deeper.clone(),
            None => break,
        }
    }
    let reason = failed.resource_status_reason().unwrap_or_default();
    let message = format!("`{}` ({}) failed: {reason}", path.join("/"), failed.resource_type().unwrap_or_default());
    let Some((counted, QuotaTerms { service_code, quota_code, error_code, .. })) = full_quota(reason) else {
        return Ok(Some(Error::new(Kind::Failed, status(&failed), message)));
    };
    let error = Error::new(Kind::QuotaExceeded, error_code, format!("The quota for {counted} is full. {message}"));
    Ok(Some(error.hint(format!(
        "Free some, or ask for more with `aws service-quotas request-service-quota-increase \
         --service-code {service_code} --quota-code {quota_code} --desired-value N --region {region}`"
    ))))
}

/// The quota that an event's reason says is full, and what it counts. A reason may have EC2's message without its code.
fn full_quota(reason: &str) -> Option<(&'static str, QuotaTerms)> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| reason.contains(phrase));
    if says(&["AddressLimitExceeded", "maximum number of addresses"]) {
        Some(("Elastic IPs", Quota::Addresses.terms()))
    } else if says(&["NatGatewayLimitExceeded", "maximum number of NAT", "limit of 5 NAT"]) {
        Some(("NAT gateways", Quota::NatGateways("".into()).terms()))
    } else {
        None
    }
}
