//! Finds what a change would take away besides what its request names: IPs that records rely on, and working paths.
//! Planners and the checks of an undo share these.

pub mod name;
mod rerouted;

use std::collections::BTreeSet;

pub(crate) use rerouted::MOST_IPS_NAMED;
pub use rerouted::Rerouted;
use stepback_model::error::Error;
use stepback_route53::IpMention;

use crate::facts::{Address, DEFAULT_ROUTE, Facts, Route, RouteTable, Seat, TargetKind};
use crate::ids::SubnetId;

/// Why `address` cannot be released, and the records that its release would leave dangling.
/// `is_edited` picks the records that the change takes the address out of.
pub fn of_release(facts: &Facts, address: &Address, is_edited: impl Fn(&IpMention) -> bool) -> Vec<Error> {
    let locked = facts.reverse_dns.get(&address.id).map(|name| {
        let message =
            format!("Address {} has the reverse DNS name `{name}`, so EC2 would not release it", address.label());
        let command = format!("aws ec2 reset-address-attribute --attribute domain-name --allocation-id {}", address.id);
        Error::conflict("InvalidAddress.Locked", message).hint(format!("Remove the name first: `{command}`"))
    });
    let (search, Some(ip)) = (&facts.dns.search, address.ip) else { return Vec::from_iter(locked) };
    let dangling = search.records_left_on(ip, "would be released, so that anybody could get it", is_edited);
    locked.into_iter().chain(dangling).chain(search.unfinished(ip)).collect()
}

/// The subnets that would lose their way out if `seat` lost its address, because it is their NAT instance.
pub fn of_leaving(facts: &Facts, seat: &Seat) -> Vec<Error> {
    let holder = facts.target_at(seat).filter(|holder| holder.seat.as_ref().is_some_and(|primary| primary.is(seat)));
    let loss = |subnet| {
        let message = format!("`{subnet}` goes out through `{seat}`, which would lose its address");
        Error::loss(name::route(subnet, DEFAULT_ROUTE), message, "Give that subnet another default route first")
    };
    holder.iter().flat_map(|holder| &holder.placement.relays).map(loss).collect()
}

/// A destination that one table sends somewhere else than another does.
pub struct RouteChange<'a> {
    pub destination: &'a str,
    pub before: Option<&'a Route>,
    pub after: Option<&'a Route>,
}

/// The destinations on which two tables differ. A dead route counts as no route.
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
    /// What `subnet` loses by this difference when it moves to `table`. A route that only gets another target is
    /// no loss, and neither is a block that only the default route covered.
    pub fn loss(&self, subnet: &SubnetId, table: &RouteTable) -> Option<Error> {
        let destination = self.destination;
        let old = self.before.filter(|route| route.destination == destination || !route.destination.ends_with("/0"))?;
        let is_to_firewall =
            |route: &Route| route.target.kind() == Some(TargetKind::Endpoint) && !route.is_for_gateway_endpoint();
        match self.after.filter(|new| new.destination == destination && (old.blackhole || !new.blackhole)) {
            // A default route is judged apart, by following it to its end.
            Some(new) => (destination != DEFAULT_ROUTE && is_to_firewall(old) && !is_to_firewall(new))
                .then(|| of_inspection(subnet)),
            None => {
                let message = format!("`{subnet}` would lose its route to `{destination}` by `{}`", old.target);
                let workaround = format!("Give `{}` that route first", table.id);
                Some(Error::loss(name::route(subnet, destination), message, workaround))
            }
        }
    }
}

/// The loss of the firewall's inspection of a subnet's traffic.
pub fn of_inspection(subnet: &SubnetId) -> Error {
    let message = format!("The traffic of `{subnet}` would go round the firewall");
    Error::loss(name::firewall(subnet), message, "Route it through the firewall's endpoint")
}
