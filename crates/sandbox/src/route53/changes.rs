//! Change batches, and what Route 53 refuses in them.

use std::net::{Ipv4Addr, Ipv6Addr};

use roxmltree::Node;

use super::canonical;
use crate::http::{Answer, Rejection};
use crate::resources::{Alias, HostedZone, RecordSet};

const MOST_VALUES: usize = 400;

/// Each action with its record set.
pub fn read(body: &[u8]) -> Option<Vec<(String, RecordSet)>> {
    let document = roxmltree::Document::parse(std::str::from_utf8(body).ok()?).ok()?;
    document.descendants().filter(|node| node.has_tag_name("Change")).map(read_change).collect()
}

fn read_change(node: Node<'_, '_>) -> Option<(String, RecordSet)> {
    let all = |name: &'static str| {
        node.descendants().filter(move |part| part.has_tag_name(name)).filter_map(|part| part.text())
    };
    let one = |name| all(name).next();
    let alias = one("HostedZoneId").zip(one("DNSName"));
    let set = RecordSet {
        name: canonical(one("Name")?),
        r#type: one("Type")?.to_owned(),
        ttl: one("TTL").map_or(Ok(0), str::parse).ok()?,
        values: all("Value").map(str::to_owned).collect(),
        set_identifier: one("SetIdentifier").map(str::to_owned),
        alias: alias.map(|(zone, name)| Alias { zone: zone.to_owned(), name: canonical(name) }),
        weight: one("Weight").map(str::parse).transpose().ok()?,
        multi_value: one("MultiValueAnswer") == Some("true"),
        health_check: one("HealthCheckId").map(str::to_owned),
    };
    // A set has either an alias, or a TTL and values that differ from each other.
    let is_whole = one("TTL").is_some() == alias.is_none() && set.values.is_empty() == alias.is_some();
    let action = one("Action").filter(|action| matches!(*action, "CREATE" | "UPSERT" | "DELETE"))?;
    (is_whole && all("Value").count() == set.values.len()).then(|| (action.to_owned(), set))
}

/// The set as a read shows it, however its names were stored.
fn as_listed(set: &RecordSet) -> RecordSet {
    let mut listed = RecordSet { name: canonical(&set.name), ..set.clone() };
    if let Some(alias) = &mut listed.alias {
        (alias.name, listed.ttl) = (canonical(&alias.name), 0);
    }
    listed
}

/// Why a set cannot be written beside the `others` of its name.
fn objection((zone_id, zone): (&str, &HostedZone), set: &RecordSet, others: &[&RecordSet]) -> Option<&'static str> {
    let policy = |set: &RecordSet| (set.set_identifier.is_some(), set.weight.is_some(), set.multi_value);
    let is_valid = |value: &String| match set.r#type.as_str() {
        "A" => value.parse::<Ipv4Addr>().is_ok(),
        "AAAA" => value.parse::<Ipv6Addr>().is_ok(),
        _ => true,
    };
    let is_missing = |alias: &Alias| {
        let is_target = |other: &RecordSet| other.r#type == set.r#type && canonical(&other.name) == alias.name;
        alias.zone == zone_id && !zone.records.iter().any(is_target)
    };
    let most_values = if set.multi_value || set.r#type == "CNAME" { 1 } else { MOST_VALUES };
    Some(if !format!(".{}", set.name).ends_with(&format!(".{}", zone.name)) {
        "it is not permitted in this zone"
    } else if set.r#type == "CNAME" && set.name == zone.name {
        "a CNAME is not permitted at the apex"
    } else if others.iter().any(|other| (other.r#type == "CNAME") != (set.r#type == "CNAME")) {
        "it is not permitted because a conflicting RRSet of type CNAME with the same DNS name already exists"
    } else if others.iter().any(|other| other.r#type == set.r#type && policy(other) != policy(set)) {
        "a set with the same name and type has another routing policy"
    } else if set.set_identifier.is_none() && (set.weight.is_some() || set.multi_value) {
        "a routing policy needs a SetIdentifier"
    } else if set.values.len() > most_values || !set.values.iter().all(is_valid) {
        "its values are not valid"
    } else if set.alias.as_ref().is_some_and(is_missing) {
        "the alias target was not found"
    } else {
        return None;
    })
}

/// A batch applies wholly or not at all.
pub fn apply((zone_id, mut zone): (&str, HostedZone), changes: &[(String, RecordSet)]) -> Answer<HostedZone> {
    for (action, set) in changes {
        let (current, others): (Vec<&RecordSet>, Vec<&RecordSet>) = (zone.records.iter())
            .filter(|other| canonical(&other.name) == set.name)
            .partition(|other| other.r#type == set.r#type && other.set_identifier == set.set_identifier);
        let current = current.first().copied().cloned();
        let is_required = set.name == zone.name && matches!(set.r#type.as_str(), "NS" | "SOA");
        let objection = match (action.as_str(), &current) {
            ("DELETE", None) => Some("it was not found"),
            ("DELETE", Some(current)) if as_listed(current) != *set => {
                Some("the values provided do not match the current values")
            }
            ("DELETE", _) => is_required.then_some("a hosted zone must keep it"),
            ("CREATE", Some(_)) => Some("it already exists"),
            _ => objection((zone_id, &zone), set, &others),
        };
        if let Some(why) = objection {
            let verb = if action == "DELETE" { "delete" } else { "create" };
            let message =
                format!("[Tried to {verb} resource record set [name='{}', type='{}'] but {why}]", set.name, set.r#type);
            return Err(Rejection::new("InvalidChangeBatch", message));
        }
        zone.records.retain(|other| Some(other) != current.as_ref());
        zone.records.extend((action != "DELETE").then(|| set.clone()));
    }
    Ok(zone)
}
