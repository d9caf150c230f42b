//! The reasons to delete one resource, or to keep it, without regard to the resources around it.

use stepback_ec2::Resource;
use stepback_ec2::facts::{Item, Presence};
use stepback_model::tags::ExpiresBy;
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

/// Why, and since when, a resource may be deleted if nothing uses it.
#[derive(Clone, Debug)]
pub struct Eligibility {
    pub ground: Ground,
    /// Since when it could have been deleted.
    pub since: Timestamp,
    /// The ground in words that complete "It …".
    pub reason: String,
}

/// Each `Err` here is a reason to keep the resource, and completes "It …".
impl Situation<'_> {
    pub(super) fn eligibility(&self, found: &Found) -> Result<Eligibility, String> {
        let item = &found.item;
        if !found.is_included {
            return Err("is outside `include`".into());
        }
        self.check_no_reason_to_keep(found)?;
        if item.is_default {
            return Err("is the default VPC".into());
        } else if let Some(owner) = item.other_owner(&self.place.account) {
            return Err(format!("belongs to another owner ({owner})"));
        }
        let eligibility = self.as_twin(item).map_or_else(|| self.by_age(item), Ok)?;
        match item.presence {
            Presence::Ready => Ok(eligibility),
            Presence::Coming => Err("is being created or changed".into()),
            Presence::Going | Presence::Gone => Err("is being deleted already".into()),
        }
    }

    /// Checks that a part may be deleted along with its VPC, which is deleted on `ground`.
    pub(super) fn check_part(&self, part: &Found, ground: Ground) -> Result<(), String> {
        self.check_no_reason_to_keep(part)?;
        let follows_its_vpc =
            part.item.marks.expires_by().is_none() && (ground != Ground::Untagged || part.item.is_default);
        if follows_its_vpc { Ok(()) } else { self.by_age(&part.item).map(drop) }
    }

    /// Fails if the request, a tag, another tool or an open change gives a reason to keep the resource.
    pub(super) fn check_no_reason_to_keep(&self, found: &Found) -> Result<(), String> {
        let marks = &found.item.marks;
        let own_change = marks.change.as_deref().filter(|_| marks.made_here(&self.place.prefix));
        let maker = own_change.and_then(|id| self.open_changes.get(&id.into()));
        let holder = found.item.lock_keys().iter().find_map(|key| self.locks.get(key)).or(maker);
        match (&marks.managed_by, holder) {
            _ if found.is_excluded => Err("is excluded".into()),
            _ if marks.protected => Err("is tagged `stepback:protect`".into()),
            (Some(manager), _) => Err(format!("is managed by {manager}")),
            (_, Some(change)) => Err(format!("is held by change `{change}`")),
            _ => found.objection.clone().map_or(Ok(()), Err),
        }
    }

    /// Whether the item may be deleted as a twin. If somebody has given it another expiry, they want to keep it.
    fn as_twin(&self, item: &Item) -> Option<Eligibility> {
        let (change, step) = item.marks.change.as_deref().zip(item.marks.step.as_deref())?;
        let (origin, doubt) =
            self.doubts.iter().find(|(_, doubt)| doubt.change.as_str() == change && doubt.step.as_str() == step)?;
        let has_no_token = matches!(item.resource, Resource::Address | Resource::Vpc | Resource::InternetGateway);
        // With another origin, it may be the live resource of a different change that had the same id.
        let is_twin = has_no_token
            && item.marks.origin.as_ref() == Some(origin)
            && doubt.kept.as_ref() != Some(&item.id)
            && doubt.expires_by == item.marks.expires_by();
        let reason = format!("is a twin that change `{change}` left when a call went unanswered");
        is_twin.then_some(Eligibility { ground: Ground::Twin, since: doubt.at, reason })
    }

    /// Eligibility for having expired, or for having been without `ExpiresBy` for too long.
    fn by_age(&self, item: &Item) -> Result<Eligibility, String> {
        if let Some(tag) = item.marks.expires_by() {
            let since = ExpiresBy::read(&tag).passed(self.now)?;
            return Ok(Eligibility { ground: Ground::Expired, since, reason: format!("expired at {since:.0}") });
        }
        let allowed = self.request.untagged_after.ok_or("has no `ExpiresBy` tag")?;
        let sighting = self.sightings.get(&key_of(item));
        let first = sighting.and_then(|sighting| sighting.untagged_since).unwrap_or(self.now);
        let reason = format!("has had no `ExpiresBy` tag since {first:.0}");
        match allowed.after(first) {
            since if since <= self.now => Ok(Eligibility { ground: Ground::Untagged, since, reason }),
            since => Err(format!("{reason}, and may go without one until {since:.0}")),
        }
    }
}
