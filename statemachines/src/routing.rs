//! The stages that give subnets route tables of their own.

use stepback_ec2::{
    AssociateRouteTable, AwaitEffects, CreateRoute, CreateRouteTable, DeleteRoute, DeleteRouteTable,
    DisablePropagation, DisassociateRouteTable, EnablePropagation, ReplaceRouteTableAssociation, SetEndpointTable,
};
use stepback_model::plan::State;

use crate::machine::{Stage, each};
use crate::retry::Pace;

pub fn create_tables() -> Stage {
    each::<CreateRouteTable>(State::CreateRouteTable)
        .using_quota()
        .undone_by([each::<DeleteRouteTable>(State::UndoCreateRouteTable)])
}

pub fn create_routes() -> Stage {
    each::<CreateRoute>(State::CreateRoute).undone_by([each::<DeleteRoute>(State::UndoCreateRoute)])
}

/// A subnet moves only once the endpoint lists its new table.
pub fn join_endpoints() -> Stage {
    each::<SetEndpointTable>(State::JoinEndpoint).then::<AwaitEffects>("AwaitEndpoint", Pace::Read).undone_by([each::<
        SetEndpointTable,
    >(
        State::UndoJoinEndpoint,
    )])
}

pub fn enable_propagation() -> Stage {
    each::<EnablePropagation>(State::EnablePropagation)
        .then::<AwaitEffects>("AwaitPropagation", Pace::Read)
        .undone_by([each::<DisablePropagation>(State::UndoEnablePropagation)])
}

pub fn associate_tables() -> Stage {
    each::<AssociateRouteTable>(State::AssociateRouteTable)
        .undone_by([each::<DisassociateRouteTable>(State::UndoAssociateRouteTable)])
}

pub fn replace_associations() -> Stage {
    let undo = each::<ReplaceRouteTableAssociation>(State::UndoReplaceRouteTableAssociation);
    each::<ReplaceRouteTableAssociation>(State::ReplaceRouteTableAssociation).undone_by([undo])
}
