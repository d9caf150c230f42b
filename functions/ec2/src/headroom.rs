//! How full the region's quotas are, apart from any request.

use std::collections::BTreeSet;

use stepback_action::Context;
use stepback_model::error::Result;
use stepback_model::quota::{Quota, Usage};

use crate::read::{addresses, quotas};

/// The use of addresses, and of NAT gateways in each zone that has any.
pub async fn headroom(cx: &Context) -> Result<Vec<Usage>> {
    let (addresses, gateways) = addresses::with_gateways(cx).await?;
    let mut usages = vec![quotas::limit(cx, &Quota::Addresses).await?.of_addresses(&addresses)];
    let hosts = quotas::gateway_hosts(cx, &gateways).await?;
    for zone in hosts.iter().map(|host| &host.zone).collect::<BTreeSet<_>>() {
        usages.push(quotas::limit(cx, &Quota::NatGateways(zone.clone())).await?.of_gateways(zone, &gateways, &hosts));
    }
    Ok(usages)
}
