//! Reads hosted zones, records and the state of changes.

use aws_sdk_route53::types::{self, ChangeStatus, ResourceRecordSet, RrType};
use stepback_action::Context;
use stepback_aws::{Classify, unless_code};
use stepback_model::error::Result;
use stepback_model::facts::{HostedZone, Record, RecordSlot};
use stepback_model::ids::{DnsName, HostedZoneId};
use stepback_model::journal::Entry;
use stepback_model::request::ZoneSelector;

use crate::{LONGEST_SYNC, route53};

pub const ZONE_PERMISSIONS: &[&str] = &["route53:GetHostedZone", "route53:ListHostedZonesByName"];
pub const RECORD_PERMISSIONS: &[&str] = &["route53:ListResourceRecordSets"];
pub const SYNC_PERMISSIONS: &[&str] = &["route53:GetChange"];

pub async fn zones(cx: &Context, selector: &ZoneSelector) -> Result<Vec<HostedZone>> {
    let name = match selector {
        ZoneSelector::Name(name) => name,
        ZoneSelector::Id(id) => {
            let reply = unless_code(route53(cx).get_hosted_zone().id(id).send().await.classify(), "NoSuchHostedZone")?;
            return Ok(reply.iter().filter_map(|reply| reply.hosted_zone()).map(convert_zone).collect());
        }
    };
    let (mut zones, mut next_id) = (Vec::new(), None);
    loop {
        // The list starts at the name and goes on through all later ones.
        let page = route53(cx)
            .list_hosted_zones_by_name()
            .dns_name(name)
            .set_hosted_zone_id(next_id)
            .send()
            .await
            .classify()?;
        zones.extend(page.hosted_zones().iter().map(convert_zone).filter(|zone| zone.name == *name));
        next_id = page.next_hosted_zone_id().map(str::to_owned);
        if !page.is_truncated()
            || next_id.is_none()
            || page.next_dns_name().map(DnsName::from_route53).as_ref() != Some(name)
        {
            return Ok(zones);
        }
    }
}

fn convert_zone(zone: &types::HostedZone) -> HostedZone {
    HostedZone {
        id: zone.id().trim_start_matches("/hostedzone/").into(),
        name: DnsName::from_route53(zone.name()),
        private: zone.config().is_some_and(|config| config.private_zone()),
    }
}

/// What stands under `name`. Absent if the zone is gone.
pub async fn record(cx: &Context, zone: &HostedZoneId, name: &DnsName) -> Result<Option<RecordSlot>> {
    let mut slot = RecordSlot {
        zone: zone.clone(),
        name: name.clone(),
        record: None,
        obstacle: None,
        obstacle_values: Default::default(),
    };
    let (mut next_type, mut next_identifier) = (None, None);
    loop {
        let call = route53(cx)
            .list_resource_record_sets()
            .hosted_zone_id(zone)
            .start_record_name(name.as_str().replace('*', "\\052"))
            .max_items(20);
        let reply =
            call.set_start_record_type(next_type).set_start_record_identifier(next_identifier).send().await.classify();
        let Some(page) = unless_code(reply, "NoSuchHostedZone")? else { return Ok(None) };
        page.resource_record_sets()
            .iter()
            .filter(|set| DnsName::from_route53(set.name()) == *name)
            .for_each(|set| take(&mut slot, set));
        if !page.is_truncated() || page.next_record_name().map(DnsName::from_route53).as_ref() != Some(name) {
            return Ok(Some(slot));
        }
        (next_type, next_identifier) = (page.next_record_type, page.next_record_identifier);
    }
}

fn take(slot: &mut RecordSlot, set: &ResourceRecordSet) {
    let values = set.resource_records().iter().map(|record| record.value().to_owned());
    let obstacle = match set.r#type() {
        RrType::Cname => "a CNAME record",
        RrType::A if set.alias_target().is_some() => "an alias record",
        RrType::A if set.set_identifier().is_some() || set.traffic_policy_instance_id().is_some() => {
            "a record with a routing policy"
        }
        RrType::A if set.health_check_id().is_some() => "a record with a health check",
        RrType::A => {
            return slot.record = Some(Record {
                ttl: set.ttl().and_then(|ttl| ttl.try_into().ok()).unwrap_or(0),
                values: values.collect(),
            });
        }
        _ => return,
    };
    slot.obstacle = Some(obstacle.to_owned());
    slot.obstacle_values.extend(values);
}

/// Whether all of Route 53's name servers have the write that `entry` records.
pub async fn is_in_sync(cx: &Context, entry: &Entry) -> Result<bool> {
    let status = match &entry.receipt.id {
        Some(id) => unless_code(route53(cx).get_change().id(id).send().await.classify(), "NoSuchChange")?
            .and_then(|reply| reply.change_info),
        None => None,
    };
    Ok(status.map_or_else(|| cx.now() >= LONGEST_SYNC.after(entry.at), |change| change.status == ChangeStatus::Insync))
}
