//! Elastic IPs.

use serde_json::json;

use super::{Ec2, done, not_found, tags};
use crate::http::{Answer, Rejection};
use crate::resources::{Address, Association, Interface};
use crate::sample::ADDRESS_QUOTA;
use crate::world::World;

pub fn allocate(call: &mut Ec2<'_>) -> Answer {
    let tags = tags::at_creation(call, "elastic-ip")?;
    let used = call.world.resources().addresses.values().filter(|address| address.service.is_none()).count();
    call.check_quota(ADDRESS_QUOTA, used, "AddressLimitExceeded", "addresses")?;
    let ip = call.world.new_ip().ok_or_else(|| Rejection::unsupported("this many addresses"))?;
    let id = call.world.new_id("eipalloc-");
    call.world.resources_mut().addresses.insert(id.clone(), Address { ip: ip.clone(), tags, ..Address::default() });
    Ok(json!({ "allocationId": id, "publicIp": ip, "domain": "vpc", "publicIpv4Pool": "amazon" }))
}

fn forbidden() -> Rejection {
    Rejection::new("AuthFailure", "You do not have permission to access the specified resource.")
}

/// Whether AWS has the address, or had it a moment ago.
fn is_managed(world: &World, address: &Address) -> bool {
    let interface = address.interface().and_then(|id| world.resources().interfaces.get(id));
    address.service.is_some() || interface.is_some_and(Interface::is_managed) || address.held_until > Some(world.now())
}

/// An interface that loses its address gets a new auto-assigned one, never the one that it had.
pub fn take_off(world: &mut World, id: &str) {
    let Some(old) = world.resources_mut().addresses.get_mut(id).and_then(|address| address.association.take()) else {
        return;
    };
    let ip = world.new_ip();
    if let Some(interface) =
        world.resources_mut().interfaces.get_mut(&old.interface).filter(|interface| interface.auto_assigns)
    {
        interface.auto_public_ip = ip;
    }
}

/// Returns the association's id. The address that the interface had stays allocated.
pub fn put_on(world: &mut World, id: &str, interface: &str) -> String {
    take_off(world, id);
    if let Some(displaced) = world.resources().address_on(interface).map(|(id, _)| id.clone()) {
        take_off(world, &displaced);
    }
    let association = Association { id: world.new_id("eipassoc-"), interface: interface.to_owned() };
    let resources = world.resources_mut();
    resources.interfaces.entry(interface.to_owned()).and_modify(|interface| interface.auto_public_ip = None);
    resources.addresses.entry(id.to_owned()).and_modify(|address| address.association = Some(association.clone()));
    association.id
}

fn target(call: &mut Ec2<'_>) -> Answer<String> {
    if call.params.get("InstanceId").is_none() {
        let (id, interface) = call.find("NetworkInterfaceId", |all| &all.interfaces)?;
        return match call.params.get("PrivateIpAddress") {
            _ if interface.is_managed() => Err(forbidden()),
            Some(ip) if ip != interface.private_ip => {
                Err(Rejection::new("InvalidParameterValue", format!("{ip} is not an address of {id}")))
            }
            _ => Ok(id.to_owned()),
        };
    }
    let (id, instance) = call.find("InstanceId", |all| &all.instances)?;
    match call.world.resources().interfaces_of(id).collect::<Vec<_>>()[..] {
        _ if instance.terminated => Err(Rejection::new(
            "IncorrectInstanceState",
            format!("The instance '{id}' is not in a valid state for this operation."),
        )),
        _ if instance.pending_until.is_some() => Err(Rejection::new(
            "InvalidInstanceID",
            format!("The pending instance '{id}' is not in a valid state for this operation."),
        )),
        [(interface, _)] => Ok(interface.clone()),
        _ => Err(Rejection::new(
            "InvalidInstanceID",
            format!("There are multiple interfaces attached to instance '{id}'."),
        )),
    }
}

pub fn associate(call: &mut Ec2<'_>) -> Answer {
    let (id, address) = call.find("AllocationId", |all| &all.addresses)?;
    let interface = target(call)?;
    if call.world.resources().vpc_of_interface(&interface).is_none_or(|(_, vpc)| vpc.internet_gateway.is_none()) {
        return Err(Rejection::new("Gateway.NotAttached", "The network is not attached to any internet gateway"));
    }
    let association = match &address.association {
        Some(current) if current.interface == interface => current.id.clone(),
        _ if is_managed(call.world, &address) => return Err(forbidden()),
        Some(current) if call.params.get("AllowReassociation") == Some("false") => {
            return Err(Rejection::new(
                "Resource.AlreadyAssociated",
                format!("resource {id} is already associated with associate-id {}", current.id),
            ));
        }
        _ => put_on(call.world, id, &interface),
    };
    Ok(json!({ "return": true, "associationId": association }))
}

pub fn disassociate(call: &mut Ec2<'_>) -> Answer {
    let association = call.params.required("AssociationId")?;
    let resources = call.world.account.resources.clone();
    let has_it =
        |(_, address): &(&String, &Address)| address.association.as_ref().is_some_and(|held| held.id == association);
    let (id, address) = resources.addresses.iter().find(has_it).ok_or_else(|| not_found(association))?;
    if is_managed(call.world, address) {
        return Err(forbidden());
    }
    take_off(call.world, id);
    Ok(done())
}

pub fn release(call: &mut Ec2<'_>) -> Answer {
    let (id, address) = call.find("AllocationId", |all| &all.addresses)?;
    let vpc = address.interface().and_then(|interface| call.world.resources().vpc_of_interface(interface));
    if is_managed(call.world, &address) {
        return Err(forbidden());
    } else if address.border_group.as_deref().is_some_and(|group| call.params.get("NetworkBorderGroup") != Some(group))
    {
        return Err(Rejection::new(
            "InvalidAddress.NotFound",
            format!("Address '{id}' not found in this border group."),
        ));
    } else if vpc.is_some_and(|(_, vpc)| !vpc.is_default) {
        return Err(Rejection::new("InvalidIPAddress.InUse", format!("Address {} is in use.", address.ip)));
    }
    take_off(call.world, id);
    call.world.resources_mut().addresses.remove(id);
    Ok(done())
}
