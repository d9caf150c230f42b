//! Finds the part of an account in which a packet may take another path than before. Following every subnet's paths at
//! every write would take time with the square of the account's size.

use std::collections::BTreeSet;

use stepback_sandbox::resources::{Resources, RouteTable, Subnet};

/// The subnets and route tables of each VPC in which anything differs between some versions of an account.
pub struct Affected {
    subnets: BTreeSet<String>,
    tables: BTreeSet<String>,
}

impl Affected {
    pub fn between(versions: &[&Resources]) -> Self {
        let (mut changed, mut vpcs) = (BTreeSet::<&String>::new(), BTreeSet::<&String>::new());
        let mut subnets: Vec<(&String, &Subnet)> = Vec::new();
        let mut tables: Vec<(&Resources, &String, &RouteTable)> = Vec::new();
        if let Some(&first) = versions.first() {
            subnets.extend(&first.subnets);
            tables.extend(first.route_tables.iter().map(|(id, table)| (first, id, table)));
        }
        for (&old, &new) in versions.iter().zip(versions.iter().skip(1)) {
            for id in changed_ids(old, new) {
                vpcs.extend(vpcs_of(old, id).into_iter().chain(vpcs_of(new, id)));
                changed.insert(id);
            }
            subnets.extend(new.subnets.differing_from(&old.subnets));
            let altered = new.route_tables.differing_from(&old.route_tables);
            tables.extend(altered.into_iter().map(|(id, table)| (new, id, table)));
        }
        // A route ties its VPC to its target, and an appliance may have interfaces in several VPCs.
        for &(all, _, table) in &tables {
            for target in targets(table) {
                let forwards = ["nat-", "eni-", "i-", "vpce-"].iter().any(|kind| target.starts_with(kind));
                let onward = if forwards { vpcs_of(all, target) } else { Vec::new() };
                if changed.contains(target) || onward.iter().any(|vpc| **vpc != table.vpc) {
                    vpcs.extend(onward.into_iter().chain([&table.vpc]));
                }
            }
        }
        subnets.retain(|(_, subnet)| vpcs.contains(&subnet.vpc));
        tables.retain(|(.., table)| vpcs.contains(&table.vpc));
        Self {
            subnets: subnets.into_iter().map(|(id, _)| id.clone()).collect(),
            tables: tables.into_iter().map(|(_, id, _)| id.clone()).collect(),
        }
    }

    /// One of the versions, without the other subnets and route tables. The remaining subnets keep their paths.
    pub fn part_of(&self, all: &Resources) -> Resources {
        let subnets = self.subnets.iter().filter_map(|id| Some((id.clone(), all.subnets.get(id)?.clone())));
        let tables = self.tables.iter().filter_map(|id| Some((id.clone(), all.route_tables.get(id)?.clone())));
        Resources { subnets: subnets.collect(), route_tables: tables.collect(), ..all.clone() }
    }
}

/// Two versions of an account, each with only the subnets and route tables that their differences may affect.
pub fn affected_parts(before: &Resources, after: &Resources) -> [Resources; 2] {
    let affected = Affected::between(&[before, after]);
    [affected.part_of(before), affected.part_of(after)]
}

/// Where the table's routes lead, the advertised ones too.
pub fn targets(table: &RouteTable) -> impl Iterator<Item = &String> {
    table.routes.values().chain(table.advertised.values())
}

/// The ids of the resources that differ, of every kind on which a path depends.
fn changed_ids<'a>(old: &'a Resources, new: &'a Resources) -> BTreeSet<&'a String> {
    let mut ids = BTreeSet::<&String>::new();
    macro_rules! add {
        ($($kind:ident),+) => {
            $(ids.extend(old.$kind.changes(&new.$kind).into_iter().map(|(id, _)| id));)+
        };
    }
    add!(vpcs, subnets, route_tables, nat_gateways, addresses, instances, interfaces, endpoints, peerings);
    add!(internet_gateways, vpn_gateways, egress_only_gateways, carrier_gateways);
    ids
}

/// The VPCs in which a resource takes part in routing.
fn vpcs_of<'a>(all: &'a Resources, id: &'a str) -> Vec<&'a String> {
    let id = all.addresses.get(id).and_then(|address| address.interface()).unwrap_or(id);
    let mut places = vec![id];
    let instance = all.interfaces.get(id).and_then(|interface| interface.instance.as_deref());
    if let Some(instance) = instance.or(all.instances.contains_key(id).then_some(id)) {
        places.extend(all.interfaces_of(instance).map(|(id, _)| id.as_str()));
    }
    places.extend(all.nat_gateways.get(id).map(|gateway| gateway.subnet.as_str()));
    if let Some(endpoint) = all.endpoints.get(id) {
        places.extend(endpoint.route_tables.iter().chain(&endpoint.interfaces).map(String::as_str));
    }
    places.into_iter().filter_map(|place| all.vpc_of(place)).collect()
}
