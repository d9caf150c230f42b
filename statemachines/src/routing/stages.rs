//! The routing stages that several workflows have. Each function adds one to a machine.

use stepback_core::{Machine, Stage, each};
use stepback_ec2::actions::{
    AssociateRouteTable, CreateRoute, CreateRouteTable, CreateRouteTableOp, DeleteRoute, DeleteRouteTable,
    DeleteRouteTableOp, DisassociateRouteTable, ExplainQuota, MoveSubnet, SetRoute,
};

pub type TableStage = Stage<CreateRouteTableOp, Stage<DeleteRouteTableOp>>;
pub type RouteStage = Stage<SetRoute, Stage<SetRoute>>;
pub type MoveStage = Stage<MoveSubnet, Stage<MoveSubnet>>;

pub fn create_tables(machine: &mut Machine) -> TableStage {
    machine.reversible(
        each::<CreateRouteTable>("CreateRouteTable").using_quota::<ExplainQuota>(),
        each::<DeleteRouteTable>("UndoCreateRouteTable"),
    )
}

pub fn create_routes(machine: &mut Machine) -> RouteStage {
    machine.reversible(each::<CreateRoute>("CreateRoute"), each::<DeleteRoute>("UndoCreateRoute"))
}

pub fn delete_routes(machine: &mut Machine) -> RouteStage {
    machine.reversible(each::<DeleteRoute>("DeleteRoute"), each::<CreateRoute>("UndoDeleteRoute"))
}

pub fn associate_tables(machine: &mut Machine) -> MoveStage {
    machine.reversible(
        each::<AssociateRouteTable>("AssociateRouteTable"),
        each::<DisassociateRouteTable>("UndoAssociateRouteTable"),
    )
}
