//! `eip-attach` puts an Elastic IP on an instance or interface. With `from`, it is a failover.

mod association;
mod done;
mod fields;
mod plan;
mod record;
mod stages;
mod target;

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

pub use fields::EipAttach;
use serde_json::{Value, json};
use stepback_core::{Draft, FurtherRead, Samples, Workflow};
use stepback_ec2::facts::Facts;
use stepback_ec2::{Ec2, Query};
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};
use stepback_route53::InspectDns;

use self::stages::Stages;

impl Workflow for EipAttach {
    const NAME: &'static str = "eip-attach";
    const SUMMARY: &'static str = "Puts an Elastic IP on an instance or interface, and points a DNS record at it.";
    const FAMILY: &'static str = "addresses";
    const FURTHER_READS: &'static [FurtherRead] = &[FurtherRead::paged::<InspectDns>()];

    type Service = Ec2;
    type Stages = Stages;

    fn query(&self) -> Query {
        let request = self.clone();
        Query {
            addresses: vec![self.address.clone()],
            target: Some(self.target.clone()),
            moved_from: self.from.clone(),
            record: self.dns.clone(),
            ips_at_risk: Some(Box::new(move |facts| ips_at_risk(&request, facts))),
            ..Query::default()
        }
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        plan::plan(draft, stages, self);
    }

    fn sample_outputs(samples: &Samples<'_>) -> Value {
        json!({
            "allocation_id": samples.id("eipalloc"),
            "public_ip": samples.ip(),
            "target": samples.id("i"),
            "record": Samples::ANYTHING,
        })
    }
}

/// The IPs that every hosted zone is searched for: the one that the target would lose, and the address if it is idle.
/// An undo must be able to tell the records that named the idle address from those that came to rely on it later.
fn ips_at_risk(request: &EipAttach, facts: &Facts) -> BTreeSet<Ipv4Addr> {
    let idle = facts.addresses_matching(&request.address).into_iter().filter(|address| address.holder.is_none());
    idle.filter_map(|address| address.ip).chain(target::lost_ip(request, facts)).collect()
}

impl Footprint for EipAttach {
    fn footprint(fields: &Value, copy: &mut ToCopy) {
        copy.parts.extend([AccountPart::Servers, AccountPart::Dns]);
        copy.record(&fields["dns"]["record"]);
    }
}
