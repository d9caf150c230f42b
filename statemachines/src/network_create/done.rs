//! What `done` means for `network-create`.

use stepback_rehearsal::paths::DEFAULT;
use stepback_rehearsal::{Done, Evidence};
use stepback_sandbox::resources::Resources;

use super::fields::NetworkCreate;
use crate::routing::done::{NETWORKS, is_named, vpcs_named};

impl Done for NetworkCreate {
    fn shortfalls(&self, &Evidence { after: all, .. }: &Evidence<'_>) -> Vec<String> {
        let [id] = vpcs_named(all, &self.name)[..] else {
            return vec![format!("not exactly one VPC is named {}", self.name)];
        };
        let vpc = &all.vpcs[id];
        let is_right =
            vpc.cidr == self.cidr.to_string() && vpc.dns_support && vpc.dns_hostnames && vpc.pending_until.is_none();
        let mut found = Vec::from_iter((!is_right).then(|| format!("{id} is not as requested")));
        for wanted in &self.subnets {
            let named: Vec<_> = all
                .subnets
                .iter()
                .filter(|(_, subnet)| subnet.vpc == *id && is_named(&subnet.tags, &wanted.name))
                .collect();
            let is_right = matches!(named[..], [(id, subnet)] if {
                let gateway = all.table_of(id).and_then(|(_, table)| table.routes.get(DEFAULT).cloned());
                let gateway = gateway.filter(|target| target.starts_with("igw-"));
                subnet.cidr == wanted.cidr.to_string()
                    && subnet.zone == wanted.availability_zone.as_str()
                    && all.table_of(id).is_some_and(|(_, table)| !table.main)
                    && if wanted.public { gateway.is_some() && gateway == vpc.internet_gateway } else { gateway.is_none() }
            });
            found.extend((!is_right).then(|| format!("subnet {} is not as requested", wanted.name)));
        }
        found
    }

    /// The request needs the network and its parts, but no table other than the main one. So the checker still
    /// reports a table that no subnet uses.
    fn needs(&self, id: &str, all: &Resources) -> bool {
        let is_spare_table = all.route_tables.get(id).is_some_and(|table| !table.main);
        !is_spare_table && all.vpc_of(id).is_some_and(|vpc| vpcs_named(all, &self.name) == [vpc])
    }

    fn topics(&self) -> Vec<String> {
        vec![NETWORKS.to_owned()]
    }
}
