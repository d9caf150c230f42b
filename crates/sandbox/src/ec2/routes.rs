//! Static routes: what they may lead to, and which routes no route call can write.

use ipnet::IpNet;

use super::route_tables::save;
use super::{Ec2, done, invalid, not_found};
use crate::http::{Answer, Rejection};
use crate::quotas::ROUTE_QUOTA;
use crate::resources::{LOCAL, PeeringStatus, Resources, RouteEntry, RouteOrigin, RouteTable};

/// Each parameter that names a target, and the prefixes of the ids that it takes.
const TARGETS: [(&str, &[&str]); 12] = [
    ("NatGatewayId", &["nat-"]),
    ("GatewayId", &["igw-", "vgw-"]),
    ("NetworkInterfaceId", &["eni-"]),
    ("InstanceId", &["i-"]),
    ("TransitGatewayId", &["tgw-"]),
    ("VpcPeeringConnectionId", &["pcx-"]),
    ("EgressOnlyInternetGatewayId", &["eigw-"]),
    ("VpcEndpointId", &["vpce-"]),
    ("CarrierGatewayId", &["cagw-"]),
    ("LocalGatewayId", &["lgw-"]),
    ("CoreNetworkArn", &["arn:"]),
    ("OdbNetworkArn", &["arn:"]),
];
const NAT64: &str = "64:ff9b::/96";

fn destination<'a>(call: &Ec2<'a>) -> Answer<&'a str> {
    let (text, is_ipv6) =
        match ["DestinationPrefixListId", "DestinationIpv6CidrBlock"].map(|name| call.params.get(name)) {
            [Some(list), _] => return Ok(list),
            [_, Some(range)] => (range, true),
            _ => (call.params.required("DestinationCidrBlock")?, false),
        };
    let is_valid = text.parse().is_ok_and(|range: IpNet| range.addr().is_ipv6() == is_ipv6);
    if is_valid { Ok(text) } else { Err(invalid(format!("Value ({text}) is not a valid CIDR block."))) }
}

fn named_target<'a>(call: &Ec2<'a>) -> Answer<&'a str> {
    let named: Vec<_> = TARGETS.iter().filter_map(|(name, kinds)| Some((call.params.get(name)?, kinds))).collect();
    match named[..] {
        [] if call.params.get("LocalTarget") == Some("true") => Ok(LOCAL),
        [(id, kinds)] if kinds.iter().any(|kind| id.starts_with(kind)) => Ok(id),
        _ => Err(invalid("The request must contain one valid target.")),
    }
}

fn missing(id: &str) -> Rejection {
    let code = match id.split('-').next() {
        Some("nat") => "InvalidNatGatewayID.NotFound",
        Some("igw" | "vgw" | "eigw") => "InvalidGatewayID.NotFound",
        Some("tgw") => "InvalidTransitGatewayID.NotFound",
        _ => return not_found(id),
    };
    Rejection::new(code, format!("The ID '{id}' does not exist"))
}

/// EC2 takes a gateway that is still pending, or an interface that is not attached. The route then drops traffic.
fn target(call: &mut Ec2<'_>, (table_id, table): (&str, &RouteTable)) -> Answer<String> {
    let (all, mut id) = (call.world.account.resources.clone(), named_target(call)?);
    if id.starts_with("i-") {
        call.find("InstanceId", |all| &all.instances)?;
        let [(interface, _)] = all.interfaces_of(id).collect::<Vec<_>>()[..] else {
            let message = format!("Instance '{id}' must have exactly one interface.");
            return Err(Rejection::new("InvalidInstanceID", message));
        };
        id = interface;
    }
    let is_here = all.vpc_of(id) == Some(&table.vpc);
    let (exists, is_here) = match id.split('-').next() {
        Some("nat") => (is_here && !all.is_blackhole(id) && call.world.knows(id), true),
        Some("igw") => (!call.world.is_fresh(id) || call.world.knows(id), is_here),
        Some("vgw" | "eigw" | "eni" | "vpce" | "cagw") => (call.world.knows(id), is_here),
        Some("pcx") => match all.peerings.get(id) {
            Some(peering) => (
                matches!(peering.status, PeeringStatus::Active | PeeringStatus::PendingAcceptance),
                peering.requester == table.vpc || peering.accepter == table.vpc,
            ),
            None => (!all.is_blackhole(id), true),
        },
        _ => (!all.route_tables.values().any(|other| other.vpc == table.vpc && other.dead_targets.contains(id)), true),
    };
    if !exists {
        Err(missing(id))
    } else if !is_here {
        Err(invalid(format!("route table {table_id} and network gateway {id} belong to different networks")))
    } else if all.endpoints.get(id).is_some_and(|endpoint| !endpoint.is_load_balancer) {
        Err(invalid(format!("{id} is not a Gateway Load Balancer endpoint. Use ModifyVpcEndpoint for its routes.")))
    } else {
        Ok(id.to_owned())
    }
}

/// Whether EC2 lets this kind of target serve this destination.
fn check_pair(all: &Resources, vpc: &str, destination: &str, target: &str) -> Answer<()> {
    let ranges = || all.vpcs.get(vpc).into_iter().flat_map(|vpc| vpc.ranges());
    let is_whole_range = ranges().any(|range| range == destination);
    let is_inside = (destination.parse().ok())
        .is_some_and(|part: IpNet| ranges().any(|range| range.parse().is_ok_and(|range: IpNet| range.contains(&part))));
    let is_a_subnet = || {
        let mut subnets = all.subnets.values().filter(|subnet| subnet.vpc == vpc);
        subnets.any(|subnet| subnet.cidr == destination || subnet.ipv6_cidr.as_deref() == Some(destination))
    };
    let problem = match target.split('-').next().unwrap_or_default() {
        LOCAL if is_whole_range => return Ok(()),
        LOCAL => "Only a local route can be given the local target.",
        "nat" if destination.contains(':') && destination != NAT64 => {
            "A NAT gateway serves no IPv6 range but 64:ff9b::/96."
        }
        "eigw" if destination.contains('.') => "An egress-only internet gateway serves only IPv6.",
        "nat" | "eni" | "vpce" if is_inside && !is_whole_range && !is_a_subnet() => {
            "Route destination doesn't match any subnet CIDR blocks."
        }
        "nat" | "eni" | "vpce" => return Ok(()),
        _ if is_inside => {
            "A route within the VPC can target only an interface, a NAT gateway or a firewall's endpoint."
        }
        _ => return Ok(()),
    };
    Err(invalid(problem))
}

/// The route that is in force for a destination. A gateway endpoint's route is refused: only the endpoint changes it.
fn current(all: &Resources, table_id: &str, destination: &str) -> Answer<Option<RouteEntry>> {
    let route = all.routes_of(table_id).into_iter().find(|route| route.destination == destination);
    match route {
        Some(route) if all.endpoints.get(&route.target).is_some_and(|endpoint| endpoint.is_gateway()) => {
            Err(invalid(format!("The route to {destination} belongs to the VPC endpoint {}.", route.target)))
        }
        _ => Ok(route),
    }
}

fn is_static(route: &RouteEntry) -> bool {
    matches!(route.origin, RouteOrigin::CreateRoute | RouteOrigin::CreateRouteTable)
}

pub fn create(call: &mut Ec2<'_>) -> Answer {
    let (id, mut table) = call.find("RouteTableId", |all| &all.route_tables)?;
    let (destination, target) = (destination(call)?, target(call, (id, &table))?);
    check_pair(call.world.resources(), &table.vpc, destination, &target)?;
    match current(call.world.resources(), id, destination)?.filter(is_static) {
        Some(current) if current.target == target => return Ok(done()),
        Some(_) => {
            let message = format!("The route identified by {destination} already exists.");
            return Err(Rejection::new("RouteAlreadyExists", message));
        }
        None => call.check_quota(ROUTE_QUOTA, table.routes.len(), "RouteLimitExceeded", "routes")?,
    }
    table.routes.insert(destination.to_owned(), target);
    save(call, id, table)
}

pub fn replace(call: &mut Ec2<'_>) -> Answer {
    let (id, mut table) = call.find("RouteTableId", |all| &all.route_tables)?;
    let (destination, target) = (destination(call)?, target(call, (id, &table))?);
    if current(call.world.resources(), id, destination)?.filter(is_static).is_none() {
        return Err(invalid(format!("There is no route defined for '{destination}' in the route table.")));
    }
    check_pair(call.world.resources(), &table.vpc, destination, &target)?;
    table.routes.insert(destination.to_owned(), target);
    save(call, id, table)
}

pub fn delete(call: &mut Ec2<'_>) -> Answer {
    let (id, mut table) = call.find("RouteTableId", |all| &all.route_tables)?;
    let destination = destination(call)?;
    match current(call.world.resources(), id, destination)?.map(|route| route.origin) {
        None => {
            let message = format!("no route with destination-cidr-block {destination} in route table {id}");
            Err(Rejection::new("InvalidRoute.NotFound", message))
        }
        Some(RouteOrigin::CreateRouteTable) => Err(invalid("cannot remove local route")),
        Some(RouteOrigin::CreateRoute) => {
            table.routes.remove(destination);
            save(call, id, table)
        }
        Some(_) => Err(invalid("cannot remove a propagated route")),
    }
}
