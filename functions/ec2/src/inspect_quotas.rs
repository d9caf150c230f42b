//! Adds the quotas that a stack's change set, or a transaction's later steps, would draw on.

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
    #[serde(default)]
    facts: Facts,
    #[serde(default)]
    quotas: Vec<Quota>,
}

impl Action for InspectQuotas {
    const SPEC: Spec =
        Spec::new("InspectQuotas", "Reads the quotas for the addresses and gateways that would be added")
            .needs(&[addresses::PERMISSIONS, routing::SUBNET_PERMISSIONS, quotas::PERMISSIONS])
            .ledger(LedgerAccess::None);
    type Input = Input;
    type Output = Facts;

    async fn run(cx: &Context, Input { mut facts, quotas: mut wanted }: Input) -> Result<Facts> {
        if let Some(Preview::Changes(changes)) = facts.stack.as_mut().and_then(|stack| stack.preview.as_mut()) {
            wanted.extend(place_gateways(cx, changes).await?);
        }
        if wanted.is_empty() {
            return Ok(facts);
        }
        let (addresses, gateways) = addresses::with_gateways(cx).await?;
        let hosts = quotas::gateway_hosts(cx, &gateways).await?;
        for quota in &wanted {
            let limit = quotas::limit(cx, quota).await?;
            facts.quotas.push(if let Quota::NatGateways(zone) = quota {
                limit.of_gateways(zone, &gateways, &hosts)
            } else {
                limit.of_addresses(&addresses)
            });
        }
        facts.addresses =
            addresses.into_iter().filter(|address| address.could_be_freed()).take(MOST_IDLE_ADDRESSES).collect();
        Ok(facts)
    }
}

/// Fills in the zone of each new gateway, and gives the quotas that the changes draw on.
async fn place_gateways(cx: &Context, changes: &mut [ResourceChange]) -> Result<Vec<Quota>> {
    let subnets =
        routing::subnets(cx, "subnet-id", &Vec::from_iter(changes.iter().filter_map(|change| change.subnet.as_ref())))
            .await?;
    for change in changes.iter_mut() {
        change.zone =
            subnets.iter().find(|subnet| change.subnet.as_ref() == Some(&subnet.id)).map(|subnet| subnet.zone.clone());
    }
    let adds_address = changes.iter().any(|change| change.fate == Fate::Add && change.kind == ResourceChange::ADDRESS);
    let zones: BTreeSet<_> = subnets.into_iter().map(|subnet| subnet.zone).collect();
    Ok(adds_address.then_some(Quota::Addresses).into_iter().chain(zones.into_iter().map(Quota::NatGateways)).collect())
}
