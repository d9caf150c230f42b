//! The checker's view of whole networks. None of the planners' code is used here.

use stepback_model::request::{Doomed, Goal, NetworkCreate, NetworkDelete, SubnetRoute};
use stepback_model::tags;
use stepback_sandbox::resources::{Resources, Tags};

use crate::inventory::{Difference, EXISTENCE, differences};
use crate::paths::DEFAULT;

/// Ids, aspects and values.
pub fn inventory(all: &Resources) -> Vec<(&str, String, String)> {
    let mut values = Vec::new();
    let mut add = |id, aspect: &str, value: &str| values.push((id, aspect.to_owned(), value.to_owned()));
    for (id, vpc) in &all.vpcs {
        add(id.as_str(), EXISTENCE, &vpc.cidr);
        add(id, "dns", &format!("{} {}", vpc.dns_support, vpc.dns_hostnames));
    }
    all.subnets.iter().for_each(|(id, subnet)| add(id, EXISTENCE, &subnet.cidr));
    for (id, vpc) in all.internet_gateway_attachments() {
        add(id, EXISTENCE, "");
        vpc.into_iter().for_each(|vpc| add(id, "attachment", vpc));
    }
    for (id, group) in &all.security_groups {
        add(id, EXISTENCE, &group.vpc);
        group.rules.iter().for_each(|(rule_id, rule)| add(id, &format!("rule {rule_id}"), &rule.peer));
    }
    all.network_acls.iter().for_each(|(id, acl)| add(id, EXISTENCE, &acl.vpc));
    all.egress_only_gateways.iter().for_each(|(id, gateway)| add(id, EXISTENCE, &gateway.vpc));
    for (id, endpoint) in &all.endpoints {
        add(id, EXISTENCE, &endpoint.service);
        endpoint.route_tables.iter().for_each(|table| add(table, &format!("endpoint {id}"), "joined"));
    }
    values
}

/// The VPC that a default part comes and goes with.
pub fn bearer<'a>(all: &'a Resources, difference: &Difference) -> Option<&'a str> {
    let id = &difference.id;
    let is_default = all.route_tables.get(id).is_some_and(|table| table.main)
        || all.security_groups.get(id).is_some_and(|group| group.is_default())
        || all.network_acls.get(id).is_some_and(|acl| acl.is_default);
    all.vpc_of(id).filter(|_| is_default).map(String::as_str)
}

fn is_named(tags: &Tags, name: &str) -> bool {
    tags.get(tags::NAME).is_some_and(|own| own == name)
}

fn vpcs_named<'a>(all: &'a Resources, name: &str) -> Vec<&'a String> {
    all.vpcs.iter().filter(|(_, vpc)| is_named(&vpc.tags, name)).map(|(id, _)| id).collect()
}

/// Whether it is the requested network, or a part that this needs. A route table shows that by its subnet.
pub fn is_wanted(goal: &Goal, all: &Resources, id: &str) -> bool {
    let Goal::NetworkCreate(goal) = goal else { return false };
    let is_spare_table = all.route_tables.get(id).is_some_and(|table| !table.main);
    !is_spare_table && all.vpc_of(id).is_some_and(|vpc| vpcs_named(all, &goal.name) == [vpc])
}

pub fn create_shortfalls(goal: &NetworkCreate, all: &Resources) -> Vec<String> {
    let [id] = vpcs_named(all, &goal.name)[..] else {
        return vec![format!("not exactly one VPC is named {}", goal.name)];
    };
    let vpc = &all.vpcs[id];
    let is_right =
        vpc.cidr == goal.cidr.to_string() && vpc.dns_support && vpc.dns_hostnames && vpc.pending_until.is_none();
    let mut found = Vec::from_iter((!is_right).then(|| format!("{id} is not as requested")));
    for wanted in &goal.subnets {
        let named: Vec<_> = all
            .subnets
            .iter()
            .filter(|(_, subnet)| subnet.vpc == *id && is_named(&subnet.tags, &wanted.name))
            .collect();
        let is_right = matches!(named[..], [(id, subnet)] if {
            let exit = all.table_of(id).and_then(|(_, table)| table.routes.get(DEFAULT).cloned());
            let exit = exit.filter(|target| target.starts_with("igw-"));
            subnet.cidr == wanted.cidr.to_string()
                && subnet.zone == wanted.availability_zone.as_str()
                && all.table_of(id).is_some_and(|(_, table)| !table.main)
                && if wanted.public { exit.is_some() && exit == vpc.internet_gateway } else { exit.is_none() }
        });
        found.extend((!is_right).then(|| format!("subnet {} is not as requested", wanted.name)));
    }
    found
}

/// The ids of the VPC or gateway that a request names.
pub fn doomed<'a>(goal: &'a NetworkDelete, all: &'a Resources) -> Vec<&'a str> {
    match &goal.doomed {
        Doomed::Name(name) => vpcs_named(all, name).into_iter().map(String::as_str).collect(),
        Doomed::VpcId(id) => vec![id.as_str()],
        Doomed::GatewayId(id) => vec![id],
    }
}

/// What should be gone and is not, and what should have stayed and has not.
pub fn misses_of_delete(goal: &NetworkDelete, before: &Resources, after: &Resources) -> (Vec<String>, Vec<String>) {
    let doomed = doomed(goal, before);
    let is_doomed =
        |id: &str| doomed.contains(&id) || before.vpc_of(id).is_some_and(|vpc| doomed.contains(&vpc.as_str()));
    let existing =
        |all| differences(all, &Resources::default()).into_iter().filter(Difference::deletes).map(|gone| gone.id);
    let remaining: Vec<String> = existing(after).collect();
    let wrong = existing(before).filter(|id| is_doomed(id) == remaining.contains(id));
    wrong.partition(|id| is_doomed(id))
}

pub fn route_shortfalls(goal: &SubnetRoute, all: &Resources) -> Vec<String> {
    let is_there = all.table_of(goal.subnet_id.as_str()).is_some_and(|(id, _)| id == goal.route_table_id.as_str());
    Vec::from_iter((!is_there).then(|| format!("{} is not on {}", goal.subnet_id, goal.route_table_id)))
}
