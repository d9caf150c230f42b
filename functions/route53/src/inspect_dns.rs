//! Adds hosted zones and records to the facts.

use std::collections::BTreeSet;

use serde::Deserialize;
use stepback_action::{Action, Context, Spec};
use stepback_aws::unless_code;
use stepback_ledger::NO_TABLE;
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::facts::Facts;
use stepback_model::request::Goal;

use crate::read;

pub struct InspectDns;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    facts: Facts,
}

impl Action for InspectDns {
    const SPEC: Spec = Spec::new("InspectDns", "Reads the records that the plan depends on")
        .needs(&[read::ZONE_PERMISSIONS, read::RECORD_PERMISSIONS]);
    type Input = Input;
    type Output = Facts;

    async fn run(cx: &Context, Input { change, mut facts }: Input) -> Result<Facts> {
        let goal = &change.request.goal;
        let mut wanted = BTreeSet::new();
        if let Some(dns) = goal.dns() {
            facts.hosted_zones = read::zones(cx, &dns.hosted_zone).await?;
            wanted.extend(
                facts
                    .hosted_zones
                    .iter()
                    .filter(|zone| dns.record.is_within(&zone.name))
                    .map(|zone| (zone.id.clone(), dns.record.clone())),
            );
        }
        if let Goal::EipRelease(release) = goal
            && let Some(ip) = facts.addresses_matching(&release.address).first().and_then(|address| address.ip)
            && let Some(known) = unless_code(cx.ledger.address_records(&ip.to_string()).await, NO_TABLE)?
        {
            facts.cached_until = known.cached_until.filter(|until| *until > cx.now());
            wanted.extend(known.value.records);
        }
        for (zone, name) in wanted {
            facts.records.extend(read::record(cx, &zone, &name).await?);
        }
        Ok(facts)
    }
}
