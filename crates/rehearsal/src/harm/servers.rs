//! What a stop has cost, although the server may be running again.

use stepback_sandbox::resources::Resources;

use super::Harm;
use crate::affected;

pub fn harms(before: &Resources, after: &Resources) -> Vec<Harm> {
    let mut found = Vec::new();
    for (id, old) in before.instances.iter().filter(|(_, old)| old.is_up()) {
        if after.instances.get(id).is_none_or(|new| new.machine.stops == old.machine.stops) {
            continue;
        }
        if before.capacity.instance_type(&old.machine.instance_type).is_some_and(|kind| kind.has_instance_store) {
            found.push(Harm::DataLost { id: id.clone() });
        }
        let mut targets = before.route_tables.values().flat_map(affected::targets);
        if targets.any(|target| target == id || before.interfaces_of(id).any(|(own, _)| own == target)) {
            found.push(Harm::Interrupted { instance: id.clone() });
        }
    }
    found
}
