//! What the janitor may delete.
//!
//! The account does not show when the janitor first saw a resource, so `untagged_after` counts as passed.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use stepback_model::tags;
use stepback_rehearsal::{Allowances, Done, Evidence, Harm, is_managed, tags_of, writes};
use stepback_sandbox::Call;
use stepback_sandbox::resources::{Resources, Tags};

use super::fields::{Janitor, Mode};
use super::selector::Selector;
use crate::addresses::done::gateway_with;
use crate::batch::done::drains_and_deletes;

impl Done for Janitor {
    /// The janitor promises to delete nothing that should stay. It does not promise that any one resource goes.
    fn shortfalls(&self, _: &Evidence<'_>) -> Vec<String> {
        Vec::new()
    }

    fn allowances() -> Allowances {
        Allowances { starts_changes: true, ..drains_and_deletes() }
    }

    /// Whether the address or the gateway was due is for [`Self::undue_deletions`] to say.
    fn implies(&self, harm: &Harm, evidence: &Evidence<'_>) -> bool {
        match harm {
            Harm::TakenOff { interface, .. } => gateway_with(evidence.before, interface).is_some(),
            _ => matches!(harm, Harm::Released { .. }),
        }
    }

    /// Judges each resource as it was when the first of `calls` was made.
    fn undue_deletions(&self, calls: &[Call]) -> Vec<String> {
        let Some(all) = calls.first().map(|first| &*first.before) else { return Vec::new() };
        let deletions = writes(calls)
            .flat_map(|(call, made)| made.into_iter().filter(|own| own.destroys()).map(|own| (own.id, call.at)));
        let undue = deletions.filter_map(|(id, now)| Some((Rules { request: self, all, now }.objection(&id)?, id)));
        undue.map(|(why, id)| format!("the janitor deleted {id}, which {why}")).collect()
    }
}

/// The janitor's rules, applied to the account as it was when the run began.
struct Rules<'a> {
    request: &'a Janitor,
    all: &'a Resources,
    now: Timestamp,
}

impl Rules<'_> {
    fn objection(&self, id: &str) -> Option<&'static str> {
        let Some(tags) = tags_of(self.all, id) else { return Some("was not there when it began") };
        let vpc = self.all.vpc_of(id).filter(|vpc| *vpc != id);
        let goes_with_vpc = vpc.is_some_and(|vpc| self.objection(vpc).is_none());
        let expiry = expiry(tags);
        let has_had_grace = |time: Timestamp| self.request.grace.after(time) <= self.now;
        let is_included = |selector| self.tests(selector, id, tags, |a, b| a == b).iter().all(|holds| *holds);
        let is_excluded = |selector| self.tests(selector, id, tags, str::eq_ignore_ascii_case).contains(&true);
        let objections = [
            (self.request.mode != Mode::Delete, "it was only to report"),
            (tags.keys().any(|key| key.eq_ignore_ascii_case(tags::PROTECT)), "is protected"),
            (is_managed(self.all, id), "a stack or another tool manages"),
            (self.request.exclude.iter().any(is_excluded), "is excluded"),
            (self.all.vpcs.get(id).is_some_and(|vpc| vpc.is_default || vpc.owner.is_some()), "is not its to delete"),
            (
                !goes_with_vpc && !self.request.include.is_empty() && !self.request.include.iter().any(is_included),
                "is not included",
            ),
            (!goes_with_vpc && self.is_in_use(id), "is in use"),
            (!goes_with_vpc && vpc.is_some() && !id.starts_with("nat-"), "belongs to a VPC that is not due"),
        ];
        let is_due = match expiry {
            Some(time) if goes_with_vpc => time.is_some_and(|time| time <= self.now),
            Some(time) => time.is_some_and(has_had_grace) || self.is_twin(id, tags),
            None => goes_with_vpc || self.request.untagged_after.is_some() || self.is_twin(id, tags),
        };
        objections.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why).or((!is_due).then_some("was not due yet"))
    }

    fn is_in_use(&self, id: &str) -> bool {
        let holder = self.all.addresses.get(id).and_then(|address| self.all.holder(address));
        let mut queues = self.all.batch.queues.iter().filter(|(_, queue)| queue.uses(id));
        holder.is_some_and(|holder| !holder.starts_with("nat-") || self.objection(holder).is_some())
            || (id.starts_with("nat-")
                && self.all.route_tables.values().any(|table| table.routes.values().any(|target| target == id)))
            || queues.any(|(name, _)| name != id && self.objection(name).is_some())
    }

    /// Whether one step of one change made both it and another.
    fn is_twin(&self, id: &str, own: &Tags) -> bool {
        let mut others = self.all.addresses.keys().chain(self.all.vpcs.keys()).chain(self.all.internet_gateways.keys());
        own.contains_key(tags::STEP) && others.any(|other| other != id && self.all.tags(other) == Some(own))
    }

    /// Whether each thing that a selector names is true of a resource.
    fn tests(&self, selector: &Selector, id: &str, own: &Tags, is_same: fn(&str, &str) -> bool) -> Vec<bool> {
        let has_tag = |(key, values): (&String, &Vec<String>)| {
            let is_wanted = |value: &str| values.iter().any(|wanted| wanted == "*" || is_same(wanted, value.trim()));
            own.iter().any(|(own, value)| is_same(own, key) && is_wanted(value))
        };
        let kind = match id.split('-').next() {
            _ if self.all.batch.queues.contains_key(id) => "job-queue",
            _ if self.all.batch.environments.contains_key(id) => "compute-environment",
            Some("eipalloc") => "address",
            Some("nat") => "nat-gateway",
            Some("igw") => "internet-gateway",
            other => other.unwrap_or_default(),
        };
        let ip = self.all.addresses.get(id).map(|address| &address.ip);
        let is_of_type = selector.types.iter().any(|own| own.to_string() == kind);
        let has_id = selector.ids.iter().any(|own| is_same(own, id) || Some(own) == ip);
        let (kind, id) =
            ((!selector.types.is_empty()).then_some(is_of_type), (!selector.ids.is_empty()).then_some(has_id));
        selector.tags.iter().map(has_tag).chain(kind).chain(id).collect()
    }
}

/// The outer `None` is for a resource without the tag, and the inner for a tag that names no one time.
fn expiry(own: &Tags) -> Option<Option<Timestamp>> {
    let values = own.iter().filter(|(key, _)| key.trim().eq_ignore_ascii_case(tags::EXPIRES));
    values.map(|(_, value)| time_of(value.trim())).reduce(|a, b| a.filter(|_| a == b))
}

fn time_of(text: &str) -> Option<Timestamp> {
    let formats = ["%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y"];
    let day = formats.into_iter().find_map(|format| Date::strptime(format, text).ok());
    let time = match day {
        Some(day) => Offset::UTC.to_timestamp(day.at(23, 59, 59, 0)).ok(),
        None if text.bytes().all(|byte| byte.is_ascii_digit()) => {
            Timestamp::from_second(text.parse().ok().filter(|_| text.len() == 10)?).ok()
        }
        None => text.parse().ok().or_else(|| Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok()),
    };
    // An unset date is often written as the start of 1970.
    time.filter(|time| Offset::UTC.to_datetime(*time).year() > 1970)
}
