//! `egress-disable`.

use stepback_ec2::{AwaitEffects, CreateRoute, DeleteNatGateway, DeleteRoute, ReleaseAddress, ReplaceRoute};
use stepback_model::plan::State;

use crate::machine::{Machine, Reads, Stage, each};
use crate::retry::Pace;
use crate::routing;

pub fn machine() -> Machine {
    let stages = vec![
        routing::create_tables(),
        routing::create_routes(),
        each::<ReplaceRoute>(State::ReplaceRoute).undone_by([each::<ReplaceRoute>(State::UndoReplaceRoute)]),
        each::<DeleteRoute>(State::DeleteRoute).undone_by([each::<CreateRoute>(State::UndoDeleteRoute)]),
        routing::join_endpoints(),
        routing::enable_propagation(),
        routing::associate_tables(),
        routing::replace_associations(),
        Stage::Verify,
        each::<DeleteNatGateway>(State::DeleteNatGateway)
            .then::<AwaitEffects>("AwaitGatewayGone", Pace::Gateway)
            .irreversible(),
        each::<ReleaseAddress>(State::ReleaseAddress).then::<AwaitEffects>("AwaitRelease", Pace::Read).irreversible(),
    ];
    Machine {
        comment: "Takes NAT egress away from private subnets: routes first, then the gateways that nothing uses any more.",
        reads: Reads::Ec2AndDns,
        stages,
    }
}
