//! What `done` means for `egress-disable`.

use stepback_ec2::ids::EgressMark;
use stepback_model::tags;
use stepback_rehearsal::paths::{DEFAULT, Destination, NAT64, path};
use stepback_rehearsal::{Allowances, Done, Evidence, Harm, RouteOfSubnet, records_naming};
use stepback_sandbox::resources::Resources;

use super::fields::EgressDisable;
use crate::addresses::done::{gateway_with, has_tag};
use crate::routing::done::{NETWORKS, gateway_for, is_to_egress, may_change_with_egress, uses_dns64};

impl Done for EgressDisable {
    fn shortfalls(&self, &Evidence { before, after, report, .. }: &Evidence<'_>) -> Vec<String> {
        let mut found = Vec::new();
        for subnet in self.subnet_ids.iter().map(|subnet| subnet.as_str()) {
            let ways_out = [DEFAULT].into_iter().chain(uses_dns64(after, subnet).then_some(NAT64));
            let left = ways_out.filter_map(|destination| gateway_for(after, subnet, destination));
            found.extend(left.map(|gateway| format!("{subnet} still routes to {gateway}")));
            let is_open =
                Destination::served_by(after, subnet, "::/0").is_some_and(|to| path(after, subnet, to).is_some());
            if is_open && !report.warnings.iter().any(|warning| warning.contains("::/0")) {
                found.push(format!("{subnet} still reaches the internet by IPv6, and the result does not say so"));
            }
            found.extend(gateway_for(before, subnet, DEFAULT).and_then(|id| old_gateway(self, id, before, after)));
        }
        found
    }

    fn allowances() -> Allowances {
        Allowances { deletes: true, ..Allowances::default() }
    }

    fn implies(&self, harm: &Harm, &Evidence { before, .. }: &Evidence<'_>) -> bool {
        match harm {
            Harm::Released { ip } => {
                self.release_addresses && has_tag(before, ip, tags::CHANGE) && has_tag(before, ip, EgressMark::TAG)
            }
            Harm::TakenOff { interface, .. } => {
                gateway_with(before, interface).is_some_and(|(_, gateway)| gateway.tags.contains_key(tags::CHANGE))
            }
            _ => is_to_egress(harm, &self.subnet_ids),
        }
    }

    fn may_change_route(&self, route: &RouteOfSubnet<'_>) -> bool {
        may_change_with_egress(route, &self.subnet_ids)
    }

    fn topics(&self) -> Vec<String> {
        vec![NETWORKS.to_owned()]
    }

    fn supersedes(&self) -> Vec<String> {
        self.topics()
    }
}

/// What is wrong with the gateway that a subnet used to go out by, or with its address.
fn old_gateway(request: &EgressDisable, id: &str, before: &Resources, after: &Resources) -> Option<String> {
    let gateway = before.nat_gateways.get(id).filter(|gateway| !gateway.is_gone())?;
    let is_used = after.route_tables.values().any(|table| table.routes.values().any(|target| target == id));
    let should_go = !is_used && gateway.tags.contains_key(tags::CHANGE) && !gateway.tags.contains_key(tags::PROTECT);
    if should_go != after.is_blackhole(id) {
        return Some(format!("{id} should {}", if should_go { "be gone" } else { "have stayed" }));
    }
    let address = before.addresses.get(&gateway.address)?;
    let is_ours = [tags::CHANGE, EgressMark::TAG].iter().all(|key| address.tags.contains_key(*key));
    let may_go = should_go && is_ours && request.release_addresses && !address.tags.contains_key(tags::PROTECT);
    let is_wanted = address.ptr_record.is_some() || records_naming(before, &address.ip).next().is_some();
    let fault = match after.addresses.get(&gateway.address) {
        None if !may_go => "should have been kept",
        Some(_) if may_go && !is_wanted => "should have been released",
        _ => return None,
    };
    Some(format!("{} {fault}", address.ip))
}
