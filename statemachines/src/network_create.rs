//! `network-create`.

use stepback_ec2::{
    AttachInternetGateway, AwaitEffects, CreateInternetGateway, CreateSubnet, CreateVpc, DeleteInternetGateway,
    DeleteSubnet, DeleteVpc, DetachInternetGateway, EnableDns, RemoveExpiry, SetExpiry,
};
use stepback_model::plan::State;

use crate::machine::{Machine, Reads, Stage, each, one};
use crate::retry::Pace;
use crate::routing;

pub fn machine() -> Machine {
    // What needs no wait of its own comes before a step that does, so that EC2 learns of both in one wait.
    let stages = vec![
        one::<CreateInternetGateway>(State::CreateInternetGateway).using_quota().undone_by([one::<
            DeleteInternetGateway,
        >(
            State::UndoCreateInternetGateway,
        )]),
        one::<CreateVpc>(State::CreateVpc)
            .using_quota()
            .then::<AwaitEffects>("AwaitVpc", Pace::Read)
            .undone_by([one::<DeleteVpc>(State::UndoCreateVpc)]),
        Stage::CoveredBy(one::<EnableDns>(State::EnableDns), State::UndoCreateVpc),
        one::<AttachInternetGateway>(State::AttachInternetGateway)
            .then::<AwaitEffects>("AwaitAttachment", Pace::Read)
            .undone_by([one::<DetachInternetGateway>(State::UndoAttachInternetGateway)]),
        routing::create_tables(),
        each::<CreateSubnet>(State::CreateSubnet)
            .using_quota()
            .then::<AwaitEffects>("AwaitSubnet", Pace::Read)
            .undone_by([each::<DeleteSubnet>(State::UndoCreateSubnet)]),
        routing::create_routes(),
        routing::associate_tables(),
        each::<SetExpiry>(State::SetExpiry)
            .undone_by([each::<SetExpiry>(State::UndoSetExpiry), each::<RemoveExpiry>(State::RemoveExpiry)]),
        Stage::CoveredBy(one::<DeleteVpc>(State::DeleteVpcTwins), State::UndoCreateVpc),
        Stage::CoveredBy(one::<DeleteInternetGateway>(State::DeleteGatewayTwins), State::UndoCreateInternetGateway),
        Stage::Verify,
    ];
    Machine {
        comment: "Builds a VPC with its subnets and their routing, and is done only when all of it reads back.",
        reads: Reads::Ec2AndBatch,
        stages,
    }
}
