//! The stages of `network-delete`, in the order in which they run. Only the deletion of routes can be undone.

use stepback_core::{Machine, Polling, Stage, each, one, timer};
use stepback_ec2::GATEWAY_POLLING;
use stepback_ec2::actions::{
    Attachment, AwaitEffects, AwaitVacancy, AwaitVacancyOp, DeleteNatGatewayOp, DeletePart, DetachInternetGateway,
    RevokeEgress, RevokeIngress, RevokeRules, TearDownEgressOnlyGateway, TearDownEndpoint, TearDownInternetGateway,
    TearDownNatGateway, TearDownNetworkAcl, TearDownRouteTable, TearDownSecurityGroup, TearDownSubnet, TearDownVpc,
};

use crate::routing::stages::{self, RouteStage};

pub struct Stages {
    pub await_vacancy: Stage<AwaitVacancyOp>,
    pub delete_route: RouteStage,
    pub await_vacancy_again: Stage<AwaitVacancyOp>,
    pub delete_nat_gateway: Stage<DeleteNatGatewayOp>,
    pub delete_subnet: Stage<DeletePart>,
    pub delete_endpoint: Stage<DeletePart>,
    pub delete_egress_only_gateway: Stage<DeletePart>,
    pub revoke_ingress: Stage<RevokeRules>,
    pub revoke_egress: Stage<RevokeRules>,
    pub delete_security_group: Stage<DeletePart>,
    pub delete_network_acl: Stage<DeletePart>,
    pub delete_route_table: Stage<DeletePart>,
    pub detach_internet_gateway: Stage<Attachment>,
    pub delete_internet_gateway: Stage<DeletePart>,
    pub delete_vpc: Stage<DeletePart>,
}

impl stepback_core::Stages for Stages {
    fn add(machine: &mut Machine) -> Self {
        let await_vacancy = machine.waiting(timer::<AwaitVacancy>("AwaitVacancy"));
        let delete_route = stages::delete_routes(machine);
        // Reading back and watching alarms take time, so the last look at the VPC comes after them.
        machine.verify();
        Self {
            await_vacancy,
            delete_route,
            await_vacancy_again: machine.waiting(timer::<AwaitVacancy>("AwaitVacancyAgain").last_look()),
            delete_nat_gateway: machine.irreversible(
                each::<TearDownNatGateway>("DeleteNatGateway")
                    .then::<AwaitEffects>("AwaitGatewayGone", GATEWAY_POLLING),
            ),
            delete_subnet: machine.irreversible(each::<TearDownSubnet>("DeleteSubnet")),
            delete_endpoint: machine.irreversible(each::<TearDownEndpoint>("DeleteEndpoint")),
            delete_egress_only_gateway: machine
                .irreversible(each::<TearDownEgressOnlyGateway>("DeleteEgressOnlyGateway")),
            revoke_ingress: machine.irreversible(each::<RevokeIngress>("RevokeIngress")),
            revoke_egress: machine.irreversible(each::<RevokeEgress>("RevokeEgress")),
            delete_security_group: machine.irreversible(each::<TearDownSecurityGroup>("DeleteSecurityGroup")),
            delete_network_acl: machine.irreversible(each::<TearDownNetworkAcl>("DeleteNetworkAcl")),
            delete_route_table: machine.irreversible(each::<TearDownRouteTable>("DeleteRouteTable")),
            detach_internet_gateway: machine.irreversible(one::<DetachInternetGateway>("DetachInternetGateway")),
            delete_internet_gateway: machine.irreversible(one::<TearDownInternetGateway>("DeleteInternetGateway")),
            delete_vpc: machine
                .irreversible(one::<TearDownVpc>("DeleteVpc").then::<AwaitEffects>("AwaitVpcGone", Polling::READ)),
        }
    }
}
