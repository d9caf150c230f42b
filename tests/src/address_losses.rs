//! `eip-attach` and `eip-release` among records and servers that other people set up.

use serde_json::{Value, json};
use stepback_model::report::Outcome::*;
use stepback_rehearsal::differences;
use stepback_sandbox::resources::{Alias, HostedZone, Instance, Interface, RecordSet, Resources};
use stepback_sandbox::sample::*;

use crate::edits::{DEFAULT, Edit, add, route, set};
use crate::stage::*;

const LENT_IP: &str = "198.51.100.7";
const POOL: [&str; 3] = ["192.0.2.1", "192.0.2.2", "192.0.2.3"];

fn values(stage: &Stage, name: &str) -> Vec<String> {
    let all = stage.simulation.resources();
    let sets =
        all.hosted_zones[HOSTED_ZONE].records.iter().filter(|set| set.name == format!("{name}.") && set.r#type == "A");
    sets.flat_map(|set| set.values.clone()).collect()
}

fn interface<'a>(all: &'a mut Resources, instance: &str) -> &'a mut Interface {
    all.interfaces.get_mut(&interface_of(instance)).unwrap()
}

fn fail_over(target: &str) -> Value {
    json!({ "workflow": "eip-attach", "address": API_IP, "from": API, "target": target })
}

fn release_idle() -> Value {
    json!({ "workflow": "eip-release", "address": IDLE_IP })
}

fn www(more: Value) -> Value {
    json!({ "dns": with(json!({ "hosted_zone": "example.com", "record": "www.example.com" }), more) })
}

fn give_standby_an_address(all: &mut Resources) {
    let mut association = all.addresses[API_ADDRESS].association.clone().unwrap();
    (association.id, association.interface) = ("eipassoc-0c000000000000002".into(), interface_of(STANDBY));
    all.addresses.get_mut(IDLE_ADDRESS).unwrap().association = Some(association);
}

#[test]
fn a_pool_is_replaced_only_if_that_is_accepted_and_joined_on_request() {
    let edit = |all: &mut Resources| add(all, set("www.example.com", "A", &POOL));
    on_edited_stage(edit, async |stage| {
        assert_eq!(stage.losses(attach_web()).await, ["dns:www.example.com"]);
        let joined = stage.done(with(attach_web(), www(json!({ "add": true })))).await;
        let ip = joined.outputs["public_ip"].as_str().unwrap();
        assert_eq!(values(stage, "www.example.com"), [&POOL[..], &[ip]].concat());
        ending(stage.amend("undo", &joined).await, Done);
        assert_eq!(values(stage, "www.example.com"), POOL);

        let replaced = stage.done(with(attach_web(), json!({ "accept": ["dns:www.example.com"] }))).await;
        assert_eq!(json!(values(stage, "www.example.com")), json!([replaced.outputs["public_ip"]]));
        assert_warns(&replaced, "accepted as `dns:www.example.com`");
    });
}

#[test]
fn a_failover_leaves_a_pool_or_a_weighted_record_that_holds_its_ip_alone() {
    let weighted =
        RecordSet { set_identifier: Some("a".into()), weight: Some(1), ..set("www.example.com", "A", &[API_IP]) };
    for record in [set("www.example.com", "A", &[POOL[0], API_IP]), weighted] {
        let edit = |all: &mut Resources| add(all, record);
        on_edited_stage(edit, async |stage| {
            let before = values(stage, "www.example.com");
            stage.done(with(fail_over(STANDBY), www(json!({})))).await;
            assert_eq!((values(stage, "www.example.com"), stage.holder(API_ADDRESS)), (before, Some(STANDBY.into())));
        });
    }
}

#[test]
fn the_address_that_a_target_has_is_not_knocked_off() {
    let second_ip = |all: &mut Resources| interface(all, API).secondary_ips = ["10.0.0.12".into()].into();
    on_edited_stage(second_ip, async |stage| {
        let request = json!({ "workflow": "eip-attach", "address": IDLE_IP, "target": API });
        assert_eq!(stage.losses(request.clone()).await, ["dns:api.example.com", "address:203.0.113.10"]);
        assert_eq!(
            stage.refusal(with(request.clone(), json!({ "private_ip": "10.0.0.99" }))).await,
            ["InvalidPrivateIp"]
        );
        stage.done(with(request.clone(), json!({ "private_ip": "10.0.0.12" }))).await;
        assert_eq!([stage.holder(API_ADDRESS), stage.holder(IDLE_ADDRESS)], [Some(API.into()), Some(API.into())]);
        ending(stage.run(request).await, Unchanged);
    });
}

#[test]
fn a_failover_knocks_off_an_address_unless_a_record_is_known_to_name_it() {
    on_edited_stage(give_standby_an_address, async |stage| stage.done(fail_over(STANDBY)).await);
    for fault in ["route53:*:deny", "route53:*:error"] {
        let named = |all: &mut Resources| {
            give_standby_an_address(all);
            add(all, set("standby.example.com", "A", &[IDLE_IP]));
        };
        on_edited_stage(named, async |stage| {
            assert_eq!(stage.losses(fail_over(STANDBY)).await, ["dns:standby.example.com"]);
            stage.set_faults(&[fault]);
            assert_warns(&stage.done(fail_over(STANDBY)).await, "Route 53 could not be searched");
        });
    }
}

#[test]
fn a_record_on_the_auto_assigned_ip_is_never_left_there_by_a_rollback() {
    let named = |all: &mut Resources| add(all, set("www.example.com", "A", &[LENT_IP]));
    on_edited_stage(named, async |stage| {
        let before = stage.simulation.resources();
        stage.set_faults(&["route53:ChangeResourceRecordSets:deny"]);
        ending(stage.run(attach_web()).await, Refused);
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
    on_edited_stage(named, async |stage| {
        stage.set_faults(&["route53:ChangeResourceRecordSets:deny@2"]);
        let stuck = ending(stage.run(attach_web()).await, Stuck);
        let resumed = ending(stage.amend("resume", &stuck).await, Done);
        assert_eq!(json!(values(stage, "www.example.com")), json!([resumed.outputs["public_ip"]]));
        ending(stage.amend("undo", &resumed).await, Refused);
    });
}

#[test]
fn other_records_on_the_auto_assigned_ip_refuse_the_change() {
    let named = |all: &mut Resources| {
        add(all, set("www.example.com", "A", &[LENT_IP]));
        add(all, set("shop.example.com", "A", &[LENT_IP]));
        add(all, set("ssh.example.com", "CNAME", &["ec2-198-51-100-7.compute-1.amazonaws.com"]));
    };
    on_edited_stage(named, async |stage| {
        assert_eq!(stage.losses(attach_web()).await, ["dns:shop.example.com", "dns:ssh.example.com"]);
    });
}

#[test]
fn a_server_that_would_get_no_public_ip_back_keeps_the_address() {
    let second = |all: &mut Resources| {
        let second = Interface {
            private_ip: "10.0.0.20".into(),
            device_index: 1,
            auto_assigns: false,
            auto_public_ip: None,
            ..interface(all, WEB).clone()
        };
        all.interfaces.insert("eni-0d000000000000001".into(), second);
    };
    let edits: [Edit; 2] = [second, |all| interface(all, WEB).dual_stack_dns_name = true];
    for edit in edits {
        on_edited_stage(edit, async |stage| {
            stage.set_faults(&["route53:ChangeResourceRecordSets:deny@1"]);
            let stuck = ending(stage.run(attach_web()).await, Stuck);
            assert!(stage.simulation.resources().address_on(&interface_of(WEB)).is_some());
            ending(stage.amend("resume", &stuck).await, Done);
        });
    }
}

#[test]
fn a_release_searches_every_page_of_every_zone() {
    let far_away = |all: &mut Resources| {
        let others = (0..700).map(|n| set(&format!("host-{n}.example.org"), "A", &[POOL[0]]));
        let weighted =
            RecordSet { set_identifier: Some("a".into()), weight: Some(1), ..set("z.example.org", "A", &[IDLE_IP]) };
        let policy = set("example.org", "TXT", &["\"v=spf1 ip4:203.0.113.11 -all\""]);
        let zone = HostedZone {
            name: "example.org.".into(),
            private: true,
            records: others.chain([weighted, policy]).collect(),
        };
        all.hosted_zones.insert("Z0EXAMPLE000000000002".into(), zone);
        add(all, set("old.example.com", "A", &[IDLE_IP]));
    };
    on_edited_stage(far_away, async |stage| {
        let names = ["dns:old.example.com", "dns:example.org", "dns:z.example.org"];
        assert_eq!(stage.losses(release_idle()).await, names);
        stage.set_faults(&["route53:ListResourceRecordSets:throttle@3"]);
        assert_eq!(stage.losses(release_idle()).await, names);
        stage.done(with(release_idle(), json!({ "accept": names }))).await;
        // The stage would object to the dangling records, which this request has accepted.
        stage.simulation.sandbox().take_log();
    });
}

#[test]
fn a_search_that_is_denied_refuses_a_release() {
    on_stage(async |stage| {
        stage.set_faults(&["route53:ListHostedZones:deny"]);
        assert_eq!(stage.losses(release_idle()).await, ["dns-not-searched"]);
        stage.done(with(release_idle(), json!({ "accept": "dns-not-searched" }))).await;
    });
}

#[test]
fn a_record_that_others_lead_to_is_not_deleted() {
    let aliased = |all: &mut Resources| {
        let alias = Some(Alias { zone: HOSTED_ZONE.into(), name: "www.example.com.".into() });
        add(all, RecordSet { alias, ttl: 0, ..set("example.com", "A", &[]) });
        add(all, set("www.example.com", "A", &[IDLE_IP]));
    };
    on_edited_stage(aliased, async |stage| {
        assert_eq!(stage.losses(with(release_idle(), www(json!({})))).await, ["dns:example.com"]);
    });
}

#[test]
fn a_release_that_ec2_would_refuse_late_is_refused_first() {
    let release_api =
        json!({ "workflow": "eip-release", "address": API_IP, "from": API, "accept": "dns:api.example.com" });
    let cases: [(Edit, &str); 2] = [
        (
            |all| all.addresses.get_mut(API_ADDRESS).unwrap().ptr_record = Some("mail.example.com.".into()),
            "InvalidAddress.Locked",
        ),
        (|all| interface(all, API).dual_stack_dns_name = true, "DualStackName"),
    ];
    for (edit, code) in cases {
        on_edited_stage(edit, async |stage| assert_eq!(stage.refusal(release_api.clone()).await, [code]));
    }
}

#[test]
fn a_name_that_only_the_console_knows_is_refused_with_the_address_that_was_meant() {
    on_stage(async |stage| {
        for request in [
            json!({ "workflow": "eip-attach", "name": "api", "from": API, "target": STANDBY }),
            json!({ "workflow": "eip-attach", "name": "api", "from": "any", "target": STANDBY }),
            json!({ "workflow": "eip-attach", "name": "typo", "from": API, "target": STANDBY }),
            json!({ "workflow": "eip-release", "name": "api" }),
        ] {
            let report = ending(stage.run(request).await, Refused);
            assert!(report.reasons[0].hint.contains(API_ADDRESS), "{report:#?}");
        }
    });
}

#[test]
fn a_failover_to_where_nothing_answers_is_refused() {
    let edits: [Edit; 3] = [
        |all| all.instances.get_mut(STANDBY).unwrap().stopped = true,
        |all| interface(all, STANDBY).subnet = APP_B.into(),
        |all| all.subnets.get_mut(PUBLIC_B).unwrap().firewall_connectivity = Some("outbound-only".into()),
    ];
    for edit in edits {
        on_edited_stage(edit, async |stage| {
            for target in [STANDBY.to_owned(), interface_of(STANDBY)] {
                assert_eq!(stage.losses(fail_over(&target)).await, ["address:203.0.113.10"]);
            }
            let spare = json!({ "workflow": "eip-attach", "address": IDLE_IP, "target": STANDBY });
            let dns = json!({ "dns": { "hosted_zone": "example.com", "record": "api.example.com" } });
            assert_eq!(stage.losses(with(spare.clone(), dns)).await, ["dns:api.example.com"]);
            assert_warns(&stage.done(spare).await, "Nothing will answer");
        });
    }
}

#[test]
fn a_nat_instance_keeps_its_address() {
    let relay = |all: &mut Resources| route(all, APP_A_TABLE, DEFAULT, &interface_of(API));
    on_edited_stage(relay, async |stage| {
        assert_eq!(stage.losses(fail_over(STANDBY)).await, [format!("route:{APP_A}:0.0.0.0/0")]);
    });
}

#[test]
fn a_record_that_clients_would_not_follow_or_that_another_tool_owns_is_refused() {
    let owner = ["\"heritage=external-dns,external-dns/owner=prod\""];
    for (record, name, code) in [
        (set("api.example.com", "AAAA", &["2001:db8::1"]), "api.example.com", "RecordHasIpv6"),
        (set("eu.example.com", "NS", &["ns.example.net."]), "eu.example.com", "RecordDelegated"),
        (set("eu.example.com", "NS", &["ns.example.net."]), "www.shop.eu.example.com", "RecordDelegated"),
        (set("api.example.com", "TXT", &owner), "api.example.com", "Managed"),
        (set("a-api.example.com", "TXT", &owner), "api.example.com", "Managed"),
    ] {
        let edit = |all: &mut Resources| add(all, record);
        on_edited_stage(edit, async |stage| {
            assert_eq!(stage.refusal(with(attach_web(), www(json!({ "record": name })))).await, [code]);
        });
    }
}

#[test]
fn a_target_in_a_local_zone_gets_an_address_of_its_border_group() {
    let mut account = sample_account();
    account.zones = ["us-east-1a", "us-east-1b", "us-east-1-bos-1a"].map(str::to_owned).into();
    account.resources_mut().subnets.get_mut(PUBLIC_B).unwrap().zone = "us-east-1-bos-1a".into();
    on_stage_with(account, lagging(5), async |stage| {
        assert_eq!(stage.refusal(fail_over(STANDBY)).await, ["WrongBorderGroup"]);
        let report = stage.done(json!({ "workflow": "eip-attach", "name": "edge", "target": STANDBY })).await;
        ending(stage.amend("undo", &report).await, Done);
    });
}

#[test]
fn a_failover_is_not_undone_onto_a_primary_that_is_gone_or_stopped() {
    let cases: [(Edit, &str); 3] = [
        (|all| all.instances.get_mut(API).unwrap().terminated = true, "NoWayBack"),
        (|all| interface(all, API).private_ip = "10.0.0.99".into(), "NoWayBack"),
        (|all| all.instances.get_mut(API).unwrap().stopped = true, "Loss"),
    ];
    for (edit, code) in cases {
        on_stage(async |stage| {
            let report = stage.done(fail_over(STANDBY)).await;
            stage.edit(edit).await;
            assert_eq!(stage.refused_undo(&report).await, [code]);
        });
    }
}

#[test]
fn an_undo_leaves_no_record_on_a_released_ip() {
    on_stage(async |stage| {
        let report = stage.done(attach_web()).await;
        let ip = report.outputs["public_ip"].as_str().unwrap();
        stage.edit(|all| add(all, set("shop.example.com", "A", &[ip]))).await;
        stage.edit(|all| add(all, set("blog.example.com", "CNAME", &["www.example.com."]))).await;
        assert_eq!(stage.refused_undo(&report).await, ["Loss", "Loss"]);
    });
    let edit = |all: &mut Resources| add(all, set("www.example.com", "A", &[IDLE_IP]));
    on_edited_stage(edit, async |stage| {
        let report = stage.done(attach_web()).await;
        stage.edit(|all| drop(all.addresses.remove(IDLE_ADDRESS))).await;
        assert_eq!(stage.refused_undo(&report).await, ["NoWayBack"]);
    });
}

#[test]
fn an_undo_leaves_an_address_idle_only_under_the_records_that_named_it_before() {
    let edit = |all: &mut Resources| add(all, set("old.example.com", "A", &[IDLE_IP]));
    on_edited_stage(edit, async |stage| {
        let attach = json!({ "workflow": "eip-attach", "address": IDLE_IP, "target": STANDBY });
        ending(stage.amend("undo", &stage.done(attach.clone()).await).await, Done);
        let report = stage.done(attach).await;
        stage.edit(|all| add(all, set("new.example.com", "A", &[IDLE_IP]))).await;
        assert_eq!(stage.refused_undo(&report).await, ["Loss"]);
    });
}

#[test]
fn a_held_failover_is_not_undone_onto_a_primary_that_is_gone_or_stopped() {
    on_stage(async |stage| {
        stage.set_faults(&["route53:ChangeResourceRecordSets:deny"]);
        let held = ending(
            stage.run(with(fail_over(STANDBY), with(www(json!({})), json!({ "on_failure": "hold" })))).await,
            Stuck,
        );
        for (is_terminated, code) in [(true, "NoWayBack"), (false, "Loss")] {
            let api = Instance { terminated: is_terminated, stopped: !is_terminated, ..Instance::default() };
            stage.edit(|all| all.instances.extend([(API.into(), api)])).await;
            assert_eq!(stage.refused_undo(&held).await, [code]);
        }
        let accepting = json!({ "undo": held.id, "accept": ["address:203.0.113.10"] });
        ending(result(&stage.start_on("eip-attach", accepting)).await, Done);
        assert_eq!(stage.holder(API_ADDRESS), Some(API.into()));
    });
}

#[test]
fn an_undo_points_no_record_at_a_server_that_has_gone() {
    let edit = |all: &mut Resources| add(all, set("www.example.com", "A", &[LENT_IP]));
    on_edited_stage(edit, async |stage| {
        let report = stage.done(with(attach_web(), json!({ "target": STANDBY }))).await;
        let stop = |all: &mut Resources| {
            all.instances.get_mut(WEB).unwrap().stopped = true;
            interface(all, WEB).auto_public_ip = None;
        };
        stage.edit(stop).await;
        assert_eq!(stage.refused_undo(&report).await, ["Loss"]);
    });
}

#[test]
fn an_undo_leaves_its_address_to_what_has_become_a_nat_instance() {
    on_stage(async |stage| {
        let report = stage.done(json!({ "workflow": "eip-attach", "name": "nat", "target": STANDBY })).await;
        stage.edit(|all| route(all, APP_B_TABLE, DEFAULT, &interface_of(STANDBY))).await;
        assert_eq!(stage.refused_undo(&report).await, ["Loss"]);
    });
}

#[test]
fn a_mail_server_keeps_its_record_and_a_private_zone_its_own_names() {
    let zones = |all: &mut Resources| {
        add(all, set("www.example.com", "A", &[IDLE_IP]));
        add(all, set("example.com", "MX", &["10 www.example.com."]));
        let records =
            [set("shop.example.com", "CNAME", &["www.example.com."]), set("www.example.com", "A", &["10.0.0.10"])]
                .into();
        all.hosted_zones
            .insert("Z0EXAMPLE000000000002".into(), HostedZone { name: "example.com.".into(), private: true, records });
    };
    on_edited_stage(zones, async |stage| {
        assert_eq!(stage.losses(with(release_idle(), www(json!({})))).await, ["dns:example.com"]);
    });
}
