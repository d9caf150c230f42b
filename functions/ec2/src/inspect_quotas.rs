//! Adds the quotas that a stack's change set would draw on.

use std::collections::BTreeSet;

use serde::Deserialize;
use stepback_action::{Action, Context, LedgerAccess, Spec};
use stepback_model::error::Result;
use stepback_model::facts::Facts;
use stepback_model::quota::Quota;
use stepback_model::stack::{Fate, Preview, ResourceChange};

use crate::read::{addresses, quotas, routing};

/// How many idle addresses a quota refusal can choose its suggestions from.
pub const MOST_IDLE_ADDRESSES: usize = 10;

pub struct InspectQuotas;

#[derive(Deserialize)]
pub struct Input {
    facts: Facts,
}

impl Action for InspectQuotas {
    const SPEC: Spec =
        Spec::new("InspectQuotas", "Reads the quotas for the addresses and gateways that the stack would add")
            .needs(&[addresses::PERMISSIONS, routing::SUBNET_PERMISSIONS, quotas::PERMISSIONS])
            .ledger(LedgerAccess::None);
    type Input = Input;
    type Output = Facts;

    async fn run(cx: &Context, Input { mut facts }: Input) -> Result<Facts> {
        let Some(Preview::Changes(changes)) = facts.stack.as_mut().and_then(|stack| stack.preview.as_mut()) else {
            return Ok(facts);
        };
        let counts = |change: &ResourceChange| {
            change.fate == Fate::Add && [ResourceChange::ADDRESS, ResourceChange::GATEWAY].contains(&&*change.kind)
        };
        if !changes.iter().any(counts) {
            return Ok(facts);
        }
        let (addresses, gateways) = addresses::with_gateways(cx).await?;
        facts.quotas.push(quotas::limit(cx, &Quota::Addresses).await?.of_addresses(&addresses));
        facts.addresses =
            addresses.into_iter().filter(|address| address.could_be_freed()).take(MOST_IDLE_ADDRESSES).collect();
        let subnets = routing::subnets(
            cx,
            "subnet-id",
            &Vec::from_iter(changes.iter().filter_map(|change| change.subnet.as_ref())),
        )
        .await?;
        for change in changes {
            change.zone = subnets
                .iter()
                .find(|subnet| change.subnet.as_ref() == Some(&subnet.id))
                .map(|subnet| subnet.zone.clone());
        }
        let zones: BTreeSet<_> = subnets.iter().map(|subnet| &subnet.zone).collect();
        if let Some(any) = zones.first() {
            let limit = quotas::limit(cx, &Quota::NatGateways((*any).clone())).await?;
            let hosts = quotas::gateway_hosts(cx, &gateways).await?;
            facts.quotas.extend(zones.iter().map(|zone| limit.of_gateways(zone, &gateways, &hosts)));
        }
        Ok(facts)
    }
}
