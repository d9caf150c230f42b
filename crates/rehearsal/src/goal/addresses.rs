//! What `done` means for `eip-attach`.

use std::collections::BTreeSet;

use stepback_model::request::{AddressSelector, Dns, EipAttach, ZoneSelector};
use stepback_model::tags;
use stepback_sandbox::resources::{Address, RecordSet, Resources};

use crate::inventory::{record_name, records};

pub fn named<'a>(all: &'a Resources, selector: &AddressSelector) -> Vec<&'a Address> {
    let is_named = |(id, address): &(&String, &Address)| match selector {
        AddressSelector::Name(name) => address.tags.get(tags::NAME) == Some(name),
        AddressSelector::Id(wanted) => wanted.as_str() == *id,
        AddressSelector::Ip(ip) => ip.to_string() == address.ip,
    };
    all.addresses.iter().filter(is_named).map(|(_, address)| address).collect()
}

/// Where a public and a private zone share a name, the public one is meant.
fn zone_of<'a>(all: &'a Resources, dns: &Dns) -> Option<&'a String> {
    let zones = all.hosted_zones.iter().filter(|(id, zone)| match &dns.hosted_zone {
        ZoneSelector::Id(wanted) => wanted.as_str() == *id,
        ZoneSelector::Name(name) => name.as_str() == record_name(&zone.name),
    });
    zones.min_by_key(|(_, zone)| zone.private).map(|(id, _)| id)
}

/// The A record that a request names, with its zone.
pub fn record_of<'a>(all: &'a Resources, dns: &Dns) -> Option<(&'a String, &'a RecordSet)> {
    let zone = zone_of(all, dns)?;
    records(all).find(|(own, set)| *own == zone && set.r#type == "A" && record_name(&set.name) == dns.record.as_str())
}

pub fn attach(goal: &EipAttach, accepted: &BTreeSet<String>, before: &Resources, after: &Resources) -> Option<String> {
    let [address] = named(after, &goal.address)[..] else {
        return Some(format!("not exactly one address is {}", goal.address));
    };
    if ![after.holder(address), address.interface()].contains(&Some(goal.target.as_str())) {
        return Some(format!("{} is not on {}", address.ip, goal.target));
    }
    if goal.from.is_some() && before.addresses.values().all(|old| old.ip != address.ip) {
        return Some(format!("{} is a new address, and `from` was to move one", address.ip));
    }
    record(goal.dns.as_ref()?, &address.ip, accepted, before, after)
}

fn record(dns: &Dns, ip: &str, accepted: &BTreeSet<String>, before: &Resources, after: &Resources) -> Option<String> {
    let (name, old) = (dns.record.as_str(), record_of(before, dns).map(|(_, set)| set));
    let was_member = old.is_some_and(|old| old.values.contains(ip));
    let is_set = |set: &RecordSet| {
        set.values.contains(ip)
            && (set.values.len() == 1 || was_member || dns.add)
            && dns.ttl.is_none_or(|ttl| ttl == set.ttl)
    };
    let Some((zone, _)) = record_of(after, dns).filter(|(_, set)| is_set(set)) else {
        return Some(format!("{name} does not point at {ip}"));
    };
    let hides_it = |set: &&RecordSet| {
        let (own, is_apex) = (record_name(&set.name), set.name == after.hosted_zones[zone].name);
        match set.r#type.as_str() {
            "AAAA" => own == name && !accepted.contains(&format!("ipv6:{name}")),
            "NS" => !is_apex && (own == name || name.ends_with(&format!(".{own}"))),
            _ => false,
        }
    };
    let rival = after.hosted_zones[zone].records.iter().find(hides_it).filter(|_| !was_member)?;
    Some(format!("clients of {name} get their answer from the {} record {}", rival.r#type, rival.name))
}
