//! The values of VPCs and their parts that are compared.

use stepback_sandbox::resources::Resources;

use super::{AccountDiff, EXISTENCE};

/// Each value, after its resource and its aspect.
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

/// For a main route table, a default security group or a default ACL: the VPC that it comes and goes with.
pub fn parent<'a>(all: &'a Resources, difference: &AccountDiff) -> Option<&'a str> {
    let id = &difference.id;
    let is_default = all.route_tables.get(id).is_some_and(|table| table.main)
        || all.security_groups.get(id).is_some_and(|group| group.is_default())
        || all.network_acls.get(id).is_some_and(|acl| acl.is_default);
    all.vpc_of(id).filter(|_| is_default).map(String::as_str)
}
