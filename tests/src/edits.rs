//! Short ways to edit the routes and records of the sample account.

use stepback_sandbox::resources::{Association, RecordSet, Resources, RouteTable};
use stepback_sandbox::sample::{HOSTED_ZONE, interface_of};

pub const DEFAULT: &str = "0.0.0.0/0";

pub type Edit = fn(&mut Resources);

pub fn table<'a>(all: &'a mut Resources, id: &str) -> &'a mut RouteTable {
    all.route_tables.get_mut(id).unwrap()
}

pub fn route(all: &mut Resources, id: &str, destination: &str, target: &str) {
    table(all, id).routes.insert(destination.into(), target.into());
}

pub fn set(name: &str, kind: &str, values: &[&str]) -> RecordSet {
    let values = values.iter().map(|value| (*value).to_owned()).collect();
    RecordSet { name: format!("{name}."), r#type: kind.into(), ttl: 60, values, ..RecordSet::default() }
}

pub fn add(all: &mut Resources, set: RecordSet) {
    all.hosted_zones.get_mut(HOSTED_ZONE).unwrap().records.insert(set);
}

pub fn association_with(instance: &str) -> Option<Association> {
    Some(Association { id: "eipassoc-0f000000000000001".into(), interface: interface_of(instance), private_ip: None })
}
