//! Which public subnets may host a NAT gateway, and which of them is best.

use stepback_core::Draft;
use stepback_ec2::facts::{Facts, Network, Reach, Subnet};
use stepback_ec2::ids::{SubnetId, Zone};

use super::address_pool::kept_address;
use super::fields::EgressEnable;

/// The subnets of the request's VPC, as places for gateways. A `zone` of `None` means any zone.
#[derive(Clone, Copy)]
pub struct Hosts<'a> {
    pub request: &'a EgressEnable,
    pub facts: &'a Facts,
    pub network: &'a Network,
}

impl<'a> Hosts<'a> {
    /// Refuses any of the request's `public_subnet_ids` that is no place for a gateway.
    pub fn check_listed(&self, draft: &mut Draft<'_, Facts>) {
        for id in self.request.public_subnet_ids.iter().filter(|id| self.network.subnet(id).is_some()) {
            if self.network.holds_firewall(id) {
                let message = format!("A firewall stands in `{id}`, and would not inspect a gateway's traffic there");
                draft.refuse("FirewallSubnet", message, "Name a subnet that routes to the firewall's endpoint");
            } else if self.network.way_in(id) != Reach::Everybody {
                let message = format!(
                    "`{id}` is in `public_subnet_ids`, but its default route does not lead to an internet gateway"
                );
                draft.refuse("NotPublic", message, "Name a public subnet");
            }
        }
    }

    /// Whether a gateway in `subnet` would work, and the request allows one there.
    pub fn can_host(&self, subnet: &Subnet, zone: Option<&Zone>) -> bool {
        let allowed = &self.request.public_subnet_ids;
        zone.is_none_or(|zone| subnet.zone == *zone)
            && self.network.way_in(&subnet.id) == Reach::Everybody
            && !self.network.holds_firewall(&subnet.id)
            && !self.request.subnet_ids.contains(&subnet.id)
            && (allowed.is_empty() || allowed.contains(&subnet.id))
    }

    /// Whether a gateway in `host` would go round the VPC's firewall, although the request does not name that subnet.
    pub fn goes_round_firewall(&self, host: &SubnetId) -> bool {
        !self.request.public_subnet_ids.contains(host) && !self.is_inspected(host) && self.inspects_gateways()
    }

    /// Whether a firewall sees the traffic from `subnet` to the internet.
    fn is_inspected(&self, subnet: &SubnetId) -> bool {
        self.network.way_out(subnet, &self.facts.gateways).is_inspected
    }

    /// Whether a firewall sees what one of the VPC's NAT gateways sends out. If the VPC has none yet, the question
    /// is whether it sees what a public subnet sends.
    fn inspects_gateways(&self) -> bool {
        let gateways = self.facts.gateways.iter().filter(|gateway| gateway.is_live());
        let mut hosts: Vec<&SubnetId> = gateways.filter_map(|gateway| gateway.subnet.as_ref()).collect();
        if hosts.is_empty() {
            let all = self.network.subnets.iter().map(|subnet| &subnet.id);
            hosts.extend(all.filter(|id| self.network.way_in(id) == Reach::Everybody));
        }
        hosts.iter().any(|host| self.is_inspected(host))
    }

    /// The best subnet for a new gateway that is to serve `group`. If there is none, the request is refused.
    pub fn choose(&self, draft: &mut Draft<'_, Facts>, zone: Option<&Zone>, group: &[&Subnet]) -> Option<&'a Subnet> {
        // Hosts are compared by their drawbacks in this order, so the first one weighs most.
        let drawbacks = |host: &Subnet| {
            [
                !self.is_inspected(&host.id),
                !host.has_free_ip,
                // Few Local Zones offer NAT gateways.
                self.facts.border_groups.contains_key(&host.zone),
                kept_address(draft, self.network, &host.zone).is_none(),
                !group.iter().any(|subnet| subnet.zone == host.zone),
            ]
        };
        let possible = self.network.subnets.iter().filter(|subnet| self.can_host(subnet, zone));
        let safe = possible.filter(|subnet| !self.goes_round_firewall(&subnet.id));
        let Some(host) = safe.min_by_key(|host| (drawbacks(host), &host.zone, &host.id)) else {
            self.refuse_for_lack_of_host(draft, zone);
            return None;
        };
        if !host.has_free_ip {
            let message = format!("Public subnet `{}` has no free IP for a gateway", host.id);
            draft.refuse("InsufficientFreeAddressesInSubnet", message, "Free one, or add another public subnet");
        }
        Some(host)
    }

    fn refuse_for_lack_of_host(&self, draft: &mut Draft<'_, Facts>, zone: Option<&Zone>) {
        const ADD_ONE: &str =
            "Add a subnet with a default route to an internet gateway, or share another zone's with `gateways: single`";
        let vpc = &self.network.vpc;
        let place = zone.map_or(format!("`{vpc}`"), |zone| format!("Zone {zone} of `{vpc}`"));
        let (among, hint) = if !self.request.public_subnet_ids.is_empty() {
            (" among `public_subnet_ids`", ADD_ONE)
        } else if self.network.subnets.iter().any(|subnet| self.can_host(subnet, zone)) {
            (" behind the firewall", "Add one, or name an uninspected subnet in `public_subnet_ids`")
        } else {
            ("", ADD_ONE)
        };
        draft.refuse("NoPublicSubnet", format!("{place} has no public subnet{among} for a gateway to stand in"), hint);
    }
}
