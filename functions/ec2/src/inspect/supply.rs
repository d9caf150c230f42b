//! Reads what a change of addresses or routes can draw on: free quota, and the addresses of earlier gateways.

use std::collections::BTreeSet;

use stepback_aws::unless_code;
use stepback_core::Context;
use stepback_ledger::NO_TABLE;
use stepback_model::error::Result;

use crate::facts::{Facts, Gateway};
use crate::kept_addresses;
use crate::query::Query;
use crate::quota::Quota;
use crate::read::quotas;

/// Reads the quotas for the addresses, route tables and NAT gateways that the change may create.
pub async fn read_quotas(cx: &Context, query: &Query, facts: &mut Facts) -> Result<()> {
    let target_needs_address = query.target.is_some() && query.named_addresses(facts).next().is_none();
    if target_needs_address || (query.adds_gateways && query.addresses.is_empty()) {
        facts.quotas.push(quotas::limit(cx, &Quota::Addresses).await?.of_addresses(&facts.addresses));
    }
    let Some(network) = facts.network.as_ref().filter(|_| query.new_table.is_none()) else { return Ok(()) };
    facts.quotas.push(quotas::of_network(cx, Quota::RouteTables(network.vpc.clone()), Some(network)).await?);
    let zones: BTreeSet<_> = network.subnets.iter().map(|subnet| &subnet.zone).collect();
    // The limit is the same in every zone.
    if let Some(&any_zone) = zones.first().filter(|_| query.adds_gateways) {
        let limit = quotas::limit(cx, &Quota::NatGateways(any_zone.clone())).await?;
        let hosts = quotas::gateway_hosts(cx, &facts.gateways).await?;
        facts.quotas.extend(zones.iter().map(|zone| limit.of_gateways(zone, &facts.gateways, &hosts)));
    }
    Ok(())
}

/// Reads the addresses of the VPC's deleted and dead gateways, as far as they are still idle.
pub async fn read_kept_addresses(cx: &Context, facts: &mut Facts) -> Result<()> {
    let Some(network) = &facts.network else { return Ok(()) };
    let kept = unless_code(kept_addresses::of(&cx.ledger, &network.vpc).await, NO_TABLE)?.unwrap_or_default().value;
    let is_idle = |id: &str| facts.address(id).is_some_and(|address| address.holder.is_none());
    // A gateway that has died is listed with its address for another hour.
    let has_died = |gateway: &&Gateway| gateway.is_gone() && network.routes_to(gateway.id.as_str()).next().is_some();
    let dead = facts.gateways.iter().filter(has_died);
    let freed = dead.filter_map(|gateway| Some((gateway.subnet.clone()?, gateway.addresses.first()?.clone())));
    facts.kept_addresses = freed.chain(kept).filter(|(_, id)| is_idle(id.as_str())).collect();
    Ok(())
}
