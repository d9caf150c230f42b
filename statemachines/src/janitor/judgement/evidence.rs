//! The reasons to delete one resource, or to keep it, without regard to the resources around it.

use std::collections::BTreeMap;

use stepback_ec2::Resource;
use stepback_ec2::facts::{Item, Presence};
use stepback_model::journal::Doubt;
use stepback_model::tags::{ExpiresBy, Origin};
use stepback_model::time::Timestamp;

use super::Situation;
use crate::janitor::resources::{Found, key_of};

/// Why a resource may be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    Expired,
    /// It has had no `ExpiresBy` for longer than `untagged_after`.
    Untagged,
    /// It is a duplicate that a create left when its reply was lost.
    Twin,
}

/// What speaks for deleting a resource.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub ground: Ground,
    /// Since when it could have been deleted.
    pub since: Timestamp,
    /// The ground in words that complete "It …".
    pub reason: String,
}

/// Examines resources one by one. Each `Err` is a reason to keep the resource, and completes "It …".
pub struct Examiner<'a> {
    situation: &'a Situation<'a>,
    /// The unanswered creates, by their change and their step.
    doubts: BTreeMap<(&'a str, &'a str), &'a (Origin, Doubt)>,
}

impl<'a> Examiner<'a> {
    pub fn new(situation: &'a Situation<'a>) -> Self {
        let doubts = situation.doubts.iter().map(|one| ((one.1.change.as_str(), one.1.step.as_str()), one)).collect();
        Self { situation, doubts }
    }

    pub fn evidence(&self, found: &Found) -> Result<Evidence, String> {
        let item = &found.item;
        if !found.is_included {
            return Err("is outside `include`".into());
        }
        self.check_unclaimed(found)?;
        if item.is_default {
            return Err("is the default VPC".into());
        } else if let Some(owner) = item.other_owner(&self.situation.place.account) {
            return Err(format!("belongs to another owner ({owner})"));
        }
        let evidence = self.twin(item).map_or_else(|| self.age(item), Ok)?;
        match item.presence {
            Presence::Ready => Ok(evidence),
            Presence::Coming => Err("is being created or changed".into()),
            Presence::Going | Presence::Gone => Err("is being deleted already".into()),
        }
    }

    /// Checks that a part may be deleted along with its VPC, which is deleted on `ground`.
    pub fn check_part(&self, part: &Found, ground: Ground) -> Result<(), String> {
        self.check_unclaimed(part)?;
        let follows_its_vpc =
            part.item.marks.expires_by().is_none() && (ground != Ground::Untagged || part.item.is_default);
        if follows_its_vpc { Ok(()) } else { self.age(&part.item).map(drop) }
    }

    /// Checks that nobody has a claim on the resource: not the request, a tag, another tool or an open change.
    pub fn check_unclaimed(&self, found: &Found) -> Result<(), String> {
        let (marks, situation) = (&found.item.marks, self.situation);
        let own_change = marks.change.as_deref().filter(|_| marks.made_here(&situation.place.prefix));
        let maker = own_change.and_then(|id| situation.open_changes.get(&id.into()));
        let holder = found.item.lock_keys().iter().find_map(|key| situation.locks.get(key)).or(maker);
        match (&marks.managed_by, holder) {
            _ if found.is_excluded => Err("is excluded".into()),
            _ if marks.protected => Err("is tagged `stepback:protect`".into()),
            (Some(manager), _) => Err(format!("is managed by {manager}")),
            (_, Some(change)) => Err(format!("is held by change `{change}`")),
            _ => found.objection.clone().map_or(Ok(()), Err),
        }
    }

    /// The evidence that the item is a twin. If somebody has given it another expiry, they want it, and it is none.
    fn twin(&self, item: &Item) -> Option<Evidence> {
        let (origin, doubt) = self.doubts.get(&(item.marks.change.as_deref()?, item.marks.step.as_deref()?))?;
        // With another origin, it may be the live resource of a different change that had the same id.
        if item.marks.origin.as_ref() != Some(origin) {
            return None;
        }
        let has_no_token = matches!(item.resource, Resource::Address | Resource::Vpc | Resource::InternetGateway);
        (has_no_token && doubt.kept.as_ref() != Some(&item.id) && doubt.expires_by == item.marks.expires_by()).then(
            || Evidence {
                ground: Ground::Twin,
                since: doubt.at,
                reason: format!("is a twin that change `{}` left when a call went unanswered", doubt.change),
            },
        )
    }

    /// The evidence that the item has expired, or has been without `ExpiresBy` for too long.
    fn age(&self, item: &Item) -> Result<Evidence, String> {
        let now = self.situation.now;
        if let Some(tag) = item.marks.expires_by() {
            let since = ExpiresBy::read(&tag).passed(now)?;
            return Ok(Evidence { ground: Ground::Expired, since, reason: format!("expired at {since:.0}") });
        }
        let allowed = self.situation.request.untagged_after.ok_or("has no `ExpiresBy` tag")?;
        let sighting = self.situation.sightings.get(&key_of(item));
        let first = sighting.and_then(|sighting| sighting.untagged_since).unwrap_or(now);
        let reason = format!("has had no `ExpiresBy` tag since {first:.0}");
        match allowed.after(first) {
            since if since <= now => Ok(Evidence { ground: Ground::Untagged, since, reason }),
            since => Err(format!("{reason}, and may go without one until {since:.0}")),
        }
    }
}
