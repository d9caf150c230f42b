//! Decides when a due resource is deleted. One run announces it, and a run after its grace picks it.

use std::collections::BTreeMap;

use stepback_ec2::Resource;
use stepback_ec2::facts::Item;
use stepback_model::time::Timestamp;

use super::Situation;
use super::due::Findings;
use crate::janitor::deletion::Deletion;
use crate::janitor::fields::Mode;
use crate::janitor::resources::{Found, key, key_of};
use crate::janitor::sightings::{Sighting, Sightings};

/// The sightings after this run, with its announcements.
pub fn remember(situation: &Situation<'_>, all: &[Found], findings: &Findings<'_>) -> Sightings {
    // A resource that this run has not seen is forgotten, unless its type could not be listed.
    let mut sightings = situation.sightings.clone();
    sightings.retain(|known, _| situation.unread.iter().any(|(resource, _)| known.starts_with(&key(*resource, ""))));

    let is_never_deleted =
        |resource| Resource::OBSTACLES.contains(&resource) || Resource::SUBNET_USERS.contains(&resource);
    for found in all.iter().filter(|found| !is_never_deleted(found.item.resource)) {
        let sighting = sighting(situation, found, findings);
        if sighting != Sighting::default() {
            sightings.insert(key_of(&found.item), sighting);
        }
    }
    sightings
}

fn sighting(situation: &Situation<'_>, found: &Found, findings: &Findings<'_>) -> Sighting {
    let (item, tag) = (&found.item, found.item.marks.expires_by());
    let old = situation.sightings.get(&key_of(item)).cloned().unwrap_or_default();
    // An announcement lapses when the tag changes, or when the resource comes into use.
    let still_announced = old.announced_at.filter(|_| old.announced_with == tag && !findings.is_in_use(item));
    let announced_at = match situation.request.mode {
        Mode::Delete if findings.due(item).is_some() => still_announced.or(Some(situation.now)),
        Mode::Delete if found.is_included => None,
        // This run does not decide about the resource, so it must not take back what another request has announced.
        _ => still_announced,
    };
    Sighting {
        untagged_since: tag.is_none().then(|| old.untagged_since.unwrap_or(situation.now)),
        announced_at,
        announced_with: tag.filter(|_| announced_at.is_some()),
        failed_at: old.failed_at.filter(|_| announced_at.is_some()),
    }
}

/// When the grace of an announced resource ends.
pub fn grace_ends(situation: &Situation<'_>, sightings: &Sightings, item: &Item) -> Option<Timestamp> {
    Some(situation.request.grace.after(sightings.get(&key_of(item))?.announced_at?))
}

/// This run's deletions, in their order.
///
/// The oldest resources go first, but none before its users. Those whose deletion has failed before go last, or they
/// could use up `max_deletions` in every run.
pub fn pick(situation: &Situation<'_>, findings: &Findings<'_>, sightings: &Sightings) -> Vec<Deletion> {
    let (mut ranks, mut ready) = (BTreeMap::new(), Vec::new());
    for (item, due) in findings.judged.iter().filter_map(|item| Some((*item, findings.due(item)?))) {
        let own = (sightings.get(&key_of(item)).and_then(|sighting| sighting.failed_at), due.eligibility.since);
        let rank = due.after.iter().filter_map(|user| ranks.get(user).copied()).fold(own, Ord::max);
        ranks.insert(key_of(item), rank);
        let has_had_grace = grace_ends(situation, sightings, item).is_some_and(|time| time <= situation.now);
        if situation.request.mode == Mode::Delete && has_had_grace {
            ready.push((rank, item, due));
        }
    }
    ready.sort_by_key(|(rank, ..)| *rank);

    let (mut positions, mut deletions) = (BTreeMap::new(), Vec::new());
    for (_, item, due) in ready {
        // It is left for a later run if one of its users has not been picked.
        let after: Option<Vec<usize>> = due.after.iter().map(|user| positions.get(user).copied()).collect();
        if let Some(after) = after.filter(|_| deletions.len() < situation.request.max_deletions as usize) {
            positions.insert(key_of(item), deletions.len());
            deletions.push(Deletion::new(item, situation.place, after, findings.locks(item)));
        }
    }
    deletions
}
