//! The instance or interface that gets the address.

use std::net::Ipv4Addr;

use stepback_core::Draft;
use stepback_ec2::facts::{Facts, Seat, Target};
use stepback_model::text::listed;

use super::fields::EipAttach;

/// The request's target, if it still exists. The request is refused if the target cannot take an address.
pub fn find<'a>(draft: &mut Draft<'a, Facts>, request: &EipAttach) -> Option<&'a Target> {
    let id = &request.target;
    let Some(target) = draft.facts.target(id.as_str()) else {
        draft.missing(id.not_found_code(), format!("Target `{id}`"));
        return None;
    };
    if target.live_seat().is_none() {
        let message = format!("Instance `{id}` is terminated, or about to be");
        draft.refuse("IncorrectInstanceState", message, "Name another target");
        return None;
    }
    let own = &target.placement.private_ips;
    if let Some(ip) = request.private_ip.filter(|ip| !own.contains(&ip.to_string())) {
        let hint = format!("Name one of {}, or the interface that has this one as the `target`", listed(own));
        draft.refuse("InvalidPrivateIp", format!("`{ip}` is not a private IP of `{id}`"), hint);
    }
    if let Some(service) = &target.service {
        let message = format!("Interface `{id}` belongs to an AWS service (`{service}`)");
        draft.refuse("ServiceManaged", message, "Name another target");
    }
    if !target.has_internet_gateway {
        let message = format!("The VPC of `{id}` has no internet gateway");
        draft.refuse("Gateway.NotAttached", message, "Attach one to the VPC first");
    }
    Some(target)
}

/// The interface and private IP that the address is to go on. `None` if it serves the target already.
pub fn new_seat(request: &EipAttach, facts: &Facts) -> Option<Seat> {
    let target = request.target.as_str();
    let primary = facts.target(target)?.live_seat()?;
    let private_ip = request.private_ip.map(|ip| ip.to_string()).or_else(|| primary.private_ip.clone());
    let seat = Seat { private_ip, ..primary.clone() };
    // Any of the target's private IPs will do, unless the request names one or says to take the address from there.
    let will_do = |held: &Seat| request.private_ip.is_none() && held.goes_by(target) && !request.names_holder(held);
    let held = facts.addresses_matching(&request.address).first().and_then(|address| address.seat());
    (!held.is_some_and(|held| held.is(&seat) || will_do(held))).then_some(seat)
}

/// The public IP that the address would push off the target: another Elastic IP, or an auto-assigned one.
pub fn lost_ip(request: &EipAttach, facts: &Facts) -> Option<Ipv4Addr> {
    let (seat, target) = (new_seat(request, facts)?, facts.target(request.target.as_str())?);
    let displaced = facts.addresses_on(&seat).find_map(|address| address.ip);
    displaced.or_else(|| facts.auto_assigned_ip(target, &seat))
}
