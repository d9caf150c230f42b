//! `egress-enable` and `egress-disable`.

use serde_json::json;
use stepback_model::error::Kind;
use stepback_model::report::Outcome::*;
use stepback_rehearsal::{Trial, check, differences};
use stepback_sandbox::resources::GatewayState;
use stepback_sandbox::sample::*;
use stepback_sandbox::{Conditions, Fault, Trouble};

use crate::edits::{DEFAULT, route, table};
use crate::stage::*;
use crate::subjects::{self, subject};

fn exit_of(stage: &Stage, subnet: &str) -> Option<String> {
    stage.simulation.resources().table_of(subnet).unwrap().1.routes.get(DEFAULT).cloned()
}

#[test]
fn the_public_ips_survive_the_night() {
    on_stage_with(sample_account(), Conditions { page_size: 1, ..lagging(20) }, async |stage| {
        let evening = stage.done(enable(&[APP_A, APP_B])).await;
        ending(stage.run(enable(&[APP_B, APP_A])).await, Unchanged);
        assert_eq!(stage.done(disable(&[APP_A, APP_B])).await.outputs["kept_ips"].as_array().unwrap().len(), 2);
        assert_eq!(exit_of(stage, APP_A), None);
        ending(stage.run(disable(&[APP_A, APP_B])).await, Unchanged);

        let morning = stage.done(enable(&[APP_A, APP_B])).await;
        assert_eq!(morning.outputs["public_ips"], evening.outputs["public_ips"]);
        assert_ne!(morning.outputs["gateways"], evening.outputs["gateways"]);
    });
}

#[test]
fn a_healthy_gateway_is_reused_and_goes_with_its_last_route() {
    on_stage(async |stage| {
        stage.done(enable(&[APP_A])).await;
        stage.done(enable(&[DATA_A])).await;
        let gateway = exit_of(stage, APP_A).unwrap();
        assert_eq!(exit_of(stage, DATA_A).unwrap(), gateway);
        assert!(stage.done(disable(&[APP_A])).await.warnings[0].contains("still use it"));
        assert!(!stage.simulation.resources().is_blackhole(&gateway));
        stage.done(disable(&[DATA_A])).await;
        assert!(stage.simulation.resources().is_blackhole(&gateway));
    });
}

#[test]
fn a_gateway_that_stepback_did_not_make_stays() {
    on_stage(async |stage| {
        stage.done(enable(&[APP_A])).await;
        let gateway = exit_of(stage, APP_A).unwrap();
        stage.edit(|all| all.tags_mut(&gateway).unwrap().clear()).await;
        stage.done(with(disable(&[APP_A]), json!({ "release_addresses": true }))).await;
        assert_eq!(stage.simulation.resources().nat_gateways[&gateway].state, GatewayState::Available);
    });
}

#[test]
fn a_subnet_that_was_not_named_keeps_its_routing() {
    on_stage(async |stage| {
        stage.done(enable(&[DATA_B])).await;
        let all = stage.simulation.resources();
        assert_eq!((all.table_of(CACHE_B).unwrap().0.as_str(), exit_of(stage, CACHE_B)), (SHARED_TABLE, None));
        assert_eq!(all.table_of(DATA_B).unwrap().1.routes["10.9.0.0/16"], PEERING);
    });
}

#[test]
fn a_route_that_only_route_server_can_add_is_not_lost_in_a_copy() {
    on_stage(async |stage| {
        let advertised = [("172.16.0.0/24".to_owned(), interface_of(API))].into();
        stage.edit(|all| table(all, SHARED_TABLE).advertised = advertised).await;
        assert_eq!(stage.losses(enable(&[DATA_B])).await, [format!("route:{DATA_B}:172.16.0.0/24")]);
    });
}

#[test]
fn a_quota_refusal_says_what_could_be_freed_and_how_to_ask_for_more() {
    on_stage(async |stage| {
        let kept = stage.done(enable(&[APP_A])).await.outputs["public_ips"][0].as_str().unwrap().to_owned();
        stage.done(disable(&[APP_A])).await;
        stage.simulation.with_account(|account| account.quotas.insert(ADDRESS_QUOTA.into(), 3));
        let reason = ending(stage.run(enable(&[APP_B])).await, Refused).reasons.remove(0);
        assert_eq!(reason.message, "The quota is too small for Elastic IPs: limit 3, in use 3, needed 1");
        assert!(reason.hint.contains(IDLE_IP) && !reason.hint.contains(&kept), "{}", reason.hint);
        assert!(
            reason.hint.contains("--quota-code L-0263D0A3 --desired-value 4 --region us-east-1"),
            "{}",
            reason.hint
        );
    });
}

#[test]
fn a_quota_that_cannot_be_read_is_a_warning_and_its_error_is_undone() {
    on_stage(async |stage| {
        stage.simulation.with_account(|account| account.quotas.insert(ADDRESS_QUOTA.into(), 3));
        stage.set_faults(&["servicequotas:*:deny", "ec2:DescribeAccountAttributes:deny"]);
        let before = stage.simulation.resources();
        let report = ending(stage.run(enable(&[APP_A, APP_B])).await, RolledBack);
        assert!(report.warnings.iter().any(|warning| warning.contains("could not be read")));
        let cause = report.cause.unwrap();
        assert_eq!(
            (&*cause.step, cause.error.kind, &*cause.error.code),
            ("AllocateAddress", Kind::QuotaExceeded, "AddressLimitExceeded")
        );
        assert!(cause.error.hint.contains("limit unknown, in use 2, needed 2"), "{}", cause.error.hint);
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

#[test]
fn every_quota_error_rolls_back_with_its_own_code() {
    let cases = [
        (subjects::attach_new(), "ec2:AllocateAddress", "AddressLimitExceeded"),
        (subjects::enable_two_zones(), "ec2:CreateNatGateway", "NatGatewayLimitExceeded"),
        (subjects::enable_rerouting(), "ec2:CreateRouteTable", "RouteTableLimitExceeded"),
        (subjects::enable_two_zones(), "ec2:CreateRoute", "RouteLimitExceeded"),
    ];
    for (subject, action, code) in cases {
        let seen = Trial::default().with(Fault::always(action, Trouble::Quota)).run(&subject).unwrap();
        assert_eq!(check(&seen), []);
        let error = ending(seen.report.unwrap(), RolledBack).cause.unwrap().error;
        assert_eq!(error.code, code);
        // More than the limit of five, although the plan's own need would fit.
        assert!(code != "AddressLimitExceeded" || error.hint.contains("--desired-value 6"), "{}", error.hint);
    }
}

#[test]
fn a_gateway_that_fails_is_the_cause_and_no_route_is_switched() {
    let subject = subjects::enable_two_zones();
    let seen = Trial::default().with(Fault::once("ec2:CreateNatGateway", Trouble::FailLater, 2)).run(&subject).unwrap();
    assert_eq!(check(&seen), []);
    assert!(seen.calls.iter().all(|call| call.action != "ec2:CreateRoute"));
    let cause = ending(seen.report.unwrap(), RolledBack).cause.unwrap();
    assert_eq!((&*cause.step, &*cause.error.code), ("AwaitGateway", "InternalError"));
}

#[test]
fn a_gateway_that_fails_only_because_its_address_was_just_freed_is_created_again() {
    on_stage(async |stage| {
        let free_at = stepback_model::time::Seconds(15).after(stage.simulation.now());
        stage.simulation.edit(|all| all.addresses.get_mut(IDLE_ADDRESS).unwrap().held_until = Some(free_at));
        assert_eq!(stage.done(with(enable(&[APP_A]), json!({ "addresses": [IDLE_IP] }))).await.created.len(), 1);
        let mut states: Vec<String> =
            stage.simulation.resources().nat_gateways.values().map(|gateway| gateway.state.to_string()).collect();
        states.sort();
        assert_eq!(states, ["available", "failed"]);
    });
}

#[test]
fn a_route_to_a_dead_gateway_is_replaced_and_its_loss_is_declared() {
    let subject = subject(&[], |all| route(all, APP_A_TABLE, DEFAULT, "nat-0000000000000dead"), enable(&[APP_A]));
    for (trial, outcome) in [(Trial::default(), Done), (Trial::default().failing_last(&subject).unwrap(), RolledBack)] {
        let seen = trial.run(&subject).unwrap();
        assert_eq!((seen.outcome(), check(&seen)), (Some(outcome), Vec::new()));
    }
}

#[test]
fn a_listed_address_is_used_and_never_released() {
    on_stage(async |stage| {
        let report =
            stage.done(with(enable(&[APP_A, APP_B]), json!({ "gateways": "single", "addresses": [IDLE_IP] }))).await;
        assert_eq!(report.outputs["public_ips"], json!([IDLE_IP]));
        assert_eq!(exit_of(stage, APP_A), exit_of(stage, APP_B));
        stage.done(with(disable(&[APP_A, APP_B]), json!({ "release_addresses": true }))).await;
        assert!(stage.simulation.resources().addresses.contains_key(IDLE_ADDRESS));
    });
}

#[test]
fn a_kept_address_that_a_release_does_not_reach_is_pointed_out() {
    on_stage(async |stage| {
        stage.done(enable(&[APP_A])).await;
        stage.done(disable(&[APP_A])).await;
        let report = stage.run(with(disable(&[APP_B]), json!({ "release_addresses": true }))).await;
        assert!(ending(report, Unchanged).warnings[0].contains("us-east-1a"));
    });
}
