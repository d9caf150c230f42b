//! Finds what a change would take away besides what its request names: DNS records' IPs, and working paths.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr};

use super::draft::in_order;
use crate::error::Error;
use crate::facts::{
    Address, DEFAULT_ROUTE, End, Facts, Gateway, GatewayState, Naming, Network, RecordSlot, Route, RouteOrigin,
    RouteTable, RouteTarget, Seat, TargetKind,
};
use crate::ids::{DnsName, HostedZoneId, SubnetId};
use crate::journal::Journal;
use crate::op::{Op, Ref};
use crate::plan::Task;
use crate::request::Goal;

/// With more public IPs than this in one subnet, their loss has one name for all.
const MOST_IPS_NAMED: usize = 8;

/// What every hosted zone is searched for.
#[derive(Debug, Default)]
pub struct AtRisk {
    /// The IPs that a change would release, or take off their holder.
    pub ips: BTreeSet<Ipv4Addr>,
    /// The records that it would delete.
    pub names: BTreeSet<(HostedZoneId, DnsName)>,
}

pub fn at_risk(goal: &Goal, facts: &Facts) -> AtRisk {
    let ips = ips_at_risk(goal, facts);
    let is_emptied = |slot: &&RecordSlot| {
        let is_released = |value: &String| value.parse().is_ok_and(|ip| ips.contains(&ip));
        matches!(goal, Goal::EipRelease(_))
            && slot.record.as_ref().is_some_and(|record| record.values.iter().all(is_released))
    };
    AtRisk {
        names: facts.records.iter().filter(is_emptied).map(|slot| (slot.zone.clone(), slot.name.clone())).collect(),
        ips,
    }
}

fn ips_at_risk(goal: &Goal, facts: &Facts) -> BTreeSet<Ipv4Addr> {
    match goal {
        Goal::EipAttach(goal) => {
            // An undo must tell the records that name an idle address now from those that come to rely on it.
            let idle = facts.addresses_matching(&goal.address).into_iter().filter(|address| address.holder.is_none());
            idle.filter_map(|address| address.ip).chain(super::eip_attach::ip_at_risk(goal, facts)).collect()
        }
        Goal::EipRelease(goal) => {
            facts.addresses_matching(&goal.address).iter().filter_map(|address| address.ip).collect()
        }
        Goal::EgressDisable(goal) if goal.release_addresses => {
            let vpc = facts.network.as_ref().map(|network| network.vpc.clone());
            let ours = facts.addresses.iter().filter(|address| vpc.is_some() && address.marks.egress_vpc() == vpc);
            ours.filter_map(|address| address.ip).collect()
        }
        _ => BTreeSet::new(),
    }
}

/// The records that would be left on `ip`, apart from those that the change edits. `fate` completes "…, which …".
pub fn records_left_on(facts: &Facts, ip: Ipv4Addr, fate: &str, is_edited: impl Fn(&Naming) -> bool) -> Vec<Error> {
    let left =
        facts.dns_search.found.iter().filter(|naming| naming.ip == ip && !(naming.is_plain && is_edited(naming)));
    let loss = |Naming { name, zone, .. }: &Naming| {
        let message = format!("Record `{name}` in `{zone}` names `{ip}`, which {fate}");
        Error::loss(format!("dns:{name}"), message, "Take the IP out of that record first")
    };
    left.map(loss).collect()
}

/// The aliases, and the CNAME, MX, SRV and NS records, that would stop resolving if the record `name` were deleted.
pub fn of_deleting_record(facts: &Facts, name: &DnsName) -> Vec<Error> {
    let loss = |(alias, _): &(DnsName, DnsName)| {
        let message = format!("Record `{alias}` leads to `{name}`, which would be deleted");
        Error::loss(format!("dns:{alias}"), message, "Remove or repoint that record first")
    };
    facts.dns_search.aliases.iter().filter(|(_, target)| target == name).map(loss).collect()
}

/// A search that failed is no proof that no record names `subject`.
pub fn unfinished_search(facts: &Facts, subject: impl Display) -> Option<Error> {
    let failure = facts.dns_search.failure.as_ref()?;
    let message = format!("Route 53 could not be searched for records that name `{subject}`: {}", failure.message);
    Some(Error::new(failure.kind, &failure.code, message).acceptable_as("dns-not-searched"))
}

/// Why `address` cannot be released, or what its release would take with it.
pub fn of_release(facts: &Facts, address: &Address, is_edited: impl Fn(&Naming) -> bool) -> Vec<Error> {
    let locked = facts.reverse_dns.get(&address.id).map(|name| {
        let message =
            format!("Address {} has the reverse DNS name `{name}`, so EC2 would not release it", address.label());
        let command = format!("aws ec2 reset-address-attribute --attribute domain-name --allocation-id {}", address.id);
        Error::conflict("InvalidAddress.Locked", message).hint(format!("Remove the name first: `{command}`"))
    });
    let Some(ip) = address.ip else { return Vec::from_iter(locked) };
    let dangling = records_left_on(facts, ip, "would be released, so that anybody could get it", is_edited);
    locked.into_iter().chain(dangling).chain(unfinished_search(facts, ip)).collect()
}

/// A NAT instance cannot send other subnets' traffic out without its public IP.
pub fn of_leaving(facts: &Facts, seat: &Seat) -> Vec<Error> {
    let holder = facts.target_at(seat).filter(|holder| holder.seat.as_ref().is_some_and(|primary| primary.is(seat)));
    let loss = |subnet| {
        let message = format!("`{subnet}` goes out through `{seat}`, which would lose its address");
        Error::loss(format!("route:{subnet}:{DEFAULT_ROUTE}"), message, "Give that subnet another default route first")
    };
    holder.iter().flat_map(|holder| &holder.placement.relays).map(loss).collect()
}

/// The paths that `tasks` would cut. The subnets in `named` are meant to get another default route, or none.
pub fn of_rerouting<'a>(
    facts: &Facts,
    tasks: impl IntoIterator<Item = &'a Task>,
    journal: &Journal,
    named: &[SubnetId],
) -> Vec<Error> {
    let Some(before) = &facts.network else { return Vec::new() };
    let (after, gateways) = rerouted(before, &facts.gateways, tasks, journal);
    let mut losses = Vec::new();
    for id in in_order(&before.subnets, |subnet| &subnet.id).map(|subnet| &subnet.id) {
        let is_cut_off = |ip: IpAddr| match ip {
            IpAddr::V4(_) => after.way_in(id) < before.way_in(id),
            IpAddr::V6(_) => before.has_ipv6_way_in(id) && !after.has_ipv6_way_in(id),
        };
        losses.extend(of_way_in(facts, id, is_cut_off));
        let mut loses = |destination: &str, message: String, way_round: &str| {
            losses.push(Error::loss(format!("route:{id}:{destination}"), message, way_round));
        };
        let paths = |destination: &str| {
            (before.way_to(destination, id, &facts.gateways), after.way_to(destination, id, &gateways))
        };
        let relayed = after.table_of(id).into_iter().flat_map(|table| &table.routes).filter(|route| route.is_relayed());
        let had = |destination: &&str| before.table_of(id).is_some_and(|table| table.route(destination).is_some());
        let mut destinations: BTreeSet<&str> = relayed.map(|route| route.destination.as_str()).filter(had).collect();
        destinations.insert(DEFAULT_ROUTE);
        for destination in
            destinations.into_iter().filter(|destination| *destination != DEFAULT_ROUTE || !named.contains(id))
        {
            let (old, new) = paths(destination);
            if old.end != End::Nowhere && new.end == End::Nowhere {
                let message = format!(
                    "`{id}` would no longer reach `{destination}`: its way there depends on the routes that would change"
                );
                loses(destination, message, "Give it another route first");
            }
        }
        let (old, new) = paths(DEFAULT_ROUTE);
        if old.end == End::Nowhere || new.end == End::Nowhere {
            continue;
        }
        if old.is_translated && new.end == End::Internet && !new.is_translated && facts.needing_nat.contains(id) {
            let message =
                format!("What has no public IP in `{id}` would lose its way out, as an internet gateway does no NAT");
            loses(DEFAULT_ROUTE, message, "Give those servers addresses first");
        }
        if old.is_inspected && !new.is_inspected {
            losses.push(of_inspection(id));
        }
    }
    losses
}

/// A destination that one table sends somewhere else than another does.
pub struct RouteChange<'a> {
    pub destination: &'a str,
    pub before: Option<&'a Route>,
    pub after: Option<&'a Route>,
}

/// Dead routes count as none.
pub fn changed_routes<'a>(facts: &Facts, before: &'a RouteTable, after: &'a RouteTable) -> Vec<RouteChange<'a>> {
    let destinations: BTreeSet<&str> =
        before.routes.iter().chain(&after.routes).map(|route| &*route.destination).collect();
    let change = |destination: &'a str| {
        let [before, after] =
            [before, after].map(|table| table.route_covering(destination).filter(|route| !facts.is_dead_end(route)));
        let [old, new] = [before, after].map(|route| route.map(|route| &route.target));
        (old != new).then_some(RouteChange { destination, before, after })
    };
    destinations.into_iter().filter_map(change).collect()
}

impl RouteChange<'_> {
    /// A route that only gets another target is no loss. Nor is a block that only the default route covered.
    pub fn loss(&self, subnet: &SubnetId, table: &RouteTable) -> Option<Error> {
        let destination = self.destination;
        let old = self.before.filter(|route| route.destination == destination || !route.destination.ends_with("/0"))?;
        let is_to_firewall =
            |route: &Route| route.target.kind() == Some(TargetKind::Endpoint) && !route.is_gateway_endpoints();
        let stays = self.after.filter(|new| new.destination == destination && (old.blackhole || !new.blackhole));
        // What becomes of a default route is told by following it to its end.
        if destination != DEFAULT_ROUTE && is_to_firewall(old) && stays.is_some_and(|new| !is_to_firewall(new)) {
            return Some(of_inspection(subnet));
        }
        stays.is_none().then(|| {
            let message = format!("`{subnet}` would lose its route to `{destination}` by `{}`", old.target);
            Error::loss(
                format!("route:{subnet}:{destination}"),
                message,
                format!("Give `{}` that route first", table.id),
            )
        })
    }
}

pub fn of_inspection(subnet: &SubnetId) -> Error {
    let message = format!("The traffic of `{subnet}` would go round the firewall");
    Error::loss(format!("firewall:{subnet}"), message, "Route it through the firewall's endpoint")
}

fn of_way_in(facts: &Facts, subnet: &SubnetId, is_cut_off: impl Fn(IpAddr) -> bool) -> Vec<Error> {
    let ips: Vec<_> = in_order(&facts.public_ips, |public| public.ip)
        .filter(|public| public.subnet == *subnet && is_cut_off(public.ip))
        .collect();
    let way_round = "Keep the subnet's route to the internet gateway, or move what must stay reachable";
    if ips.len() > MOST_IPS_NAMED {
        let message = format!("More than {MOST_IPS_NAMED} public IPs in `{subnet}` would no longer be reachable");
        return vec![Error::loss(format!("address:{subnet}"), message, way_round)];
    }
    let loss = |ip, holder| {
        let message =
            format!("`{ip}` on `{holder}` would no longer be reachable, as `{subnet}` would stop being public");
        Error::loss(format!("address:{ip}"), message, way_round)
    };
    ips.iter().map(|public| loss(public.ip, &public.holder)).collect()
}

/// The network and its gateways as `tasks` would leave them. What does not exist yet is named after its step.
pub fn rerouted<'a>(
    network: &Network,
    gateways: &[Gateway],
    tasks: impl IntoIterator<Item = &'a Task>,
    journal: &Journal,
) -> (Network, Vec<Gateway>) {
    fn id_of<T: Clone + for<'s> From<&'s str>>(kind: &str, reference: &Ref<T>, journal: &Journal) -> T {
        let planned = || format!("{kind}-{}", reference.maker().map_or("", |step| step.as_str()));
        reference.resolve(journal).unwrap_or_else(|| planned().as_str().into())
    }
    let (mut network, mut gateways) = (network.clone(), gateways.to_vec());
    for task in tasks {
        match &task.op {
            Op::CreateNatGateway(op) => gateways.push(Gateway {
                id: id_of("nat", &Ref::made_by(&task.key), journal),
                vpc: None,
                subnet: Some(op.subnet.clone()),
                state: GatewayState::Available,
                addresses: vec![id_of("eipalloc", &op.address, journal)],
                interfaces: Vec::new(),
                failure: None,
                marks: Default::default(),
            }),
            Op::CreateRouteTable(_) => network.tables.push(RouteTable {
                id: id_of("rtb", &Ref::made_by(&task.key), journal),
                main: false,
                subnets: Vec::new(),
                serves_gateway: false,
                propagating: Vec::new(),
                routes: Vec::new(),
                marks: Default::default(),
            }),
            Op::SetRoute(op) => {
                let id = id_of("rtb", &op.table, journal);
                let Some(table) = network.tables.iter_mut().find(|table| table.id == id) else { continue };
                table
                    .routes
                    .retain(|route| route.destination != op.destination || route.origin == RouteOrigin::Learned);
                table.routes.extend(op.to.as_ref().map(|target| Route {
                    destination: op.destination.clone(),
                    target: id_of::<RouteTarget>("nat", target, journal),
                    origin: RouteOrigin::Created,
                    blackhole: false,
                }));
            }
            Op::MoveSubnet(op) => {
                let subnet = id_of("subnet", &op.subnet, journal);
                let to = op.to.as_ref().map(|table| id_of("rtb", table, journal));
                for table in &mut network.tables {
                    table.subnets.retain(|(other, _)| *other != subnet);
                    table.subnets.extend((to.as_ref() == Some(&table.id)).then(|| (subnet.clone(), String::new())));
                }
            }
            _ => {}
        }
    }
    (network, gateways)
}
