//! What is outside a stack and depends on something that an update deletes.

use std::collections::BTreeSet;

use super::{ALIASES, Fate, Harm, ResourceChange, Update};
use crate::error::Error;
use crate::facts::{Address, Holder, Network, Route, RouteOrigin, RouteTable};
use crate::ids::DnsName;
use crate::text::listed;

/// A DNS record, with one of its values or its alias's target.
pub struct Pointer {
    pub name: DnsName,
    pub target: String,
}

/// An export that an update would remove or alter, with the stacks that import it.
pub struct Import {
    pub export: String,
    pub stacks: Vec<String>,
    /// The lists whose edit brings that about.
    pub lists: BTreeSet<String>,
}

#[derive(Default)]
pub struct Surroundings {
    /// The physical ids of the stack's own resources.
    pub owned: BTreeSet<String>,
    pub networks: Vec<Network>,
    pub addresses: Vec<Address>,
    pub pointers: Vec<Pointer>,
    pub imports: Vec<Import>,
}

impl ResourceChange {
    pub fn may_break_routes(&self) -> bool {
        let types = "EgressOnlyInternetGateway InternetGateway NatGateway NetworkInterface Route RouteTable \
            TransitGateway VPCEndpoint VPCPeeringConnection VPNGateway";
        let is_on_a_path = types.split(' ').any(|name| self.kind.strip_prefix("AWS::EC2::") == Some(name));
        (self.deletes() && is_on_a_path) || self.route.is_some() || self.association.is_some()
    }

    pub fn may_break_records(&self) -> bool {
        self.deletes() && (self.kind == Self::ADDRESS || Self::LOAD_BALANCERS.contains(&self.kind.as_str()))
    }

    /// Whether a record with this value leads to it. A load balancer's DNS name is its own name and a number.
    pub fn answers_to(&self, target: &str, region: &str) -> bool {
        let Some(id) = &self.physical_id else { return false };
        if self.kind == Self::ADDRESS {
            return id == target;
        }
        // The id is a name, or an ARN that ends in `app/NAME/ID`.
        let name = id.split('/').nth(2).or(id.rsplit('/').next()).unwrap_or_default().to_lowercase();
        let target = target.to_lowercase();
        let Some((host, domain)) = target.trim_start_matches("dualstack.").split_once('.') else { return false };
        let is_named = |host: &str| host == name || host.rsplit_once('-').is_some_and(|(start, _)| start == name);
        let labels: Vec<&str> = domain.split('.').collect();
        ["elb", region, "amazonaws"].iter().all(|label| labels.contains(label))
            && (is_named(host) || host.strip_prefix("internal-").is_some_and(is_named))
    }
}

impl Update<'_> {
    pub fn harms_outside(&self, around: &Surroundings, region: &str) -> Vec<Harm> {
        let mut harms = Vec::new();
        for network in &around.networks {
            harms.extend(
                self.changes.iter().flat_map(|change| self.harms_of_new_routing(&around.owned, network, change)),
            );
            for table in &network.tables {
                let live = table.routes.iter().filter(|route| route.origin == RouteOrigin::Created && !route.blackhole);
                harms.extend(live.flat_map(|route| self.lost_routes(&around.owned, network, table, route)));
            }
        }
        harms.extend(around.addresses.iter().filter_map(|address| self.lost_address(&around.owned, address)));
        harms.extend(self.lost_records(&around.pointers, region));
        harms.extend(around.imports.iter().map(|Import { export, stacks, lists }| {
            let message = format!(
                "Updating `{}` would fail, because its export `{export}` would go or change, and is imported by {}",
                self.stack.short(),
                listed(stacks)
            );
            let reason = Error::conflict("ExportInUse", message)
                .hint("Remove that import first, or keep a workload in the list");
            Harm { reason, lists: lists.clone() }
        }));
        harms
    }

    fn deleting(&self, id: &str) -> Option<&ResourceChange> {
        self.changes.iter().find(|change| change.deletes() && change.physical_id.as_deref() == Some(id))
    }

    fn loss(&self, change: &ResourceChange, name: String, so: String, way_round: &str) -> Harm {
        let what = format!("Updating `{}` would {change}, {so}", self.stack.short());
        Harm::of(change, Error::loss(name, what, format!("{way_round}, or keep a workload in the list")))
    }

    fn lost_routes(&self, owned: &BTreeSet<String>, network: &Network, table: &RouteTable, route: &Route) -> Vec<Harm> {
        let (id, destination, target) = (table.id.as_str(), &route.destination, route.target.as_str());
        let declared = self
            .changes
            .iter()
            .find(|change| change.route.as_ref().is_some_and(|(own_table, own)| own_table == id && own == destination));
        let removed = declared.filter(|change| change.fate == Fate::Remove && change.deletes());
        let Some(cause) = self.deleting(target).or(self.deleting(id)).or(removed) else { return Vec::new() };
        if declared.is_some_and(|change| change.fate != Fate::Remove) && self.deleting(id).is_none() {
            // The stack gives the route another target.
            return Vec::new();
        }
        // A gateway endpoint brings its own routes.
        let is_the_stacks = declared.is_some() || (route.is_gateway_endpoints() && owned.contains(target));
        let main = network.tables.iter().find(|other| other.main && self.deleting(target).is_none());
        let is_also_in_main = self.deleting(id).is_some()
            && main.and_then(|main| main.route(destination)).is_some_and(|other| other.target == route.target);
        let subnets = network.subnets.iter().map(|subnet| &subnet.id);
        let subnets: Vec<_> =
            subnets.filter(|subnet| network.table_of(subnet).is_some_and(|own| own.id == table.id)).collect();
        let lose = |user: &str| {
            let so = format!("and `{user}` would lose its route to `{destination}` through `{target}`");
            self.loss(cause, format!("route:{user}:{destination}"), so, "Give it another route first")
        };
        if subnets.is_empty() && !is_the_stacks && self.deleting(id).is_none() {
            return vec![lose(id)];
        }
        // The stack's own route goes with its last user, unless somebody else has put a subnet on the stack's table.
        let is_a_guest =
            |association: Option<&str>| owned.contains(id) && association.is_some_and(|own| !owned.contains(own));
        let losers = subnets.into_iter().filter(|subnet| !is_the_stacks || is_a_guest(table.association(subnet)));
        losers.filter(|_| !is_also_in_main).map(|subnet| lose(subnet.as_str())).collect()
    }

    fn lost_address(&self, owned: &BTreeSet<String>, address: &Address) -> Option<Harm> {
        let (ip, holder) = (address.ip?.to_string(), address.holder.as_ref()?);
        let is_the_stacks = match holder {
            Holder::Seat(seat) => {
                owned.iter().any(|id| seat.goes_by(id)) || owned.contains(address.association.as_ref()?)
            }
            Holder::Gateway(id) => owned.contains(id.as_str()),
            Holder::Service(_) => true,
        };
        let cause = self.deleting(&ip).filter(|_| !is_the_stacks)?;
        Some(self.loss(
            cause,
            format!("address:{ip}"),
            format!("and {holder} would lose `{ip}`"),
            "Give it another address first",
        ))
    }

    fn lost_records(&self, pointers: &[Pointer], region: &str) -> Vec<Harm> {
        let aliases = self.parameters.entries(ALIASES);
        let is_named = |text: &String, name: &DnsName| DnsName::from_route53(text) == *name;
        let is_the_stacks = |name: &DnsName| {
            self.changes.iter().any(|change| match change.kind.as_str() {
                _ if change.serves_aliases => {
                    aliases.iter().flat_map(|entry| &entry.alias).any(|own| is_named(own, name))
                }
                "AWS::Route53::RecordSet" => change.physical_id.iter().any(|own| is_named(own, name)),
                _ => false,
            })
        };
        let mut harms = Vec::new();
        for Pointer { name, target } in pointers.iter().filter(|pointer| !is_the_stacks(&pointer.name)) {
            let causes =
                self.changes.iter().filter(|change| change.may_break_records() && change.answers_to(target, region));
            harms.extend(causes.map(|cause| {
                let so = format!("and the record `{name}` would still point at `{target}`");
                self.loss(cause, format!("dns:{name}"), so, "Point that record elsewhere first")
            }));
        }
        // What keeps the aliases' records takes all of them along, also those of the workloads that stay.
        if let Some(cause) = self.changes.iter().find(|change| change.serves_aliases && change.fate == Fate::Remove) {
            for entry in aliases.difference(&self.edit.remove) {
                let name = format!("dns:{}", DnsName::from_route53(entry.alias.as_deref().unwrap_or_default()));
                harms.push(self.loss(
                    cause,
                    name,
                    format!("and with it the record for {entry}"),
                    "Take that alias off first",
                ));
            }
        }
        harms
    }
}
