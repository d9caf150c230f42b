//! `network-delete`.

use stepback_ec2::{
    AwaitEffects, AwaitVacancy, CreateRoute, DeleteRoute, DetachInternetGateway, RevokeEgress, RevokeIngress,
    TearDownEgressOnlyGateway, TearDownEndpoint, TearDownInternetGateway, TearDownNatGateway, TearDownNetworkAcl,
    TearDownRouteTable, TearDownSecurityGroup, TearDownSubnet, TearDownVpc,
};
use stepback_model::plan::State;

use crate::machine::{Machine, Reads, Stage, each, one};
use crate::retry::Pace;

pub fn machine() -> Machine {
    let stages = vec![
        Stage::Waiting(one::<AwaitVacancy>(State::AwaitVacancy).timing()),
        each::<DeleteRoute>(State::DeleteRoute).undone_by([each::<CreateRoute>(State::UndoDeleteRoute)]),
        Stage::Verify,
        Stage::Waiting(one::<AwaitVacancy>(State::AwaitVacancyAgain).timing()),
        each::<TearDownNatGateway>(State::DeleteNatGateway)
            .then::<AwaitEffects>("AwaitGatewayGone", Pace::Gateway)
            .irreversible(),
        each::<TearDownSubnet>(State::DeleteSubnet).irreversible(),
        each::<TearDownEndpoint>(State::DeleteEndpoint).irreversible(),
        each::<TearDownEgressOnlyGateway>(State::DeleteEgressOnlyGateway).irreversible(),
        each::<RevokeIngress>(State::RevokeIngress).irreversible(),
        each::<RevokeEgress>(State::RevokeEgress).irreversible(),
        each::<TearDownSecurityGroup>(State::DeleteSecurityGroup).irreversible(),
        each::<TearDownNetworkAcl>(State::DeleteNetworkAcl).irreversible(),
        each::<TearDownRouteTable>(State::DeleteRouteTable).irreversible(),
        one::<DetachInternetGateway>(State::DetachInternetGateway).irreversible(),
        one::<TearDownInternetGateway>(State::DeleteInternetGateway).irreversible(),
        one::<TearDownVpc>(State::DeleteVpc).then::<AwaitEffects>("AwaitVpcGone", Pace::Read).irreversible(),
    ];
    Machine {
        comment: "Deletes a VPC that nothing uses, each part after those that depend on it.",
        reads: Reads::Ec2AndBatch,
        stages,
    }
}
