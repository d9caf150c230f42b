//! The DNS record that a request names for its address.

use stepback_core::Draft;
use stepback_ec2::facts::Facts;
use stepback_model::text::listed;
use stepback_route53::actions::{PlannedRecord, SetRecordOp};
use stepback_route53::{Dns, DnsNode};

/// What the hosted zone holds under the record's name. If the zone is missing or ambiguous, the request is refused.
pub fn find<'a>(draft: &mut Draft<'a, Facts>, dns: &Dns) -> Option<&'a DnsNode> {
    let known = &draft.facts.dns;
    // An Elastic IP is public. So if a public and a private zone have the same name, the request means the public one.
    let has_public = known.hosted_zones.iter().any(|zone| !zone.private);
    let meant: Vec<_> = known.hosted_zones.iter().filter(|zone| !has_public || !zone.private).collect();
    match meant.as_slice() {
        [] => draft.missing("NoSuchHostedZone", format!("Hosted zone `{}`", dns.hosted_zone)),
        [zone] if dns.record.is_within(&zone.name) => {
            return known.records.iter().find(|node| node.zone == zone.id && node.name == dns.record);
        }
        [zone] => draft.refuse(
            "RecordOutsideZone",
            format!("Record `{}` is not in hosted zone `{}`", dns.record, zone.name),
            format!("Write the record's full name, which ends in `.{}`", zone.name),
        ),
        several => {
            let ids = listed(several.iter().map(|zone| &zone.id));
            let message = format!("Several hosted zones are named `{}`: {ids}", dns.hosted_zone);
            draft.refuse("AmbiguousHostedZone", message, "Give the id of one as `hosted_zone`");
        }
    }
    None
}

/// The write that turns the record `from` into `to`. `None` means that there is no record.
pub fn write(node: &DnsNode, from: Option<PlannedRecord>, to: Option<PlannedRecord>) -> SetRecordOp {
    let (zone, name) = (node.zone.clone(), node.name.clone());
    SetRecordOp { zone, name, from, to, elastic_ips: Vec::new(), live_ips: Vec::new() }
}
