//! What "the account is as before" compares. It leaves out association ids, auto-assigned IPs, and
//! gateways that are only still listed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use stepback_sandbox::resources::{RecordSet, Resources, RouteEntry, Tags};

pub const EXISTENCE: &str = "existence";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub id: String,
    pub aspect: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Difference {
    pub fn creates(&self) -> bool {
        self.aspect == EXISTENCE && self.before.is_none()
    }

    pub fn deletes(&self) -> bool {
        self.aspect == EXISTENCE && self.after.is_none()
    }

    /// Whether the resource is gone, or on its way.
    pub fn destroys(&self) -> bool {
        self.deletes() || self.after.as_deref() == Some("deleting")
    }

    /// Whether it is the removal of a route whose target was gone in `all`.
    pub(crate) fn drops_dead_route(&self, all: &Resources) -> bool {
        let is_it = |route: &RouteEntry| self.aspect.strip_prefix("route ") == Some(&route.destination);
        self.after.is_none() && all.routes_of(&self.id).iter().any(|route| is_it(route) && route.is_blackhole)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}: {:?} -> {:?}", self.aspect, self.id, self.before, self.after)
    }
}

/// A DNS name as people write it.
pub fn record_name(name: &str) -> String {
    name.trim_end_matches('.').replace("\\052", "*").to_lowercase()
}

/// Every record, with the id of its zone.
pub fn records(all: &Resources) -> impl Iterator<Item = (&String, &RecordSet)> {
    all.hosted_zones.iter().flat_map(|(id, zone)| zone.records.iter().map(move |set| (id, set)))
}

/// The tags of a resource in EC2 or Batch, if it is there.
pub fn tags_of<'a>(all: &'a Resources, id: &str) -> Option<&'a Tags> {
    let life = (all.batch.environments.get(id).map(|own| &own.life)).or(all.batch.queues.get(id).map(|own| &own.life));
    all.tags(id).or(life.filter(|life| life.is_there()).map(|life| &life.tags))
}

fn inventory(all: &Resources) -> BTreeMap<(String, String), String> {
    let mut values = BTreeMap::new();
    let mut add = |id: &str, aspect: &str, value: &str| {
        values.insert((id.to_owned(), aspect.to_owned()), value.to_owned());
        let tags = all.tags(id).filter(|_| aspect == EXISTENCE).into_iter().flatten();
        values.extend(tags.map(|(key, value)| ((id.to_owned(), format!("tag {key}")), value.clone())));
    };
    for (id, address) in &all.addresses {
        add(id, EXISTENCE, &address.ip);
        all.holder(address).into_iter().for_each(|holder| add(id, "holder", holder));
        let secondary = address.association.iter().filter_map(|association| association.private_ip.as_ref());
        secondary.for_each(|ip| add(id, "private IP", ip));
        address.ptr_record.iter().for_each(|name| add(id, "reverse DNS", name));
    }
    for (id, gateway) in all.nat_gateways.iter().filter(|(_, gateway)| !gateway.is_gone()) {
        add(id, EXISTENCE, &gateway.subnet);
        add(id, "state", &gateway.state.to_string());
    }
    for (id, table) in &all.route_tables {
        add(id, EXISTENCE, &table.vpc);
        table.routes.iter().for_each(|(destination, target)| add(id, &format!("route {destination}"), target));
        table.associations.keys().for_each(|subnet| add(subnet, "route table", id));
        table.propagating_vgws.iter().for_each(|gateway| add(id, &format!("propagation {gateway}"), "on"));
        table.edge_associations.keys().for_each(|gateway| add(gateway, "route table", id));
    }
    crate::network::inventory(all).iter().for_each(|(id, aspect, value)| add(id, aspect, value));
    crate::stack::inventory(all).iter().for_each(|(id, aspect, value)| add(id, aspect, value));
    for (zone, set) in records(all) {
        let which = set.set_identifier.as_ref().map(|own| format!(" `{own}`")).unwrap_or_default();
        let alias = set.alias.as_ref().map(|alias| format!(" alias {}", alias.name)).unwrap_or_default();
        let value = format!("{:?} TTL {}{alias}", set.values, set.ttl);
        add(&record_name(&set.name), &format!("{} record{which} in {zone}", set.r#type), &value);
    }
    values.extend(
        crate::batch::inventory(&all.batch).into_iter().map(|(id, aspect, value)| ((id.to_owned(), aspect), value)),
    );
    values
}

pub fn differences(before: &Resources, after: &Resources) -> Vec<Difference> {
    if before == after {
        return Vec::new();
    }
    let (before, after) = (inventory(before), inventory(after));
    let altered = before.iter().filter(|(key, value)| after.get(key) != Some(value)).map(|(key, _)| key);
    let keys: BTreeSet<_> = altered.chain(after.keys().filter(|key| !before.contains_key(key))).collect();
    let difference = |key: &(String, String)| Difference {
        id: key.0.clone(),
        aspect: key.1.clone(),
        before: before.get(key).cloned(),
        after: after.get(key).cloned(),
    };
    keys.into_iter().map(difference).collect()
}
