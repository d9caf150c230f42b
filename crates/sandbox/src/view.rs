//! One version of the resources, with the indexes that keep a read linear. Each is built on first use.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use crate::resources::{Address, Instance, Resources, Rule, Tags};

type Index<T> = OnceLock<BTreeMap<String, T>>;

#[derive(Default)]
pub struct View {
    pub resources: Arc<Resources>,
    addresses_by_interface: Index<Vec<String>>,
    interfaces_by_instance: Index<Vec<String>>,
    subnets_by_acl: Index<Vec<String>>,
    /// Each internet gateway's VPC and tags.
    internet_gateways: Index<(Option<String>, Tags)>,
    /// Each instance, with its primary interface's id.
    instances: Index<(Option<String>, Instance)>,
    /// Each rule, with its security group's id.
    rules: Index<(String, Rule)>,
    /// The security group and the VPC of each association.
    group_associations: Index<(String, String)>,
}

impl Deref for View {
    type Target = Resources;

    fn deref(&self) -> &Resources {
        &self.resources
    }
}

fn grouped<'a>(pairs: impl Iterator<Item = (&'a String, &'a String)>) -> BTreeMap<String, Vec<String>> {
    let mut groups = BTreeMap::<String, Vec<String>>::new();
    pairs.for_each(|(group, member)| groups.entry(group.clone()).or_default().push(member.clone()));
    groups
}

impl View {
    pub fn of(resources: &Arc<Resources>) -> Self {
        Self { resources: resources.clone(), ..Self::default() }
    }

    pub fn elastic_ips_on(&self, interface: &str) -> impl Iterator<Item = (&String, &Address)> {
        let index =
            || grouped(self.addresses.iter().filter_map(|(id, own)| Some((&own.association.as_ref()?.interface, id))));
        let ids = self.addresses_by_interface.get_or_init(index).get(interface);
        ids.into_iter().flatten().filter_map(|id| self.addresses.get_key_value(id))
    }

    /// The interfaces of an instance, beginning with the primary one.
    pub fn interfaces_on(&self, instance: &str) -> &[String] {
        let index = || {
            let mut interfaces: Vec<_> = self.interfaces.iter().collect();
            interfaces.sort_by_key(|(_, own)| own.device_index);
            grouped(interfaces.into_iter().filter_map(|(id, own)| Some((own.instance.as_ref()?, id))))
        };
        self.interfaces_by_instance.get_or_init(index).get(instance).map_or(&[], Vec::as_slice)
    }

    pub fn all_group_associations(&self) -> &BTreeMap<String, (String, String)> {
        self.group_associations.get_or_init(|| {
            let groups = self.security_groups.iter();
            let pairs = groups.flat_map(|(id, group)| group.associated_vpcs.iter().map(move |vpc| (id, vpc)));
            pairs.map(|(id, vpc)| (format!("{id}/{vpc}"), (id.clone(), vpc.clone()))).collect()
        })
    }

    pub fn subnets_under(&self, acl: &str) -> &[String] {
        let index = || {
            let (mut by_subnet, mut by_vpc) = (BTreeMap::new(), BTreeMap::new());
            for (id, acl) in &self.network_acls {
                by_subnet.extend(acl.subnets.iter().map(|subnet| (subnet, id)));
                by_vpc.extend(acl.is_default.then_some((&acl.vpc, id)));
            }
            let subnets = self.subnets.iter();
            grouped(subnets.filter_map(|(id, subnet)| Some((*by_subnet.get(id).or(by_vpc.get(&subnet.vpc))?, id))))
        };
        self.subnets_by_acl.get_or_init(index).get(acl).map_or(&[], Vec::as_slice)
    }

    pub fn all_internet_gateways(&self) -> &BTreeMap<String, (Option<String>, Tags)> {
        self.internet_gateways.get_or_init(|| {
            let tags = |id| self.resources.internet_gateways.get(id).map(|gateway| gateway.tags.clone());
            let attachments = self.internet_gateway_attachments().into_iter();
            attachments.map(|(id, vpc)| (id.clone(), (vpc.cloned(), tags(id).unwrap_or_default()))).collect()
        })
    }

    pub fn all_instances(&self) -> &BTreeMap<String, (Option<String>, Instance)> {
        self.instances.get_or_init(|| {
            let instances = self.resources.instances.iter();
            instances.map(|(id, own)| (id.clone(), (self.interfaces_on(id).first().cloned(), own.clone()))).collect()
        })
    }

    pub fn all_rules(&self) -> &BTreeMap<String, (String, Rule)> {
        self.rules.get_or_init(|| {
            let groups = self.security_groups.iter();
            groups
                .flat_map(|(group, own)| own.rules.iter().map(|(id, rule)| (id.clone(), (group.clone(), rule.clone()))))
                .collect()
        })
    }
}
