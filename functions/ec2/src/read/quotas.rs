//! Quotas: their limits, and what counts against them.

use std::collections::BTreeSet;

use aws_sdk_servicequotas::types::ServiceQuota;
use stepback_aws::Classify;
use stepback_core::{Context, Permission};
use stepback_model::error::{Kind, Result};
use stepback_model::quota::{QuotaTerms, Usage};
use stepback_model::tags::Marks;

use super::{addresses, listing, routing};
use crate::calls::ec2;
use crate::facts::{Address, Gateway, Network, Subnet};
use crate::ids::Zone;
use crate::property::Resource;
use crate::quota::Quota;

pub const PERMISSIONS: Permission = Permission::reads(&[
    "servicequotas:GetServiceQuota",
    "servicequotas:GetAWSDefaultServiceQuota",
    "ec2:DescribeAccountAttributes",
]);

/// A refusal suggests no more than this many idle addresses for release.
const MOST_SUGGESTED: usize = 10;

/// A quota's limit, as far as it could be read.
#[derive(Clone, Copy)]
pub enum Limit {
    Applied(u32),
    /// AWS's default, which leaves out any increase that the account has been given.
    Default(u32),
    Unknown,
}

impl Limit {
    fn usage<'a>(self, quota: Quota, in_use: impl IntoIterator<Item = &'a Marks>) -> Usage {
        let in_use = Vec::from_iter(in_use);
        let used = u32::try_from(in_use.len()).unwrap_or(u32::MAX);
        let limit = match self {
            Self::Applied(limit) => Some(limit),
            Self::Default(limit) => (used <= limit).then_some(limit),
            Self::Unknown => None,
        };
        let made_by = in_use.iter().filter_map(|marks| marks.change.clone()).collect();
        Usage { quota: quota.into(), limit, used, made_by, way_to_free: None }
    }

    /// The use of the quota for Elastic IPs, given all of the region's.
    pub fn of_addresses(self, addresses: &[Address]) -> Usage {
        let counted = addresses.iter().filter(|address| address.counts_against_quota).map(|address| &address.marks);
        Usage { way_to_free: way_to_free(addresses), ..self.usage(Quota::Addresses, counted) }
    }

    /// The use of a zone's quota for NAT gateways, given all of the region's and their [`gateway_hosts`].
    pub fn of_gateways(self, zone: &Zone, gateways: &[Gateway], hosts: &[Subnet]) -> Usage {
        let counts = |gateway: &&Gateway| {
            !gateway.is_gone()
                && hosts.iter().any(|host| gateway.subnet.as_ref() == Some(&host.id) && host.zone == *zone)
        };
        self.usage(Quota::NatGateways(zone.clone()), gateways.iter().filter(counts).map(|gateway| &gateway.marks))
    }
}

/// Suggests the release of those addresses that nothing seems to need.
pub fn way_to_free<'a>(addresses: impl IntoIterator<Item = &'a Address>) -> Option<String> {
    let idle = addresses.into_iter().filter(|address| address.could_be_freed());
    let labels: Vec<String> = idle.take(MOST_SUGGESTED).map(Address::label).collect();
    (!labels.is_empty()).then(|| format!("Release idle addresses ({})", labels.join(", ")))
}

/// Asks Service Quotas for the account's own limit, then EC2, and then Service Quotas for the default.
pub async fn limit(cx: &Context, quota: &Quota) -> Result<Limit> {
    let client = cx.client(aws_sdk_servicequotas::Client::new);
    let QuotaTerms { service_code, quota_code, .. } = quota.terms();
    let value = |quota: Option<ServiceQuota>| quota?.value.map(|value| value as u32);
    let applied = client.get_service_quota().service_code(service_code).quota_code(quota_code).send().await;
    if let Some(limit) = if_readable(applied.classify())?.and_then(|reply| value(reply.quota)) {
        return Ok(Limit::Applied(limit));
    }
    if *quota == Quota::Addresses
        && let Some(limit) = most_addresses(cx).await?
    {
        return Ok(Limit::Applied(limit));
    }
    let default = client.get_aws_default_service_quota().service_code(service_code).quota_code(quota_code).send().await;
    Ok(if_readable(default.classify())?.and_then(|reply| value(reply.quota)).map_or(Limit::Unknown, Limit::Default))
}

async fn most_addresses(cx: &Context) -> Result<Option<u32>> {
    let reply = if_readable(ec2(cx).describe_account_attributes().send().await.classify())?;
    let attributes = reply.and_then(|reply| reply.account_attributes).unwrap_or_default();
    let attribute = attributes.iter().find(|attribute| attribute.attribute_name() == Some("vpc-max-elastic-ips"));
    Ok(attribute.and_then(|attribute| attribute.attribute_values().first()?.attribute_value()?.parse().ok()))
}

/// A quota that cannot be read is no reason to fail, but a throttled read is worth another try.
fn if_readable<T>(reply: Result<T>) -> Result<Option<T>> {
    match reply {
        Err(error) if error.kind == Kind::Throttled => Err(error),
        reply => Ok(reply.ok()),
    }
}

/// The subnets, in whatever VPC, that have a gateway which counts against the quota.
pub async fn gateway_hosts(cx: &Context, gateways: &[Gateway]) -> Result<Vec<Subnet>> {
    let ids: BTreeSet<_> =
        gateways.iter().filter(|gateway| !gateway.is_gone()).filter_map(|gateway| gateway.subnet.as_ref()).collect();
    routing::subnets(cx, "subnet-id", &Vec::from_iter(ids)).await
}

/// The use of a VPC's quota for subnets or for route tables. Without `network`, it is that of a new VPC.
pub async fn of_network(cx: &Context, quota: Quota, network: Option<&Network>) -> Result<Usage> {
    let main_table = Marks::default();
    let in_use: Vec<&Marks> = match (&quota, network) {
        (Quota::Subnets(_), Some(network)) => network.subnets.iter().map(|subnet| &subnet.marks).collect(),
        (Quota::Subnets(_), None) => Vec::new(),
        (_, Some(network)) => network.tables.iter().map(|table| &table.marks).collect(),
        (_, None) => vec![&main_table],
    };
    Ok(limit(cx, &quota).await?.usage(quota, in_use))
}

/// The use of the region's quota for VPCs or for internet gateways. What other accounts share does not count.
pub async fn of_region(cx: &Context, quota: Quota, account: &str) -> Result<Usage> {
    let resource = if quota == Quota::Vpcs { Resource::Vpc } else { Resource::InternetGateway };
    let all = listing::all(cx, resource, None).await?;
    let own = all.iter().filter(|item| item.other_owner(account).is_none()).map(|item| &item.marks);
    Ok(limit(cx, &quota).await?.usage(quota, own))
}

/// The use of Elastic IPs, and of NAT gateways in each zone that has any.
pub async fn headroom(cx: &Context) -> Result<Vec<Usage>> {
    let (addresses, gateways) = addresses::with_gateways(cx).await?;
    let mut usages = vec![limit(cx, &Quota::Addresses).await?.of_addresses(&addresses)];
    let hosts = gateway_hosts(cx, &gateways).await?;
    for zone in hosts.iter().map(|host| &host.zone).collect::<BTreeSet<_>>() {
        usages.push(limit(cx, &Quota::NatGateways(zone.clone())).await?.of_gateways(zone, &gateways, &hosts));
    }
    Ok(usages)
}
