//! `subnet-route` moves a subnet to another route table. It is the workflow to read first.

mod done;
mod fields;
mod plan;
mod stages;

pub use fields::SubnetRoute;
use serde_json::{Value, json};
use stepback_core::{Draft, Samples, Workflow};
use stepback_ec2::facts::Facts;
use stepback_ec2::{Ec2, Query};
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};

use crate::routing::MoveStages;

impl Workflow for SubnetRoute {
    const NAME: &'static str = "subnet-route";
    const SUMMARY: &'static str = "Puts a subnet on a route table, with no moment on a wrong one.";
    const FAMILY: &'static str = "networks";

    type Service = Ec2;
    type Stages = MoveStages;

    fn query(&self) -> Query {
        Query {
            subnets: vec![self.subnet_id.clone()],
            new_table: Some(self.route_table_id.clone()),
            replaces_routes: true,
            ..Query::default()
        }
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &MoveStages) {
        plan::plan(draft, stages, self);
    }

    fn sample_outputs(samples: &Samples<'_>) -> Value {
        json!({
            "vpc_id": samples.id("vpc"),
            "subnet_id": samples.id("subnet"),
            "route_table_id": samples.id("rtb"),
            "previous_route_table_id": samples.id("rtb"),
        })
    }
}

impl Footprint for SubnetRoute {
    fn footprint(_: &Value, copy: &mut ToCopy) {
        copy.parts.extend([AccountPart::Servers, AccountPart::Dns]);
    }
}
