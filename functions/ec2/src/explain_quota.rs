//! Turns a bare quota error into advice: the limit, the use, and how to get more.

use serde::Deserialize;
use stepback_action::{Action, Context, Permission, Spec};
use stepback_model::change::{Change, Failure};
use stepback_model::error::Result;
use stepback_model::quota::{Need, Quota};

use crate::read::{addresses, quotas, routing};

pub struct ExplainQuota;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    failure: Failure,
}

impl Action for ExplainQuota {
    const SPEC: Spec = Spec::new("ExplainQuota", "Says how full the quota is, and how to get more").needs(&[
        addresses::PERMISSIONS,
        routing::SUBNET_PERMISSIONS,
        routing::TABLE_PERMISSIONS,
        quotas::PERMISSIONS,
        Permission::reads(&["ec2:DescribeInternetGateways", "ec2:DescribeVpcs"]),
    ]);
    type Input = Input;
    type Output = Failure;

    async fn run(cx: &Context, Input { change, failure }: Input) -> Result<Failure> {
        let plan = cx.ledger.plan(change.subject()).await?;
        let (code, item) = (failure.cause().error.code, failure.key.as_ref().and_then(|key| key.item()));
        let is_meant = |need: &&Need| {
            need.quota.error_code() == code
                && !matches!(&need.quota, Quota::NatGateways(zone) if Some(zone.as_str()) != item)
        };
        match plan.quotas.iter().find(is_meant) {
            Some(planned) => Ok(Failure { hint: Some(explain(cx, &change, planned).await?), ..failure }),
            None => Ok(failure),
        }
    }
}

async fn explain(cx: &Context, change: &Change, planned: &Need) -> Result<String> {
    let (mut addresses, gateways) = addresses::with_gateways(cx).await?;
    let limit = quotas::limit(cx, &planned.quota).await?;
    let usage = match &planned.quota {
        Quota::Addresses => limit.of_addresses(&addresses),
        Quota::NatGateways(zone) => limit.of_gateways(zone, &gateways, &quotas::gateway_hosts(cx, &gateways).await?),
        Quota::RouteTables(vpc) | Quota::Subnets(vpc) if vpc.as_str().starts_with("vpc-") => {
            quotas::of_network(cx, &change.account, planned.quota.clone(), Some(&routing::network(cx, vpc).await?))
                .await?
        }
        other => quotas::of_network(cx, &change.account, other.clone(), None).await?,
    };
    // The rollback is about to free this change's own.
    let own = usage.made_by.iter().filter(|id| *id == change.id.as_str()).count();
    addresses.retain(|address| address.marks.change.as_deref() != Some(change.id.as_str()));
    let need = Need {
        limit: usage.limit,
        used: usage.used.saturating_sub(u32::try_from(own).unwrap_or(0)),
        reserved: 0,
        ..planned.clone()
    };
    Ok(format!("{need}. {}", need.remedy(&addresses, &change.region)))
}
