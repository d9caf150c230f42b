//! The check `target_group`.

use aws_sdk_elasticloadbalancingv2::Client;
use aws_sdk_elasticloadbalancingv2::types::{TargetHealthDescription, TargetHealthStateEnum as Health};
use stepback_aws::{Classify, present, unless_code};
use stepback_core::{Context, Permission};
use stepback_model::error::Result;

use crate::finding::Finding;

pub const PERMISSIONS: Permission =
    Permission::reads(&["elasticloadbalancing:DescribeTargetGroups", "elasticloadbalancing:DescribeTargetHealth"]);
const NOT_FOUND: &str = "TargetGroupNotFound";
const MOST_NAMED: usize = 10;

/// Tries it once. It gives `None` if there is no such group.
pub async fn try_once(cx: &Context, group: &str, wanted: Option<u32>) -> Result<Option<Finding>> {
    let client = cx.client(Client::new);
    let arn = if group.starts_with("arn:") {
        Some(group.to_owned())
    } else {
        let found = unless_code(client.describe_target_groups().names(group).send().await.classify(), NOT_FOUND)?;
        found.and_then(|found| found.target_groups?.pop()?.target_group_arn)
    };
    let Some(arn) = arn else { return Ok(None) };
    let health = unless_code(client.describe_target_health().target_group_arn(arn).send().await.classify(), NOT_FOUND)?;
    Ok(health.map(|health| judge(health.target_health_descriptions(), wanted)))
}

fn state(target: &TargetHealthDescription) -> &Health {
    target.target_health().and_then(|health| health.state()).unwrap_or(&Health::Unavailable)
}

/// A draining target has been deregistered, and so no longer counts.
fn judge(targets: &[TargetHealthDescription], wanted: Option<u32>) -> Finding {
    let registered = targets.iter().filter(|target| *state(target) != Health::Draining);
    let (healthy, others): (Vec<_>, Vec<_>) = registered.partition(|target| *state(target) == Health::Healthy);
    let total = healthy.len() + others.len();
    if total == 0 {
        return Err("it has no targets".into());
    } else if healthy.len() >= wanted.map_or(total, |count| count as usize) {
        return Ok(());
    }
    let mut parts = vec![format!("{} of {total} targets are healthy", healthy.len())];
    parts.extend(others.iter().take(MOST_NAMED).map(|target| describe(target)));
    parts
        .extend((others.len() > MOST_NAMED).then(|| format!("and {} more are not healthy", others.len() - MOST_NAMED)));
    Err(parts.join("; "))
}

fn describe(target: &TargetHealthDescription) -> String {
    let id = target.target().and_then(|own| own.id()).unwrap_or_default();
    let port = target.target().and_then(|own| own.port()).map(|port| format!(":{port}")).unwrap_or_default();
    let why =
        target.target_health().and_then(|own| present(own.description()).or(own.reason().map(|code| code.as_str())));
    format!("`{id}{port}` is {}{}", state(target), why.map(|why| format!(" ({why})")).unwrap_or_default())
}
