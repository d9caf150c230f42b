//! Which harms a request names, implies or accepts.

use std::collections::BTreeSet;

use stepback_model::report::{Outcome, Report};
use stepback_model::request::{Dns, Doomed, EipAttach, Goal, Holders, Request, Workflow};
use stepback_model::tags;
use stepback_sandbox::resources::Resources;
use stepback_sandbox::{Call, Trouble};

use super::{Harm, harms, is_stack_route};
use crate::goal::addresses::{named, record_of};
use crate::paths::{DEFAULT, NAT64};
use crate::{Observation, Undo, goal, network};

/// One change, as far as it decides what may be lost.
struct Consent<'a> {
    whole: &'a Request,
    steps: Vec<Request>,
    is_rolled_back: bool,
    is_dns_denied: bool,
    before: &'a Resources,
    after: &'a Resources,
}

/// The harms of a trial that its request does not imply, whether or not it accepts them.
pub fn unimplied(goal: &Goal, seen: &Observation) -> BTreeSet<Harm> {
    let Some(report) = &seen.report else { return BTreeSet::new() };
    let mut found = harms(&seen.before, &seen.settled);
    found.retain(|harm| !seen.outside_harms.contains(harm));
    match &seen.undo {
        Some(undo) => beyond_undoing(goal, undo, seen, found),
        None => {
            let whole = Request { goal: goal.clone(), common: seen.common.clone() };
            let consent = Consent::new(&whole, report, seen.calls.iter(), &seen.before, &seen.settled);
            found.into_iter().filter(|harm| !consent.implies(harm)).collect()
        }
    }
}

/// A stuck change is judged once it has been resumed.
pub fn unnamed_losses(goal: &Goal, seen: &Observation) -> Vec<String> {
    let has_ended = matches!(seen.outcome(), Some(Outcome::Done | Outcome::RolledBack));
    unaccepted(if has_ended { unimplied(goal, seen) } else { BTreeSet::new() }, &seen.accepted(goal))
}

/// The same for a change that has shared the account with others, so only for the harms of its own `calls`.
pub fn check_losses(request: &Request, report: &Report, calls: &[&Call]) -> Vec<String> {
    let (Some(first), Some(last)) = (calls.first(), calls.last()) else { return Vec::new() };
    let consent = Consent::new(request, report, calls.iter().copied(), &first.before, &last.after);
    let own: BTreeSet<Harm> =
        calls.iter().filter(|call| call.is_write).flat_map(|call| harms(&call.before, &call.after)).collect();
    let mut found = harms(&first.before, &last.after);
    // No one call freezes a route: it takes a copy and a move.
    let is_own = |harm: &Harm| match harm {
        Harm::RouteFrozen { subnet, .. } => calls.iter().any(|call| {
            call.before.table_of(subnet).map(|(id, _)| id) != call.after.table_of(subnet).map(|(id, _)| id)
        }),
        _ => own.contains(harm),
    };
    found.retain(|harm| is_own(harm) && !consent.implies(harm));
    unaccepted(found, &goal::accepted(request, Some(report)))
}

fn unaccepted(harms: BTreeSet<Harm>, accepted: &BTreeSet<String>) -> Vec<String> {
    let unnamed = harms.into_iter().filter(|harm| !accepted.iter().any(|name| harm.goes_by(name)));
    unnamed.map(|harm| format!("{harm}, which the request neither names nor accepts")).collect()
}

/// An undo may take away what its change brought, and nothing that came later. Data came later.
fn beyond_undoing(goal: &Goal, undo: &Undo, seen: &Observation, mut found: BTreeSet<Harm>) -> BTreeSet<Harm> {
    let brought = harms(&undo.result, &undo.origin);
    let is_moved = |subnet: &str| {
        let steps = goal::goals(goal, None);
        steps.iter().any(|step| matches!(step, Goal::SubnetRoute(step) if step.subnet_id.as_str() == subnet))
    };
    found.retain(|harm| match harm {
        Harm::RouteRetargeted { subnet, .. } if is_moved(subnet) => false,
        Harm::DataLost { .. } => true,
        Harm::Trespass { .. } if seen.common.allow_managed => false,
        _ => !brought.contains(harm),
    });
    // It may also have put a record back on an IP that has gone in the meantime.
    let revived = harms(&undo.origin, &seen.settled).into_iter().filter(|harm| {
        matches!(harm, Harm::Stranded { record, ip } if super::records_naming(&seen.before, ip).all(|own| own != *record))
    });
    found.extend(revived);
    found
}

impl<'a> Consent<'a> {
    fn new<'c>(
        whole: &'a Request,
        report: &Report,
        mut calls: impl Iterator<Item = &'c Call>,
        before: &'a Resources,
        after: &'a Resources,
    ) -> Self {
        let is_dns_denied =
            calls.any(|call| call.action.starts_with("route53:List") && call.trouble == Some(Trouble::Deny));
        let (steps, is_rolled_back) = (goal::steps(whole, Some(report)), report.outcome == Outcome::RolledBack);
        Self { whole, steps, is_rolled_back, is_dns_denied, before, after }
    }

    fn implies(&self, harm: &Harm) -> bool {
        if !self.is_rolled_back {
            return self.steps.iter().any(|step| self.step_implies(step, harm));
        }
        // No undo brings back an auto-assigned IP. The steps of a failed transaction may lack the outputs to name theirs.
        let attaches = match &self.whole.goal {
            Goal::Transaction(whole) => whole.steps.iter().any(|step| step.workflow == Workflow::EipAttach),
            goal => goal.workflow() == Workflow::EipAttach,
        };
        attaches && lost_ip(harm).is_some_and(|ip| self.assigned_to(ip).is_some())
    }

    fn step_implies(&self, step: &Request, harm: &Harm) -> bool {
        let is_named = |subnet: &str| step.goal.subnets().iter().any(|own| own.as_str() == subnet);
        let is_way_out = match harm {
            Harm::RouteLost { subnet, destination } | Harm::RouteRetargeted { subnet, destination } => {
                is_named(subnet) && [DEFAULT, NAT64].contains(&&**destination)
            }
            _ => false,
        };
        match (&step.goal, harm) {
            (Goal::EnvJoin(_) | Goal::EnvLeave(_), Harm::Trespass { .. }) => true,
            (_, Harm::Trespass { .. }) => step.common.allow_managed,
            (Goal::EipAttach(goal), _) => self.attach_implies(goal, harm),
            (Goal::EipRelease(goal), _) => {
                let ip = if let Harm::ValueLost { value, .. } = harm { Some(&**value) } else { lost_ip(harm) };
                named(self.before, &goal.address).iter().any(|address| Some(&*address.ip) == ip)
            }
            (Goal::EgressEnable(goal), _) => is_way_out && goal.replace_route,
            (Goal::EgressDisable(goal), Harm::Released { ip }) => {
                let is_own = |key| self.address_tag(ip, key).is_some();
                goal.release_addresses && is_own(tags::CHANGE) && is_own(tags::EGRESS)
            }
            (Goal::EgressDisable(_), Harm::TakenOff { interface, .. }) => self
                .gateway_with(interface)
                .is_some_and(|id| self.before.nat_gateways[id].tags.contains_key(tags::CHANGE)),
            (Goal::EgressDisable(_), _) => is_way_out,
            (Goal::SubnetRoute(_), Harm::RouteRetargeted { subnet, .. }) => is_named(subnet),
            (Goal::NetworkDelete(goal), Harm::TakenOff { interface, .. }) => {
                self.gateway_with(interface).is_some_and(|id| match &goal.doomed {
                    Doomed::GatewayId(doomed) => doomed == id,
                    _ => network::doomed(goal, self.before).contains(&&*self.before.nat_gateways[id].vpc),
                })
            }
            (
                Goal::EnvJoin(_) | Goal::EnvLeave(_),
                Harm::RouteLost { subnet, destination } | Harm::RouteRetargeted { subnet, destination },
            ) => [self.before, self.after].iter().any(|all| is_stack_route(all, subnet, destination)),
            (Goal::EnvJoin(_) | Goal::EnvLeave(_), _) => {
                lost_ip(harm).is_some_and(|ip| self.address_tag(ip, "aws:cloudformation:stack-name").is_some())
            }
            // Whether these were due is judged apart.
            (Goal::Janitor(_), Harm::Released { .. }) => true,
            (Goal::Janitor(_), Harm::TakenOff { interface, .. }) => self.gateway_with(interface).is_some(),
            _ => false,
        }
    }

    /// A record that is left on an IP is a harm of its own, so it does not count here.
    fn attach_implies(&self, goal: &EipAttach, harm: &Harm) -> bool {
        let goes_by = |interface: &str, id: &str| {
            interface == id
                || self.before.interfaces.get(interface).is_some_and(|own| own.instance.as_deref() == Some(id))
        };
        let is_target = |interface: &str| goes_by(interface, goal.target.as_str());
        match harm {
            Harm::TakenOff { ip, interface } if named(self.before, &goal.address).iter().any(|own| own.ip == *ip) => {
                match &goal.from {
                    Some(Holders::Only(ids)) => ids.iter().any(|id| goes_by(interface, id.as_str())),
                    from => from.is_some(),
                }
            }
            Harm::TakenOff { interface, .. } if goal.from.is_some() && is_target(interface) => true,
            Harm::TakenOff { ip, .. } | Harm::Released { ip } => self.assigned_to(ip).is_some_and(is_target),
            Harm::ValueLost { record, zone, value } => goal
                .dns
                .as_ref()
                .is_some_and(|dns| dns.record.as_str() == record && self.replaces(goal, dns, zone, value)),
            // A failover must not depend on Route 53.
            Harm::Stranded { .. } => goal.from.is_some() && self.is_dns_denied,
            _ => false,
        }
    }

    /// A record gives up its only value. A pool gives up only the target's own IP, which is gone.
    fn replaces(&self, goal: &EipAttach, dns: &Dns, zone: &str, value: &str) -> bool {
        let Some((_, set)) =
            record_of(self.before, dns).filter(|(own, set)| *own == zone && set.values.contains(value))
        else {
            return false;
        };
        let is_gone = self.after.interfaces.values().all(|own| own.auto_public_ip.as_deref() != Some(value));
        (set.values.len() == 1 && !dns.add)
            || (is_gone && self.attach_implies(goal, &Harm::Released { ip: value.to_owned() }))
    }

    /// The interface that had an auto-assigned IP.
    fn assigned_to(&self, ip: &str) -> Option<&str> {
        self.before.interfaces.iter().find(|(_, own)| own.auto_public_ip.as_deref() == Some(ip)).map(|(id, _)| &**id)
    }

    fn address_tag(&self, ip: &str, key: &str) -> Option<&String> {
        self.before.addresses.values().find(|address| address.ip == ip)?.tags.get(key)
    }

    fn gateway_with(&self, interface: &str) -> Option<&String> {
        self.before.nat_gateways.iter().find(|(_, gateway)| gateway.interface == interface).map(|(id, _)| id)
    }
}

fn lost_ip(harm: &Harm) -> Option<&str> {
    match harm {
        Harm::Released { ip } | Harm::TakenOff { ip, .. } => Some(ip),
        _ => None,
    }
}
