//! `egress-disable`.

use stepback_ec2::{AwaitEffects, CreateRoute, DeleteNatGateway, DeleteRoute, ReleaseAddress};
use stepback_model::plan::State;

use crate::egress_enable::routing;
use crate::machine::{Machine, Reads, Stage, each};
use crate::retry::Pace;

pub fn machine() -> Machine {
    let mut stages = Vec::from(routing(
        each::<DeleteRoute>(State::DeleteRoute).undone_by([each::<CreateRoute>(State::UndoDeleteRoute)]),
    ));
    stages.extend([
        Stage::Verify,
        each::<DeleteNatGateway>(State::DeleteNatGateway)
            .then::<AwaitEffects>("AwaitGatewayGone", Pace::Gateway)
            .irreversible(),
        each::<ReleaseAddress>(State::ReleaseAddress).then::<AwaitEffects>("AwaitRelease", Pace::Read).irreversible(),
    ]);
    Machine {
        comment: "Takes NAT egress away from private subnets: routes first, then the gateways that nothing uses any more.",
        reads: Reads::Ec2,
        stages,
    }
}
