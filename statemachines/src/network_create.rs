//! `network-create`.

use stepback_ec2::{
    AssociateRouteTable, AttachInternetGateway, AwaitEffects, CreateInternetGateway, CreateRoute, CreateRouteTable,
    CreateSubnet, CreateVpc, DeleteInternetGateway, DeleteRoute, DeleteRouteTable, DeleteSubnet, DeleteVpc,
    DetachInternetGateway, DisassociateRouteTable, EnableDns, RemoveExpiry, SetExpiry,
};
use stepback_model::plan::State;

use crate::machine::{Machine, Reads, Stage, each, one};
use crate::retry::Pace;

pub fn machine() -> Machine {
    let stages = vec![
        one::<CreateVpc>(State::CreateVpc)
            .using_quota()
            .then::<AwaitEffects>("AwaitVpc", Pace::Read)
            .undone_by([one::<DeleteVpc>(State::UndoCreateVpc)]),
        Stage::CoveredBy(one::<EnableDns>(State::EnableDns), State::UndoCreateVpc),
        each::<CreateSubnet>(State::CreateSubnet)
            .using_quota()
            .then::<AwaitEffects>("AwaitSubnet", Pace::Read)
            .undone_by([each::<DeleteSubnet>(State::UndoCreateSubnet)]),
        one::<CreateInternetGateway>(State::CreateInternetGateway).using_quota().undone_by([one::<
            DeleteInternetGateway,
        >(
            State::UndoCreateInternetGateway,
        )]),
        one::<AttachInternetGateway>(State::AttachInternetGateway)
            .then::<AwaitEffects>("AwaitAttachment", Pace::Read)
            .undone_by([one::<DetachInternetGateway>(State::UndoAttachInternetGateway)]),
        each::<CreateRouteTable>(State::CreateRouteTable)
            .using_quota()
            .undone_by([each::<DeleteRouteTable>(State::UndoCreateRouteTable)]),
        each::<CreateRoute>(State::CreateRoute).undone_by([each::<DeleteRoute>(State::UndoCreateRoute)]),
        each::<AssociateRouteTable>(State::AssociateRouteTable)
            .undone_by([each::<DisassociateRouteTable>(State::UndoAssociateRouteTable)]),
        each::<SetExpiry>(State::SetExpiry)
            .undone_by([each::<SetExpiry>(State::UndoSetExpiry), each::<RemoveExpiry>(State::RemoveExpiry)]),
        Stage::CoveredBy(one::<DeleteVpc>(State::DeleteVpcTwins), State::UndoCreateVpc),
        Stage::CoveredBy(one::<DeleteInternetGateway>(State::DeleteGatewayTwins), State::UndoCreateInternetGateway),
        Stage::Verify,
    ];
    Machine {
        comment: "Builds a VPC with its subnets and their routing, and is done only when all of it reads back.",
        reads: Reads::Ec2,
        stages,
    }
}
