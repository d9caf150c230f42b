//! The stages of `egress-disable`, in the order in which they run, each with its undo.

use stepback_core::{Machine, Polling, Stage, each};
use stepback_ec2::GATEWAY_POLLING;
use stepback_ec2::actions::{
    AwaitEffects, DeleteNatGateway, DeleteNatGatewayOp, ReleaseAddress, ReleaseAddressOp, ReplaceRoute,
};

use crate::routing::CopyStages;
use crate::routing::stages::{self, RouteStage};

pub struct Stages {
    /// For a subnet that shares its table with others, which keep their way out.
    pub copy: CopyStages,
    pub delete_route: RouteStage,
    pub delete_gateway: Stage<DeleteNatGatewayOp>,
    pub release: Stage<ReleaseAddressOp>,
}

impl stepback_core::Stages for Stages {
    fn add(machine: &mut Machine) -> Self {
        let create_table = stages::create_tables(machine);
        let create_route = stages::create_routes(machine);
        let replace_route =
            machine.reversible(each::<ReplaceRoute>("ReplaceRoute"), each::<ReplaceRoute>("UndoReplaceRoute"));
        let delete_route = stages::delete_routes(machine);
        let copy = CopyStages::add_remaining(machine, create_table, create_route, replace_route);
        let delete_gateway = machine.irreversible(
            each::<DeleteNatGateway>("DeleteNatGateway").then::<AwaitEffects>("AwaitGatewayGone", GATEWAY_POLLING),
        );
        let release = machine
            .irreversible(each::<ReleaseAddress>("ReleaseAddress").then::<AwaitEffects>("AwaitRelease", Polling::READ));
        Self { copy, delete_route, delete_gateway, release }
    }
}
