//! `network-delete` deletes a VPC that nothing uses, with all of its parts. It can also delete one unused gateway.

mod done;
mod fields;
mod obstacles;
mod parts;
mod plan;
mod stages;

pub use fields::NetworkDelete;
use serde_json::Value;
use stepback_batch::actions::InspectSubnetUse;
use stepback_core::{Draft, FurtherRead, Workflow};
use stepback_ec2::facts::Facts;
use stepback_ec2::{Ec2, Query};
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};

use self::stages::Stages;

impl Workflow for NetworkDelete {
    const NAME: &'static str = "network-delete";
    const SUMMARY: &'static str = "Deletes a VPC that nothing uses, each part after those that depend on it.";
    const FAMILY: &'static str = "networks";
    const IS_DELETION: bool = true;
    const FURTHER_READS: &'static [FurtherRead] = &[FurtherRead::once::<InspectSubnetUse>()];

    type Service = Ec2;
    type Stages = Stages;

    fn query(&self) -> Query {
        Query { network: Some(self.network.clone()), deletes: true, ..Query::default() }
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        plan::plan(draft, stages, self);
    }
}

impl Footprint for NetworkDelete {
    fn footprint(_: &Value, copy: &mut ToCopy) {
        copy.parts.extend([AccountPart::Servers, AccountPart::VpcContents, AccountPart::SubnetUsers, AccountPart::Dns]);
    }
}
