//! Plans `egress-enable`.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Map, Value, json};

use super::draft::{Draft, GATEWAY_CENTS, in_order};
use super::losses;
use super::routing::{Edits, Exit, find_network, reroute};
use crate::effect::Resource;
use crate::facts::{
    Address, DEFAULT_ROUTE, End, Gateway, GatewayState, NAT64_ROUTE, Network, Reach, RouteTarget, Subnet,
};
use crate::ids::{AllocationId, StepKey, SubnetId, Zone};
use crate::journal::Journal;
use crate::op::{CreateNatGateway, DeleteNatGateway, Ref};
use crate::plan::{State, Step};
use crate::quota::Quota;
use crate::request::{EgressEnable, Gateways};
use crate::tags;

struct Planner<'d, 'a> {
    draft: &'d mut Draft<'a>,
    goal: &'d EgressEnable,
    network: &'a Network,
    /// The addresses that the request names.
    named: Vec<&'a Address>,
    /// Those of them that no gateway has been given yet.
    spare: VecDeque<&'a Address>,
    gateways: Map<String, Value>,
    public_ips: Vec<Value>,
}

pub fn plan(draft: &mut Draft<'_>, goal: &EgressEnable) {
    let found = find_network(draft, &goal.subnet_ids, &goal.public_subnet_ids);
    let mut named: Vec<&Address> = Vec::new();
    for selector in &goal.addresses {
        match draft.find_address(selector) {
            Some(address) if named.contains(&address) => {}
            Some(address) => named.push(address),
            None => draft.missing_address(selector),
        }
    }
    let Some((network, subnets)) = found else { return };
    let spare = named.iter().copied().filter(|address| address.holder.is_none()).collect();
    Planner { draft, goal, network, named, spare, gateways: Map::new(), public_ips: Vec::new() }.plan(&subnets);
}

impl<'a> Planner<'_, 'a> {
    fn plan(mut self, subnets: &[&'a Subnet]) {
        let network = self.network;
        for id in self.goal.public_subnet_ids.iter().filter(|id| network.subnet(id).is_some()) {
            if network.is_firewalls(id) {
                let message = format!("A firewall stands in `{id}`, and would not inspect a gateway's traffic there");
                self.draft.refuse("FirewallSubnet", message, "Name a subnet that routes to the firewall's endpoint");
            } else if network.way_in(id) != Reach::Everybody {
                let message = format!(
                    "`{id}` is in `public_subnet_ids`, but its default route does not lead to an internet gateway"
                );
                self.draft.refuse("NotPublic", message, "Name a public subnet");
            }
        }
        let mut groups: BTreeMap<Option<&Zone>, Vec<&Subnet>> = BTreeMap::new();
        for subnet in subnets {
            groups.entry((self.goal.gateways == Gateways::PerZone).then_some(&subnet.zone)).or_default().push(subnet);
        }
        let mut moves = BTreeMap::new();
        for (zone, group) in groups {
            moves.extend(self.serve(zone, &group));
        }
        let mut tables = reroute(self.draft, network, &moves);
        self.check_way_out(subnets);
        for subnet in subnets {
            self.draft.uses(&subnet.id);
            let Some(table) = network.table_of(&subnet.id) else { continue };
            if tables.entry(subnet.id.clone()).or_insert(Ref::Existing(table.id.clone())).maker().is_none() {
                self.draft.uses(&table.id);
                self.draft.renew(Resource::RouteTable, &table.id, &table.marks);
            }
        }
        for address in &self.spare {
            self.draft.warn(format!("Address {} is not needed, and stays idle", address.label()));
        }
        self.draft.plan.outputs = json!({ "vpc_id": network.vpc, "gateways": self.gateways, "public_ips": self.public_ips, "route_tables": tables });
    }

    /// A gateway's own way out may lead through one of the subnets that it is to serve.
    fn check_way_out(&mut self, subnets: &[&Subnet]) {
        let tasks = self.draft.plan.steps.iter().map(|step| &step.task);
        let (after, gateways) = losses::rerouted(self.network, &self.draft.facts.gateways, tasks, &Journal::default());
        let loops = |id: &SubnetId| {
            after.default_route(id) != self.network.default_route(id)
                && after.way_out(id, &gateways).end == End::Nowhere
        };
        for id in subnets.iter().map(|subnet| &subnet.id).filter(|id| loops(id)) {
            let message = format!(
                "The gateway for `{id}` would have no way out, because its own leads through the named subnets"
            );
            self.draft.refuse(
                "RoutingLoop",
                message,
                "Leave the firewall's subnet out, or name another in `public_subnet_ids`",
            );
        }
    }

    /// Finds or plans the gateway of one group, and returns the routes that each of its subnets lacks.
    fn serve(&mut self, zone: Option<&Zone>, group: &[&'a Subnet]) -> Vec<(SubnetId, Edits)> {
        let network = self.network;
        let routes_to = |subnet: &Subnet, gateway: &Gateway| {
            network.default_route(&subnet.id).is_some_and(|route| route.target.as_str() == gateway.id.as_str())
        };
        let users = |gateway: &Gateway| group.iter().filter(|subnet| routes_to(subnet, gateway)).count();
        let may_take_more =
            |gateway: &Gateway| gateway.subnet.as_ref().is_none_or(|home| !self.goes_round_firewall(home));
        let mut usable: Vec<&Gateway> =
            self.draft.facts.gateways.iter().filter(|gateway| self.can_serve(gateway, zone)).collect();
        usable.retain(|gateway| may_take_more(gateway) || users(gateway) == group.len());
        usable.sort_by_key(|gateway| {
            (std::cmp::Reverse(users(gateway)), gateway.state != GatewayState::Available, &gateway.id)
        });
        if zone.is_none() {
            usable.truncate(1);
        }
        let unserved: Vec<&Subnet> =
            group.iter().copied().filter(|subnet| !usable.iter().any(|gateway| routes_to(subnet, gateway))).collect();
        unserved.iter().for_each(|subnet| self.check_replaceable(subnet));
        for (index, gateway) in usable.iter().enumerate().rev() {
            if index == 0 || users(gateway) > 0 {
                self.reuse(gateway, zone);
            }
        }
        if let Some(gateway) = usable.first().filter(|_| !unserved.is_empty())
            && let Some(manager) = &gateway.marks.managed_by
        {
            self.draft.warn(format!(
                "NAT gateway `{}` is managed by {manager}, which may delete it without regard to the new routes",
                gateway.id
            ));
        }
        let exit = match usable.first() {
            Some(gateway) => Some(Ref::Existing(RouteTarget::from(gateway.id.as_str()))),
            None => self.create(zone, group),
        };
        let edits = |subnet: &Subnet| {
            let own = usable.iter().find(|gateway| routes_to(subnet, gateway));
            let way_out = own.map_or(exit.clone(), |gateway| Some(Ref::Existing(gateway.id.as_str().into())));
            let lacking = [(DEFAULT_ROUTE, own.is_none()), (NAT64_ROUTE, self.needs_nat64(subnet, &way_out))];
            lacking
                .into_iter()
                .filter(|(_, lacks)| *lacks)
                .map(|(destination, _)| (destination, way_out.clone()))
                .collect()
        };
        group.iter().filter(|_| exit.is_some()).map(|subnet| (subnet.id.clone(), edits(subnet))).collect()
    }

    /// The NAT64 route is added, repaired and replaced together with the default route.
    fn needs_nat64(&self, subnet: &Subnet, way_out: &Exit) -> bool {
        let Some(route) = self.network.table_of(&subnet.id).and_then(|table| table.route(NAT64_ROUTE)) else {
            return subnet.has_dns64;
        };
        let follows_default = route.target.nat_gateway().is_some()
            && self.network.default_route(&subnet.id).is_some_and(|default| default.target == route.target);
        *way_out != Some(Ref::Existing(route.target.clone()))
            && (follows_default || self.draft.facts.is_dead_end(route))
    }

    fn is_inspected(&self, subnet: &SubnetId) -> bool {
        self.network.way_out(subnet, &self.draft.facts.gateways).is_inspected
    }

    /// Whether a firewall inspects the VPC's gateways, or its public subnets while it has none, but would not inspect `host`.
    fn goes_round_firewall(&self, host: &SubnetId) -> bool {
        let gateways = self.draft.facts.gateways.iter().filter(|gateway| gateway.is_live());
        let mut homes: Vec<&SubnetId> = gateways.filter_map(|gateway| gateway.subnet.as_ref()).collect();
        if homes.is_empty() {
            let all = self.network.subnets.iter().map(|subnet| &subnet.id);
            homes.extend(all.filter(|id| self.network.way_in(id) == Reach::Everybody));
        }
        !self.goal.public_subnet_ids.contains(host)
            && !self.is_inspected(host)
            && homes.iter().any(|home| self.is_inspected(home))
    }

    /// Whether the VPC's subnets reach its gateways only through a firewall.
    fn inspects_before_nat(&self) -> bool {
        let network = self.network;
        let goes_to_nat = |subnet: &&Subnet| {
            network.default_route(&subnet.id).is_some_and(|route| route.target.nat_gateway().is_some())
        };
        let mut senders = network.subnets.iter().filter(goes_to_nat).peekable();
        senders.peek().is_some() && senders.all(|subnet| network.is_firewalls(&subnet.id))
    }

    fn can_serve(&self, gateway: &Gateway, zone: Option<&Zone>) -> bool {
        let stands_well = match &gateway.subnet {
            Some(id) => self.network.subnet(id).is_some_and(|subnet| self.can_host(subnet, zone)),
            // A regional gateway serves every zone.
            None => gateway.vpc.as_ref() == Some(&self.network.vpc) && self.goal.public_subnet_ids.is_empty(),
        };
        let has_named_address =
            self.goal.addresses.is_empty() || self.named.iter().any(|address| gateway.addresses.contains(&address.id));
        gateway.is_live() && stands_well && !gateway.addresses.is_empty() && has_named_address
    }

    fn can_host(&self, subnet: &Subnet, zone: Option<&Zone>) -> bool {
        let allowed = &self.goal.public_subnet_ids;
        zone.is_none_or(|zone| subnet.zone == *zone)
            && self.network.way_in(&subnet.id) == Reach::Everybody
            && !self.network.is_firewalls(&subnet.id)
            && !self.goal.subnet_ids.contains(&subnet.id)
            && (allowed.is_empty() || allowed.contains(&subnet.id))
    }

    fn check_replaceable(&mut self, subnet: &Subnet) {
        let id = &subnet.id;
        let facts = self.draft.facts;
        let is_host = |gateway: &&Gateway| {
            gateway.is_live() && !gateway.addresses.is_empty() && gateway.subnet.as_ref() == Some(id)
        };
        if let Some(gateway) = facts.gateways.iter().find(is_host) {
            let message = format!("NAT gateway `{}` stands in `{id}`, and would lose its way out", gateway.id);
            self.draft.refuse("HostsGateway", message, "Name private subnets only");
        }
        let halves = ["0.0.0.0/1", "128.0.0.0/1"]
            .map(|half| self.network.table_of(id)?.route(half).filter(|route| !facts.is_dead_end(route)));
        if let [Some(route), Some(_)] = halves {
            let message = format!(
                "`{id}` routes `0.0.0.0/1` and `128.0.0.0/1` to `{}`, so nothing would use a default route",
                route.target
            );
            self.draft.refuse("RouteAlreadyExists", message, "Remove those two routes first");
        }
        let Some(route) = self.network.default_route(id).filter(|route| !facts.is_dead_end(route)) else {
            if self.inspects_before_nat() && !self.network.is_firewalls(id) {
                self.draft.refuse_with(losses::of_inspection(id));
            }
            return;
        };
        if !self.goal.replace_route {
            let message = format!("`{id}` has a default route already, to `{}`", route.target);
            self.draft.refuse(
                "RouteAlreadyExists",
                message,
                "To send its traffic through the requested gateway instead, set `replace_route: true`",
            );
        }
    }

    fn reuse(&mut self, gateway: &Gateway, zone: Option<&Zone>) {
        let home = gateway.subnet.as_ref().and_then(|id| self.network.subnet(id)).map(|subnet| &subnet.zone);
        self.gateways.insert(zone.or(home).map_or("regional".to_owned(), Zone::to_string), json!(gateway.id));
        self.draft.uses(&gateway.id);
        self.draft.renew(Resource::NatGateway, &gateway.id, &gateway.marks);
        for address in gateway.addresses.iter().filter_map(|id| self.draft.facts.address(id.as_str())) {
            self.draft.uses(&address.id);
            self.draft.renew(Resource::Address, &address.id, &address.marks);
            self.public_ips.extend(Some(json!(address.ip)).filter(|ip| !self.public_ips.contains(ip)));
        }
    }

    fn kept_address(&self, zone: &Zone) -> Option<&'a Address> {
        let (facts, mark) = (self.draft.facts, tags::egress_value(&self.network.vpc, zone));
        let was_here = |home: &SubnetId| self.network.subnet(home).is_some_and(|home| home.zone == *zone);
        let latest = facts
            .kept_addresses
            .iter()
            .filter(|(home, _)| was_here(home))
            .filter_map(|(_, id)| facts.address(id.as_str()));
        let tagged = in_order(&facts.addresses, |address| &address.id)
            .filter(|address| address.marks.egress.as_ref() == Some(&mark));
        let is_taken = |address: &Address| self.draft.plan.uses.contains(address.id.as_str());
        latest.chain(tagged).find(|address| address.holder.is_none() && !is_taken(address))
    }

    fn create(&mut self, zone: Option<&Zone>, group: &[&Subnet]) -> Exit {
        let hosts = self
            .network
            .subnets
            .iter()
            .filter(|subnet| self.can_host(subnet, zone) && !self.goes_round_firewall(&subnet.id));
        let is_far = |host: &Subnet| !group.iter().any(|subnet| subnet.zone == host.zone);
        let Some(host) = hosts.min_by_key(|host| {
            // Few Local Zones offer NAT gateways.
            let is_local = self.draft.facts.border_groups.contains_key(&host.zone);
            let drawbacks = [
                !self.is_inspected(&host.id),
                !host.has_free_ip,
                is_local,
                self.kept_address(&host.zone).is_none(),
                is_far(host),
            ];
            (drawbacks, &host.zone, &host.id)
        }) else {
            let place =
                zone.map_or(format!("`{}`", self.network.vpc), |zone| format!("Zone {zone} of `{}`", self.network.vpc));
            let among = match self.goal.public_subnet_ids[..] {
                [] if self.network.subnets.iter().any(|subnet| self.can_host(subnet, zone)) => " behind the firewall",
                [] => "",
                _ => " among `public_subnet_ids`",
            };
            let hint = "Add a subnet with a default route to an internet gateway, or share another zone's with `gateways: single`";
            let hint = if among.contains("firewall") {
                "Add one, or name an uninspected subnet in `public_subnet_ids`"
            } else {
                hint
            };
            self.draft.refuse(
                "NoPublicSubnet",
                format!("{place} has no public subnet{among} for a gateway to stand in"),
                hint,
            );
            return None;
        };
        if !host.has_free_ip {
            let message = format!("Public subnet `{}` has no free IP for a gateway", host.id);
            self.draft.refuse("InsufficientFreeAddressesInSubnet", message, "Free one, or add another public subnet");
        }
        let zone = &host.zone;
        let address = self.address_for(zone)?;
        let key = StepKey::of(State::CreateNatGateway, Some(zone.as_str()));
        let with = match &address {
            Ref::Existing(id) => self.draft.facts.address(id.as_str()).map_or(id.to_string(), Address::label),
            Ref::Made { .. } => "the new address".to_owned(),
        };
        let op = CreateNatGateway { subnet: host.id.clone(), zone: zone.clone(), address: address.clone() };
        let undo = DeleteNatGateway { vpc: self.network.vpc.clone(), gateway: Ref::made_by(&key) };
        let step = Step::new(
            State::CreateNatGateway,
            Some(zone.as_str()),
            format!("Create a NAT gateway in `{}` ({zone}) with {with}", host.id),
            op,
        );
        self.draft.add(step.needing(address.maker()).undone_by(
            State::UndoCreateNatGateway,
            format!("Delete the new gateway in {zone}"),
            undo,
        ));
        self.draft.need(Quota::NatGateways(zone.clone()));
        self.draft.plan.monthly_cost_cents += GATEWAY_CENTS;
        self.gateways.insert(zone.to_string(), json!({ "made_by": key }));
        self.public_ips.push(self.draft.ip_output(&address));
        Some(Ref::made_by(&key))
    }

    fn address_for(&mut self, zone: &Zone) -> Option<Ref<AllocationId>> {
        let existing = if self.goal.addresses.is_empty() { self.kept_address(zone) } else { self.spare.pop_front() };
        if let Some(address) = existing {
            self.draft.check_border_group(address, zone);
            self.draft.uses(&address.id);
            self.draft.renew(Resource::Address, &address.id, &address.marks);
            return Some(Ref::Existing(address.id.clone()));
        }
        if self.goal.addresses.is_empty() {
            let identity = [(tags::EGRESS.to_owned(), tags::egress_value(&self.network.vpc, zone))].into();
            return Some(self.draft.allocate(Some(zone.as_str()), &format!("for {zone}"), identity, Some(zone)));
        }
        let held = self
            .named
            .iter()
            .filter_map(|address| Some(format!("; {} is held by {}", address.label(), address.holder.as_ref()?)));
        let message =
            format!("`addresses` has no idle address left for the gateway in {zone}{}", held.collect::<String>());
        self.draft.refuse(
            "TooFewAddresses",
            message,
            "List an idle address for each new gateway, or leave `addresses` out",
        );
        None
    }
}
