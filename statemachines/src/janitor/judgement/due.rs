//! Finds the resources that are due for deletion, given those that use them.

use std::collections::BTreeMap;

use stepback_ec2::Resource::{self, *};
use stepback_ec2::facts::{Item, Presence};
use stepback_ec2::{ADDRESS_CENTS, GATEWAY_CENTS};
use stepback_model::ids::LockKey;

use super::Situation;
use super::eligibility::{Eligibility, Ground};
use crate::janitor::resources::{Found, key, key_of};
use crate::janitor::selector::DELETABLE;

/// A reason to keep a resource begins with this if the resource has a user.
const IN_USE: &str = "is in use by";

/// The finding that a resource may be deleted.
pub struct Due {
    pub eligibility: Eligibility,
    /// The keys of the resources that use it, and so must be deleted first.
    pub after: Vec<String>,
}

/// Every resource that gets a row in the report, found either due or to be kept.
pub struct Findings<'a> {
    /// The resources in the order in which they were judged. Each comes after those that may use it.
    pub judged: Vec<&'a Item>,
    /// By each resource's key: why it is due, or else the reason to keep it, which completes "It …".
    by_key: BTreeMap<String, Result<Due, String>>,
    situation: &'a Situation<'a>,
    vpcs: BTreeMap<&'a str, &'a Found>,
    by_vpc: BTreeMap<&'a str, Vec<&'a Found>>,
    /// The resources that use others, by the id of what they use.
    users: BTreeMap<&'a str, Vec<&'a Item>>,
}

impl<'a> Findings<'a> {
    pub fn new(situation: &'a Situation<'a>, all: &'a [Found]) -> Self {
        let (judged, by_key, vpcs, by_vpc, users) = Default::default();
        let mut findings = Self { judged, by_key, situation, vpcs, by_vpc, users };
        for found in all {
            findings.index(found);
        }
        for resource in DELETABLE {
            for found in all.iter().filter(|found| found.item.resource == resource) {
                findings.judge(found);
            }
        }
        findings
    }

    pub fn due(&self, item: &Item) -> Option<&Due> {
        self.by_key.get(&key_of(item))?.as_ref().ok()
    }

    pub fn why_kept(&self, item: &Item) -> Option<&str> {
        self.by_key.get(&key_of(item))?.as_ref().err().map(String::as_str)
    }

    /// Whether it would be due, if it had no user.
    pub fn is_in_use(&self, item: &Item) -> bool {
        self.why_kept(item).is_some_and(|why| why.starts_with(IN_USE))
    }

    /// Whether it is an address that nothing holds, or a NAT gateway that no route leads to.
    pub fn is_idle(&self, item: &Item) -> bool {
        let lacks = |resource| self.users_of(item, resource).all(|user| user.presence == Presence::Gone);
        let has_all_routes = self.situation.unread.iter().all(|(unread, _)| *unread != RouteTable);
        item.presence == Presence::Ready
            && match item.resource {
                Address => item.user.is_none() && item.owner.is_none() && lacks(NatGateway),
                NatGateway => has_all_routes && lacks(RouteTable),
                _ => false,
            }
    }

    /// What it costs in a month. A VPC that is due counts its parts too, since those get no rows of their own.
    pub fn cents(&self, item: &Item) -> i64 {
        match item.resource {
            Address => ADDRESS_CENTS,
            NatGateway => GATEWAY_CENTS,
            Vpc if self.due(item).is_some() => self.parts(item).map(|part| self.cents(&part.item)).sum(),
            _ => 0,
        }
    }

    /// The locks that deleting it takes: its own, those of an environment's queues, and those of a part's VPC.
    pub fn locks(&self, item: &Item) -> Vec<LockKey> {
        let vpcs = item.vpcs.iter().filter_map(|vpc| Some(&self.vpcs.get(vpc.as_str())?.item));
        [item].into_iter().chain(self.users_of(item, JobQueue)).chain(vpcs).flat_map(Item::lock_keys).collect()
    }

    fn index(&mut self, found: &'a Found) {
        let item = &found.item;
        if item.resource == Vpc {
            self.vpcs.insert(&item.id, found);
        }
        for vpc in &item.vpcs {
            self.by_vpc.entry(vpc.as_str()).or_default().push(found);
        }
        for id in &item.uses {
            self.users.entry(id).or_default().push(item);
        }
    }

    fn judge(&mut self, found: &'a Found) {
        let item = &found.item;
        if item.presence == Presence::Gone || self.goes_with_its_vpc(item) {
            return;
        }
        self.judged.push(item);
        self.by_key.insert(key_of(item), self.weigh(found));
    }

    fn is_due(&self, key: &str) -> bool {
        self.by_key.get(key).is_some_and(Result::is_ok)
    }

    fn parts(&self, vpc: &Item) -> impl Iterator<Item = &'a Found> {
        let all = self.by_vpc.get(vpc.id.as_str()).into_iter().flatten().copied();
        all.filter(|part| part.item.presence != Presence::Gone)
    }

    fn users_of(&self, item: &Item, resource: Resource) -> impl Iterator<Item = &'a Item> {
        self.users.get(item.id.as_str()).into_iter().flatten().copied().filter(move |user| user.resource == resource)
    }

    fn goes_with_its_vpc(&self, item: &Item) -> bool {
        item.vpcs.iter().any(|vpc| item.resource == InternetGateway || self.is_due(&key(Vpc, vpc.as_str())))
    }

    /// Finds the resource due if it is eligible, and if all of its users are due as well.
    fn weigh(&self, found: &Found) -> Result<Due, String> {
        let (item, eligibility) = (&found.item, self.situation.eligibility(found)?);
        self.check_users_were_read(item)?;
        let users: Vec<&Item> = match item.resource {
            Vpc => {
                self.check_parts(item, eligibility.ground)?;
                let users = self.parts(item).filter_map(|part| self.users.get(part.item.id.as_str())).flatten();
                let is_association = |user: &Item| user.resource == SecurityGroupAssociation && user.is_obstacle();
                users.copied().filter(|user| user.is_subnet_user() || is_association(user)).collect()
            }
            NatGateway => {
                self.check_vpc_of(item)?;
                self.users_of(item, RouteTable).collect()
            }
            Address => {
                self.check_not_kept_for_egress(item, eligibility.ground)?;
                self.users_of(item, NatGateway).filter(|gateway| gateway.presence != Presence::Gone).collect()
            }
            ComputeEnvironment => self.users_of(item, JobQueue).collect(),
            _ => Vec::new(),
        };
        // If an address's user is a NAT gateway, that may be due itself.
        if let Some(user) = item.user.as_ref().filter(|_| item.resource != Address || users.is_empty()) {
            return Err(format!("{IN_USE} {user}"));
        }
        let after = users.into_iter().map(|user| self.deletion_of(user).ok_or_else(|| format!("{IN_USE} {user}")));
        Ok(Due { eligibility, after: after.collect::<Result<_, _>>()? })
    }

    /// The key of the due resource whose deletion removes `user`: its own, or that of its VPC.
    fn deletion_of(&self, user: &Item) -> Option<String> {
        // An obstacle, such as an association between two VPCs, keeps them both and goes with neither.
        let its_vpcs = user.vpcs.iter().filter(|_| !user.is_obstacle()).map(|vpc| key(Vpc, vpc.as_str()));
        [key_of(user)].into_iter().chain(its_vpcs).find(|key| self.is_due(key))
    }

    fn check_users_were_read(&self, item: &Item) -> Result<(), String> {
        let may_use_it = |other: Resource| match item.resource {
            Vpc => other != Address && other != JobQueue,
            NatGateway => other == Vpc || other == RouteTable,
            ComputeEnvironment => other == JobQueue,
            Address => other == Vpc && item.egress.is_some(),
            _ => false,
        };
        match self.situation.unread.iter().find(|(other, _)| may_use_it(*other)) {
            Some((other, _)) => Err(format!("may be in use: resources of type {other} could not be read")),
            None => Ok(()),
        }
    }

    /// Checks that everything in a VPC may be deleted along with it.
    fn check_parts(&self, vpc: &Item, ground: Ground) -> Result<(), String> {
        for found in self.parts(vpc) {
            let part = &found.item;
            if part.is_obstacle() {
                // A NAT gateway's own interface is no obstacle, since it goes with the gateway.
                if self.users_of(part, NatGateway).next().is_none() && part.presence != Presence::Going {
                    return Err(format!("{IN_USE} {}", part.as_obstacle()));
                }
            } else if let Some(owner) = part.other_owner(&self.situation.place.account) {
                return Err(format!("{IN_USE} account {owner}, which has {part} in it"));
            } else if ground == Ground::Twin && !part.is_default {
                return Err(format!("is a twin, but has {part}"));
            } else {
                self.situation.check_part(found, ground).map_err(|why| format!("has {part}, which {why}"))?;
            }
        }
        Ok(())
    }

    /// A NAT gateway stays if somebody has a claim on its VPC, or if the VPC's tags ask for it to stay.
    fn check_vpc_of(&self, gateway: &Item) -> Result<(), String> {
        let vpc = gateway
            .vpcs
            .first()
            .and_then(|id| self.vpcs.get(id.as_str()))
            .ok_or("is in a VPC that could not be read")?;
        let claim =
            self.situation.check_no_reason_to_keep(vpc).and_then(|()| vpc.item.marks.check_expired(self.situation.now));
        claim.map_err(|why| format!("is a part of {}, which {why}", vpc.item))
    }

    /// An address that `egress-disable` has kept is idle on purpose: partners may have it on their allow-lists.
    fn check_not_kept_for_egress(&self, address: &Item, ground: Ground) -> Result<(), String> {
        let vpc = address.egress_vpc().and_then(|id| self.vpcs.get(id.as_str())).map(|vpc| &vpc.item);
        let is_wanted = |vpc: &&Item| match ground {
            Ground::Untagged => self.due(vpc).is_none(),
            Ground::Expired => vpc.marks.check_expired(self.situation.now).is_err(),
            Ground::Twin => false,
        };
        vpc.filter(is_wanted).map_or(Ok(()), |vpc| Err(format!("is kept for the egress of {vpc}")))
    }
}
