//! Decides what the janitor deletes, and why it keeps the rest. Nothing here calls AWS.

mod due;
mod eligibility;
mod schedule;

use std::collections::{BTreeMap, BTreeSet};

use stepback_ec2::Resource;
use stepback_ec2::facts::Item;
use stepback_model::ids::{ChangeId, LockKey};
use stepback_model::journal::Doubt;
use stepback_model::place::Place;
use stepback_model::tags::{ExpiresBy, Origin};
use stepback_model::time::Timestamp;

use self::due::Findings;
use super::deletion::Deletion;
use super::fields::{Janitor, Mode};
use super::report::{Row, Verdict};
use super::resources::{Found, key, key_of};
use super::sightings::Sightings;

const MOST_WARNINGS: usize = 50;

/// All that a judgement depends on, apart from the resources themselves.
pub struct Situation<'a> {
    pub request: &'a Janitor,
    pub place: &'a Place,
    pub now: Timestamp,
    /// The types that could not be listed, and why.
    pub unread: &'a [(Resource, String)],
    /// What earlier runs have remembered.
    pub sightings: &'a Sightings,
    /// The creates that went unanswered, each with the origin of its change.
    pub doubts: Vec<(Origin, Doubt)>,
    /// The locks that are held, each with its holder.
    pub locks: BTreeMap<LockKey, ChangeId>,
    pub open_changes: BTreeSet<ChangeId>,
}

/// What one run has decided.
#[derive(Debug)]
pub struct Judgement {
    /// The report. A resource in `deletions` is `Remaining` here, until it is known how its deletion has ended.
    pub rows: Vec<Row>,
    pub deletions: Vec<Deletion>,
    /// What is remembered for the next run.
    pub sightings: Sightings,
    pub warnings: Vec<String>,
}

pub fn judge(situation: &Situation<'_>, found: &[Found]) -> Judgement {
    let findings = Findings::new(situation, found);
    let sightings = schedule::remember(situation, found, &findings);
    let deletions = schedule::pick(situation, &findings, &sightings);
    let picked: BTreeSet<_> = deletions.iter().map(|deletion| (deletion.resource, &deletion.id)).collect();
    let by_key: BTreeMap<String, &Found> = found.iter().map(|found| (key_of(&found.item), found)).collect();
    let row = |item: &&Item| {
        let grace_ends = schedule::grace_ends(situation, &sightings, item).filter(|time| *time > situation.now);
        let (verdict, reason) = match (findings.due(item).map(|due| due.eligibility.reason.clone()), grace_ends) {
            (None, _) => (Verdict::Kept, findings.why_kept(item).unwrap_or_default().to_owned()),
            (Some(reason), _) if situation.request.mode == Mode::Report => (Verdict::WouldDelete, reason),
            (Some(reason), Some(time)) => {
                (Verdict::Announced, format!("{reason}, and will be deleted after {time:.0}"))
            }
            (Some(reason), None) if picked.contains(&(item.resource, &item.id)) => (Verdict::Remaining, reason),
            (Some(reason), None) => (Verdict::Remaining, format!("{reason}, and waits for a later run")),
        };
        let label = by_key.get(&key_of(item)).and_then(|found| found.label.clone()).unwrap_or_default();
        // Of all that has a row, only a NAT gateway uses addresses.
        let held = item.uses.iter().filter_map(|id| by_key.get(&key(Resource::Address, id))?.item.cidr.as_deref());
        let ips: Vec<&str> = item.cidr.as_deref().into_iter().chain(held).collect();
        Row {
            ip: (!ips.is_empty()).then(|| ips.join(" ")),
            monthly_cost_usd: Some(findings.cents(item) as f64 / 100.0),
            is_idle: findings.is_idle(item),
            ..Row::new(item.resource.into(), item.id.clone(), label, verdict, format!("It {reason}"))
        }
    };
    let rows = findings.judged.iter().map(row).collect();
    Judgement { rows, deletions, sightings, warnings: warnings(situation, found) }
}

/// Warns of the types that could not be listed, and of each `ExpiresBy` that is no clear date.
fn warnings(situation: &Situation<'_>, found: &[Found]) -> Vec<String> {
    let unread =
        situation.unread.iter().map(|(resource, why)| format!("Resources of type {resource} could not be read: {why}"));
    let unclear = found.iter().filter(|found| found.is_selected()).filter_map(|Found { item, .. }| {
        let tag = ExpiresBy::read(&item.marks.expires_by()?);
        let why = tag.passed(situation.now).err().filter(|_| matches!(tag, ExpiresBy::Unclear(_)))?;
        Some(format!("The {item} is kept, because it {why}"))
    });
    let mut all: Vec<String> = unread.chain(unclear).collect();
    if all.len() > MOST_WARNINGS {
        let more = all.split_off(MOST_WARNINGS).len();
        all.push(format!("{more} more have an unclear `ExpiresBy`; the report lists them as kept"));
    }
    all
}
