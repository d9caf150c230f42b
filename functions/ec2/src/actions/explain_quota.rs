//! Turns a bare quota error into advice: the limit, the use, and how to get more.

use serde::Deserialize;
use stepback_core::{Action, Context, Permission, Spec};
use stepback_model::change::{Change, Failure};
use stepback_model::error::Result;
use stepback_model::quota::{Need, Usage};
use stepback_model::vocabulary::Vocabulary;

use crate::quota::Quota;
use crate::read::{addresses, gateways, quotas, routing};

/// Adds a hint to the failure of a write that found one of EC2's quotas full.
pub struct ExplainQuota;

#[derive(Deserialize)]
pub struct ExplainQuotaInput {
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
    type Input = ExplainQuotaInput;
    type Output = Failure;

    async fn run(cx: &Context, ExplainQuotaInput { change, failure }: ExplainQuotaInput) -> Result<Failure> {
        let plan = cx.ledger.plan(change.subject()).await?;
        let (code, item) = (failure.cause().error.code, failure.key.as_ref().and_then(|key| key.item()));
        // The step that creates a gateway has its zone as its item.
        let is_meant = |(quota, _): &(Quota, &Need)| {
            quota.terms().error_code == code
                && !matches!(quota, Quota::NatGateways(zone) if Some(zone.as_str()) != item)
        };
        let mut needs = plan.quotas.iter().filter_map(|need| Some((Quota::of(&need.quota)?, need)));
        let Some((quota, planned)) = needs.find(is_meant) else { return Ok(failure) };
        let usage = read_usage(cx, &change, &quota).await?;
        // The rollback is about to free what this change has made, so that does not count.
        let own = usage.made_by.iter().filter(|id| *id == change.id.as_str()).count();
        let used = usage.used.saturating_sub(u32::try_from(own).unwrap_or(0));
        let need = Need { limit: usage.limit, used, reserved: 0, ..planned.clone() };
        let remedy = need.remedy(&quota.terms(), usage.way_to_free.as_deref(), &change.region);
        Ok(Failure { hint: Some(format!("{}. {remedy}", cx.workflows.describe_need(&need))), ..failure })
    }
}

async fn read_usage(cx: &Context, change: &Change, quota: &Quota) -> Result<Usage> {
    match quota {
        Quota::Addresses => {
            let addresses = addresses::with_gateways(cx).await?.0;
            let others = addresses.iter().filter(|address| address.marks.change.as_deref() != Some(change.id.as_str()));
            let usage = quotas::limit(cx, quota).await?.of_addresses(&addresses);
            Ok(Usage { way_to_free: quotas::way_to_free(others), ..usage })
        }
        Quota::NatGateways(zone) => {
            let gateways = gateways::all(cx).await?;
            Ok(quotas::limit(cx, quota).await?.of_gateways(
                zone,
                &gateways,
                &quotas::gateway_hosts(cx, &gateways).await?,
            ))
        }
        Quota::RouteTables(vpc) | Quota::Subnets(vpc) => {
            let network = if vpc.as_str().starts_with("vpc-") { Some(routing::network(cx, vpc).await?) } else { None };
            quotas::of_network(cx, quota.clone(), network.as_ref()).await
        }
        Quota::Vpcs | Quota::InternetGateways => quotas::of_region(cx, quota.clone(), &change.account).await,
    }
}
