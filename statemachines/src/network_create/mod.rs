//! `network-create` builds a VPC with its subnets. Sent again, it adds the subnets that are missing.

mod done;
mod fields;
mod plan;
mod stages;
mod subnets;

pub use fields::{NetworkCreate, WantedSubnet};
use serde_json::{Value, json};
use stepback_batch::actions::InspectSubnetUse;
use stepback_core::{Draft, FurtherRead, Samples, Workflow};
use stepback_ec2::facts::Facts;
use stepback_ec2::{Ec2, NetworkSelector, Query};
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};

use self::stages::Stages;

impl Workflow for NetworkCreate {
    const NAME: &'static str = "network-create";
    const SUMMARY: &'static str =
        "Builds a VPC with its subnets and their routing, and is done only when all of it reads back.";
    const FAMILY: &'static str = "networks";
    // An undo must not delete a subnet that a compute environment is set up to use.
    const FURTHER_READS: &'static [FurtherRead] = &[FurtherRead::once::<InspectSubnetUse>()];

    type Service = Ec2;
    type Stages = Stages;

    fn query(&self) -> Query {
        let wanted =
            |subnet: &WantedSubnet| stepback_ec2::WantedSubnet { name: subnet.name.clone(), is_public: subnet.public };
        Query {
            network: Some(NetworkSelector::Name(self.name.clone())),
            wanted_subnets: self.subnets.iter().map(wanted).collect(),
            ..Query::default()
        }
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        plan::plan(draft, stages, self);
    }

    fn sample_outputs(samples: &Samples<'_>) -> Value {
        json!({
            "vpc_id": samples.id("vpc"),
            "subnets": samples.map_of_listed("subnets", samples.id("subnet")),
            "route_tables": samples.map_of_listed("subnets", samples.id("rtb")),
            "internet_gateway_id": samples.id("igw"),
        })
    }
}

impl Footprint for NetworkCreate {
    fn footprint(_: &Value, copy: &mut ToCopy) {
        copy.parts.extend([AccountPart::Servers, AccountPart::VpcContents]);
    }
}
