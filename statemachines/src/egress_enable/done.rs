//! What `done` means for `egress-enable`.

use stepback_ec2::ids::EgressMark;
use stepback_rehearsal::paths::{DEFAULT, Destination, INTERNET, NAT64, holds_firewall, path};
use stepback_rehearsal::{Done, Evidence, Harm, RouteOfSubnet};
use stepback_sandbox::resources::{NatGateway, Resources};

use super::fields::{EgressEnable, Gateways};
use crate::routing::done::{NETWORKS, gateway_for, is_to_egress, may_change_with_egress, uses_dns64};

impl Done for EgressEnable {
    fn shortfalls(&self, &Evidence { before, after, .. }: &Evidence<'_>) -> Vec<String> {
        self.subnet_ids.iter().filter_map(|subnet| shortfall(self, subnet.as_str(), before, after)).collect()
    }

    fn implies(&self, harm: &Harm, _: &Evidence<'_>) -> bool {
        self.replace_route && is_to_egress(harm, &self.subnet_ids)
    }

    fn may_change_route(&self, route: &RouteOfSubnet<'_>) -> bool {
        may_change_with_egress(route, &self.subnet_ids)
    }

    fn topics(&self) -> Vec<String> {
        vec![NETWORKS.to_owned()]
    }
}

/// The value of the tag by which an address is kept for the VPC and the zone of this gateway.
fn egress_mark(all: &Resources, gateway: &NatGateway) -> Option<String> {
    Some(format!("{}/{}", gateway.vpc, all.subnets.get(&gateway.subnet)?.zone))
}

fn shortfall(request: &EgressEnable, subnet: &str, before: &Resources, after: &Resources) -> Option<String> {
    let Some((id, gateway)) = gateway_for(after, subnet, DEFAULT).and_then(|id| after.nat_gateways.get_key_value(id))
    else {
        return Some(format!("{subnet} has no default route to a gateway"));
    };
    let zone = |subnet: &str| after.subnets.get(subnet).map(|subnet| &subnet.zone);
    let has_nat64 = Destination::served_by(after, subnet, NAT64).is_some_and(|to| path(after, subnet, to).is_some());
    let is_new = !before.nat_gateways.contains_key(id);
    let mark = egress_mark(after, gateway);
    let ignores_kept = !before.addresses.contains_key(&gateway.address)
        && before.addresses.iter().any(|(id, old)| {
            let is_idle =
                old.association.is_none() && after.addresses.get(id).is_some_and(|now| now.association.is_none());
            is_idle && old.tags.get(EgressMark::TAG) == mark.as_ref()
        });
    let faults = [
        (path(after, &gateway.subnet, INTERNET).is_none(), "has no way out itself"),
        (path(after, subnet, INTERNET).is_none(), "carries no traffic"),
        (uses_dns64(after, subnet) && !has_nat64, "does not get its NAT64 traffic"),
        (request.gateways == Gateways::PerZone && zone(subnet) != zone(&gateway.subnet), "is in another zone"),
        (is_new && holds_firewall(after, &gateway.subnet), "stands beside a firewall, and goes out uninspected"),
        (is_new && ignores_kept, "has a new IP, though one was kept for it"),
    ];
    faults.into_iter().find(|(holds, _)| *holds).map(|(_, fault)| format!("the gateway of {subnet} {fault}"))
}
