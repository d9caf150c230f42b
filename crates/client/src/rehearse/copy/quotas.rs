//! The limits that the sandbox enforces. A limit that cannot be read is only noted, as it is in a change.

use stepback_model::text::listed;
use stepback_sandbox::resources::Resources;
use stepback_sandbox::sample::*;

use super::Replica;
use crate::client::Client;

const NO_LIMIT: u32 = 1_000_000;

pub async fn copy(client: &Client, ec2: &aws_sdk_ec2::Client, replica: &mut Replica) {
    let (sdk, mut unread) = (aws_sdk_servicequotas::Client::new(&client.config), Vec::new());
    for (code, default) in DEFAULT_QUOTAS.into_iter().chain(NETWORK_QUOTAS) {
        let service = if code == ADDRESS_QUOTA { "ec2" } else { "vpc" };
        let reply = sdk.get_service_quota().service_code(service).quota_code(code).send().await;
        let mut limit = reply.ok().and_then(|reply| reply.quota?.value).map(|limit| limit as u32);
        if limit.is_none() && code == ADDRESS_QUOTA {
            limit = address_limit(ec2).await;
        }
        unread.extend(limit.is_none().then_some(code));
        // If the account already uses more than the default, its limit must have been raised.
        let is_raised = most_in_use(&replica.account.resources, code) > default as usize;
        replica.account.quotas.extend(limit.or(is_raised.then_some(NO_LIMIT)).map(|limit| (code.to_owned(), limit)));
    }
    if !unread.is_empty() {
        replica
            .notes
            .push(format!("AWS's defaults stand in for the quotas that could not be read: {}", listed(unread)));
    }
}

async fn address_limit(ec2: &aws_sdk_ec2::Client) -> Option<u32> {
    let reply = ec2.describe_account_attributes().send().await.ok()?;
    let attribute =
        reply.account_attributes().iter().find(|own| own.attribute_name() == Some("vpc-max-elastic-ips"))?;
    attribute.attribute_values().first()?.attribute_value()?.parse().ok()
}

/// Counts the use of a quota. If it applies to each zone, VPC or table, this counts the fullest one.
fn most_in_use(all: &Resources, code: &str) -> usize {
    let most_alike = |mut scopes: Vec<&String>| {
        scopes.sort();
        scopes.chunk_by(|one, next| one == next).map(<[_]>::len).max().unwrap_or(0)
    };
    match code {
        ADDRESS_QUOTA => all.addresses.len(),
        GATEWAY_QUOTA => {
            most_alike(all.nat_gateways.values().filter_map(|own| Some(&all.subnets.get(&own.subnet)?.zone)).collect())
        }
        TABLE_QUOTA => most_alike(all.route_tables.values().map(|table| &table.vpc).collect()),
        ROUTE_QUOTA => all.route_tables.values().map(|table| table.routes.len()).max().unwrap_or(0),
        SUBNET_QUOTA => most_alike(all.subnets.values().map(|subnet| &subnet.vpc).collect()),
        VPC_QUOTA => all.vpcs.len(),
        _ => all.internet_gateways.len(),
    }
}
