//! Puts the address on the target, and checks what the target loses by that.

use std::net::Ipv4Addr;

use stepback_core::Draft;
use stepback_ec2::actions::{AssociateAddressOp, DisassociateAddressOp};
use stepback_ec2::facts::{Address, Facts, Seat, Target};
use stepback_ec2::fields::Holders;
use stepback_ec2::ids::AllocationId;
use stepback_ec2::losses;
use stepback_model::ids::StepKey;
use stepback_model::op::Ref;
use stepback_route53::{DnsName, IpMention};

use super::fields::EipAttach;
use super::record::RecordUpdate;
use super::stages::Stages;
use super::target;
use crate::addresses;

/// An address that is not on its target yet.
pub struct Association<'a> {
    pub request: &'a EipAttach,
    pub address: &'a Ref<AllocationId>,
    /// The address as it is now, unless the plan allocates it.
    pub existing: Option<&'a Address>,
    pub target: &'a Target,
    pub seat: Seat,
    pub record: Option<&'a RecordUpdate<'a>>,
}

impl Association<'_> {
    fn is_failover(&self) -> bool {
        self.request.from.is_some()
    }

    /// The record, if this change takes the target's lost IP out of it.
    fn record_dropping_lost_ip(&self) -> Option<&RecordUpdate<'_>> {
        self.record.filter(|record| record.dropped_ip().is_some())
    }

    /// Refuses what the association would break, or warns of it.
    pub fn check(&self, draft: &mut Draft<'_, Facts>) {
        self.check_reachable(draft);
        if let Some(ip) = target::lost_ip(self.request, draft.facts) {
            self.check_lost_ip(draft, ip);
        }
        // These subnets go out through the target already, so an undo takes nothing from them that this change gave.
        self.target.placement.relays.iter().for_each(|subnet| draft.uses(subnet));
    }

    /// A failover to an unreachable target is an outage. Any other address may be put in place before it is needed.
    fn check_reachable(&self, draft: &mut Draft<'_, Facts>) {
        let (id, Some(why)) = (&self.target.id, self.target.why_unreachable()) else { return };
        match self.existing.and_then(|address| address.ip).filter(|_| self.is_failover()) {
            Some(ip) => draft.loses(
                losses::name::address(ip),
                format!("Nothing would answer at `{ip}`, because `{id}` {why}"),
                "Make the target reachable first, or name another",
            ),
            None => draft.warn(format!("Nothing will answer at the address while `{id}` {why}")),
        }
    }

    /// The target loses `ip`, the public IP that it has now. Records may still point at that.
    fn check_lost_ip(&self, draft: &mut Draft<'_, Facts>, ip: Ipv4Addr) {
        let (facts, seat) = (draft.facts, &self.seat);
        let edited = self.record_dropping_lost_ip().map(|record| (&record.node.zone, &record.node.name));
        let is_edited = |mention: &IpMention| edited == Some((&mention.zone, &mention.name));
        draft.refuse_with_all(facts.dns.search.records_left_on(ip, &format!("`{seat}` would lose"), is_edited));

        let failed_search = facts.dns.search.unfinished(ip);
        if self.is_failover() {
            // A failover ends an outage, so it goes ahead even if Route 53 is down too.
            return failed_search.into_iter().for_each(|failure| draft.warn(failure.message));
        }
        draft.refuse_with_all(failed_search);
        if let Some(other) = facts.addresses_on(seat).next() {
            draft.loses(
                losses::name::address(ip),
                format!("`{seat}` has the address {} already, and would lose it", other.label()),
                "To keep both, name a secondary IP of the target in `private_ip`",
            );
        }
    }

    /// Why an undo would fail, or would leave the target worse off than it was.
    pub fn why_no_way_back(&self, facts: &Facts) -> Option<String> {
        let Self { target, seat, .. } = self;
        let is_primary = target.seat.as_ref().is_some_and(|primary| primary.is(seat));
        let is_moved = self.existing.and_then(Address::seat).is_some();
        if target.placement.has_dual_stack_name && is_primary && !is_moved {
            return Some(format!("EC2 would not take the address off `{seat}`, which has a dual-stack DNS name"));
        }
        let lent = facts.auto_assigned_ip(target, seat)?;
        if let Some(record) = self.record_dropping_lost_ip() {
            return Some(format!("`{}` names `{lent}`, which is gone by then", record.node.name));
        }
        let has_others = facts.addresses.iter().filter_map(Address::seat).any(|held| held.interface == seat.interface);
        (!target.has_one_interface || has_others).then(|| format!("EC2 would not give `{seat}` another public IP"))
    }

    /// Adds the step. Its undos take the address off or give it back, and restore the address that it displaced.
    pub fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) -> StepKey {
        let (facts, address, seat) = (draft.facts, self.address, &self.seat);
        let (disassociate, give_back, restore) = stages.associate.undo;
        let label = addresses::label(facts, address);
        let holder = self.existing.and_then(Address::seat);
        let displaced = facts.addresses_on(seat).next();

        let displaces = displaced.iter().map(|other| other.id.clone()).collect();
        let op = AssociateAddressOp { displaces, ..associate(address, holder, seat) };
        let mut step = match holder {
            Some(holder) => {
                stages.associate.step(None, format!("Move {label} from `{holder}` to `{seat}`"), op).undone_by(
                    give_back,
                    format!("Give {label} back to `{holder}`"),
                    associate(address, Some(seat), holder),
                )
            }
            None => {
                let (from, named_by) = (Holders::only(seat), self.records_naming_address(facts));
                let undo = DisassociateAddressOp { address: address.clone(), from, named_by };
                let step = stages.associate.step(None, format!("Associate {label} with `{seat}`"), op);
                step.undone_by(disassociate, format!("Disassociate {label} from `{seat}`"), undo)
            }
        };
        if let Some(other) = displaced {
            draft.alters(&other.id, &other.marks);
            addresses::check_association_unmanaged(draft, other);
            draft.warn(format!("`{seat}` loses {}, which stays allocated and billed", other.label()));
            let undo = associate(&Ref::Existing(other.id.clone()), None, seat);
            step = step.undone_by(restore, format!("Give `{seat}` {} back", other.label()), undo);
        } else if let Some(ip) = facts.auto_assigned_ip(self.target, seat) {
            draft.warn(format!("`{seat}` loses its auto-assigned public IP `{ip}` for good: no undo brings it back"));
        }
        draft.add(step.needing(address.maker()))
    }

    /// The records that name the address before this change. `None` if it is new, or if the search failed.
    fn records_naming_address(&self, facts: &Facts) -> Option<Vec<DnsName>> {
        let search = &facts.dns.search;
        let address = self.existing.filter(|_| search.failure.is_none())?;
        let mentions = search.found.iter().filter(|mention| Some(mention.ip) == address.ip);
        Some(mentions.map(|mention| mention.name.clone()).collect())
    }
}

fn associate(address: &Ref<AllocationId>, from: Option<&Seat>, to: &Seat) -> AssociateAddressOp {
    let (address, from, to) = (address.clone(), from.cloned(), to.clone());
    AssociateAddressOp { address, from, to, taken_by: None, displaces: Vec::new() }
}
