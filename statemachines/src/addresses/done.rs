//! Finds public IPs and their holders, for the workflows that attach or release them.

use stepback_ec2::fields::AddressSelector;
use stepback_model::tags;
use stepback_sandbox::resources::{Address, NatGateway, Resources};

/// The topic of every request that attaches an address.
pub const ADDRESSES: &str = "addresses";

/// The addresses that a request names.
pub fn named<'a>(all: &'a Resources, selector: &AddressSelector) -> Vec<&'a Address> {
    let is_named = |(id, address): &(&String, &Address)| match selector {
        AddressSelector::Name(name) => address.tags.get(tags::NAME) == Some(name),
        AddressSelector::Id(wanted) => wanted.as_str() == *id,
        AddressSelector::Ip(ip) => ip.to_string() == address.ip,
    };
    all.addresses.iter().filter(is_named).map(|(_, address)| address).collect()
}

pub fn has_tag(all: &Resources, ip: &str, key: &str) -> bool {
    all.addresses.values().any(|address| address.ip == ip && address.tags.contains_key(key))
}

/// The NAT gateway that has an interface, and its id.
pub fn gateway_with<'a>(all: &'a Resources, interface: &str) -> Option<(&'a String, &'a NatGateway)> {
    all.nat_gateways.iter().find(|(_, gateway)| gateway.interface == interface)
}
