//! `eip-detach` takes an Elastic IP off its holder, and keeps it allocated.

mod done;
mod fields;
mod plan;
mod stages;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use fields::EipDetach;
use serde_json::{Value, json};
use stepback_core::{Draft, FurtherRead, Machine, Samples, Workflow};
use stepback_ec2::facts::Facts;
use stepback_ec2::{Ec2, Query};
use stepback_model::ids::LockKey;
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};
use stepback_route53::InspectDns;

use self::stages::Stages;

impl Workflow for EipDetach {
    const NAME: &'static str = "eip-detach";
    const SUMMARY: &'static str = "Takes an Elastic IP off its holder, and keeps it allocated.";
    const FAMILY: &'static str = "addresses";
    const FURTHER_READS: &'static [FurtherRead] = &[FurtherRead::paged::<InspectDns>()];

    type Service = Ec2;
    type Stages = Stages;

    fn stages(machine: &mut Machine) -> Stages {
        Stages::add(machine)
    }

    fn query(&self) -> Query {
        let selector = self.address.clone();
        let detached =
            move |facts: &Facts| facts.addresses_matching(&selector).iter().filter_map(|address| address.ip).collect();
        Query { addresses: vec![self.address.clone()], ips_at_risk: Some(Box::new(detached)), ..Query::default() }
    }

    fn locks(&self, facts: &Facts) -> BTreeSet<LockKey> {
        self.query().locks(facts)
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        plan::plan(draft, stages, self);
    }

    fn sample_outputs(samples: &Samples<'_>) -> Value {
        json!({ "allocation_id": samples.id("eipalloc"), "public_ip": samples.ip() })
    }
}

impl Footprint for EipDetach {
    fn footprint(_: &Value, copy: &mut ToCopy) {
        copy.parts.extend([AccountPart::Servers, AccountPart::Dns]);
    }
}
