//! Searches every hosted zone of the account. Route 53 has no call that finds a record by its value.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use aws_sdk_route53::types::{ResourceRecordSet, RrType};
use stepback_aws::{Classify, unless_code};
use stepback_core::{Context, Permission};
use stepback_ledger::NO_TABLE;
use stepback_model::error::{Kind, Result};
use stepback_model::time::{Seconds, Timestamp};

use crate::facts::{DnsQuery, DnsSearch, HostedZone, IpMention, SearchPosition};
use crate::ids::{DnsName, HostedZoneId};
use crate::{ip_history, read, route53};

/// A search needs these to find the zones, and `RECORD_PERMISSIONS` to read them.
pub const SEARCH_PERMISSIONS: Permission = Permission::reads(&["route53:ListHostedZones"]);

/// After this long a search hands its position to the next call, well before the function times out.
const LONGEST_CALL: Seconds = Seconds(20);
/// The facts must fit in a 256 KiB payload. No request can accept this many losses, so it is refused all the same.
const MOST_FOUND: usize = 200;

/// Goes on with `search` for as long as one call may take.
pub async fn advance(cx: &Context, query: &DnsQuery, search: &mut DnsSearch) -> Result<()> {
    let (from, until) = (search.resume_at.take(), LONGEST_CALL.after(cx.now()));
    search.resume_at = walk(cx, from, Some(until), |zone, set| {
        if search.found.len() + search.aliases.len() >= MOST_FOUND {
            return;
        }
        search.found.extend(mentions(&zone.id, set, &query.searched_ips));
        // A private zone answers for its own names, whatever a public one of the same name holds.
        let is_deleted = |target: &DnsName| {
            query.searched_records.iter().any(|(home, name)| {
                name == target && (*home == zone.id || !(zone.private && target.is_within(&zone.name)))
            })
        };
        search
            .aliases
            .extend(leads_to(set).filter(is_deleted).map(|target| (DnsName::from_route53(set.name()), target)));
    })
    .await?;
    Ok(())
}

/// The records that name one of `ips`, but for those that stepback has set itself and takes out before a release.
pub async fn records_naming(cx: &Context, ips: &[Ipv4Addr]) -> Result<Vec<IpMention>> {
    let (wanted, mut found, mut foreign) = (ips.iter().copied().collect(), Vec::new(), Vec::new());
    if !ips.is_empty() {
        walk(cx, None, None, |zone, set| found.extend(mentions(&zone.id, set, &wanted))).await?;
    }
    for mention in found {
        let known = unless_code(ip_history::of(&cx.ledger, mention.ip).await, NO_TABLE)?;
        if !(mention.is_plain
            && known.is_some_and(|known| known.records.contains(&(mention.zone.clone(), mention.name.clone()))))
        {
            foreign.push(mention);
        }
    }
    Ok(foreign)
}

/// Each value or alias target that `is_wanted`, with its record. Names are in lower case, without a final dot.
pub async fn records_where(
    cx: &Context,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<(HostedZoneId, DnsName, String)>> {
    let mut found = BTreeSet::new();
    walk(cx, None, None, |zone, set| {
        let values =
            read::values(set).map(|value| DnsName::from_route53(value).to_string()).filter(|value| is_wanted(value));
        found.extend(values.map(|value| (zone.id.clone(), DnsName::from_route53(set.name()), value)));
    })
    .await?;
    Ok(found.into_iter().collect())
}

/// Shows `visit` every record after `from`. Given a time to stop, it returns where to go on if it is not through.
async fn walk(
    cx: &Context,
    from: Option<SearchPosition>,
    until: Option<Timestamp>,
    mut visit: impl FnMut(&HostedZone, &ResourceRecordSet),
) -> Result<Option<SearchPosition>> {
    let listed = route53(cx).list_hosted_zones().into_paginator().items().send().try_collect().await.classify()?;
    let zones: BTreeMap<HostedZoneId, HostedZone> =
        listed.iter().map(read::convert_zone).map(|zone| (zone.id.clone(), zone)).collect();
    let mut has_advanced = false;
    for (zone, described) in zones.into_iter().filter(|(zone, _)| from.as_ref().is_none_or(|from| from.zone <= *zone)) {
        let start = SearchPosition { zone: zone.clone(), name: None, record_type: None, set_identifier: None };
        let mut next = Some(from.clone().filter(|from| from.zone == zone).unwrap_or(start));
        while let Some(position) = next.take() {
            let may_pause = has_advanced && until.is_some();
            if may_pause && until <= Some(cx.now()) {
                return Ok(Some(position));
            }
            let call = route53(cx)
                .list_resource_record_sets()
                .hosted_zone_id(&zone)
                .set_start_record_name(position.name.clone())
                .set_start_record_type(position.record_type.as_deref().map(RrType::from))
                .set_start_record_identifier(position.set_identifier.clone());
            let page = match unless_code(call.send().await.classify(), "NoSuchHostedZone") {
                // Starting over would only be throttled again at the same page.
                Err(error) if may_pause && error.kind == Kind::Throttled => return Ok(Some(position)),
                page => page?,
            };
            has_advanced = true;
            let Some(page) = page else { break };
            page.resource_record_sets().iter().for_each(|set| visit(&described, set));
            next = (page.is_truncated() && page.next_record_name.is_some()).then(|| SearchPosition {
                zone: zone.clone(),
                name: page.next_record_name,
                record_type: page.next_record_type.map(|kind| kind.as_str().to_owned()),
                set_identifier: page.next_record_identifier,
            });
        }
    }
    Ok(None)
}

/// The names that an alias stands for, or that a CNAME, MX, SRV or NS record sends clients to.
fn leads_to(set: &ResourceRecordSet) -> impl Iterator<Item = DnsName> {
    let is_pointer = match set.r#type() {
        RrType::A => set.alias_target().is_some(),
        kind => matches!(kind, RrType::Cname | RrType::Mx | RrType::Srv | RrType::Ns),
    };
    read::values(set)
        .filter(move |_| is_pointer)
        .filter_map(|value| value.rsplit(' ').next())
        .map(DnsName::from_route53)
}

fn mentions(zone: &HostedZoneId, set: &ResourceRecordSet, wanted: &BTreeSet<Ipv4Addr>) -> Vec<IpMention> {
    let ips: Vec<Ipv4Addr> = match set.r#type() {
        RrType::A => read::values(set).filter_map(|value| value.parse().ok()).collect(),
        RrType::Cname => read::values(set).filter_map(ip_of_ec2_name).collect(),
        RrType::Txt | RrType::Spf => read::values(set).flat_map(senders).collect(),
        _ => Vec::new(),
    };
    let is_plain = *set.r#type() == RrType::A && read::obstacle(set).is_none();
    let mention = |ip| IpMention { ip, zone: zone.clone(), name: DnsName::from_route53(set.name()), is_plain };
    ips.into_iter().filter(|ip| wanted.contains(ip)).map(mention).collect()
}

/// EC2 names `203.0.113.10` as `ec2-203-0-113-10.compute-1.amazonaws.com`, whoever has it.
fn ip_of_ec2_name(name: &str) -> Option<Ipv4Addr> {
    let name = name.to_ascii_lowercase();
    let (host, domain) = name.split_once('.')?;
    host.strip_prefix("ec2-").filter(|_| domain.contains(".amazonaws."))?.replace('-', ".").parse().ok()
}

/// The single IPs that an SPF policy allows to send mail.
fn senders(text: &str) -> impl Iterator<Item = Ipv4Addr> {
    let terms = text.split([' ', '"']).filter_map(|term| term.trim_start_matches('+').strip_prefix("ip4:"));
    terms.filter_map(|block| block.trim_end_matches("/32").parse().ok())
}
