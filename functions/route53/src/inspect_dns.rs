//! Adds hosted zones and records to the facts, with every record that depends on what the change takes away.

use std::collections::BTreeSet;

use serde::Deserialize;
use stepback_action::{Action, Context, Spec};
use stepback_aws::unless_code;
use stepback_ledger::NO_TABLE;
use stepback_lookup::{STACK_PERMISSIONS, stack_owning};
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::facts::{Facts, RecordSlot};
use stepback_model::planner;
use stepback_model::request::Goal;
use stepback_model::tags::Manager;
use stepback_model::time::Seconds;

use crate::{read, search};

/// For this long after its start, a change that moves an address tries a failed search again. It may not need the search.
const PATIENCE_OF_A_MOVE: Seconds = Seconds(10);

pub struct InspectDns;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    facts: Facts,
}

impl Action for InspectDns {
    const SPEC: Spec = Spec::new("InspectDns", "Reads the records that the plan depends on, or would break")
        .needs(&[
            read::ZONE_PERMISSIONS,
            read::ZONE_NAME_PERMISSIONS,
            read::RECORD_PERMISSIONS,
            search::SEARCH_PERMISSIONS,
            STACK_PERMISSIONS,
        ])
        .slow();
    type Input = Input;
    type Output = Facts;

    async fn run(cx: &Context, Input { change, mut facts }: Input) -> Result<Facts> {
        if facts.dns_search.resume_at.is_none() {
            read_named(cx, &change, &mut facts).await?;
        }
        let wanted = match &change.undoes {
            Some(subject) => {
                let (plan, journal) = (cx.ledger.plan(subject).await?, cx.ledger.journal(subject).await?);
                planner::at_risk_in_undo(&plan, &journal, &facts)
            }
            None => planner::at_risk(&change.request.goal, &facts),
        };
        if wanted.ips.is_empty() && wanted.names.is_empty() {
            return Ok(facts);
        }
        match search::advance(cx, &wanted, &mut facts.dns_search).await {
            Err(error) if is_for_the_planner(cx, &change, &facts, &error) => facts.dns_search.failure = Some(error),
            result => result?,
        }
        Ok(facts)
    }
}

/// Whether the planner decides what a failed search means. Otherwise the state machine tries again.
fn is_for_the_planner(cx: &Context, change: &Change, facts: &Facts, error: &Error) -> bool {
    let is_move = change.undoes.is_none()
        && matches!(&change.request.goal, Goal::EipAttach(goal) if !facts.addresses_matching(&goal.address).is_empty());
    error.kind == Kind::Denied || (is_move && cx.now() >= PATIENCE_OF_A_MOVE.after(change.started_at))
}

/// The record in the request, and those in which stepback has put an address that is to be released.
async fn read_named(cx: &Context, change: &Change, facts: &mut Facts) -> Result<()> {
    let (goal, mut wanted) = (&change.request.goal, BTreeSet::new());
    if let Some(dns) = goal.dns() {
        facts.hosted_zones = read::zones(cx, &dns.hosted_zone).await?;
        let zones = facts.hosted_zones.iter().filter(|zone| dns.record.is_within(&zone.name));
        wanted.extend(zones.map(|zone| (zone.id.clone(), dns.record.clone())));
    }
    if let Goal::EipRelease(release) = goal
        && let Some(ip) = facts.addresses_matching(&release.address).first().and_then(|address| address.ip)
        && let Some(known) = unless_code(cx.ledger.address_records(&ip.to_string()).await, NO_TABLE)?
    {
        facts.cached_until = known.cached_until.filter(|until| *until > cx.now());
        wanted.extend(known.value.records);
    }
    for (zone, name) in wanted {
        let Some(mut slot) = read::record(cx, &zone, &name).await? else { continue };
        if change.undoes.is_none() && !change.request.common.allow_managed && may_be_edited(goal, facts, &slot) {
            slot.managed_by = manager(cx, &slot).await?;
        }
        if let (Goal::EipAttach(_), None) = (goal, &change.undoes)
            && let Some(zone) = facts.hosted_zones.iter().find(|known| known.id == zone)
        {
            slot.delegated_at = read::delegation(cx, zone, &name).await?;
        }
        facts.records.push(slot);
    }
    Ok(())
}

/// A failover leaves a record that holds its IP alone, and so need not ask whose that is.
fn may_be_edited(goal: &Goal, facts: &Facts, slot: &RecordSlot) -> bool {
    let Some(record) = &slot.record else { return false };
    let Goal::EipAttach(attach) = goal else { return true };
    let ip = facts.addresses_matching(&attach.address).first().and_then(|address| address.ip);
    let keeps_ttl = attach.dns.as_ref().and_then(|dns| dns.ttl).is_none_or(|ttl| ttl == record.ttl);
    !(keeps_ttl && ip.is_some_and(|ip| record.values.contains(&ip.to_string())))
}

async fn manager(cx: &Context, slot: &RecordSlot) -> Result<Option<Manager>> {
    match slot.managed_by.clone().or(read::external_dns_beside(cx, slot).await?) {
        Some(tool) => Ok(Some(tool)),
        None => Ok(stack_owning(cx, slot.name.as_str(), "AWS::Route53::RecordSet").await?.map(Manager::Stack)),
    }
}
