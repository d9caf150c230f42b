//! Moves a subnet between route tables, in one call and so with no moment on a third.

use stepback_action::{Look, Permission, Record, Spec, Turn, Write};
use stepback_aws::Classify;
use stepback_model::effect::{Attribute, Resource, Slot};
use stepback_model::error::Result;
use stepback_model::ids::RouteTableId;
use stepback_model::op::{MoveSubnet, Ref};

use crate::read::routing;
use crate::{ec2, iam, not_ready_on};

pub struct AssociateRouteTable;
pub struct ReplaceRouteTableAssociation;
pub struct DisassociateRouteTable;

pub struct Call {
    /// The one that is live now: replacing an association gives it a new id.
    association: Option<String>,
    table: Option<String>,
}

const READS: &[Permission] = &[routing::TABLE_PERMISSIONS];

impl Write for AssociateRouteTable {
    const SPEC: Spec = Spec::new("AssociateRouteTable", "Moves a subnet from the main route table to another")
        .writes("ec2:AssociateRouteTable", &[iam::any(&["route-table/*", "subnet/*"])])
        .needs(READS);
    type Op = MoveSubnet;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &MoveSubnet) -> Result<Look<Call>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, op: &MoveSubnet, call: Call, _: &mut Record) -> Result<()> {
        let request =
            ec2(turn.cx).associate_route_table().subnet_id(&turn.resolve(&op.subnet)?).set_route_table_id(call.table);
        request.send().await.classify().map(drop).map_err(not_ready_on(&["Resource.AlreadyAssociated"]))
    }
}

impl Write for ReplaceRouteTableAssociation {
    const SPEC: Spec = Spec::new("ReplaceRouteTableAssociation", "Moves a subnet from one route table to another")
        .writes("ec2:ReplaceRouteTableAssociation", &[iam::ASSOCIATIONS])
        .needs(READS);
    type Op = MoveSubnet;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &MoveSubnet) -> Result<Look<Call>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, _: &MoveSubnet, call: Call, _: &mut Record) -> Result<()> {
        let request = ec2(turn.cx)
            .replace_route_table_association()
            .set_association_id(call.association)
            .set_route_table_id(call.table);
        request.send().await.classify().map(drop)
    }
}

impl Write for DisassociateRouteTable {
    const SPEC: Spec = Spec::new("DisassociateRouteTable", "Moves a subnet back to the main route table")
        .writes("ec2:DisassociateRouteTable", &[iam::ASSOCIATIONS])
        .needs(READS);
    type Op = MoveSubnet;
    type Call = Call;

    async fn look(turn: &Turn<'_>, op: &MoveSubnet) -> Result<Look<Call>> {
        look(turn, op).await
    }

    async fn send(turn: &Turn<'_>, _: &MoveSubnet, call: Call, _: &mut Record) -> Result<()> {
        ec2(turn.cx).disassociate_route_table().set_association_id(call.association).send().await.classify().map(drop)
    }
}

async fn look(turn: &Turn<'_>, op: &MoveSubnet) -> Result<Look<Call>> {
    let resolve = |table: &Option<Ref<RouteTableId>>| {
        table.as_ref().map(|table| turn.resolve(table).map(|id| id.to_string())).transpose()
    };
    let subnet = turn.resolve(&op.subnet)?;
    let (from, to) = (resolve(&op.from)?, resolve(&op.to)?);
    let effect = Slot::new(Resource::Subnet, &subnet, Attribute::RouteTable).set(from.clone(), to.clone());
    let tables = routing::tables(turn.cx, "association.subnet-id", &[&subnet]).await?;
    let found: Vec<_> = tables
        .iter()
        .filter_map(|table| Some((table.id.to_string(), table.association(&subnet)?.to_owned())))
        .collect();
    let (current, association) = found.first().cloned().unzip();
    Ok(if found.len() > 1 {
        Look::Drifted(format!("`{}` reads as being on two route tables", subnet))
    } else if current == to {
        Look::Holds(vec![effect])
    } else if current == from {
        Look::Due(Call { association, table: to }, Record::of([effect]))
    } else {
        Look::Drifted(format!(
            "`{}` is now on {}",
            subnet,
            current.map_or("the main route table".to_owned(), |id| format!("`{id}`"))
        ))
    })
}
