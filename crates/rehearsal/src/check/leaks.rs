//! P2: whatever a change has created is in use, and its result says that it was created.

use stepback_model::effect::UNKNOWN_ID;
use stepback_model::report::Outcome;

use super::change::Change;
use crate::inventory::stacks;

pub fn check(change: &Change<'_>) -> Vec<String> {
    let (all, report) = (&change.seen.settled, change.report.as_deref());
    let (mut found, left) = (Vec::new(), report.map_or(&[][..], |report| &report.left));
    for new in change.lasting.iter().filter(|new| new.creates()) {
        if !is_in_use(change, &new.id) && !change.is_listed(new, &[left]) && !change.is_disturbed() {
            found.push(format!("{} was created, and nothing uses it", new.id));
        }
        // What AWS creates along with a VPC has no tags, and need not be listed.
        let must_be_listed = change.has_created(&new.id) && all.tags(&new.id).is_some_and(|tags| !tags.is_empty());
        let is_unlisted = report.is_some_and(|report| {
            let mut ids = report.created.iter().chain(left).map(|effect| effect.property.id.as_str());
            let has_kept_work = matches!(report.outcome, Outcome::Done | Outcome::Stuck) && report.undoes.is_none();
            has_kept_work && !ids.any(|id| id == new.id || id == UNKNOWN_ID)
        });
        if must_be_listed && is_unlisted {
            found.push(format!("{} was created, and the result does not say so", new.id));
        }
    }
    found
}

fn is_in_use(change: &Change<'_>, id: &str) -> bool {
    let all = &change.seen.settled;
    all.addresses.get(id).is_some_and(|address| address.association.is_some())
        || change.any_part(|part| part.needs(id, all))
        || stacks::is_owned(all, id)
        || all.batch.queues.values().any(|queue| queue.uses(id))
        || all.route_tables.get(id).is_some_and(|table| !table.associations.is_empty())
        || all.route_tables.values().any(|table| table.routes.values().any(|target| target == id))
}
