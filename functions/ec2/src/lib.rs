//! The EC2 functions: addresses, NAT gateways, routes and whole networks.

mod allocate_address;
mod associate_address;
mod attachment;
mod await_effects;
mod await_vacancy;
mod create_nat_gateway;
mod create_part;
mod create_route_table;
mod delete_nat_gateway;
mod delete_part;
mod delete_route_table;
mod disassociate_address;
mod enable_dns;
mod expiry;
mod explain_quota;
mod headroom;
mod iam;
mod inspect;
mod inspect_losses;
mod inspect_network;
mod inspect_owners;
mod inspect_quotas;
mod link_table;
mod move_subnet;
pub mod read;
mod release_address;
mod resolve;
mod revoke_rules;
mod route;
mod stack_parts;
mod surroundings;
mod tagging;
mod verify;

pub use allocate_address::AllocateAddress;
pub use associate_address::AssociateAddress;
pub use attachment::{AttachInternetGateway, DetachInternetGateway};
pub use await_effects::AwaitEffects;
pub use await_vacancy::AwaitVacancy;
pub use create_nat_gateway::CreateNatGateway;
pub use create_part::{CreateInternetGateway, CreateSubnet, CreateVpc};
pub use create_route_table::CreateRouteTable;
pub use delete_nat_gateway::{DeleteNatGateway, TearDownNatGateway};
pub use delete_part::{
    DeleteInternetGateway, DeleteSubnet, DeleteVpc, TearDownEgressOnlyGateway, TearDownEndpoint,
    TearDownInternetGateway, TearDownNetworkAcl, TearDownRouteTable, TearDownSecurityGroup, TearDownSubnet,
    TearDownVpc,
};
pub use delete_route_table::DeleteRouteTable;
pub use disassociate_address::DisassociateAddress;
pub use enable_dns::EnableDns;
pub use expiry::{RemoveExpiry, SetExpiry};
pub use explain_quota::ExplainQuota;
pub use headroom::headroom;
pub use inspect::Inspect;
pub use inspect_quotas::InspectQuotas;
pub use link_table::{DisablePropagation, EnablePropagation, SetEndpointTable};
pub use move_subnet::{AssociateRouteTable, DisassociateRouteTable, ReplaceRouteTableAssociation};
pub use read::addresses::{REVERSE_DNS_PERMISSIONS, reverse_dns};
pub use read::listing::{CONTENT_PERMISSIONS, SURVEY_PERMISSIONS, by_id, page};
pub use release_address::ReleaseAddress;
pub use resolve::Resolve;
pub use revoke_rules::{RevokeEgress, RevokeIngress};
pub use route::{CreateRoute, DeleteRoute, ReplaceRoute};
use stepback_action::{Context, Function};
use stepback_model::error::{Error, Kind};
pub use surroundings::{SURROUNDINGS_PERMISSIONS, all_addresses, all_networks};
pub use verify::Verify;

pub const FUNCTIONS: &[Function] = &[
    Function::of::<Resolve>(),
    Function::of::<Inspect>(),
    Function::of::<InspectQuotas>(),
    Function::of::<AllocateAddress>(),
    Function::of::<AssociateAddress>(),
    Function::of::<DisassociateAddress>(),
    Function::of::<ReleaseAddress>(),
    Function::of::<CreateNatGateway>(),
    Function::of::<DeleteNatGateway>(),
    Function::of::<CreateRouteTable>(),
    Function::of::<DeleteRouteTable>(),
    Function::of::<CreateRoute>(),
    Function::of::<ReplaceRoute>(),
    Function::of::<DeleteRoute>(),
    Function::of::<SetEndpointTable>(),
    Function::of::<EnablePropagation>(),
    Function::of::<DisablePropagation>(),
    Function::of::<AssociateRouteTable>(),
    Function::of::<ReplaceRouteTableAssociation>(),
    Function::of::<DisassociateRouteTable>(),
    Function::of::<SetExpiry>(),
    Function::of::<RemoveExpiry>(),
    Function::of::<CreateVpc>(),
    Function::of::<EnableDns>(),
    Function::of::<CreateSubnet>(),
    Function::of::<CreateInternetGateway>(),
    Function::of::<AttachInternetGateway>(),
    Function::of::<DetachInternetGateway>(),
    Function::of::<DeleteVpc>(),
    Function::of::<DeleteSubnet>(),
    Function::of::<DeleteInternetGateway>(),
    Function::of::<AwaitVacancy>(),
    Function::of::<RevokeIngress>(),
    Function::of::<RevokeEgress>(),
    Function::of::<TearDownNatGateway>(),
    Function::of::<TearDownEndpoint>(),
    Function::of::<TearDownEgressOnlyGateway>(),
    Function::of::<TearDownSubnet>(),
    Function::of::<TearDownSecurityGroup>(),
    Function::of::<TearDownNetworkAcl>(),
    Function::of::<TearDownRouteTable>(),
    Function::of::<TearDownInternetGateway>(),
    Function::of::<TearDownVpc>(),
    Function::of::<AwaitEffects>(),
    Function::of::<Verify>(),
    Function::of::<ExplainQuota>(),
];

fn ec2(cx: &Context) -> aws_sdk_ec2::Client {
    cx.client(aws_sdk_ec2::Client::new)
}

/// For codes which, from this call, mean that it should look again later.
fn not_ready_on(codes: &'static [&'static str]) -> impl Fn(Error) -> Error {
    move |error| if codes.contains(&error.code.as_str()) { error.into_kind(Kind::NotReady) } else { error }
}

/// A create whose reply has no id may still have created something.
fn required_id(id: Option<&str>) -> Result<&str, Error> {
    stepback_aws::present(id).ok_or_else(|| {
        Error::new(Kind::OutcomeUnknown, "IncompleteReply", "AWS answered without the new resource's id")
    })
}

/// Something that this change has created, and that EC2 may not know yet.
fn unreadable(code: &str, what: &str, id: impl std::fmt::Display) -> Error {
    Error::new(Kind::NotFound, code, format!("The new {what} `{id}` cannot be read"))
}

/// For the call at `index` among those of one write. After the first, the write as a whole has had an effect.
fn partly_done(index: usize) -> impl Fn(Error) -> Error {
    move |error| if index > 0 { error.into_kind(Kind::OutcomeUnknown) } else { error }
}
