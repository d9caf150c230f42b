//! Weighs each resource against those around it, and picks this run's deletions.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::evidence::{Evidence, Examiner, Ground};
use super::{Deletion, ExpiresBy, Found, Judgement, Row, Sighting, Sightings, Survey, Verdict, key};
use crate::effect::Resource::{self, *};
use crate::inventory::{Item, Presence};
use crate::planner::{ADDRESS_CENTS, GATEWAY_CENTS};
use crate::request::{Janitor, Mode, Sweep, Workflow};
use crate::text::shortened;

const MOST_WARNINGS: usize = 50;
const IN_USE: &str = "is in use by";

/// A resource that can go, once those in `after` have.
struct Due {
    evidence: Evidence,
    after: Vec<String>,
}

struct Court<'a> {
    survey: &'a Survey<'a>,
    examiner: Examiner<'a>,
    vpcs: BTreeMap<&'a str, &'a Found>,
    by_vpc: BTreeMap<&'a str, Vec<&'a Found>>,
    /// By the id of what they use.
    users: BTreeMap<&'a str, Vec<&'a Item>>,
    due: BTreeMap<String, Due>,
}

fn key_of(item: &Item) -> String {
    key(item.resource, &item.id)
}

pub fn judge(request: &Janitor, survey: &Survey<'_>) -> Judgement {
    let mut court = Court::new(request, survey);
    let mut verdicts = Vec::new();
    // Each type is judged after those that may use it.
    for resource in Resource::SWEPT {
        for found in survey.found.iter().filter(|found| found.item.resource == resource) {
            let item = &found.item;
            if item.presence == Presence::Gone || court.goes_with_its_vpc(item) {
                continue;
            }
            let due = court.weigh(found).map(|due| drop(court.due.insert(key_of(item), due)));
            verdicts.push((item, due.err()));
        }
    }
    let sightings = remember(request, &court, &verdicts);
    let (deletions, picked) = pick(request, &court, &verdicts, &sightings);
    let row = |(item, kept): &(&Item, Option<String>)| {
        let (verdict, reason) = match court.due.get(&key_of(item)) {
            None => (Verdict::Kept, kept.clone().unwrap_or_default()),
            Some(due) if request.mode == Mode::Report => (Verdict::WouldDelete, due.evidence.reason.clone()),
            Some(due) => match ripe_at(request, &sightings, item).filter(|time| *time > survey.now) {
                Some(time) => {
                    (Verdict::Announced, format!("{}, and will be deleted after {time:.0}", due.evidence.reason))
                }
                None if picked.contains(&key_of(item)) => (Verdict::Remaining, due.evidence.reason.clone()),
                None => (Verdict::Remaining, format!("{}, and waits for a later run", due.evidence.reason)),
            },
        };
        Row {
            resource: item.resource,
            id: item.id.clone(),
            name: item.marks.name.as_ref().map(|name| shortened(name, 64)),
            verdict,
            reason: format!("It {reason}"),
            monthly_cost_usd: court.cents(item) as f64 / 100.0,
            change: None,
        }
    };
    Judgement { rows: verdicts.iter().map(row).collect(), deletions, warnings: warnings(survey), sightings }
}

impl<'a> Court<'a> {
    fn new(request: &'a Janitor, survey: &'a Survey<'a>) -> Self {
        let (mut vpcs, mut by_vpc, mut users) =
            (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for found in survey.found {
            let item = &found.item;
            vpcs.extend((item.resource == Vpc).then_some((item.id.as_str(), found)));
            item.vpcs.iter().for_each(|vpc| by_vpc.entry(vpc.as_str()).or_default().push(found));
            item.uses.iter().for_each(|id| users.entry(id.as_str()).or_default().push(item));
        }
        Self { survey, examiner: Examiner::new(request, survey), vpcs, by_vpc, users, due: BTreeMap::new() }
    }

    fn parts(&self, vpc: &Item) -> impl Iterator<Item = &'a Found> {
        self.by_vpc
            .get(vpc.id.as_str())
            .into_iter()
            .flatten()
            .copied()
            .filter(|part| part.item.presence != Presence::Gone)
    }

    fn users_of(&self, item: &Item, resource: Resource) -> impl Iterator<Item = &'a Item> {
        self.users.get(item.id.as_str()).into_iter().flatten().copied().filter(move |user| user.resource == resource)
    }

    fn goes_with_its_vpc(&self, item: &Item) -> bool {
        item.vpcs.iter().any(|vpc| item.resource == InternetGateway || self.due.contains_key(&key(Vpc, vpc.as_str())))
    }

    fn cents(&self, item: &Item) -> i64 {
        match item.resource {
            Address => ADDRESS_CENTS,
            NatGateway => GATEWAY_CENTS,
            Vpc if self.due.contains_key(&key_of(item)) => self.parts(item).map(|part| self.cents(&part.item)).sum(),
            _ => 0,
        }
    }

    fn weigh(&self, found: &Found) -> Result<Due, String> {
        let (item, evidence) = (&found.item, self.examiner.evidence(found)?);
        let depends_on = |other: Resource| match item.resource {
            Vpc => other != Address && other != JobQueue,
            NatGateway => other == Vpc || other == RouteTable,
            ComputeEnvironment => other == JobQueue,
            Address => other == Vpc && item.marks.egress.is_some(),
            _ => false,
        };
        if let Some((other, _)) = self.survey.unread.iter().find(|(other, _)| depends_on(*other)) {
            return Err(format!("may be in use: resources of type {other} could not be read"));
        }
        let users: Vec<&Item> = match item.resource {
            Vpc => {
                self.check_parts(item, evidence.ground)?;
                let users = self.parts(item).filter_map(|part| self.users.get(part.item.id.as_str())).flatten();
                users
                    .copied()
                    .filter(|user| {
                        user.is_subnet_user() || (user.resource == SecurityGroupAssociation && user.is_obstacle())
                    })
                    .collect()
            }
            NatGateway => {
                self.check_vpc(item)?;
                self.users_of(item, RouteTable).collect()
            }
            Address => {
                self.check_parked(item, evidence.ground)?;
                self.users_of(item, NatGateway).filter(|gateway| gateway.presence != Presence::Gone).collect()
            }
            ComputeEnvironment => self.users_of(item, JobQueue).collect(),
            _ => Vec::new(),
        };
        if let Some(user) = item.user.as_ref().filter(|_| item.resource != Address || users.is_empty()) {
            return Err(format!("{IN_USE} {user}"));
        }
        let freed_by = |user: &Item| {
            // An association keeps both of its VPCs, so neither frees the other.
            let its_vpc = user.vpcs.iter().filter(|_| !user.is_obstacle()).map(|vpc| key(Vpc, vpc.as_str()));
            let deletion = [key_of(user)].into_iter().chain(its_vpc).find(|key| self.due.contains_key(key));
            deletion.ok_or_else(|| format!("{IN_USE} {user}"))
        };
        Ok(Due { evidence, after: users.into_iter().map(freed_by).collect::<Result<_, _>>()? })
    }

    fn check_parts(&self, vpc: &Item, ground: Ground) -> Result<(), String> {
        for found in self.parts(vpc) {
            let part = &found.item;
            if part.is_obstacle() {
                // A NAT gateway's own goes with it.
                if self.users_of(part, NatGateway).next().is_none() && part.presence != Presence::Going {
                    return Err(format!("{IN_USE} {}", part.as_obstacle()));
                }
            } else if let Some(owner) = part.other_owner(&self.survey.place.account) {
                return Err(format!("{IN_USE} account {owner}, which has {part} in it"));
            } else if ground == Ground::Twin && !part.is_default {
                return Err(format!("is a twin, but has {part}"));
            } else {
                self.examiner.check_part(found, ground).map_err(|why| format!("has {part}, which {why}"))?;
            }
        }
        Ok(())
    }

    fn check_vpc(&self, gateway: &Item) -> Result<(), String> {
        let vpc = gateway
            .vpcs
            .first()
            .and_then(|id| self.vpcs.get(id.as_str()))
            .ok_or("is in a VPC that could not be read")?;
        let claim = self.examiner.check_unclaimed(vpc).and_then(|()| vpc.item.marks.check_expired(self.survey.now));
        claim.map_err(|why| format!("is a part of {}, which {why}", vpc.item))
    }

    /// Partners may allow-list an address that `egress-disable` has kept, and it is idle on purpose.
    fn check_parked(&self, address: &Item, ground: Ground) -> Result<(), String> {
        let vpc = address.marks.egress_vpc().and_then(|id| self.vpcs.get(id.as_str())).map(|vpc| &vpc.item);
        let is_wanted = |vpc: &&Item| match ground {
            Ground::Untagged => !self.due.contains_key(&key_of(vpc)),
            Ground::Expired => vpc.marks.check_expired(self.survey.now).is_err(),
            Ground::Twin => false,
        };
        vpc.filter(is_wanted).map_or(Ok(()), |vpc| Err(format!("is kept for the egress of {vpc}")))
    }
}

fn remember(request: &Janitor, court: &Court<'_>, judged: &[(&Item, Option<String>)]) -> Sightings {
    let in_use: BTreeSet<String> = judged
        .iter()
        .filter(|(_, kept)| kept.as_ref().is_some_and(|why| why.starts_with(IN_USE)))
        .map(|(item, _)| key_of(item))
        .collect();
    let survey = court.survey;
    let is_unread = |key: &str| survey.unread.iter().any(|(resource, _)| key.starts_with(&super::key(*resource, "")));
    let mut sightings: Sightings = survey
        .sightings
        .iter()
        .filter(|(key, _)| is_unread(key))
        .map(|(key, old)| (key.clone(), old.clone()))
        .collect();
    let is_never_deleted =
        |resource| Resource::OBSTACLES.contains(&resource) || Resource::SUBNET_USERS.contains(&resource);
    for found in survey.found.iter().filter(|found| !is_never_deleted(found.item.resource)) {
        let (key, tag) = (key_of(&found.item), found.item.marks.expires_by());
        let old = survey.sightings.get(&key).cloned().unwrap_or_default();
        let standing = old.announced_at.filter(|_| old.announced_with == tag && !in_use.contains(&key));
        let announced_at = match request.mode {
            Mode::Delete if court.due.contains_key(&key) => standing.or(Some(survey.now)),
            Mode::Delete if found.is_included => None,
            // What another request has announced is not this one's to take back.
            _ => standing,
        };
        let sighting = Sighting {
            untagged_since: tag.is_none().then(|| old.untagged_since.unwrap_or(survey.now)),
            announced_at,
            announced_with: tag.filter(|_| announced_at.is_some()),
            failed_at: old.failed_at.filter(|_| announced_at.is_some()),
        };
        sightings.extend((sighting != Sighting::default()).then_some((key, sighting)));
    }
    sightings
}

fn ripe_at(request: &Janitor, sightings: &Sightings, item: &Item) -> Option<crate::time::Timestamp> {
    Some(request.grace.after(sightings.get(&key_of(item))?.announced_at?))
}

/// The oldest first, but nothing before what frees it. What has failed goes last, or it could use up every run.
fn pick(
    request: &Janitor,
    court: &Court<'_>,
    judged: &[(&Item, Option<String>)],
    sightings: &Sightings,
) -> (Vec<Deletion>, BTreeSet<String>) {
    let (mut ages, mut ripe) = (BTreeMap::new(), Vec::new());
    for (item, due) in judged.iter().filter_map(|(item, _)| Some((*item, court.due.get(&key_of(item))?))) {
        let own = (sightings.get(&key_of(item)).and_then(|sighting| sighting.failed_at), due.evidence.since);
        let since = due.after.iter().filter_map(|key| ages.get(key).copied()).fold(own, Ord::max);
        ages.insert(key_of(item), since);
        if request.mode == Mode::Delete
            && ripe_at(request, sightings, item).is_some_and(|time| time <= court.survey.now)
        {
            ripe.push((since, item, due));
        }
    }
    ripe.sort_by_key(|(since, ..)| *since);
    let (mut positions, mut deletions) = (BTreeMap::new(), Vec::new());
    for (_, item, due) in ripe {
        let after: Option<Vec<usize>> = due.after.iter().map(|key| positions.get(key).copied()).collect();
        if let Some(after) = after.filter(|_| deletions.len() < request.max_deletions as usize) {
            positions.insert(key_of(item), deletions.len());
            deletions.push(deletion(court, item, after));
        }
    }
    (deletions, positions.into_keys().collect())
}

fn deletion(court: &Court<'_>, item: &Item, after: Vec<usize>) -> Deletion {
    let survey = court.survey;
    let id = item.id.clone();
    let (workflow, field, value) = match item.resource {
        Address => (Workflow::EipRelease, "address", id.clone()),
        Vpc => (Workflow::NetworkDelete, "vpc_id", id.clone()),
        JobQueue => (Workflow::BatchDelete, "job_queue", id.clone()),
        // A name could also mean a successor.
        ComputeEnvironment => (
            Workflow::BatchDelete,
            "compute_environment",
            survey.place.arn("batch", format!("compute-environment/{id}")),
        ),
        _ => (Workflow::NetworkDelete, "gateway_id", id.clone()),
    };
    // Deleting an environment locks its queues, and deleting any part of a network its name.
    let network = item.vpcs.iter().filter_map(|vpc| court.vpcs.get(vpc.as_str())).flat_map(|vpc| vpc.item.lock_keys());
    let shared = court.users_of(item, JobQueue).flat_map(Item::lock_keys).chain(network);
    let request = json!({ "workflow": workflow, field: value, "sweep": Sweep { expires_by: item.marks.expires_by() } });
    Deletion {
        resource: item.resource,
        id,
        workflow,
        request,
        after,
        locks: item.lock_keys().into_iter().chain(shared).collect(),
    }
}

fn warnings(survey: &Survey<'_>) -> Vec<String> {
    let unread =
        survey.unread.iter().map(|(resource, why)| format!("Resources of type {resource} could not be read: {why}"));
    let unclear = survey.found.iter().filter(|found| found.is_included && !found.is_excluded).filter_map(|found| {
        let tag = Some(ExpiresBy::read(&found.item.marks.expires_by()?))
            .filter(|tag| matches!(tag, ExpiresBy::Unclear(_)))?;
        Some(format!("The {} is kept, because it {}", found.item, tag.passed(survey.now).err()?))
    });
    let mut all: Vec<String> = unread.chain(unclear).collect();
    if all.len() > MOST_WARNINGS {
        let more = all.split_off(MOST_WARNINGS).len();
        all.push(format!("{more} more have an unclear `ExpiresBy`; the report lists them as kept"));
    }
    all
}
