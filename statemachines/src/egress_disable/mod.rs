//! `egress-disable` takes away what `egress-enable` gave: routes to NAT gateways, and the gateways themselves.

mod done;
mod fields;
mod plan;
mod stages;

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

pub use fields::EgressDisable;
use serde_json::{Value, json};
use stepback_core::{Draft, FurtherRead, Samples, Workflow};
use stepback_ec2::facts::Facts;
use stepback_ec2::{Ec2, Query};
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};
use stepback_route53::InspectDns;

use self::stages::Stages;

impl Workflow for EgressDisable {
    const NAME: &'static str = "egress-disable";
    const SUMMARY: &'static str =
        "Takes NAT egress away from private subnets: routes first, then the gateways that nothing uses any more.";
    const FAMILY: &'static str = "networks";
    const FURTHER_READS: &'static [FurtherRead] = &[FurtherRead::paged::<InspectDns>()];

    type Service = Ec2;
    type Stages = Stages;

    fn query(&self) -> Query {
        Query {
            subnets: self.subnet_ids.clone(),
            deletes: true,
            ips_at_risk: if self.release_addresses { Some(Box::new(egress_ips)) } else { None },
            ..Query::default()
        }
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        plan::plan(draft, stages, self);
    }

    fn sample_outputs(samples: &Samples<'_>) -> Value {
        json!({ "vpc_id": samples.id("vpc"), "kept_ips": samples.list(samples.ip()) })
    }
}

/// The IPs that stepback has allocated for the VPC's gateways. Only these can be released.
fn egress_ips(facts: &Facts) -> BTreeSet<Ipv4Addr> {
    let Some(network) = &facts.network else { return BTreeSet::new() };
    let allocated = facts.addresses.iter().filter(|address| address.egress_vpc().as_ref() == Some(&network.vpc));
    allocated.filter_map(|address| address.ip).collect()
}

impl Footprint for EgressDisable {
    fn footprint(_: &Value, copy: &mut ToCopy) {
        copy.parts.extend([AccountPart::Servers, AccountPart::Dns]);
    }
}
