//! The plans of `eip-attach` and `eip-release`.

use serde_json::json;
use stepback_ec2::Quota;
use stepback_ec2::facts::{Address, Facts, Holder, InstanceState};
use stepback_ec2::read::quotas::way_to_free;
use stepback_model::journal::Status;
use stepback_model::quota::Reservation;
use stepback_model::tags::{Manager, Marks};
use stepback_route53::{DnsFacts, DnsNode, HostedZone, Record};

use crate::account::*;
use crate::journal::{allocated, journal};
use crate::planning::*;

pub const ATTACH: &str = "workflow: eip-attach\nname: web\ntarget: i-00000001\n";
const RELEASE: &str = "workflow: eip-release\nname: web\n";
const DNS: &str = "dns: { hosted_zone: example.com, record: www.example.com }\n";

fn zone(id: &str, private: bool) -> HostedZone {
    HostedZone { id: id.into(), name: "example.com".into(), private }
}

fn record(ttl: u32, values: &[&str]) -> Option<Record> {
    Some(Record { ttl, values: values.iter().map(|value| (*value).to_owned()).collect() })
}

/// An instance and a hosted zone, with no address and no record.
pub fn fresh() -> Facts {
    let (zone_id, name) = ("Z1".into(), "www.example.com".into());
    Facts {
        targets: vec![instance(1)],
        quotas: vec![usage(Quota::Addresses, 0, 5)],
        dns: DnsFacts {
            hosted_zones: vec![zone("Z0", true), zone("Z1", false)],
            records: vec![DnsNode::empty(zone_id, name)],
            ..DnsFacts::default()
        },
        ..Facts::default()
    }
}

/// The same with the address `web` on this instance, and in the record.
pub fn attached(instance: u8) -> Facts {
    let mut facts = fresh();
    facts
        .addresses
        .push(seated(Address { marks: Marks { name: Some("web".into()), ..ours() }, ..address(1) }, instance));
    facts.dns.records[0].record = record(300, &["203.0.113.1"]);
    facts
}

#[test]
fn a_new_address_is_allocated_associated_and_published_and_released_only_after_the_caches() {
    let plan = planned(&format!("{ATTACH}{DNS}"), &fresh());
    assert_eq!(
        steps(&plan),
        [
            "AllocateAddress < UndoAllocateAddress",
            "AssociateAddress < UndoAssociateAddress",
            "SetRecord < UndoSetRecord < AwaitCachesAfterUndo",
            "ReleaseTwins",
        ]
    );
    assert_eq!(
        awaited_by(&plan, "UndoAllocateAddress"),
        ["UndoAssociateAddress", "UndoSetRecord", "AwaitCachesAfterUndo"]
    );
    assert_eq!(awaited_by(&plan, "UndoAssociateAddress"), ["UndoSetRecord"]);
    assert_eq!((plan.view().steps.len(), plan.view().monthly_cost_usd, plan.warnings.len()), (3, 3.65, 0));
    assert_eq!(
        plan.outputs(&journal([("AllocateAddress", Status::Done, allocated())])),
        json!({ "allocation_id": "eipalloc-00000001", "public_ip": "203.0.113.1", "target": "i-00000001", "record": "www.example.com" })
    );
}

#[test]
fn what_holds_already_needs_no_steps() {
    assert_eq!(planned(&format!("{ATTACH}{DNS}"), &attached(1)).steps, []);
    assert_eq!(planned(RELEASE, &fresh()).steps, []);
}

#[test]
fn sending_an_expiry_again_moves_it() {
    let text = format!("{ATTACH}expires: 2031-01-31");
    let with = |expires: Option<&str>| {
        let mut facts = attached(1);
        facts.addresses[0].marks.expires = expires.map(Into::into);
        steps(&planned(&text, &facts))
    };
    assert_eq!(with(None), ["SetExpiry/eipalloc-00000001 < RemoveExpiry"]);
    assert_eq!(with(Some("2030-01-01T00:00:00Z")), ["SetExpiry/eipalloc-00000001 < UndoSetExpiry"]);
    assert!(with(Some("2031-01-31T23:59:59Z")).is_empty());
}

#[test]
fn an_address_is_taken_only_from_a_holder_that_the_request_names() {
    let reasons = refused(ATTACH, &attached(2));
    assert_eq!(reasons[0].message, "Address `203.0.113.1` (`eipalloc-00000001`) is held by `i-00000002`");
    assert_eq!(reasons[0].hint, "To take it from there, add `from: i-00000002`");
    assert_eq!(codes(&refused(&format!("{ATTACH}from: i-00000003"), &attached(2))), ["Resource.AlreadyAssociated"]);
    for from in ["any", "i-00000002", "[i-00000003, eni-00000002]"] {
        assert_eq!(
            steps(&planned(&format!("{ATTACH}from: {from}"), &attached(2))),
            ["AssociateAddress < ReturnAddress"]
        );
    }
}

#[test]
fn the_target_gets_its_own_address_back_once_ours_has_left() {
    let plan = planned(
        &format!("{ATTACH}from: any"),
        &edited(attached(2), |facts| facts.addresses.push(seated(address(2), 1))),
    );
    assert_eq!(steps(&plan), ["AssociateAddress < ReturnAddress < RestoreTargetAddress"]);
    assert_eq!(awaited_by(&plan, "RestoreTargetAddress"), ["ReturnAddress"]);
    assert!(plan.view().not_created_by_stepback.contains("eipalloc-00000002"));
    assert!(!plan.warnings.iter().any(|warning| warning.contains("old values")), "{:?}", plan.warnings);
}

#[test]
fn the_plan_warns_of_what_is_lost_or_unknown() {
    let warned: [(Edit, &str); 3] = [
        (|facts| facts.targets[0].public_ip = address(9).ip, "auto-assigned public IP `203.0.113.9` for good"),
        (|facts| facts.dns.records[0].record = record(5, &["192.0.2.1"]), "loses its value 192.0.2.1 (TTL 5)"),
        (|facts| facts.quotas.clear(), "The quota for Elastic IPs could not be read"),
    ];
    for (edit, words) in warned {
        assert_warns(&planned(&format!("{ATTACH}{DNS}"), &edited(fresh(), edit)), words);
    }
}

#[test]
fn attaching_is_refused_for_whatever_reads_reveal() {
    let cases: [(Edit, &str); 12] = [
        (|facts| facts.targets.clear(), "InvalidInstanceID.NotFound"),
        (|facts| facts.targets[0].state = Some(InstanceState::ShuttingDown), "IncorrectInstanceState"),
        (|facts| facts.targets[0].service = Some("alb".into()), "ServiceManaged"),
        (|facts| facts.targets[0].has_internet_gateway = false, "Gateway.NotAttached"),
        (|facts| facts.addresses[0].holder = Some(Holder::Gateway("nat-1".into())), "AddressInUse"),
        (|facts| facts.addresses[0].egress = Some("vpc/a".into()), "KeptForEgress"),
        (|facts| facts.addresses[0].marks.managed_by = Some(Manager::Tool("Terraform: true".into())), "Managed"),
        (
            |facts| facts.addresses.push(Address { marks: facts.addresses[0].marks.clone(), ..address(2) }),
            "AmbiguousName",
        ),
        (|facts| facts.dns.hosted_zones.clear(), "NoSuchHostedZone"),
        (|facts| facts.dns.hosted_zones.push(zone("Z2", false)), "AmbiguousHostedZone"),
        (|facts| facts.dns.hosted_zones[1].name = "example.org".into(), "RecordOutsideZone"),
        (|facts| facts.dns.records[0].obstacle = Some("a CNAME record".into()), "RecordInUse"),
    ];
    for (edit, code) in cases {
        let idle = edited(attached(1), |facts| facts.addresses[0].holder = None);
        assert_eq!(codes(&refused(&format!("{ATTACH}{DNS}"), &edited(idle, edit))), [code]);
    }
}

#[test]
fn all_reasons_are_given_at_once() {
    for (address, code) in
        [("203.0.113.9", "InvalidAddress.NotFound"), ("eipalloc-00000009", "InvalidAllocationID.NotFound")]
    {
        let text = format!("workflow: eip-attach\naddress: {address}\ntarget: eni-00000009\n{DNS}");
        assert_eq!(
            codes(&refused(&text, &Facts::default())),
            ["InvalidNetworkInterfaceID.NotFound", code, "NoSuchHostedZone"]
        );
    }
}

#[test]
fn a_quota_refusal_gives_the_numbers_what_could_be_freed_and_the_command() {
    let mut facts =
        Facts { quotas: vec![usage(Quota::Addresses, 5, 5)], addresses: (1..=5).map(address).collect(), ..fresh() };
    facts.addresses[1].marks.protected = true;
    facts.addresses[2].egress = Some("vpc/a".into());
    facts.addresses[3] = seated(address(4), 4);
    facts.addresses[4].counts_against_quota = false;
    facts.quotas[0].way_to_free = way_to_free(&facts.addresses);
    let reasons = refused(ATTACH, &facts);
    assert_eq!(codes(&reasons), ["AddressLimitExceeded"]);
    assert_eq!(reasons[0].message, "The quota is too small for Elastic IPs: limit 5, in use 5, needed 1");
    assert_eq!(
        reasons[0].hint,
        "Release idle addresses (`203.0.113.1` (`eipalloc-00000001`)), or ask for more with `aws service-quotas \
         request-service-quota-increase --service-code ec2 --quota-code L-0263D0A3 --desired-value 6 --region eu-west-1`"
    );
}

#[test]
fn another_changes_reservation_counts_until_it_has_been_used() {
    let mut facts = Facts { quotas: vec![usage(Quota::Addresses, 4, 5)], ..fresh() };
    let reserved = [Reservation { change: "other".into(), quota: Quota::Addresses.into(), count: 1 }];
    let plan = |facts: &Facts| plan_beside(&reserved, ATTACH, facts);
    assert!(plan(&facts).expect_err("a refusal")[0].message.contains("reserved by other changes 1"));
    facts.quotas[0].made_by.push("other".into());
    assert!(plan(&facts).is_ok());
}

#[test]
fn a_release_leaves_dns_waits_disassociates_and_releases_last() {
    let plan = planned(&format!("{RELEASE}{DNS}"), &attached(1));
    assert_eq!(
        steps(&plan),
        [
            "SetRecord/www.example.com Z1 < UndoSetRecord",
            "AwaitCaches",
            "DisassociateAddress < UndoDisassociateAddress",
            "ReleaseAddress"
        ]
    );
    assert_eq!(awaited_by(&plan, "UndoSetRecord"), ["UndoDisassociateAddress"]);
    assert_eq!(json!(plan.steps[1].task.op)["AwaitCaches"]["ttl"], 300);
    assert!(plan.steps[3].irreversible);
}

#[test]
fn a_release_takes_only_its_own_value_out_of_a_record() {
    let facts = edited(attached(1), |facts| facts.dns.records[0].record = record(5, &["203.0.113.1", "192.0.2.1"]));
    let op = json!(planned(&format!("{RELEASE}{DNS}"), &facts).steps[0].task.op);
    assert_eq!(op["SetRecord"]["to"], json!({ "ttl": 5, "values": ["192.0.2.1"] }));
}

#[test]
fn releasing_is_refused_for_whatever_reads_reveal() {
    let cases: [(Edit, &str); 7] = [
        (|facts| facts.addresses[0].marks.protected = true, "Protected"),
        (|facts| facts.addresses[0].marks.managed_by = Some(Manager::Tool("Terraform: true".into())), "Managed"),
        (|facts| facts.addresses[0].marks.change = None, "AddressInUse"),
        (|facts| facts.addresses[0].holder = Some(Holder::Gateway("nat-1".into())), "AddressInUse"),
        (|facts| facts.addresses[0].holder = Some(Holder::Service("alb".into())), "AddressInUse"),
        (|facts| facts.dns.records[0].record = record(604_801, &["203.0.113.1"]), "TtlTooLong"),
        (
            |facts| {
                facts.dns.records[0].obstacle = Some("a weighted record".into());
                facts.dns.records[0].obstacle_values.insert("203.0.113.1".into());
            },
            "RecordInUse",
        ),
    ];
    for (edit, code) in cases {
        assert_eq!(codes(&refused(&format!("{RELEASE}{DNS}"), &edited(attached(1), edit))), [code]);
    }
}

#[test]
fn a_request_can_allow_what_is_managed_or_somebody_elses() {
    let facts = edited(attached(1), |facts| {
        (facts.addresses[0].marks.change, facts.addresses[0].marks.managed_by) =
            (None, Some(Manager::Tool("Terraform: true".into())));
    });
    let plan = planned(&format!("{RELEASE}allow_managed: true\nfrom: i-00000001"), &facts);
    assert_warns(&plan, "is managed by another tool (`Terraform: true`), whose next run may put the old values back");
    assert_eq!(plan.view().not_created_by_stepback.len(), 1);
}

#[test]
fn an_address_has_the_same_locks_however_it_is_named() {
    for name in ["name: web", "address: 203.0.113.1", "address: eipalloc-00000001"] {
        let keys = locks(&format!("workflow: eip-attach\ntarget: i-00000001\n{DNS}{name}"), &attached(2));
        assert_eq!(
            json!(keys),
            json!([
                "address:eipalloc-00000001",
                "dns:www.example.com",
                "interface:eni-00000001",
                "interface:eni-00000002",
                "name:web"
            ])
        );
    }
}
