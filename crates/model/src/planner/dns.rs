//! Finds the record that a request names.

use super::draft::Draft;
use crate::facts::RecordSlot;
use crate::request::Dns;
use crate::text::listed;

pub fn find_record<'a>(draft: &mut Draft<'a>, dns: &Dns) -> Option<&'a RecordSlot> {
    let zones = &draft.facts.hosted_zones;
    // An Elastic IP is public, so the public zone is meant where a private one has the same name.
    let has_public = zones.iter().any(|zone| !zone.private);
    let meant: Vec<_> = zones.iter().filter(|zone| !has_public || !zone.private).collect();
    match meant.as_slice() {
        [] => draft.missing("NoSuchHostedZone", format!("Hosted zone `{}`", dns.hosted_zone)),
        [zone] if dns.record.is_within(&zone.name) => {
            return draft.facts.records.iter().find(|slot| slot.zone == zone.id && slot.name == dns.record);
        }
        [zone] => draft.refuse(
            "RecordOutsideZone",
            format!("Record `{}` is not in hosted zone `{}`", dns.record, zone.name),
            format!("Write the record's full name, which ends in `.{}`", zone.name),
        ),
        several => draft.refuse(
            "AmbiguousHostedZone",
            format!(
                "Several hosted zones are named `{}`: {}",
                dns.hosted_zone,
                listed(several.iter().map(|zone| &zone.id))
            ),
            "Give the id of one as `hosted_zone`",
        ),
    }
    None
}
