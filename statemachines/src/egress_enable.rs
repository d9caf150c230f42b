//! `egress-enable`.

use stepback_ec2::{
    AllocateAddress, AssociateRouteTable, AwaitEffects, CreateNatGateway, CreateRoute, CreateRouteTable,
    DeleteNatGateway, DeleteRoute, DeleteRouteTable, DisassociateRouteTable, ReleaseAddress, RemoveExpiry,
    ReplaceRoute, ReplaceRouteTableAssociation, SetExpiry,
};
use stepback_model::plan::State;

use crate::machine::{Machine, Reads, Stage, each, one};
use crate::retry::Pace;

pub fn machine() -> Machine {
    let mut stages = vec![
        each::<AllocateAddress>(State::AllocateAddress)
            .using_quota()
            .then::<AwaitEffects>("AwaitAddress", Pace::Read)
            .undone_by([each::<ReleaseAddress>(State::UndoAllocateAddress)]),
        each::<CreateNatGateway>(State::CreateNatGateway)
            .using_quota()
            .then::<AwaitEffects>("AwaitGateway", Pace::Gateway)
            .again_if_it_fails()
            .undone_by([each::<DeleteNatGateway>(State::UndoCreateNatGateway)
                .then::<AwaitEffects>("AwaitGatewayGone", Pace::Gateway)]),
    ];
    stages.extend(routing(
        each::<ReplaceRoute>(State::ReplaceRoute)
            .undone_by([each::<ReplaceRoute>(State::UndoReplaceRoute), each::<DeleteRoute>(State::DropReplacedRoute)]),
    ));
    stages.extend([
        each::<SetExpiry>(State::SetExpiry)
            .undone_by([each::<SetExpiry>(State::UndoSetExpiry), each::<RemoveExpiry>(State::RemoveExpiry)]),
        Stage::CoveredBy(one::<ReleaseAddress>(State::ReleaseTwins), State::UndoAllocateAddress),
        Stage::Verify,
    ]);
    Machine {
        comment: "Gives private subnets a way out through NAT gateways. Routes switch only when every gateway is available.",
        reads: Reads::Ec2,
        stages,
    }
}

/// The stages that reroute subnets. `edit` alters the default route of a table that stays in use.
pub fn routing(edit: Stage) -> [Stage; 5] {
    [
        each::<CreateRouteTable>(State::CreateRouteTable)
            .using_quota()
            .undone_by([each::<DeleteRouteTable>(State::UndoCreateRouteTable)]),
        each::<CreateRoute>(State::CreateRoute).undone_by([each::<DeleteRoute>(State::UndoCreateRoute)]),
        edit,
        each::<AssociateRouteTable>(State::AssociateRouteTable)
            .undone_by([each::<DisassociateRouteTable>(State::UndoAssociateRouteTable)]),
        each::<ReplaceRouteTableAssociation>(State::ReplaceRouteTableAssociation).undone_by([each::<
            ReplaceRouteTableAssociation,
        >(
            State::UndoReplaceRouteTableAssociation,
        )]),
    ]
}
