//! Network interfaces.

use super::{Ec2, done};
use crate::http::{Answer, Rejection};

pub fn delete(call: &mut Ec2<'_>) -> Answer {
    let (id, interface) = call.find("NetworkInterfaceId", |all| &all.interfaces)?;
    if interface.instance.is_some() || interface.managed_as.is_some() {
        return Err(Rejection::new("InvalidNetworkInterface.InUse", format!("Interface '{id}' is currently in use.")));
    }
    let all = call.world.resources_mut();
    all.interfaces.remove(id);
    for address in all.addresses.values_mut().filter(|address| address.interface() == Some(id)) {
        address.association = None;
    }
    Ok(done())
}
