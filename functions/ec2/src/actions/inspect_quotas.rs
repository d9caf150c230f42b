//! Adds to the facts the quotas that another service's change, or a transaction's later steps, would draw on.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use stepback_core::{Action, Context, LedgerAccess, Spec};
use stepback_model::error::Result;
use stepback_model::facts::AnyFacts;
use stepback_model::quota;

use crate::ids::{SubnetId, Zone};
use crate::quota::Quota;
use crate::read::{addresses, quotas, routing};

/// What another service is about to create in EC2. That service puts it into the facts, as their part `additions`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Additions {
    /// Whether it allocates an address.
    pub has_address: bool,
    /// The subnets that get a NAT gateway. [`InspectQuotas`] fills in the zone of each that exists.
    pub gateways: BTreeMap<SubnetId, Option<Zone>>,
}

impl Additions {
    /// The name of this part in the facts' JSON object.
    pub const PART: &str = "additions";

    /// Fills in the zones of the gateways, and gives the quotas that all of the additions draw on.
    async fn place(&mut self, cx: &Context) -> Result<Vec<Quota>> {
        let subnets = routing::subnets(cx, "subnet-id", &Vec::from_iter(self.gateways.keys())).await?;
        self.gateways.extend(subnets.into_iter().map(|subnet| (subnet.id, Some(subnet.zone))));
        let zones: BTreeSet<Zone> = self.gateways.values().flatten().cloned().collect();
        let address = self.has_address.then_some(Quota::Addresses);
        Ok(address.into_iter().chain(zones.into_iter().map(Quota::NatGateways)).collect())
    }
}

/// Reads the quotas for addresses and NAT gateways that its input lists, or that the [`Additions`] draw on.
pub struct InspectQuotas;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct InspectQuotasInput {
    facts: AnyFacts,
    quotas: Vec<quota::Quota>,
}

impl Action for InspectQuotas {
    const SPEC: Spec =
        Spec::new("InspectQuotas", "Reads the quotas for the addresses and gateways that would be added")
            .needs(&[addresses::PERMISSIONS, routing::SUBNET_PERMISSIONS, quotas::PERMISSIONS])
            .ledger(LedgerAccess::None);
    type Input = InspectQuotasInput;
    type Output = AnyFacts;

    async fn run(cx: &Context, InspectQuotasInput { mut facts, quotas: listed }: Self::Input) -> Result<AnyFacts> {
        let mut additions: Additions = facts.part(Additions::PART)?;
        let wanted: Vec<Quota> = listed.iter().filter_map(Quota::of).chain(additions.place(cx).await?).collect();
        facts.set_part(Additions::PART, &additions);
        if wanted.is_empty() {
            return Ok(facts);
        }
        let (addresses, gateways) = addresses::with_gateways(cx).await?;
        let hosts = quotas::gateway_hosts(cx, &gateways).await?;
        for quota in &wanted {
            facts.quotas.push(match quota {
                Quota::Addresses => quotas::limit(cx, quota).await?.of_addresses(&addresses),
                Quota::NatGateways(zone) => quotas::limit(cx, quota).await?.of_gateways(zone, &gateways, &hosts),
                _ => continue,
            });
        }
        Ok(facts)
    }
}
