//! `egress-enable`.

use stepback_ec2::{
    AllocateAddress, AwaitEffects, CreateNatGateway, DeleteNatGateway, DeleteRoute, ReleaseAddress, RemoveExpiry,
    ReplaceRoute, SetExpiry,
};
use stepback_model::plan::State;

use crate::machine::{Machine, Reads, Stage, each, one};
use crate::retry::Pace;
use crate::routing;

pub fn machine() -> Machine {
    let stages = vec![
        // Nothing uses a new table yet, and EC2 learns of it while the gateways are built.
        routing::create_tables(),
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
        routing::create_routes(),
        each::<ReplaceRoute>(State::ReplaceRoute)
            .undone_by([each::<ReplaceRoute>(State::UndoReplaceRoute), each::<DeleteRoute>(State::DropReplacedRoute)]),
        routing::join_endpoints(),
        routing::enable_propagation(),
        routing::associate_tables(),
        routing::replace_associations(),
        each::<SetExpiry>(State::SetExpiry)
            .undone_by([each::<SetExpiry>(State::UndoSetExpiry), each::<RemoveExpiry>(State::RemoveExpiry)]),
        Stage::CoveredBy(one::<ReleaseAddress>(State::ReleaseTwins), State::UndoAllocateAddress),
        Stage::Verify,
    ];
    Machine {
        comment: "Gives private subnets a way out through NAT gateways. Routes switch only when every gateway is available.",
        reads: Reads::Ec2AndDns,
        stages,
    }
}
