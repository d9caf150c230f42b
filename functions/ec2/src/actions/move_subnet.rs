//! Moves a subnet between route tables, in one call, so that it is never on a third table in between.

use serde::{Deserialize, Serialize};
use stepback_aws::Classify;
use stepback_core::{Attempt, Look, Spec, Written};
use stepback_model::error::Result;
use stepback_model::op::{Operation, Ref};

use crate::calls::{action_per_call, ec2, not_ready_on};
use crate::iam;
use crate::ids::{RouteTableId, SubnetId, VpcId};
use crate::property;
use crate::read::routing;

/// Moves a subnet between route tables, provided that it is still on `from`. An absent table is the main one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MoveSubnet {
    pub vpc: Ref<VpcId>,
    pub subnet: Ref<SubnetId>,
    pub from: Option<Ref<RouteTableId>>,
    pub to: Option<Ref<RouteTableId>>,
    /// In an undo, the destinations that the move gave the subnet, and that it may lose again.
    /// Absent if they are not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gains: Option<Vec<String>>,
}

impl Operation for MoveSubnet {
    const NAME: &str = "MoveSubnet";

    fn forget_notes(&mut self) {
        self.gains = None;
    }
}

action_per_call!(MoveSubnet => MoveCall {
    /// Makes a move that has no `from`.
    AssociateRouteTable = Spec::new("AssociateRouteTable", "Moves a subnet from the main route table to another")
        .writes("ec2:AssociateRouteTable", &[iam::any(&["route-table/*", "subnet/*"])])
        .needs(&[routing::TABLE_PERMISSIONS]);
    /// Makes a move that has both `from` and `to`.
    ReplaceRouteTableAssociation =
        Spec::new("ReplaceRouteTableAssociation", "Moves a subnet from one route table to another")
            .writes("ec2:ReplaceRouteTableAssociation", &[iam::ASSOCIATIONS])
            .needs(&[routing::TABLE_PERMISSIONS]);
    /// Makes a move that has no `to`.
    DisassociateRouteTable = Spec::new("DisassociateRouteTable", "Moves a subnet back to the main route table")
        .writes("ec2:DisassociateRouteTable", &[iam::ASSOCIATIONS])
        .needs(&[routing::TABLE_PERMISSIONS]);
});

/// The association that a subnet has, and the table that it is to get.
pub struct MoveCall {
    /// It is read just before the call, because an association gets a new id whenever it is replaced.
    association: Option<String>,
    table: Option<String>,
}

async fn look(attempt: &Attempt<'_>, op: &MoveSubnet) -> Result<Look<MoveCall>> {
    let resolve = |table: &Option<Ref<RouteTableId>>| {
        table.as_ref().map(|table| attempt.resolve(table).map(|id| id.to_string())).transpose()
    };
    let (subnet, from, to) = (attempt.resolve(&op.subnet)?, resolve(&op.from)?, resolve(&op.to)?);
    let effect = property::table_of(&subnet).set(from.clone(), to.clone());
    let tables = routing::tables(attempt.cx, "association.subnet-id", &[&subnet]).await?;
    let mut found = tables.iter().filter_map(|table| Some((table.id.to_string(), table.association(&subnet)?.into())));
    let (current, association) = found.next().unzip();
    Ok(if found.next().is_some() {
        Look::Drifted(format!("EC2 shows `{subnet}` on two route tables"))
    } else if current == to {
        Look::AlreadyApplied(vec![effect])
    } else if current == from {
        Look::Due(MoveCall { association, table: to }, Written::of([effect]))
    } else {
        let table = current.map_or("the main route table".to_owned(), |id| format!("`{id}`"));
        Look::Drifted(format!("`{subnet}` is now on {table}"))
    })
}

async fn send(attempt: &Attempt<'_>, op: &MoveSubnet, call: MoveCall) -> Result<()> {
    let client = ec2(attempt.cx);
    match (call.association, call.table) {
        (None, table) => {
            let call =
                client.associate_route_table().subnet_id(&attempt.resolve(&op.subnet)?).set_route_table_id(table);
            call.send().await.classify().map(drop).map_err(not_ready_on(&["Resource.AlreadyAssociated"]))
        }
        (Some(association), Some(table)) => {
            let call = client.replace_route_table_association().association_id(association).route_table_id(table);
            call.send().await.classify().map(drop)
        }
        (Some(association), None) => {
            client.disassociate_route_table().association_id(association).send().await.classify().map(drop)
        }
    }
}
