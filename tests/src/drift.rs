//! Somebody else writes while a change runs. Their work must survive it.

use std::time::Duration;

use stepback_model::report::Outcome::*;
use stepback_model::report::Report;
use stepback_rehearsal::{OutsideWrite, Subject, Trial, check};
use stepback_sandbox::resources::{RecordSet, Resources};
use stepback_sandbox::sample::*;

use crate::edits::{DEFAULT, Edit, add, association_with, route, set};
use crate::stage::ending;
use crate::subjects;

/// The outside write comes just after the first call of `action`, or the third of `action@3`.
fn with_outside_write(subject: &Subject, trial: Trial, action: &str, edit: Edit) -> Report {
    let undisturbed = trial.run(subject).unwrap();
    let (action, nth) = action.split_once('@').unwrap_or((action, "1"));
    let call =
        undisturbed.calls.iter().filter(|call| call.action == action).nth(nth.parse::<usize>().unwrap() - 1).unwrap();
    let after = undisturbed.offset(call.at) + Duration::from_millis(1);
    let seen = Trial { outside_write: Some(OutsideWrite { after, edit }), ..trial }.run(subject).unwrap();
    assert_ne!(seen.outside, []);
    assert_eq!(check(&seen), []);
    seen.report.unwrap()
}

pub fn point_www_elsewhere(all: &mut Resources) {
    all.hosted_zones.get_mut(HOSTED_ZONE).unwrap().records.retain(|set| set.name != "www.example.com.");
    add(all, RecordSet { ttl: 5, ..set("www.example.com", "A", &["192.0.2.1"]) });
}

fn edit_www(all: &mut Resources, edit: fn(&mut RecordSet)) {
    let records = &mut all.hosted_zones.get_mut(HOSTED_ZONE).unwrap().records;
    let mut www = records.iter().find(|set| set.name == "www.example.com.").unwrap().clone();
    records.remove(&www);
    edit(&mut www);
    records.insert(www);
}

fn route_app_a_elsewhere(all: &mut Resources) {
    route(all, APP_A_TABLE, DEFAULT, "tgw-0c000000000000001");
}

#[test]
fn a_route_that_appears_after_the_plan_is_not_overwritten() {
    let report = with_outside_write(
        &subjects::enable_two_zones(),
        Trial::default(),
        "ec2:CreateNatGateway",
        route_app_a_elsewhere,
    );
    assert_eq!(ending(report, RolledBack).cause.unwrap().error.code, "Drifted");
}

#[test]
fn a_record_that_appears_after_the_plan_is_not_overwritten() {
    let report =
        with_outside_write(&subjects::attach_new(), Trial::default(), "ec2:AllocateAddress", point_www_elsewhere);
    assert_eq!(ending(report, RolledBack).cause.unwrap().step, "SetRecord");
}

#[test]
fn a_cname_that_appears_after_the_plan_is_drift() {
    let add_cname = |all: &mut Resources| {
        point_www_elsewhere(all);
        edit_www(all, |www| www.r#type = "CNAME".into());
    };
    let report = with_outside_write(&subjects::attach_new(), Trial::default(), "ec2:AllocateAddress", add_cname);
    assert_eq!(
        ending(report, RolledBack).cause.unwrap().error.message,
        "Record `www.example.com` is now a CNAME record"
    );
}

#[test]
fn an_address_is_not_released_under_a_record_that_has_become_weighted() {
    let weigh = |all: &mut Resources| {
        edit_www(all, |www| (www.set_identifier, www.ttl) = (Some("blue".into()), 30));
    };
    let report = with_outside_write(&subjects::release(), Trial::default(), "route53:ListResourceRecordSets@6", weigh);
    assert_eq!(ending(report, RolledBack).cause.unwrap().error.code, "Drifted");
}

#[test]
fn an_undo_does_not_restore_a_value_that_is_no_longer_its_own() {
    let report =
        with_outside_write(&subjects::enable_two_zones(), Trial::default(), "ec2:CreateRoute", route_app_a_elsewhere);
    assert_eq!(ending(report, Stuck).undo_errors[0].error.code, "Drifted");
    let report = with_outside_write(
        &subjects::attach_new(),
        Trial::default(),
        "route53:ChangeResourceRecordSets",
        point_www_elsewhere,
    );
    assert_eq!(ending(report, Stuck).undo_errors[0].step, "UndoSetRecord");
}

#[test]
fn an_undo_does_not_release_an_address_that_somebody_has_taken() {
    let take = |all: &mut Resources| {
        let new = all.addresses.values_mut().find(|address| address.tags.contains_key("stepback:name")).unwrap();
        new.association = association_with(STANDBY);
    };
    let report = with_outside_write(&subjects::attach_new(), Trial::default(), "ec2:AllocateAddress", take);
    assert!(ending(report, Stuck).left[0].creates());
}

#[test]
fn an_undo_that_cannot_finish_does_the_undos_that_do_not_depend_on_it() {
    let share = |all: &mut Resources| {
        let (id, _) = all.nat_gateways.iter().find(|(_, gateway)| gateway.subnet == PUBLIC_A).unwrap();
        route(all, MAIN_TABLE, "10.7.0.0/16", &id.clone());
    };
    let subject = subjects::enable_two_zones();
    let report =
        with_outside_write(&subject, Trial::default().failing_last(&subject).unwrap(), "ec2:CreateRoute", share);
    let left: Vec<String> =
        ending(report, Stuck).left.iter().map(|effect| effect.property.resource.to_string()).collect();
    assert_eq!(left, ["address", "nat-gateway"]);
}
