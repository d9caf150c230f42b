//! A plan in the making, and the parts that all planners share.

use std::fmt::Display;

use serde_json::{Value, json};

use super::Setting;
use crate::effect::Resource;
use crate::error::{Error, Kind};
use crate::facts::{Address, Facts};
use crate::ids::{AllocationId, StepKey, Zone};
use crate::op::{AllocateAddress, ExpiryTag, Ref, ReleaseAddress, SetExpiry};
use crate::plan::{Plan, State, Step};
use crate::quota::{Need, Quota, Reservation, Usage};
use crate::request::{AddressSelector, Common};
use crate::tags::{self, Manager, Marks, Tags};
use crate::text::listed;
use crate::time::Timestamp;

/// US East prices for a month of 730 hours.
pub const ADDRESS_CENTS: i64 = 365;
pub const GATEWAY_CENTS: i64 = 3285;

/// The jobs travel in one Step Functions variable, which holds 256 KiB.
const LONGEST_JOBS_BYTES: usize = 200_000;
const MOST_NAMED: usize = 20;

/// For whatever becomes steps: AWS promises no order, and a plan's digest must not depend on it.
pub fn in_order<'a, T, K: Ord>(items: &'a [T], key: impl Fn(&'a T) -> K) -> std::vec::IntoIter<&'a T> {
    let mut items: Vec<&T> = items.iter().collect();
    items.sort_by_key(|item| key(*item));
    items.into_iter()
}

pub struct Draft<'a> {
    pub common: &'a Common,
    pub facts: &'a Facts,
    pub account: &'a str,
    pub region: &'a str,
    pub now: Timestamp,
    pub plan: Plan,
    reasons: Vec<Error>,
    needs: Vec<(Quota, u32)>,
    allocations: Vec<StepKey>,
    foreign: Vec<String>,
}

impl<'a> Draft<'a> {
    pub fn new(common: &'a Common, facts: &'a Facts, setting: Setting<'a>) -> Self {
        let plan = Plan { outputs: json!({}), ..Plan::default() };
        Self {
            common,
            facts,
            account: setting.account,
            region: setting.region,
            now: setting.now,
            plan,
            reasons: Vec::new(),
            needs: Vec::new(),
            allocations: Vec::new(),
            foreign: Vec::new(),
        }
    }

    pub fn add(&mut self, step: Step) -> StepKey {
        let key = step.key().clone();
        self.plan.steps.push(step);
        key
    }

    pub fn refuse(&mut self, code: &str, message: impl AsRef<str>, hint: impl Into<String>) {
        self.refuse_with(Error::conflict(code, message).hint(hint));
    }

    pub fn missing(&mut self, code: &str, what: impl Display) {
        self.refuse_with(Error::new(Kind::NotFound, code, format!("{what} does not exist")));
    }

    pub fn refuse_with(&mut self, reason: Error) {
        if let Some(warning) = reason.accepted(&self.common.accept) {
            self.warn(warning);
        } else if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    pub fn refuse_with_all(&mut self, reasons: impl IntoIterator<Item = Error>) {
        reasons.into_iter().for_each(|reason| self.refuse_with(reason));
    }

    /// Declares that the plan takes away something that the request does not name. Unless it is accepted, that refuses it.
    pub fn loses(&mut self, name: impl AsRef<str>, what: impl AsRef<str>, way_round: impl Into<String>) {
        self.refuse_with(Error::loss(name, what, way_round));
    }

    pub fn is_refused(&self) -> bool {
        !self.reasons.is_empty()
    }

    pub fn warn(&mut self, warning: String) {
        if !self.plan.warnings.contains(&warning) {
            self.plan.warnings.push(warning);
        }
    }

    pub fn uses(&mut self, id: impl Display) {
        self.plan.uses.insert(id.to_string());
    }

    pub fn need(&mut self, quota: Quota) {
        match self.needs.iter_mut().find(|(known, _)| *known == quota) {
            Some((_, count)) => *count += 1,
            None => self.needs.push((quota, 1)),
        }
    }

    /// Declares that the plan deletes, moves or repoints something that exists.
    pub fn alters(&mut self, id: impl Display, marks: &Marks) {
        self.uses(&id);
        self.check_unmanaged(format_args!("`{id}`"), marks.managed_by.as_ref());
        if !marks.made_by_stepback() {
            self.alters_foreign(id);
        }
    }

    pub fn alters_foreign(&mut self, id: impl Display) {
        if !self.foreign.contains(&id.to_string()) {
            self.foreign.push(id.to_string());
        }
    }

    /// The one address that `selector` names. Several are a reason to refuse.
    pub fn find_address(&mut self, selector: &AddressSelector) -> Option<&'a Address> {
        let found = self.facts.addresses_matching(selector);
        if found.len() > 1 {
            self.refuse(
                "AmbiguousName",
                format!(
                    "Several addresses are named `{selector}`: {}",
                    listed(found.iter().map(|address| &address.id))
                ),
                "Name one with `address`, or take the tag `stepback:name` off the others",
            );
        }
        found.first().copied()
    }

    pub fn missing_address(&mut self, selector: &AddressSelector) {
        let code = if matches!(selector, AddressSelector::Ip(_)) {
            "InvalidAddress.NotFound"
        } else {
            "InvalidAllocationID.NotFound"
        };
        self.missing(code, format!("Address `{selector}`"));
    }

    pub fn allocate(
        &mut self,
        item: Option<&str>,
        purpose: &str,
        identity: Tags,
        zone: Option<&Zone>,
    ) -> Ref<AllocationId> {
        let border_group = zone.and_then(|zone| self.facts.border_groups.get(zone)).cloned();
        let address = Ref::made_by(&StepKey::of(State::AllocateAddress, item));
        let step = Step::new(
            State::AllocateAddress,
            item,
            format!("Allocate an address {purpose}"),
            AllocateAddress { identity, border_group },
        )
        .undone_by(
            State::UndoAllocateAddress,
            format!("Release the address {purpose}"),
            ReleaseAddress::Address(address.clone()),
        );
        let key = self.add(step);
        self.allocations.push(key);
        self.need(Quota::Addresses);
        self.plan.monthly_cost_cents += ADDRESS_CENTS;
        address
    }

    /// An address works only in the zones of the network border group that it was allocated for.
    pub fn check_border_group(&mut self, address: &Address, zone: &Zone) {
        let needed = self.facts.border_groups.get(zone).map_or(self.region, String::as_str);
        if let Some(own) = address.border_group.as_ref().filter(|own| *own != needed) {
            let message = format!("Address {} belongs to `{own}`, and {zone} needs one of `{needed}`", address.label());
            self.refuse("WrongBorderGroup", message, "Use another address, or let stepback allocate one");
        }
    }

    /// Declares that the plan takes `address` off its holder.
    pub fn check_association_unmanaged(&mut self, address: &Address) {
        let owner = address.association.as_ref().and_then(|id| self.facts.untagged_owners.get(id));
        self.check_unmanaged(format_args!("The association of {}", address.label()), owner);
    }

    pub fn check_unmanaged(&mut self, what: impl Display, manager: Option<&Manager>) {
        if let Some(manager) = manager.filter(|_| !self.common.allow_managed) {
            self.refuse(
                "Managed",
                format!("{what} is managed by {manager}, whose next run would fight this change"),
                "Make the change there, or set `allow_managed: true`",
            );
        }
    }

    /// Moves the expiry of something that stepback made earlier, if the request has one.
    pub fn renew(&mut self, resource: Resource, id: impl Display, marks: &Marks) {
        let Some(expiry) = self.common.expires.filter(|_| marks.made_by_stepback()) else { return };
        let id = id.to_string();
        let is_planned = self.plan.steps.iter().any(|step| *step.key() == StepKey::of(State::SetExpiry, Some(&id)));
        if is_planned || marks.expires == Some(expiry.to_string()) {
            return;
        }
        let (old, new) = (marks.expires.clone().map(ExpiryTag::Text), Some(ExpiryTag::Requested(expiry)));
        let undo = if old.is_some() { State::UndoSetExpiry } else { State::RemoveExpiry };
        let set = |from, to| SetExpiry { resource, id: id.clone(), from, to };
        let step = Step::new(
            State::SetExpiry,
            Some(&id),
            format!("Let `{id}` expire {}", expiry.phrase()),
            set(old.clone(), new.clone()),
        );
        self.add(step.undone_by(undo, format!("Give `{id}` its earlier expiry back"), set(new, old)));
    }

    /// The IP of an address, for the outputs.
    pub fn ip_output(&self, address: &Ref<AllocationId>) -> Value {
        match address {
            Ref::Existing(id) => json!(self.facts.address(id.as_str()).and_then(|address| address.ip)),
            Ref::Made { made_by } => json!({ "ip_of": made_by }),
        }
    }

    pub fn finish(mut self, reservations: &[Reservation], region: &str) -> Result<Plan, Vec<Error>> {
        if !self.allocations.is_empty() {
            let twins = ReleaseAddress::TwinsOf(self.allocations.clone());
            let step = Step::new(State::ReleaseTwins, None, "Release any second address that a lost reply left", twins);
            self.add(Step { irreversible: self.plan.steps.iter().any(|step| step.irreversible), ..step });
        }
        if !self.needs.is_empty() && self.common.tags.contains_key(tags::PROTECT) {
            self.warn(
                "What this change creates is tagged `stepback:protect`, so a rollback would leave it and end `stuck`"
                    .into(),
            );
        }
        if !self.foreign.is_empty() {
            let more = self
                .foreign
                .len()
                .checked_sub(MOST_NAMED + 1)
                .map_or(String::new(), |more| format!(", nor {} more", more + 1));
            let named = listed(self.foreign.iter().take(MOST_NAMED));
            self.warn(format!("stepback did not create {named}{more}; a tool that did may put the old values back"));
        }
        self.check_quotas(reservations, region);
        if serde_json::to_vec(&self.plan.jobs()).is_ok_and(|jobs| jobs.len() > LONGEST_JOBS_BYTES) {
            let message = format!("The plan has {} steps, more than one execution can carry", self.plan.steps.len());
            self.refuse("PlanTooLarge", message, "Split the request");
        }
        if self.reasons.is_empty() { Ok(self.plan) } else { Err(self.reasons) }
    }

    fn check_quotas(&mut self, reservations: &[Reservation], region: &str) {
        for (quota, count) in std::mem::take(&mut self.needs) {
            let unread = Usage { quota: quota.clone(), limit: None, used: 0, made_by: Vec::new() };
            let usage = self.facts.quotas.iter().find(|usage| usage.quota == quota).unwrap_or(&unread);
            let need = Need::new(usage, reservations, count);
            if need.limit.is_none() {
                self.warn(format!("The quota for {quota} could not be read; if it is full, the change rolls back"));
            } else if need.is_short() {
                self.refuse_with(need.refusal(&self.facts.addresses, region));
            }
            self.plan.quotas.push(need);
        }
    }
}
