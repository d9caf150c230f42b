//! What "the account is as before" compares. It leaves out association ids, auto-assigned IPs, and
//! gateways that are only still listed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use stepback_sandbox::resources::Resources;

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
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}: {:?} -> {:?}", self.aspect, self.id, self.before, self.after)
    }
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
    }
    for (id, gateway) in all.nat_gateways.iter().filter(|(_, gateway)| !gateway.is_gone()) {
        add(id, EXISTENCE, &gateway.subnet);
        add(id, "state", &gateway.state.to_string());
    }
    for (id, table) in &all.route_tables {
        add(id, EXISTENCE, &table.vpc);
        table.routes.iter().for_each(|(destination, target)| add(id, &format!("route {destination}"), target));
        table.associations.keys().for_each(|subnet| add(subnet, "route table", id));
    }
    crate::network::inventory(all).iter().for_each(|(id, aspect, value)| add(id, aspect, value));
    crate::stack::inventory(all).iter().for_each(|(id, aspect, value)| add(id, aspect, value));
    for (zone, set) in all.hosted_zones.iter().flat_map(|(id, zone)| zone.records.iter().map(move |set| (id, set))) {
        add(
            set.name.trim_end_matches('.'),
            &format!("{} record in {zone}", set.r#type),
            &format!("{:?} TTL {}", set.values, set.ttl),
        );
    }
    values.extend(
        crate::batch::inventory(&all.batch).into_iter().map(|(id, aspect, value)| ((id.to_owned(), aspect), value)),
    );
    values
}

pub fn differences(before: &Resources, after: &Resources) -> Vec<Difference> {
    let (before, after) = (inventory(before), inventory(after));
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let difference = |key: &(String, String)| Difference {
        id: key.0.clone(),
        aspect: key.1.clone(),
        before: before.get(key).cloned(),
        after: after.get(key).cloned(),
    };
    keys.into_iter().filter(|key| before.get(key) != after.get(key)).map(difference).collect()
}
