//! `subnet-route` moves a subnet to another route table. It is the smallest workflow, and the one to read first.

mod done;
mod plan;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stepback_core::{Draft, Machine, Samples, Workflow, one};
use stepback_ec2::actions::{AssociateRouteTable, DisassociateRouteTable, ReplaceRouteTableAssociation};
use stepback_ec2::facts::Facts;
use stepback_ec2::ids::{RouteTableId, SubnetId};
use stepback_ec2::{Ec2, Query};
use stepback_model::declare;
use stepback_model::ids::LockKey;
use stepback_model::request::Field;
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};

use crate::routing::MoveStages;

declare! {
    /// Moves a subnet to another route table.
    pub struct SubnetRoute {
        /// The subnet that moves.
        pub subnet_id: SubnetId = Field::required("subnet-0123456789abcdef0"),
        /// The route table that it should use.
        pub route_table_id: RouteTableId = Field::required("rtb-0123456789abcdef0"),
    }
}

impl Workflow for SubnetRoute {
    const NAME: &'static str = "subnet-route";
    const SUMMARY: &'static str = "Puts a subnet on a route table, with no moment on a wrong one.";
    const FAMILY: &'static str = "networks";

    type Service = Ec2;
    type Stages = MoveStages;

    fn stages(machine: &mut Machine) -> MoveStages {
        MoveStages {
            associate: machine.reversible(
                one::<AssociateRouteTable>("AssociateRouteTable"),
                one::<DisassociateRouteTable>("UndoAssociateRouteTable"),
            ),
            replace: machine.reversible(
                one::<ReplaceRouteTableAssociation>("ReplaceRouteTableAssociation"),
                one::<ReplaceRouteTableAssociation>("UndoReplaceRouteTableAssociation"),
            ),
        }
    }

    fn query(&self) -> Query {
        Query {
            subnets: vec![self.subnet_id.clone()],
            new_table: Some(self.route_table_id.clone()),
            replaces_routes: true,
            ..Query::default()
        }
    }

    fn locks(&self, facts: &Facts) -> BTreeSet<LockKey> {
        self.query().locks(facts)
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
