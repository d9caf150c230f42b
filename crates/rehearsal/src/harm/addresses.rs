//! Where each public IP and each DNS value led before, and leads no longer.

use std::collections::BTreeMap;

use stepback_sandbox::resources::{RecordSet, Resources};

use super::Harm;
use crate::inventory::{record_name, records};
use crate::paths::{has_way_in, is_public};

/// Every Elastic and auto-assigned IP, with the interface that has it.
fn public_ips(all: &Resources) -> BTreeMap<&str, Option<&str>> {
    let elastic = all.addresses.values().map(|address| (address.ip.as_str(), address.interface()));
    let assigned = all.interfaces.iter().filter_map(|(id, own)| Some((own.auto_public_ip.as_deref()?, Some(&**id))));
    elastic.chain(assigned).collect()
}

pub fn to_addresses(before: &Resources, after: &Resources) -> Vec<Harm> {
    let (mut found, now) = (Vec::new(), public_ips(after));
    for (ip, old) in public_ips(before) {
        let new = now.get(ip).copied().flatten();
        found.extend((!now.contains_key(ip)).then(|| Harm::Released { ip: ip.into() }));
        let Some(old) = old else { continue };
        found.extend((new != Some(old)).then(|| Harm::TakenOff { ip: ip.into(), interface: old.into() }));
        // The IP of a stopped server counts too, since it needs its route once the server starts.
        let is_routed = |all: &Resources| all.interfaces.get(old).is_some_and(|own| is_public(all, &own.subnet));
        let is_cut_off =
            |new: &str| if new == old { is_routed(before) && !is_routed(after) } else { !has_way_in(after, new) };
        let cut_off = new.filter(|new| is_cut_off(new)).and_then(|new| after.interfaces.get(new));
        found.extend(cut_off.map(|own| Harm::NoWayIn { ip: ip.into(), subnet: own.subnet.clone() }));
    }
    found
}

/// Whether a record holds an IP: as its value, in the name that EC2 gives the IP, or in an SPF rule.
fn holds(set: &RecordSet, ip: &str) -> bool {
    let in_text = |value: &String| {
        let mut rules = value.split([' ', '"']).filter_map(|rule| rule.trim_start_matches('+').strip_prefix("ip4:"));
        let in_host_name = value.strip_prefix("ec2-").and_then(|name| name.split('.').next());
        in_host_name.is_some_and(|own| own.replace('-', ".") == ip)
            || rules.any(|rule| rule.trim_end_matches("/32") == ip)
    };
    set.values.contains(ip) || (set.r#type != "A" && set.values.iter().any(in_text))
}

/// The names of the records that hold an IP.
pub fn records_naming<'a>(all: &'a Resources, ip: &'a str) -> impl Iterator<Item = String> {
    records(all).filter(move |(_, set)| holds(set, ip)).map(|(_, set)| record_name(&set.name))
}

fn values(set: &RecordSet) -> impl Iterator<Item = &String> {
    set.values.iter().chain(set.alias.as_ref().map(|alias| &alias.name))
}

fn counterpart<'a>(all: &'a Resources, zone: &str, set: &RecordSet) -> Option<&'a RecordSet> {
    // Records are sorted by name first.
    let first = RecordSet { name: set.name.clone(), ..RecordSet::default() };
    let mut sets = all.hosted_zones.get(zone)?.records.range(first..).take_while(|own| own.name == set.name);
    sets.find(|own| (&own.r#type, &own.set_identifier) == (&set.r#type, &set.set_identifier))
}

/// Whether the record that a record of `zone` leads to is in the account.
fn has_target(all: &Resources, zone: &str, set: &RecordSet) -> bool {
    let is_private = |zone: &str| all.hosted_zones.get(zone).is_some_and(|zone| zone.private);
    // An alias names its zone. Any other public record cannot see into a private one.
    let is_seen = |other: &str| match &set.alias {
        Some(alias) => alias.zone == other,
        None => ["CNAME", "MX", "SRV", "NS"].contains(&&*set.r#type) && (is_private(zone) || !is_private(other)),
    };
    // An alias needs a record of its own type.
    let is_wanted =
        |kind: &str| if set.alias.is_some() { kind == set.r#type } else { ["A", "AAAA", "CNAME"].contains(&kind) };
    let mut answers = records(all).filter(|(own, other)| is_seen(own) && is_wanted(&other.r#type));
    // The host is the last word of an MX or SRV value.
    let hosts: Vec<String> = values(set).filter_map(|value| value.rsplit(' ').next()).map(record_name).collect();
    answers.any(|(_, other)| hosts.contains(&record_name(&other.name)))
}

pub fn to_records(before: &Resources, after: &Resources) -> Vec<Harm> {
    let (old_ips, new_ips) = (public_ips(before), public_ips(after));
    // A NAT gateway takes no connections, so a record on its address leads to no server.
    let has_server = |all: &Resources, holder: Option<&str>| {
        holder.is_some_and(|id| all.nat_gateways.values().all(|gateway| gateway.interface != id))
    };
    // An IP that is not the account's is taken to work.
    let is_served = |set: &RecordSet| {
        values(set).any(|ip| new_ips.get(&**ip).is_none_or(|holder| holder.is_some_and(|id| has_way_in(after, id))))
    };
    let is_deserted = |ip: &str, was: Option<&str>| {
        new_ips.get(ip).is_none_or(|now| has_server(before, was) && !has_server(after, *now))
    };
    let deserted: Vec<&str> = old_ips.iter().filter(|(ip, was)| is_deserted(ip, **was)).map(|(ip, _)| *ip).collect();
    let (mut found, has_dns_changed) = (Vec::new(), before.hosted_zones != after.hosted_zones);
    for (zone, old) in records(before) {
        let (new, record) = (counterpart(after, zone, old), || record_name(&old.name));
        let lost = values(old).filter(|value| new.is_none_or(|new| values(new).all(|own| own != *value)));
        found.extend(lost.map(|value| Harm::ValueLost { record: record(), zone: zone.clone(), value: value.clone() }));
        let Some(new) = new else { continue };
        // An SPF rule counts too, since the server's mail is rejected once it comes from another IP.
        let stranded_on = deserted.iter().filter(|ip| holds(new, ip));
        found.extend(stranded_on.map(|ip| Harm::Stranded { record: record(), ip: ip.to_string() }));
        if !new.values.is_subset(&old.values) && !is_served(new) {
            found.push(Harm::Unserved { record: record() });
        }
        if has_dns_changed && has_target(before, zone, new) && !has_target(after, zone, new) {
            found.push(Harm::Orphaned { record: record() });
        }
    }
    found
}

/// The interface that has this auto-assigned IP.
pub fn interface_with_auto_ip<'a>(all: &'a Resources, ip: &str) -> Option<&'a str> {
    all.interfaces.iter().find(|(_, own)| own.auto_public_ip.as_deref() == Some(ip)).map(|(id, _)| &**id)
}
