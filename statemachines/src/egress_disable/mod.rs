//! `egress-disable` takes away what `egress-enable` gave: routes to NAT gateways, and the gateways themselves.

mod done;
mod plan;
mod stages;

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use serde_json::{Value, json};
use stages::Stages;
use stepback_core::{Draft, FurtherRead, Machine, Samples, Workflow};
use stepback_ec2::facts::Facts;
use stepback_ec2::fields::private_subnets;
use stepback_ec2::ids::SubnetId;
use stepback_ec2::{Ec2, Query};
use stepback_model::declare;
use stepback_model::ids::LockKey;
use stepback_model::request::Field;
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};
use stepback_route53::InspectDns;

declare! {
    /// Removes subnets' routes to NAT gateways, and the gateways that nothing uses any more.
    pub struct EgressDisable {
        /// Subnets of one VPC.
        pub subnet_ids: Vec<SubnetId> = private_subnets(),
        /// Also releases the gateways' addresses that this installation allocated, with the checks of
        /// `eip-release`. By default they are kept, since partners allow-list them.
        pub release_addresses: bool = Field::defaults_to(false),
    }
}

impl Workflow for EgressDisable {
    const NAME: &'static str = "egress-disable";
    const SUMMARY: &'static str =
        "Takes NAT egress away from private subnets: routes first, then the gateways that nothing uses any more.";
    const FAMILY: &'static str = "networks";
    const FURTHER_READS: &'static [FurtherRead] = &[FurtherRead::paged::<InspectDns>()];

    type Service = Ec2;
    type Stages = Stages;

    fn stages(machine: &mut Machine) -> Stages {
        Stages::add(machine)
    }

    fn query(&self) -> Query {
        Query {
            subnets: self.subnet_ids.clone(),
            deletes: true,
            ips_at_risk: if self.release_addresses { Some(Box::new(egress_ips)) } else { None },
            ..Query::default()
        }
    }

    fn locks(&self, facts: &Facts) -> BTreeSet<LockKey> {
        self.query().locks(facts)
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
