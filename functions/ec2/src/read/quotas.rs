//! Quotas and their use.

use aws_sdk_servicequotas::types::ServiceQuota;
use stepback_action::{Context, Permission};
use stepback_aws::Classify;
use stepback_model::effect::Resource;
use stepback_model::error::{Kind, Result};
use stepback_model::facts::{Address, Gateway, Network, RouteTable, Subnet};
use stepback_model::ids::{VpcId, Zone};
use stepback_model::quota::{Quota, Usage};
use stepback_model::tags::Marks;

use crate::ec2;

pub const PERMISSIONS: Permission = Permission::reads(&[
    "servicequotas:GetServiceQuota",
    "servicequotas:GetAWSDefaultServiceQuota",
    "ec2:DescribeAccountAttributes",
]);

#[derive(Clone, Copy)]
pub enum Limit {
    Applied(u32),
    /// It ignores any increase that the account has been given.
    Default(u32),
    Unknown,
}

impl Limit {
    fn usage<'a>(self, quota: Quota, in_use: impl Iterator<Item = &'a Marks>) -> Usage {
        let in_use: Vec<&Marks> = in_use.collect();
        let used = u32::try_from(in_use.len()).unwrap_or(u32::MAX);
        let limit = match self {
            Self::Applied(limit) => Some(limit),
            Self::Default(limit) => (used <= limit).then_some(limit),
            Self::Unknown => None,
        };
        Usage { quota, limit, used, made_by: in_use.iter().filter_map(|marks| marks.change.clone()).collect() }
    }

    pub fn of_addresses(self, addresses: &[Address]) -> Usage {
        self.usage(
            Quota::Addresses,
            addresses.iter().filter(|address| address.counts_against_quota).map(|address| &address.marks),
        )
    }

    /// `hosts` are the subnets that the gateways stand in, in whatever VPC.
    pub fn of_gateways(self, zone: &Zone, gateways: &[Gateway], hosts: &[Subnet]) -> Usage {
        let is_in_zone = |gateway: &&Gateway| {
            hosts.iter().any(|host| gateway.subnet.as_ref() == Some(&host.id) && host.zone == *zone)
        };
        self.usage(
            Quota::NatGateways(zone.clone()),
            gateways.iter().filter(|gateway| !gateway.is_gone()).filter(is_in_zone).map(|gateway| &gateway.marks),
        )
    }

    pub fn of_tables(self, vpc: &VpcId, tables: &[RouteTable]) -> Usage {
        self.usage(Quota::RouteTables(vpc.clone()), tables.iter().map(|table| &table.marks))
    }
}

pub async fn limit(cx: &Context, quota: &Quota) -> Result<Limit> {
    let client = cx.client(aws_sdk_servicequotas::Client::new);
    let (service, code) = quota.codes();
    let value = |quota: Option<ServiceQuota>| quota?.value.map(|value| value as u32);
    let applied = client.get_service_quota().service_code(service).quota_code(code).send().await.classify();
    if let Some(limit) = if_readable(applied)?.and_then(|reply| value(reply.quota)) {
        return Ok(Limit::Applied(limit));
    }
    if *quota == Quota::Addresses {
        let attributes = if_readable(ec2(cx).describe_account_attributes().send().await.classify())?;
        let attributes = attributes.and_then(|reply| reply.account_attributes).unwrap_or_default();
        let attribute = attributes.iter().find(|attribute| attribute.attribute_name() == Some("vpc-max-elastic-ips"));
        if let Some(limit) =
            attribute.and_then(|attribute| attribute.attribute_values().first()?.attribute_value()?.parse().ok())
        {
            return Ok(Limit::Applied(limit));
        }
    }
    let default = client.get_aws_default_service_quota().service_code(service).quota_code(code).send().await.classify();
    Ok(if_readable(default)?.and_then(|reply| value(reply.quota)).map_or(Limit::Unknown, Limit::Default))
}

/// A quota that cannot be read is no reason to fail, but a throttled read is worth another try.
fn if_readable<T>(reply: Result<T>) -> Result<Option<T>> {
    match reply {
        Err(error) if error.kind == Kind::Throttled => Err(error),
        reply => Ok(reply.ok()),
    }
}

/// The subnets in which gateways that count against the quota stand.
pub async fn gateway_hosts(cx: &Context, gateways: &[Gateway]) -> Result<Vec<Subnet>> {
    let ids: std::collections::BTreeSet<_> =
        gateways.iter().filter(|gateway| !gateway.is_gone()).filter_map(|gateway| gateway.subnet.as_ref()).collect();
    super::routing::subnets(cx, "subnet-id", &Vec::from_iter(ids)).await
}

/// The use of a quota that building a network draws on. Without `network`, that of a new VPC.
pub async fn of_network(cx: &Context, account: &str, quota: Quota, network: Option<&Network>) -> Result<Usage> {
    let marks: Vec<Marks> = match (&quota, network) {
        (Quota::Subnets(_), _) => {
            network.iter().flat_map(|network| &network.subnets).map(|subnet| subnet.marks.clone()).collect()
        }
        (Quota::RouteTables(_), Some(network)) => network.tables.iter().map(|table| table.marks.clone()).collect(),
        // Its main table.
        (Quota::RouteTables(_), None) => vec![Marks::default()],
        _ => {
            let resource = if quota == Quota::Vpcs { Resource::Vpc } else { Resource::InternetGateway };
            let all = super::listing::all(cx, resource, None).await?.into_iter();
            all.filter(|item| item.owner.as_deref().is_none_or(|owner| owner == account))
                .map(|item| item.marks)
                .collect()
        }
    };
    Ok(limit(cx, &quota).await?.usage(quota, marks.iter()))
}
