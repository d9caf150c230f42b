//! Points the request's DNS record at the address.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use stepback_core::{Draft, NewStep};
use stepback_ec2::facts::{Address, Facts, Target};
use stepback_ec2::ids::AllocationId;
use stepback_model::error::Error;
use stepback_model::ids::StepKey;
use stepback_model::op::Ref;
use stepback_route53::actions::{AwaitCachesOp, PlannedRecord, SetRecordOp};
use stepback_route53::{Dns, DnsNode, LONGEST_TTL, Record};

use super::stages::Stages;
use crate::addresses::{self, records};

const DEFAULT_TTL: u32 = 60;

/// A record, and the address that it is to point at.
pub struct RecordUpdate<'a> {
    pub dns: &'a Dns,
    pub node: &'a DnsNode,
    pub address: &'a Ref<AllocationId>,
    /// The address as it is now, unless the plan allocates it.
    pub existing: Option<&'a Address>,
    pub target: Option<&'a Target>,
    /// The public IP that the target has now, and loses to the address.
    pub lost_ip: Option<Ipv4Addr>,
}

impl RecordUpdate<'_> {
    /// Adds a step that writes the record as it is. If IAM denies that, the change ends before anything is lost.
    pub fn plan_permission_check(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        let Some(old) = self.old_record() else { return };
        let summary = format!("Check that Route 53 allows a change to `{}`", self.node.name);
        let op = records::write(self.node, Some(old.clone()), Some(old));
        draft.add(stages.check_record_write.step(None, summary, op));
    }

    /// Adds the step that sets the record, unless the record is right already.
    pub fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages, association: Option<&StepKey>) {
        let name = &self.node.name;
        draft.uses(name);
        if let Some(obstacle) = &self.node.obstacle {
            if !self.ip().is_some_and(|ip| self.node.obstacle_values.contains(&ip)) {
                let message = format!("`{name}` is {obstacle}, which stepback does not edit");
                draft.refuse("RecordInUse", message, "Remove that record, or choose another name");
            }
            return;
        }
        let old = self.old_record();
        let ttl = self.dns.ttl.or(old.as_ref().map(|old| old.ttl.min(LONGEST_TTL))).unwrap_or(DEFAULT_TTL);
        let new = PlannedRecord { ttl, values: self.new_values() };
        if old.as_ref() == Some(&new) {
            if let Some(value) = self.foreign_ipv6_value() {
                draft.warn(format!("`{name}` also has an AAAA record, and IPv6 clients stay on `{value}`"));
            }
            return;
        }
        draft.check_unmanaged(format_args!("Record `{name}`"), self.node.managed_by.as_ref());
        if !self.holds_address() {
            self.check_clients_follow(draft);
            self.node.record.iter().for_each(|record| self.check_losses(draft, record));
        }
        draft.add(self.step(draft.facts, stages, new).needing(self.address.maker()).needing(association));
    }

    fn step(&self, facts: &Facts, stages: &Stages, new: PlannedRecord) -> NewStep {
        let (name, ttl, label) = (&self.node.name, new.ttl, addresses::label(facts, self.address));
        let summary = match &self.node.record {
            Some(record) if self.keeps_old_values() => {
                let without = self.dropped_ip().map(|ip| format!(" but `{ip}`")).unwrap_or_default();
                format!("Point `{name}` at {label} (TTL {ttl}) and at all of {record}{without}")
            }
            Some(record) => format!("Point `{name}` at {label} (TTL {ttl}) instead of {record}"),
            None => format!("Point `{name}` at {label} (TTL {ttl})"),
        };
        let undo_summary = match &self.node.record {
            Some(record) => format!("Point `{name}` at {record} again"),
            None => format!("Delete record `{name}`"),
        };
        // The undo checks that the replaced IPs still belong to this account, so it must know which of them do now.
        let replaced = self.old_values().filter(|_| !self.keeps_old_values());
        let replaced: BTreeSet<Ipv4Addr> = replaced.filter_map(|value| value.parse().ok()).collect();
        let undo = SetRecordOp {
            elastic_ips: replaced.intersection(&facts.elastic_ips).copied().collect(),
            live_ips: replaced.intersection(&facts.live_ips).copied().collect(),
            ..records::write(self.node, Some(new.clone()), self.old_record())
        };
        // Caches matter only if the undo goes on to release the address.
        let wait = if self.existing.is_some() { 0 } else { ttl };
        let (restore, await_caches) = stages.set_record.undo;
        let caches = AwaitCachesOp { writes: vec![restore.key(None)], ttl: wait, not_before: None };
        stages
            .set_record
            .step(None, summary, records::write(self.node, self.old_record(), Some(new)))
            .undone_by(restore, undo_summary, undo)
            .undone_by(await_caches, format!("Wait until the record is in sync, and {wait} s more for caches"), caches)
    }

    /// Refuses a record that clients would never see.
    fn check_clients_follow(&self, draft: &mut Draft<'_, Facts>) {
        let name = &self.node.name;
        if let Some(delegated) = &self.node.delegated_at {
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

    /// Refuses to send the clients of an existing record nowhere, or to replace a whole pool by one IP.
    fn check_losses(&self, draft: &mut Draft<'_, Facts>, record: &Record) {
        let name = &self.node.name;
        if let Some((target, why)) = self.target.and_then(|target| Some((target, target.why_unreachable()?))) {
            let message = format!("`{name}` would point at `{}`, which {why}", target.id);
            draft.loses(name.loss_name(), message, "Make the target reachable first");
        }
        match record.values.len() {
            _ if self.dns.add => {}
            0 | 1 => draft.warn(format!("Record `{name}` exists, and loses its value {record}")),
            count => draft.loses(
                name.loss_name(),
                format!("Record `{name}` has {count} values, and would lose them all: {record}"),
                "To join them instead, set `add: true` under `dns`",
            ),
        }
    }

    /// The target's lost IP, if the record has it and this change takes it out.
    pub fn dropped_ip(&self) -> Option<String> {
        let ip = self.lost_ip?.to_string();
        (self.has_value(&ip) && (self.dns.add || !self.holds_address())).then_some(ip)
    }

    fn new_values(&self) -> Vec<Ref<String>> {
        let dropped = self.dropped_ip();
        let kept = self.old_values().filter(|value| self.keeps_old_values() && Some(*value) != dropped.as_ref());
        let added = match self.address {
            Ref::Made { made_by } => Some(Ref::made_by(made_by)),
            Ref::Existing(_) => self.ip().filter(|_| !self.holds_address()).map(Ref::Existing),
        };
        kept.cloned().map(Ref::Existing).chain(added).collect()
    }

    /// A value of the name's `AAAA` record that is not the target's.
    fn foreign_ipv6_value(&self) -> Option<&String> {
        let own = self.target.map_or(&[][..], |target| &target.placement.ipv6_addresses);
        self.node.ipv6_values.iter().find(|value| !value.parse::<Ipv6Addr>().is_ok_and(|ip| own.contains(&ip)))
    }

    fn keeps_old_values(&self) -> bool {
        self.dns.add || self.holds_address()
    }

    /// Whether the record has the address already, alone or in a pool.
    fn holds_address(&self) -> bool {
        self.ip().is_some_and(|ip| self.has_value(&ip))
    }

    fn has_value(&self, ip: &str) -> bool {
        self.old_values().any(|value| value == ip)
    }

    fn ip(&self) -> Option<String> {
        Some(self.existing?.ip?.to_string())
    }

    fn old_record(&self) -> Option<PlannedRecord> {
        self.node.record.as_ref().map(PlannedRecord::from)
    }

    fn old_values(&self) -> impl Iterator<Item = &String> {
        self.node.record.iter().flat_map(|record| &record.values)
    }
}
