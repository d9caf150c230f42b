//! Finds what has expired among the resources that the janitor never deletes, such as instances and databases.
//!
//! These only get rows in the report. So no failure here may stop a run, and each becomes a warning.

use std::collections::{BTreeMap, BTreeSet};

use stepback_core::Context;
use stepback_ec2::Resource::{self, *};
use stepback_ec2::facts::{Item, Presence};
use stepback_ec2::read::tagging_api::{self, Existing, Tagged};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::tags::{EXPIRES, ExpiresBy, Marks};
use stepback_model::text::shortened;
use stepback_model::time::{Seconds, Timestamp};

use super::label::Label;
use super::report::{Row, Verdict};
use super::resources::{Found, key, key_of};

/// No call is begun after this long, so that the function has time left to save its judgement.
const BUDGET: Seconds = Seconds(25);
const MOST_ROWS: usize = 5000;
const INSTANCE: &str = "ec2:instance";
const VOLUME: &str = "ec2:volume";

/// The tagging API's names for the types that the survey lists too. The survey knows which of them still exist.
const SURVEYED: [(&str, Resource); 17] = [
    ("batch:compute-environment", ComputeEnvironment),
    ("batch:job-queue", JobQueue),
    ("ec2:carrier-gateway", CarrierGateway),
    ("ec2:egress-only-internet-gateway", EgressOnlyGateway),
    ("ec2:elastic-ip", Address),
    ("ec2:internet-gateway", InternetGateway),
    ("ec2:natgateway", NatGateway),
    ("ec2:network-acl", NetworkAcl),
    ("ec2:network-interface", Interface),
    ("ec2:route-table", RouteTable),
    ("ec2:security-group", SecurityGroup),
    ("ec2:subnet", Subnet),
    ("ec2:vpc", Vpc),
    ("ec2:vpc-endpoint", Endpoint),
    ("ec2:vpc-endpoint", GatewayEndpoint),
    ("ec2:vpc-peering-connection", Peering),
    ("ec2:vpn-gateway", VpnGateway),
];

/// A resource whose `ExpiresBy` has passed, according to the tagging API.
struct Expired {
    since: Timestamp,
    /// Whether its own service has said that it exists.
    is_confirmed: bool,
    row: Row,
}

/// All that the tagging API lists as expired.
pub struct Overdue {
    by_arn: BTreeMap<String, Expired>,
    deadline: Timestamp,
    /// By the kind that could not be checked, so that one denial gives one warning. That of the listing has no kind.
    warnings: BTreeMap<&'static str, String>,
}

impl Overdue {
    /// Reads as much as it is allowed to, and has time for.
    pub async fn find(cx: &Context) -> Self {
        let mut overdue = Self { by_arn: BTreeMap::new(), deadline: BUDGET.after(cx.now()), warnings: BTreeMap::new() };
        if let Err(error) = overdue.read(cx).await {
            let why = shortened(&error.to_string(), 300);
            overdue.warnings.insert("", format!("The list of overdue resources is incomplete: {why}"));
        }
        overdue
    }

    /// The API matches a key to the letter, while the janitor takes `ExpiresBy` in any case. So it asks for each spelling.
    async fn read(&mut self, cx: &Context) -> Result<()> {
        self.read_key(cx, EXPIRES).await?;
        let mut token = None;
        loop {
            self.check_time(cx)?;
            let (keys, next) = tagging_api::keys(cx, token, self.deadline).await?;
            for key in keys.iter().filter(|key| *key != EXPIRES && key.trim().eq_ignore_ascii_case(EXPIRES)) {
                self.read_key(cx, key).await?;
            }
            let Some(next) = next else { return Ok(()) };
            token = Some(next);
        }
    }

    async fn read_key(&mut self, cx: &Context, key: &str) -> Result<()> {
        let mut token = None;
        loop {
            self.check_time(cx)?;
            let (page, next) = tagging_api::page(cx, key, token, self.deadline).await?;
            let mut page: Vec<Expired> = page.into_iter().filter_map(|one| expired(cx, one)).collect();
            for kind in [INSTANCE, VOLUME] {
                self.confirm(cx, kind, &mut page).await;
            }
            self.by_arn.extend(page.into_iter().filter_map(|one| Some((one.row.arn.clone()?, one))));
            let Some(next) = next else { return Ok(()) };
            token = Some(next);
        }
    }

    fn check_time(&self, cx: &Context) -> Result<()> {
        if cx.now() < self.deadline {
            return Ok(());
        }
        Err(Error::new(Kind::Failed, "Timeout", format!("AWS could not list them all in {} seconds", BUDGET.0)))
    }

    /// Drops the instances or the volumes that EC2 no longer has.
    async fn confirm(&mut self, cx: &Context, kind: &'static str, page: &mut Vec<Expired>) {
        let ids: Vec<&str> =
            page.iter().filter(|one| one.row.resource == kind).map(|one| one.row.id.as_str()).collect();
        if self.warnings.contains_key(kind) || self.check_time(cx).is_err() {
            return;
        }
        let read: Result<Existing> = match kind {
            INSTANCE => tagging_api::existing_instances(cx, &ids).await,
            _ => tagging_api::existing_volumes(cx, &ids).await,
        };
        match read {
            Ok(existing) => page.retain_mut(|one| match existing.get(&one.row.id) {
                _ if one.row.resource != kind => true,
                found => {
                    (one.is_confirmed, one.row.ip) = (true, found.cloned().flatten());
                    found.is_some()
                }
            }),
            Err(error) => {
                let why = shortened(&error.to_string(), 300);
                self.warnings.insert(kind, format!("Overdue resources of type {kind} may be deleted already: {why}"));
            }
        }
    }

    /// Gives the rows, oldest first, and the warnings. What the `judged` rows cover already is left out.
    pub fn report(self, survey: &Survey<'_>, judged: &[Row]) -> (Vec<Row>, Vec<String>) {
        let existing = survey.found.iter().map(|found| &found.item).filter(|item| item.presence != Presence::Gone);
        let items: BTreeMap<String, &Item> = existing.map(|item| (key_of(item), item)).collect();
        let verdicts: BTreeMap<String, Verdict> = judged.iter().map(|row| (row.key(), row.verdict)).collect();
        // The row of a VPC that is due or has expired stands for its parts too.
        let stands_for_parts = |vpc: &&Item| {
            let has_expired = |tag: String| ExpiresBy::read(&tag).passed(survey.now).is_ok();
            verdicts.get(&key_of(vpc)).is_some_and(|verdict| *verdict != Verdict::Kept)
                || vpc.marks.expires_by().is_some_and(has_expired)
        };
        let vpcs = items.values().copied().filter(|item| item.resource == Vpc);
        let whole_vpcs: BTreeSet<&str> = vpcs.filter(stands_for_parts).map(|vpc| vpc.id.as_str()).collect();
        let is_covered = |item: &Item| {
            verdicts.contains_key(&key_of(item))
                || (!item.is_obstacle() && item.vpcs.iter().any(|vpc| whole_vpcs.contains(vpc.as_str())))
        };
        let listed = |Expired { since, is_confirmed, mut row }: Expired| {
            let types: Vec<Resource> =
                SURVEYED.iter().filter(|(kind, _)| row.resource == *kind).map(|(_, resource)| *resource).collect();
            let is_surveyed = !types.is_empty() && survey.unread.iter().all(|(unread, _)| !types.contains(unread));
            match types.iter().find_map(|resource| items.get(&key(*resource, &row.id))) {
                Some(item) if is_covered(item) => return None,
                None if is_surveyed => return None,
                None if !is_confirmed => row.reason += ". It may have been deleted already",
                _ => {}
            }
            Some((since, row))
        };
        let mut rows: Vec<(Timestamp, Row)> = self.by_arn.into_values().filter_map(listed).collect();
        rows.sort_by_key(|(since, _)| *since);
        let mut warnings: Vec<String> = self.warnings.into_values().collect();
        if rows.len() > MOST_ROWS {
            warnings.push(format!("Of {} overdue resources, the report lists the {MOST_ROWS} oldest", rows.len()));
        }
        (rows.into_iter().take(MOST_ROWS).map(|(_, row)| row).collect(), warnings)
    }
}

/// What the janitor's own listing of the account has found, and when that was judged.
pub struct Survey<'a> {
    pub found: &'a [Found],
    pub unread: &'a [(Resource, String)],
    pub now: Timestamp,
}

fn expired(cx: &Context, Tagged { arn, kind, id, tags }: Tagged) -> Option<Expired> {
    let marks = Marks::read(tags.iter().map(|(key, value)| (key.as_str(), value.as_str())), &cx.settings.managed_tags);
    let since = ExpiresBy::read(&marks.expires_by()?).passed(cx.now()).ok()?;
    let claims: String = marks.reasons_to_stay().map(|why| format!(", and {}", shortened(&why, 200))).collect();
    let reason = format!("It expired at {since:.0}{claims}");
    let row = Row::new(kind.as_str().into(), id, Label::of(&tags), Verdict::Overdue, reason);
    Some(Expired { since, is_confirmed: false, row: Row { arn: Some(arn), ..row } })
}
