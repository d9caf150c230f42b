//! Lists the values of an account that are compared.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use stepback_model::text::sha256;
use stepback_sandbox::resources::batch::{Batch, Life, Status};
use stepback_sandbox::resources::{Resources, Tags};

use super::{EXISTENCE, record_name, records, stacks};

/// Each value of an account, by its resource's id and its aspect.
pub fn of(all: &Resources) -> BTreeMap<(String, String), String> {
    let mut values = Values { all, found: BTreeMap::new() };
    values.addresses_and_routes();
    values.networks();
    values.stacks();
    values.records();
    values.added();
    values.batch(&all.batch);
    values.found
}

struct Values<'a> {
    all: &'a Resources,
    found: BTreeMap<(String, String), String>,
}

impl Values<'_> {
    fn add(&mut self, id: &str, aspect: impl Into<String>, value: impl ToString) {
        self.found.insert((id.to_owned(), aspect.into()), value.to_string());
    }

    fn add_tags(&mut self, id: &str, tags: &Tags) {
        tags.iter().for_each(|(key, value)| self.add(id, format!("tag {key}"), value));
    }

    /// Adds that a resource of EC2 exists, and its tags.
    fn add_resource(&mut self, id: &str, value: &str) {
        self.add(id, EXISTENCE, value);
        self.all.tags(id).into_iter().for_each(|tags| self.add_tags(id, tags));
    }

    fn addresses_and_routes(&mut self) {
        let all = self.all;
        for (id, address) in &all.addresses {
            self.add_resource(id, &address.ip);
            all.holder(address).into_iter().for_each(|holder| self.add(id, "holder", holder));
            let secondary = address.association.iter().filter_map(|association| association.private_ip.as_ref());
            secondary.for_each(|ip| self.add(id, "private IP", ip));
            address.ptr_record.iter().for_each(|name| self.add(id, "reverse DNS", name));
        }
        for (id, gateway) in all.nat_gateways.iter().filter(|(_, gateway)| !gateway.is_gone()) {
            self.add_resource(id, &gateway.subnet);
            self.add(id, "state", gateway.state);
        }
        for (id, table) in &all.route_tables {
            self.add_resource(id, &table.vpc);
            table.routes.iter().for_each(|(destination, target)| self.add(id, format!("route {destination}"), target));
            table.propagating_vgws.iter().for_each(|gateway| self.add(id, format!("propagation {gateway}"), "on"));
            table.associations.keys().for_each(|subnet| self.add(subnet, "route table", id));
            table.edge_associations.keys().for_each(|gateway| self.add(gateway, "route table", id));
        }
    }

    fn networks(&mut self) {
        let all = self.all;
        for (id, vpc) in &all.vpcs {
            self.add_resource(id, &vpc.cidr);
            self.add(id, "dns", format!("{} {}", vpc.dns_support, vpc.dns_hostnames));
        }
        all.subnets.iter().for_each(|(id, subnet)| self.add_resource(id, &subnet.cidr));
        for (id, vpc) in all.internet_gateway_attachments() {
            self.add_resource(id, "");
            vpc.into_iter().for_each(|vpc| self.add(id, "attachment", vpc));
        }
        for (id, group) in &all.security_groups {
            self.add_resource(id, &group.vpc);
            group.rules.iter().for_each(|(rule_id, rule)| self.add(id, format!("rule {rule_id}"), &rule.peer));
        }
        all.network_acls.iter().for_each(|(id, acl)| self.add_resource(id, &acl.vpc));
        all.egress_only_gateways.iter().for_each(|(id, gateway)| self.add_resource(id, &gateway.vpc));
        for (id, endpoint) in &all.endpoints {
            self.add_resource(id, &endpoint.service);
            endpoint.route_tables.iter().for_each(|table| self.add(table, format!("endpoint {id}"), "joined"));
        }
    }

    fn stacks(&mut self) {
        for stack in stacks::live(self.all) {
            let (name, settings) = (&stack.name, &stack.settings);
            let kept = json!([settings.template, settings.capabilities, settings.role, settings.tags]);
            self.add(name, "settings", sha256(kept.to_string()));
            for (parameter, value) in &settings.parameters {
                if parameter.ends_with("Workloads") || parameter == "Aliases" {
                    for (workload, aspect) in list_entries(parameter, value) {
                        self.add(&format!("{name}/{workload}"), aspect, "listed");
                    }
                } else {
                    self.add(name, format!("parameter {parameter}"), value);
                }
            }
            for (id, resource) in &stack.resources {
                self.add(&format!("{name}/{id}"), EXISTENCE, &resource.physical_id);
            }
        }
    }

    fn records(&mut self) {
        for (zone, set) in records(self.all) {
            let which = set.set_identifier.as_ref().map(|own| format!(" `{own}`")).unwrap_or_default();
            let alias = set.alias.as_ref().map(|alias| format!(" alias {}", alias.name)).unwrap_or_default();
            let value = format!("{:?} TTL {}{alias}", set.values, set.ttl);
            self.add(&record_name(&set.name), format!("{} record{which} in {zone}", set.r#type), value);
        }
    }

    fn added(&mut self) {
        for (id, resource) in &self.all.added {
            self.add(id, EXISTENCE, &resource.r#type);
            resource.attributes.iter().for_each(|(name, value)| self.add(id, name, sorted(value)));
            self.add_tags(id, &resource.tags);
        }
    }

    fn batch(&mut self, Batch { environments, queues, .. }: &Batch) {
        for (name, environment) in environments.iter().filter(|(_, environment)| environment.life.is_there()) {
            self.add_life(name, &environment.life);
            self.add(name, "definition", sorted(&environment.definition));
        }
        for (name, queue) in queues.iter().filter(|(_, queue)| queue.life.is_there()) {
            self.add_life(name, &queue.life);
            self.add(name, "environments", format!("{:?}", queue.order));
            self.add(name, "priority", queue.priority);
        }
    }

    fn add_life(&mut self, name: &str, life: &Life) {
        self.add(name, EXISTENCE, "there");
        self.add(name, "state", life.state());
        self.add_tags(name, &life.tags);
        if life.status == Status::Deleting {
            self.add(name, "status", "deleting");
        }
    }
}

/// Gives each workload in a stack's list with the list's name, or in `Aliases` with each of its aliases.
fn list_entries(parameter: &str, value: &str) -> Vec<(String, String)> {
    let Ok(Value::Object(aliases)) = serde_json::from_str(value) else {
        let workloads = value.split(',').map(str::trim).filter(|name| !name.is_empty());
        return workloads.map(|name| (name.to_owned(), parameter.to_owned())).collect();
    };
    let names = aliases
        .iter()
        .flat_map(|(workload, names)| names.as_array().into_iter().flatten().map(move |name| (workload, name)));
    names.map(|(workload, name)| (workload.clone(), format!("alias {}", name.as_str().unwrap_or_default()))).collect()
}

/// Gives the same text for equal values, whatever the order of their keys.
fn sorted(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    value.to_string()
}
