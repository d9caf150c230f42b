//! The stages of `network-create`, in the order in which they run, each with its undo.

use stepback_core::{Machine, Polling, Stage, each, one};
use stepback_ec2::actions::{
    AttachInternetGateway, Attachment, AwaitEffects, CreateInternetGateway, CreateInternetGatewayOp, CreateSubnet,
    CreateSubnetOp, CreateVpc, CreateVpcOp, DeleteInternetGateway, DeletePart, DeleteSubnet, DeleteVpc,
    DetachInternetGateway, EnableDns, EnableDnsOp, ExplainQuota,
};

use crate::expiry::ExpiryStage;
use crate::routing::stages::{self, MoveStage, RouteStage, TableStage};

pub struct Stages {
    pub create_gateway: Stage<CreateInternetGatewayOp, Stage<DeletePart>>,
    pub create_vpc: Stage<CreateVpcOp, Stage<DeletePart>>,
    pub enable_dns: Stage<EnableDnsOp>,
    pub attach_gateway: Stage<Attachment, Stage<Attachment>>,
    pub create_table: TableStage,
    pub create_subnet: Stage<CreateSubnetOp, Stage<DeletePart>>,
    pub create_route: RouteStage,
    pub associate_table: MoveStage,
    pub expiry: ExpiryStage,
    /// `CreateVpc` takes no client token. If it is repeated after a lost reply, there is a second VPC: a twin.
    pub delete_vpc_twins: Stage<DeletePart>,
    /// The same can happen with `CreateInternetGateway`.
    pub delete_gateway_twins: Stage<DeletePart>,
}

impl stepback_core::Stages for Stages {
    fn add(machine: &mut Machine) -> Self {
        // EC2 takes a moment to show a new resource. The gateway is created before the VPC, and the tables before the
        // subnets, so that the wait for the second of each pair serves the first too.
        let create_gateway = machine.reversible(
            one::<CreateInternetGateway>("CreateInternetGateway").using_quota::<ExplainQuota>(),
            one::<DeleteInternetGateway>("UndoCreateInternetGateway"),
        );
        let create_vpc = machine.reversible(
            one::<CreateVpc>("CreateVpc").using_quota::<ExplainQuota>().then::<AwaitEffects>("AwaitVpc", Polling::READ),
            one::<DeleteVpc>("UndoCreateVpc"),
        );
        Self {
            create_gateway,
            create_vpc,
            enable_dns: machine.covered_by(one::<EnableDns>("EnableDns"), create_vpc.undo),
            attach_gateway: machine.reversible(
                one::<AttachInternetGateway>("AttachInternetGateway")
                    .then::<AwaitEffects>("AwaitAttachment", Polling::READ),
                one::<DetachInternetGateway>("UndoAttachInternetGateway"),
            ),
            create_table: stages::create_tables(machine),
            create_subnet: machine.reversible(
                each::<CreateSubnet>("CreateSubnet")
                    .using_quota::<ExplainQuota>()
                    .then::<AwaitEffects>("AwaitSubnet", Polling::READ),
                each::<DeleteSubnet>("UndoCreateSubnet"),
            ),
            create_route: stages::create_routes(machine),
            associate_table: stages::associate_tables(machine),
            expiry: ExpiryStage::for_each(machine),
            delete_vpc_twins: machine.covered_by(one::<DeleteVpc>("DeleteVpcTwins").tidying(), create_vpc.undo),
            delete_gateway_twins: machine
                .covered_by(one::<DeleteInternetGateway>("DeleteGatewayTwins").tidying(), create_gateway.undo),
        }
    }
}
