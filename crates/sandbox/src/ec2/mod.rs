//! EC2: addresses, NAT gateways and routing, with the codes that AWS gives.

mod access;
mod addresses;
mod describe;
mod gateways;
mod params;
mod routes;
mod shapes;
mod tags;

pub use access::accesses;
use jiff::Timestamp;
pub use params::Params;
use serde_json::{Value, json};

use crate::Trouble;
use crate::http::{Answer, Rejection};
use crate::json_services::default_quota;
use crate::resources::Resources;
use crate::world::World;

/// One call in progress.
pub struct Ec2<'a> {
    world: &'a mut World,
    params: &'a Params,
    trouble: Option<Trouble>,
}

type Handler = fn(&mut Ec2<'_>) -> Answer;

pub const CALLS: &[(&str, Handler)] = &[
    ("AllocateAddress", addresses::allocate),
    ("AssociateAddress", addresses::associate),
    ("DisassociateAddress", addresses::disassociate),
    ("ReleaseAddress", addresses::release),
    ("CreateNatGateway", gateways::create),
    ("DeleteNatGateway", gateways::delete),
    ("CreateRouteTable", routes::create_table),
    ("DeleteRouteTable", routes::delete_table),
    ("CreateRoute", routes::create),
    ("ReplaceRoute", routes::replace),
    ("DeleteRoute", routes::delete),
    ("AssociateRouteTable", routes::associate),
    ("ReplaceRouteTableAssociation", routes::reassociate),
    ("DisassociateRouteTable", routes::disassociate),
    ("CreateTags", tags::create),
    ("DeleteTags", tags::delete),
    ("DescribeAccountAttributes", describe::account_attributes),
    ("DescribeAddresses", describe::addresses),
    ("DescribeInstances", describe::instances),
    ("DescribeInternetGateways", describe::internet_gateways),
    ("DescribeNatGateways", describe::nat_gateways),
    ("DescribeNetworkInterfaces", describe::interfaces),
    ("DescribeRouteTables", describe::route_tables),
    ("DescribeSubnets", describe::subnets),
    ("DescribeVpcs", describe::vpcs),
];

pub fn perform(world: &mut World, name: &str, params: &Params, trouble: Option<Trouble>) -> Answer {
    let (_, handler) =
        CALLS.iter().find(|(known, _)| *known == name).ok_or_else(|| Rejection::unsupported(format!("ec2:{name}")))?;
    if params.get("DryRun") == Some("true") {
        return Err(Rejection::with_status(
            412,
            "DryRunOperation",
            "Request would have succeeded, but DryRun flag is set.",
        ));
    }
    let Some(token) = params.get("ClientToken") else { return handler(&mut Ec2 { world, params, trouble }) };
    let arguments = json!(params.0).to_string();
    match world.account.tokens.get(token) {
        _ if token.len() > 64 => {
            Err(Rejection::new("InvalidParameterValue", "A client token has at most 64 characters."))
        }
        Some((first, answer)) if *first == arguments => Ok(answer.clone()),
        Some(_) => {
            Err(Rejection::new("IdempotentParameterMismatch", "The client token was used with other arguments."))
        }
        None => {
            let answer = handler(&mut Ec2 { world, params, trouble })?;
            world.account.tokens.insert(token.to_owned(), (arguments, answer.clone()));
            Ok(answer)
        }
    }
}

/// When something next changes state by itself.
pub fn next_due(resources: &Resources) -> Option<Timestamp> {
    let instances = resources.instances.values().filter_map(|instance| instance.pending_until);
    resources.nat_gateways.values().filter_map(|gateway| gateway.until).chain(instances).min()
}

/// Makes the state changes that are due.
pub fn mature(world: &mut World) {
    let now = world.now();
    for instance in world.resources_mut().instances.values_mut() {
        instance.pending_until = instance.pending_until.filter(|until| *until > now);
    }
    gateways::mature(world);
}

fn not_found(id: &str) -> Rejection {
    let code = match id.split('-').next() {
        Some("eipalloc") => "InvalidAllocationID.NotFound",
        Some("eipassoc" | "rtbassoc") => "InvalidAssociationID.NotFound",
        Some("eni") => "InvalidNetworkInterfaceID.NotFound",
        Some("i") => "InvalidInstanceID.NotFound",
        Some("igw") => "InvalidGatewayID.NotFound",
        Some("nat") => "NatGatewayNotFound",
        Some("rtb") => "InvalidRouteTableID.NotFound",
        Some("subnet") => "InvalidSubnetID.NotFound",
        Some("vpc") => "InvalidVpcID.NotFound",
        _ => "InvalidID",
    };
    Rejection::new(code, format!("The ID '{id}' does not exist"))
}

fn done() -> Value {
    json!({ "return": true })
}

impl<'a> Ec2<'a> {
    /// The resource that a parameter names, with its id, provided that EC2 knows of it yet.
    fn find<T: Clone>(
        &mut self,
        parameter: &str,
        kind: fn(&Resources) -> &std::collections::BTreeMap<String, T>,
    ) -> Answer<(&'a str, T)> {
        let id = self.params.required(parameter)?;
        let found = kind(self.world.resources()).get(id).cloned();
        Ok((id, found.filter(|_| self.world.knows(id)).ok_or_else(|| not_found(id))?))
    }

    fn limit(&self, code: &str) -> u32 {
        self.world.account.quotas.get(code).copied().or(default_quota(code)).unwrap_or(u32::MAX)
    }

    fn check_quota(&self, code: &str, used: usize, error: &str, what: &str) -> Answer<()> {
        if used >= self.limit(code) as usize || self.trouble == Some(Trouble::Quota) {
            return Err(Rejection::new(error, format!("The maximum number of {what} has been reached.")));
        }
        Ok(())
    }
}
