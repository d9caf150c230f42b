//! Plans the DNS record of `eip-attach`.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use super::draft::Draft;
use crate::error::Error;
use crate::facts::{Address, Record, RecordSlot, Target};
use crate::ids::{AllocationId, StepKey};
use crate::op::{AwaitCaches, PlannedRecord, Ref, SetRecord};
use crate::plan::{State, Step};
use crate::request::{Dns, LONGEST_TTL};

const DEFAULT_TTL: u32 = 60;

/// The address that a record is to name, and where that will be.
pub struct Pointing<'a> {
    pub dns: &'a Dns,
    pub slot: &'a RecordSlot,
    pub address: &'a Ref<AllocationId>,
    pub existing: Option<&'a Address>,
    pub target: Option<&'a Target>,
    /// The public IP that the target has now, and loses to the address.
    pub lost_ip: Option<Ipv4Addr>,
}

impl Pointing<'_> {
    fn ip(&self) -> Option<String> {
        Some(self.existing?.ip?.to_string())
    }

    fn old_values(&self) -> impl Iterator<Item = &String> {
        self.slot.record.iter().flat_map(|record| &record.values)
    }

    /// Whether the record names the address already, alone or in a pool.
    fn holds_address(&self) -> bool {
        self.ip().is_some_and(|ip| self.old_values().any(|value| *value == ip))
    }

    /// Whether the record's step takes the target's lost IP out of it.
    pub fn drops_lost_ip(&self) -> bool {
        let names_it = self.lost_ip.is_some_and(|ip| self.old_values().any(|value| *value == ip.to_string()));
        names_it && (self.dns.add || !self.holds_address())
    }

    /// Tests the right to write the record, while the change can still end without harm.
    pub fn plan_permission_check(&self, draft: &mut Draft<'_>) {
        let old = self.slot.record.as_ref().map(PlannedRecord::from);
        let summary = format!("Check that Route 53 allows a change to `{}`", self.slot.name);
        draft.add(Step::new(State::CheckRecordWrite, None, summary, self.set(old.clone(), old)));
    }

    pub fn plan(&self, draft: &mut Draft<'_>, needs: &[StepKey]) {
        let name = &self.slot.name;
        draft.uses(name);
        match &self.slot.obstacle {
            Some(_) if self.ip().is_some_and(|ip| self.slot.obstacle_values.contains(&ip)) => return,
            Some(obstacle) => {
                let message = format!("`{name}` is {obstacle}, which stepback does not edit");
                return draft.refuse("RecordInUse", message, "Remove that record, or choose another name");
            }
            None => {}
        }
        let old = self.slot.record.as_ref().map(PlannedRecord::from);
        let ttl = self.dns.ttl.or(old.as_ref().map(|old| old.ttl.min(LONGEST_TTL))).unwrap_or(DEFAULT_TTL);
        let new = Some(PlannedRecord { ttl, values: self.new_values() });
        if old == new {
            if let Some(value) = self.foreign_ipv6_value() {
                draft.warn(format!("`{name}` also has an AAAA record, and IPv6 clients stay on `{value}`"));
            }
            return;
        }
        draft.check_unmanaged(format_args!("Record `{name}`"), self.slot.managed_by.as_ref());
        if !self.holds_address() {
            self.check_clients_follow(draft);
            self.slot.record.iter().for_each(|record| self.check_losses(draft, record));
        }
        let label = self.existing.map_or("the new address".to_owned(), Address::label);
        let summary = match &self.slot.record {
            Some(record) if self.dns.add || self.holds_address() => {
                let without = self.lost_ip.filter(|_| self.drops_lost_ip()).map(|ip| format!(" but `{ip}`"));
                format!("Point `{name}` at {label} (TTL {ttl}) and at all of {record}{}", without.unwrap_or_default())
            }
            Some(record) => format!("Point `{name}` at {label} (TTL {ttl}) instead of {record}"),
            None => format!("Point `{name}` at {label} (TTL {ttl})"),
        };
        let undo = self
            .slot
            .record
            .as_ref()
            .map_or(format!("Delete record `{name}`"), |record| format!("Point `{name}` at {record} again"));
        let replaced = self.old_values().filter(|_| !self.dns.add && !self.holds_address());
        let old_ips: BTreeSet<Ipv4Addr> = replaced.filter_map(|value| value.parse().ok()).collect();
        let [elastic_ips, live_ips] =
            [&draft.facts.elastic_ips, &draft.facts.live_ips].map(|ips| old_ips.intersection(ips).copied().collect());
        // Caches matter only if the undo goes on to release the address.
        let wait = if self.existing.is_some() { 0 } else { ttl };
        let caches = AwaitCaches { writes: vec![StepKey::of(State::UndoSetRecord, None)], ttl: wait, not_before: None };
        let step = Step::new(State::SetRecord, None, summary, self.set(old.clone(), new.clone()))
            .needing(needs)
            .undone_by(State::UndoSetRecord, undo, SetRecord { elastic_ips, live_ips, ..self.set(new, old) })
            .undone_by(
                State::AwaitCachesAfterUndo,
                format!("Wait until the record is in sync, and {wait} s more for caches"),
                caches,
            );
        draft.add(step);
    }

    fn set(&self, from: Option<PlannedRecord>, to: Option<PlannedRecord>) -> SetRecord {
        SetRecord {
            zone: self.slot.zone.clone(),
            name: self.slot.name.clone(),
            from,
            to,
            elastic_ips: Vec::new(),
            live_ips: Vec::new(),
        }
    }

    fn new_values(&self) -> Vec<Ref<String>> {
        let dropped = self.lost_ip.filter(|_| self.drops_lost_ip()).map(|ip| ip.to_string());
        let stays = |value: &&String| (self.dns.add || self.holds_address()) && Some(*value) != dropped.as_ref();
        let added = match self.address {
            Ref::Made { made_by } => Some(Ref::made_by(made_by)),
            Ref::Existing(_) => self.ip().filter(|_| !self.holds_address()).map(Ref::Existing),
        };
        self.old_values().filter(stays).cloned().map(Ref::Existing).chain(added).collect()
    }

    /// A value of the name's `AAAA` record that is not the target's.
    fn foreign_ipv6_value(&self) -> Option<&String> {
        let own = self.target.map_or(&[][..], |target| &target.placement.ipv6_addresses);
        self.slot.ipv6_values.iter().find(|value| !value.parse::<Ipv6Addr>().is_ok_and(|ip| own.contains(&ip)))
    }

    /// Refuses a record that clients would never see.
    fn check_clients_follow(&self, draft: &mut Draft<'_>) {
        let name = &self.slot.name;
        if let Some(delegated) = &self.slot.delegated_at {
            let message = format!(
                "An NS record hands `{delegated}` to other name servers, so nobody would see `{name}` in this zone"
            );
            draft.refuse("RecordDelegated", message, format!("Name the hosted zone that serves `{delegated}`"));
        }
        if let Some(value) = self.foreign_ipv6_value().filter(|_| !self.dns.add) {
            let message = format!("`{name}` also has an AAAA record, so IPv6 clients would stay on `{value}`");
            let refusal =
                Error::conflict("RecordHasIpv6", message).hint("Point that record at the target, or remove it");
            draft.refuse_with(refusal.acceptable_as(format!("ipv6:{name}")));
        }
    }

    fn check_losses(&self, draft: &mut Draft<'_>, record: &Record) {
        let name = &self.slot.name;
        if let Some((target, why)) = self.target.and_then(|target| Some((target, target.why_unreachable()?))) {
            let message = format!("`{name}` would point at `{}`, which {why}", target.id);
            draft.loses(format!("dns:{name}"), message, "Make the target reachable first");
        }
        if self.dns.add {
            return;
        }
        if record.values.len() > 1 {
            let message =
                format!("Record `{name}` has {} values, and would lose them all: {record}", record.values.len());
            draft.loses(format!("dns:{name}"), message, "To join them instead, set `add: true` under `dns`");
        } else {
            draft.warn(format!("Record `{name}` exists, and loses its value {record}"));
        }
    }
}
