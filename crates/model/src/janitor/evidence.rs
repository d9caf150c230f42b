//! What speaks for deleting one resource, and what against, apart from those around it.

use std::collections::BTreeMap;

use super::{Doubt, ExpiresBy, Found, Survey, key};
use crate::effect::Resource;
use crate::inventory::{Item, Presence};
use crate::request::Janitor;
use crate::tags::Origin;
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    Expired,
    Untagged,
    Twin,
}

#[derive(Clone, Debug)]
pub struct Evidence {
    pub ground: Ground,
    /// Since when it could have been deleted.
    pub since: Timestamp,
    pub reason: String,
}

pub struct Examiner<'a> {
    request: &'a Janitor,
    survey: &'a Survey<'a>,
    doubts: BTreeMap<(&'a str, &'a str), &'a (Origin, Doubt)>,
}

/// Each `Err` completes "It …".
impl<'a> Examiner<'a> {
    pub fn new(request: &'a Janitor, survey: &'a Survey<'a>) -> Self {
        let doubts = survey.doubts.iter().map(|one| ((one.1.change.as_str(), one.1.step.as_str()), one)).collect();
        Self { request, survey, doubts }
    }

    pub fn evidence(&self, found: &Found) -> Result<Evidence, String> {
        let item = &found.item;
        if !found.is_included {
            return Err("is outside `include`".into());
        }
        self.check_unclaimed(found)?;
        if item.is_default {
            return Err("is the default VPC".into());
        } else if let Some(owner) = item.other_owner(&self.survey.place.account) {
            return Err(format!("belongs to another owner ({owner})"));
        }
        let evidence = self.twin(item).map_or_else(|| self.age(item), Ok)?;
        match item.presence {
            Presence::Ready => Ok(evidence),
            Presence::Coming => Err("is being created or changed".into()),
            Presence::Going | Presence::Gone => Err("is being deleted already".into()),
        }
    }

    /// Whether a part may go with its VPC, which is deleted on `ground`.
    pub fn check_part(&self, part: &Found, ground: Ground) -> Result<(), String> {
        self.check_unclaimed(part)?;
        let is_unjudged =
            part.item.marks.expires_by().is_none() && (ground != Ground::Untagged || part.item.is_default);
        if is_unjudged { Ok(()) } else { self.age(&part.item).map(drop) }
    }

    pub fn check_unclaimed(&self, found: &Found) -> Result<(), String> {
        let (marks, survey) = (&found.item.marks, self.survey);
        let own_change = marks.change.as_deref().filter(|_| marks.made_here(&survey.place.prefix));
        let maker = own_change.and_then(|id| survey.open_changes.get(&id.into()));
        let holder = found.item.lock_keys().iter().find_map(|key| survey.locks.get(key)).or(maker);
        match (&marks.managed_by, holder) {
            _ if found.is_excluded => Err("is excluded".into()),
            _ if marks.protected => Err("is tagged `stepback:protect`".into()),
            (Some(manager), _) => Err(format!("is managed by {manager}")),
            (_, Some(change)) => Err(format!("is held by change `{change}`")),
            _ => found.objection.clone().map_or(Ok(()), Err),
        }
    }

    /// Whoever gives a twin another expiry has claimed it.
    fn twin(&self, item: &Item) -> Option<Evidence> {
        let (origin, doubt) = self.doubts.get(&(item.marks.change.as_deref()?, item.marks.step.as_deref()?))?;
        // Otherwise it may be the live resource of another change that had the same id.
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

    fn age(&self, item: &Item) -> Result<Evidence, String> {
        let now = self.survey.now;
        if let Some(tag) = item.marks.expires_by() {
            let since = ExpiresBy::read(&tag).passed(now)?;
            return Ok(Evidence { ground: Ground::Expired, since, reason: format!("expired at {since:.0}") });
        }
        let patience = self.request.untagged_after.ok_or("has no `ExpiresBy` tag")?;
        let sighting = self.survey.sightings.get(&key(item.resource, &item.id));
        let first = sighting.and_then(|sighting| sighting.untagged_since).unwrap_or(now);
        let reason = format!("has had no `ExpiresBy` tag since {first:.0}");
        match patience.after(first) {
            since if since <= now => Ok(Evidence { ground: Ground::Untagged, since, reason }),
            since => Err(format!("{reason}, and may go without one until {since:.0}")),
        }
    }
}
