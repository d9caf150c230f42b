//! `eip-attach` and `eip-release`.

use serde_json::{Value, json};
use stepback_model::report::Outcome::*;
use stepback_rehearsal::differences;
use stepback_sandbox::Conditions;
use stepback_sandbox::resources::{HostedZone, Interface, RecordSet};
use stepback_sandbox::sample::*;

use crate::edits::{add, association_with, set};
use crate::stage::*;

fn release_web() -> Value {
    json!({ "workflow": "eip-release", "name": "web" })
}

fn record(stage: &Stage, name: &str) -> Option<Vec<String>> {
    let all = stage.simulation.resources();
    let set = all.hosted_zones[HOSTED_ZONE].records.iter().find(|set| set.name == name && set.r#type == "A")?;
    Some(set.values.iter().cloned().collect())
}

#[test]
fn a_request_sent_again_at_once_is_unchanged_although_reads_lag() {
    for seed in 0..8 {
        on_stage_with(sample_account(), Conditions { seed, ..lagging(20) }, async |stage| {
            let request = json!({ "workflow": "eip-attach", "name": "web", "target": WEB });
            let first = stage.done(request.clone()).await;
            let second = ending(stage.run(request).await, Unchanged);
            assert_eq!(second.outputs, first.outputs);
            assert_eq!(stage.simulation.resources().addresses.len(), 3);
        });
    }
}

#[test]
fn what_is_created_carries_its_tags() {
    on_stage(async |stage| {
        let report = stage
            .done(with(attach_web(), json!({ "id": "one", "tags": { "team": "<a&b>" }, "expires": "2031-01-31" })))
            .await;
        let tags = &stage.simulation.resources().addresses[report.outputs["allocation_id"].as_str().unwrap()].tags;
        let expected = json!({
            "ExpiresBy": "2031-01-31T23:59:59Z", "stepback:change": "one", "stepback:name": "web", "stepback:step": "AllocateAddress",
            "stepback:origin": stepback_model::tags::Origin::of("stepback", &"one".into(), report.started_at), "team": "<a&b>",
        });
        assert_eq!(json!(tags), expected);
    });
}

#[test]
fn an_expiry_that_has_passed_is_pointed_out() {
    on_stage(async |stage| {
        let report = stage.run(with(attach_web(), json!({ "expires": "2020-01-31", "plan_only": true }))).await;
        assert_eq!(report.warnings.last().unwrap(), "`expires` is 2020-01-31T23:59:59Z, which has passed");
    });
}

#[test]
fn an_address_is_taken_from_its_holder_only_when_from_allows_it() {
    on_stage(async |stage| {
        let request = json!({ "workflow": "eip-attach", "address": API_IP, "target": STANDBY });
        assert_eq!(stage.refusal(request.clone()).await, ["Resource.AlreadyAssociated"]);
        assert_eq!(stage.refusal(with(request.clone(), json!({ "from": WEB }))).await, ["Resource.AlreadyAssociated"]);
        stage.done(with(request, json!({ "from": [WEB, API] }))).await;
        assert_eq!(stage.holder(API_ADDRESS).unwrap(), STANDBY);
    });
}

#[test]
fn all_reasons_come_at_once() {
    on_stage(async |stage| {
        stage.simulation.with_account(|account| account.quotas.insert(ADDRESS_QUOTA.into(), 2));
        let dns = json!({ "hosted_zone": "example.com", "record": "docs.example.com" });
        let request = with(attach_web(), json!({ "target": "i-0000000000000dead", "dns": dns }));
        assert_eq!(stage.refusal(request).await, ["InvalidInstanceID.NotFound", "RecordInUse", "AddressLimitExceeded"]);
    });
}

#[test]
fn it_waits_for_a_pending_instance() {
    on_stage(async |stage| {
        let running_at = stepback_model::time::Seconds(200).after(stage.simulation.now());
        stage.simulation.edit(|all| all.instances.get_mut(WEB).unwrap().pending_until = Some(running_at));
        assert!(stage.done(attach_web()).await.ended_at > running_at);
    });
}

#[test]
fn an_instance_with_two_interfaces_gets_the_address_on_its_first() {
    on_stage(async |stage| {
        let second = Interface {
            subnet: PUBLIC_B.into(),
            private_ip: "10.0.1.99".into(),
            instance: Some(STANDBY.into()),
            ..Interface::default()
        };
        stage.edit(|all| drop(all.interfaces.insert("eni-0f000000000000001".into(), second))).await;
        stage.done(json!({ "workflow": "eip-attach", "address": IDLE_ADDRESS, "target": STANDBY })).await;
        assert_eq!(stage.simulation.resources().addresses[IDLE_ADDRESS].interface().unwrap(), interface_of(STANDBY));
    });
}

#[test]
fn the_plan_warns_of_a_lost_public_ip_and_writes_nothing_anywhere() {
    on_stage(async |stage| {
        let report = ending(stage.run(with(attach_web(), json!({ "plan_only": true }))).await, Planned);
        assert!(
            report.warnings[0].contains("auto-assigned public IP `198.51.100.7` for good"),
            "{:?}",
            report.warnings
        );
        assert_eq!(report.plan.unwrap().monthly_cost_usd, 3.65);
        assert!(stage.take_calls().iter().all(|call| !call.is_write));
    });
}

#[test]
fn undo_gives_both_addresses_and_the_record_back() {
    on_stage(async |stage| {
        stage.done(json!({ "workflow": "eip-attach", "address": IDLE_IP, "target": STANDBY })).await;
        let before = stage.simulation.resources();
        let dns = json!({ "hosted_zone": HOSTED_ZONE, "record": "api.example.com" });
        let moved = stage
            .done(json!({ "workflow": "eip-attach", "address": IDLE_IP, "target": API, "from": "any", "dns": dns }))
            .await;
        assert_eq!(
            (stage.holder(API_ADDRESS), record(stage, "api.example.com.").unwrap()),
            (None, vec![IDLE_IP.to_owned()])
        );
        ending(stage.amend("undo", &moved).await, Done);
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn a_wildcard_record_is_found_again_in_pages_of_one_beside_a_private_zone() {
    on_stage_with(sample_account(), Conditions { page_size: 1, ..lagging(0) }, async |stage| {
        let private = HostedZone { name: "example.com.".into(), private: true, ..HostedZone::default() };
        stage.simulation.edit(|all| drop(all.hosted_zones.insert("Z00PRIVATE".into(), private)));
        let request =
            with(attach_web(), json!({ "dns": { "hosted_zone": "Example.COM.", "record": "*.example.com" } }));
        let report = stage.done(request.clone()).await;
        assert_eq!(json!(record(stage, "\\052.example.com.")), json!([report.outputs["public_ip"]]));
        ending(stage.run(request).await, Unchanged);
    });
}

#[test]
fn a_release_goes_by_the_association_that_is_live_now() {
    on_stage(async |stage| {
        let id = stage.done(attach_web()).await.outputs["allocation_id"].as_str().unwrap().to_owned();
        let run = stage.start(release_web());
        pause(10).await;
        stage.simulation.edit(|all| all.addresses.get_mut(&id).unwrap().association = association_with(STANDBY));
        ending(result(&run).await, Done);
        assert!(!stage.simulation.resources().addresses.contains_key(&id));
        assert_eq!(record(stage, "www.example.com."), None);
        ending(stage.run(release_web()).await, Unchanged);
    });
}

#[test]
fn a_release_takes_only_its_own_value_out_of_a_record() {
    on_stage(async |stage| {
        let pool = RecordSet { ttl: 3600, ..set("pool.example.com", "A", &[IDLE_IP, API_IP]) };
        stage.simulation.edit(|all| add(all, pool));
        let dns = json!({ "hosted_zone": "example.com", "record": "pool.example.com" });
        stage.done(json!({ "workflow": "eip-release", "address": IDLE_IP, "dns": dns })).await;
        assert_eq!(record(stage, "pool.example.com.").unwrap(), [API_IP]);
    });
}

/// The stage's check of P5 fails if the release comes too early.
#[test]
fn a_release_waits_for_caches_of_a_record_that_an_earlier_change_repointed() {
    on_stage(async |stage| {
        let dns = json!({ "hosted_zone": "example.com", "record": "api.example.com" });
        let repointed = stage.done(with(attach_web(), json!({ "dns": dns }))).await;
        let released = stage.done(json!({ "workflow": "eip-release", "address": API_IP, "from": API })).await;
        assert!(released.ended_at.duration_since(repointed.started_at).as_secs() > 300);
    });
}

#[test]
fn a_release_refuses_what_a_gateway_a_service_a_stack_or_a_tag_protects() {
    on_stage(async |stage| {
        let release = |address: &str| json!({ "workflow": "eip-release", "address": address });
        let egress = stage.done(enable(&[APP_A])).await;
        assert_eq!(stage.refusal(release(egress.outputs["public_ips"][0].as_str().unwrap())).await, ["AddressInUse"]);

        for (key, code) in [("stepback:protect", "Protected"), ("aws:cloudformation:stack-name", "Managed")] {
            stage.edit(|all| *all.tags_mut(IDLE_ADDRESS).unwrap() = [(key.into(), "x".into())].into()).await;
            assert_eq!(stage.refusal(release(IDLE_IP)).await, [code]);
        }
        stage.edit(|all| all.addresses.get_mut(API_ADDRESS).unwrap().service = Some("alb".into())).await;
        assert_eq!(stage.refusal(with(release(API_IP), json!({ "from": "any" }))).await, ["Loss", "AddressInUse"]);
        stage.done(with(release(IDLE_IP), json!({ "allow_managed": true }))).await;
    });
}

#[test]
fn a_twin_that_shows_only_after_settle_is_released_before_the_end() {
    let allocations = |seed| {
        on_stage_with(sample_account(), Conditions { seed, ..lagging(20) }, async |stage| {
            stage.set_faults(&["ec2:AllocateAddress:lose-reply@1"]);
            stage.done(with(attach_web(), json!({ "settle": "1s" }))).await;
            assert_eq!(stage.simulation.resources().addresses.len(), 3);
            stage.take_calls().iter().filter(|call| call.action == "ec2:AllocateAddress").count()
        })
    };
    assert_eq!((0..4).map(allocations).max(), Some(2));
}

#[test]
fn an_undo_does_not_release_an_address_that_another_change_left_in_caches() {
    for (ttl, outcome) in [(200, Done), (86_400, Refused)] {
        on_stage(async |stage| {
            let plain = stage.done(with(attach_web(), json!({ "dns": null }))).await;
            let dns = json!({ "hosted_zone": "example.com", "record": "www.example.com", "ttl": ttl });
            let named = stage.done(with(attach_web(), json!({ "dns": dns }))).await;
            ending(stage.amend("undo", &named).await, Done);
            ending(stage.amend("undo", &plain).await, outcome);
        });
    }
}

#[test]
fn a_release_refuses_a_timeout_within_the_ttl_and_warns_of_a_record_without_its_address() {
    on_stage(async |stage| {
        let dns = json!({ "hosted_zone": "example.com", "record": "api.example.com" });
        let release = json!({ "workflow": "eip-release", "address": API_IP, "from": API, "dns": dns });
        assert_eq!(stage.refusal(with(release.clone(), json!({ "timeout": "1m" }))).await, ["TimeoutTooShort"]);
        stage.edit(|all| all.addresses.clear()).await;
        assert!(ending(stage.run(release).await, Unchanged).warnings[0].contains("still points at"));
    });
}

#[test]
fn an_address_in_a_local_zone_is_released_by_its_border_group() {
    on_stage(async |stage| {
        stage
            .simulation
            .edit(|all| all.addresses.get_mut(IDLE_ADDRESS).unwrap().border_group = Some("us-east-1-bos-1".into()));
        stage.done(json!({ "workflow": "eip-release", "address": IDLE_IP })).await;
        assert!(!stage.simulation.resources().addresses.contains_key(IDLE_ADDRESS));
    });
}
