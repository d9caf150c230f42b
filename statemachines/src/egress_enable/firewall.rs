//! Tells where a VPC's firewall sits, so that no new gateway or route goes round it.
//!
//! There are two usual layouts. The firewall is either between the NAT gateways and the internet gateway, or between
//! the private subnets and the NAT gateways.

use stepback_ec2::facts::{Facts, Network, Reach};
use stepback_ec2::ids::SubnetId;

/// Whether a firewall sees the traffic from `subnet` to the internet.
pub fn inspects(facts: &Facts, network: &Network, subnet: &SubnetId) -> bool {
    network.way_out(subnet, &facts.gateways).is_inspected
}

/// Whether a firewall inspects what one of the VPC's NAT gateways sends out. In a VPC that has none yet, the public
/// subnets tell.
pub fn inspects_after_nat(facts: &Facts, network: &Network) -> bool {
    let gateways = facts.gateways.iter().filter(|gateway| gateway.is_live());
    let mut homes: Vec<&SubnetId> = gateways.filter_map(|gateway| gateway.subnet.as_ref()).collect();
    if homes.is_empty() {
        let all = network.subnets.iter().map(|subnet| &subnet.id);
        homes.extend(all.filter(|id| network.way_in(id) == Reach::Everybody));
    }
    homes.iter().any(|home| inspects(facts, network, home))
}

/// Whether only the firewall's own subnets route to NAT gateways, so that all others have to go through it.
pub fn inspects_before_nat(network: &Network) -> bool {
    let goes_to_nat =
        |id: &&SubnetId| network.default_route(id).is_some_and(|route| route.target.nat_gateway().is_some());
    let mut senders = network.subnets.iter().map(|subnet| &subnet.id).filter(goes_to_nat).peekable();
    senders.peek().is_some() && senders.all(|id| network.is_firewalls(id))
}
