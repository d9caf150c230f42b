//! `eip-release` gives an Elastic IP back to AWS, once no DNS record or cache points at it.

mod done;
mod fields;
mod plan;
mod stages;

pub use fields::EipRelease;
use serde_json::Value;
use stepback_core::{Draft, FurtherRead, Workflow};
use stepback_ec2::facts::Facts;
use stepback_ec2::{Ec2, Query};
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};
use stepback_route53::InspectDns;

use self::stages::Stages;

impl Workflow for EipRelease {
    const NAME: &'static str = "eip-release";
    const SUMMARY: &'static str = "Takes an Elastic IP out of DNS and off its holder, and releases it last.";
    const FAMILY: &'static str = "addresses";
    const IS_DELETION: bool = true;
    const FURTHER_READS: &'static [FurtherRead] = &[FurtherRead::paged::<InspectDns>()];

    type Service = Ec2;
    type Stages = Stages;

    fn query(&self) -> Query {
        let selector = self.address.clone();
        let released =
            move |facts: &Facts| facts.addresses_matching(&selector).iter().filter_map(|address| address.ip).collect();
        Query {
            addresses: vec![self.address.clone()],
            record: self.dns.clone(),
            deletes: true,
            ips_at_risk: Some(Box::new(released)),
            ..Query::default()
        }
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        plan::plan(draft, stages, self);
    }
}

impl Footprint for EipRelease {
    fn footprint(fields: &Value, copy: &mut ToCopy) {
        copy.parts.extend([AccountPart::Servers, AccountPart::Dns]);
        copy.record(&fields["dns"]["record"]);
    }
}
