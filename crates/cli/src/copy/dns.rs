//! The hosted zones that a request may mean, with the records under its one name.

use aws_sdk_route53::types::{self, RrType};
use stepback_aws::{Classify, unless_code};
use stepback_model::ids::DnsName;
use stepback_model::request::ZoneSelector;
use stepback_sandbox::resources::{RecordSet, Resources};

use super::unreadable;
use crate::failure::{Failure, Result};
use crate::session::Session;

/// More than a name has types of record, unless it has a routing policy.
const MOST_RECORDS: i32 = 100;

pub async fn copy(session: &Session, selector: &ZoneSelector, name: &DnsName, all: &mut Resources) -> Result<()> {
    let client = aws_sdk_route53::Client::new(&session.config);
    for zone in zones(&client, selector).await.map_err(unreadable("hosted zones"))? {
        let id = zone.id().trim_start_matches("/hostedzone/");
        let call = client.list_resource_record_sets().hosted_zone_id(id).start_record_name(stored(name));
        let page = call.max_items(MOST_RECORDS).send().await.classify().map_err(unreadable("DNS records"))?;

        let copy = all.hosted_zones.entry(id.to_owned()).or_default();
        copy.name = stored(&DnsName::from_route53(zone.name()));
        copy.private = zone.config().is_some_and(|config| config.private_zone());
        for set in page.resource_record_sets().iter().filter(|set| DnsName::from_route53(set.name()) == *name) {
            copy.records.extend(record(name, set)?);
        }
    }
    Ok(())
}

async fn zones(
    client: &aws_sdk_route53::Client,
    selector: &ZoneSelector,
) -> stepback_model::error::Result<Vec<types::HostedZone>> {
    Ok(match selector {
        ZoneSelector::Id(id) => {
            let reply = unless_code(client.get_hosted_zone().id(id).send().await.classify(), "NoSuchHostedZone")?;
            reply.and_then(|reply| reply.hosted_zone).into_iter().collect()
        }
        // The list starts at the name, and its first page is enough to show that a name is ambiguous.
        ZoneSelector::Name(name) => {
            let page = client.list_hosted_zones_by_name().dns_name(name).send().await.classify()?;
            page.hosted_zones.into_iter().filter(|zone| DnsName::from_route53(zone.name()) == *name).collect()
        }
    })
}

/// As Route 53 writes it.
fn stored(name: &DnsName) -> String {
    format!("{name}.").replace('*', "\\052")
}

fn record(name: &DnsName, set: &types::ResourceRecordSet) -> Result<Option<RecordSet>> {
    let extras = [set.set_identifier(), set.health_check_id(), set.traffic_policy_instance_id()];
    let is_plain = set.alias_target().is_none() && extras.iter().all(Option::is_none);
    match set.r#type() {
        RrType::A if !is_plain => Err(Failure::new(
            format!("Record `{name}` is an alias, or has a routing policy or a health check, and cannot be copied"),
            "stepback does not edit such records: `stepback plan` says more",
        )),
        kind @ (RrType::A | RrType::Cname) => Ok(Some(RecordSet {
            name: stored(name),
            r#type: kind.as_str().to_owned(),
            ttl: set.ttl().and_then(|ttl| ttl.try_into().ok()).unwrap_or(0),
            values: set.resource_records().iter().map(|record| record.value().to_owned()).collect(),
            ..RecordSet::default()
        })),
        _ => Ok(None),
    }
}
