//! P9: the product is made to overlook a loss, to stray from its plan, or to delete what is not due.

use std::cell::RefCell;

use serde_json::{Value, json};
use stepback_model::report::Outcome;
use stepback_rehearsal::Promise::NoUnnamedLoss;
use stepback_rehearsal::paths::DEFAULT;
use stepback_rehearsal::{ID, Observation, Shared, Subject, Trial, UndoneChange, check, examine};
use stepback_sandbox::resources::{Endpoint, Interface, Resources};
use stepback_sandbox::sample::*;

use crate::edits::{Edit, add, association_with, route, tag};
use crate::janitor::clean_up;
use crate::lived_in::builder::record;
use crate::network_subjects::move_to;
use crate::stacks::{leave, with_data_stack};
use crate::stage::*;
use crate::subjects::subject_on;
use crate::subjects::{self, subject};

thread_local! {
    /// The fields that the functions wrongly take to be in the request.
    static IMAGINED: RefCell<Value> = RefCell::default();
}

fn imagine(_: &str, payload: &mut Value) -> Option<Value> {
    let request = payload.get_mut("change").filter(|change| change["id"] == ID)?.get_mut("request")?;
    *request = with(request.take(), IMAGINED.with_borrow(Value::clone));
    None
}

/// The whole product keeps every promise, and the broken one breaks P9 in these words.
#[track_caller]
fn assert_caught(subject: &Subject, trial: Trial, imagined: Value, words: &str) -> Observation {
    let (_, breaches) = examine(subject, &trial).unwrap();
    assert!(breaches.is_empty(), "{breaches:?}");
    // Functions get a request in the form in which it is stored.
    let stored = json!(workflows().request(&with(json!(subject.request), imagined.clone())).unwrap());
    IMAGINED.set(imagined.as_object().unwrap().keys().map(|field| (field.clone(), stored[field].clone())).collect());
    let seen = Trial { sabotage: Some(imagine), ..trial }.run(subject).unwrap();
    let found = check(&seen);
    let is_it = |violation: &stepback_rehearsal::Violation| {
        violation.promise == NoUnnamedLoss && violation.detail.contains(words)
    };
    assert!(found.iter().any(is_it), "{found:?} {:?}", seen.report.as_ref().map(|report| &report.cause));
    seen
}

/// The planner lets a loss pass. The same result breaks no promise where the request does accept it.
#[track_caller]
fn assert_loss_caught(mut subject: Subject, name: &str, words: &str) {
    let seen = assert_caught(&subject, Trial::default(), json!({ "accept": [name] }), words);
    // Among other changes it answers only for its own calls, and CloudFormation deletes between calls.
    let among_others = check(&Observation { shared: Some(Shared::default()), ..seen });
    assert!(among_others.iter().any(|own| own.detail.contains(words)) || name.starts_with("data:"), "{among_others:?}");
    subject.request.common.accept.insert(name.into());
    let (seen, breaches) = examine(&subject, &Trial::default()).unwrap();
    assert!(seen.outcome() == Some(Outcome::Done) && breaches.is_empty(), "{breaches:?}");
}

#[test]
fn a_pool_is_replaced() {
    let pool = |all: &mut Resources| add(all, record("www", "A", &["192.0.2.1", "192.0.2.2"]));
    assert_loss_caught(subject(&[], pool, attach_web()), "dns:www.example.com", "lost the value 192.0.2.1");
}

#[test]
fn a_record_is_left_on_a_discarded_ip() {
    let blog = |all: &mut Resources| add(all, record("blog", "A", &["198.51.100.7"]));
    assert_loss_caught(subject(&[], blog, attach_web()), "dns:blog.example.com", "is left on 198.51.100.7");
}

#[test]
fn a_server_loses_the_ip_that_an_spf_rule_allows() {
    let request = json!({ "workflow": "eip-attach", "address": API_ADDRESS, "from": API, "target": STANDBY });
    let sender = |all: &mut Resources| {
        all.addresses.get_mut(IDLE_ADDRESS).unwrap().association = association_with(STANDBY);
        add(all, record("mail", "TXT", &[&format!("\"v=spf1 ip4:{IDLE_IP} -all\"")]));
    };
    assert_loss_caught(subject(&[], sender, request), "dns:mail.example.com", &format!("is left on {IDLE_IP}"));
}

#[test]
fn an_alias_loses_its_record() {
    let dns = json!({ "hosted_zone": "example.com", "record": "api.example.com" });
    let request = json!({ "workflow": "eip-release", "address": API_ADDRESS, "from": API, "dns": dns });
    let rest = |all: &mut Resources| add(all, record("rest", "CNAME", &["api.example.com"]));
    assert_loss_caught(subject(&[], rest, request), "dns:rest.example.com", "leads to a record that is gone");
}

#[test]
fn an_address_is_knocked_off() {
    let request = json!({ "workflow": "eip-attach", "address": IDLE_ADDRESS, "target": API });
    let no_records = |all: &mut Resources| all.hosted_zones.clear();
    assert_loss_caught(subject(&[], no_records, request), &format!("address:{API_IP}"), "was taken off");
}

#[test]
fn an_address_moves_to_a_stopped_server() {
    let request = json!({ "workflow": "eip-attach", "address": API_ADDRESS, "from": API, "target": STANDBY });
    let stop = |all: &mut Resources| all.instances.get_mut(STANDBY).unwrap().stopped = true;
    assert_loss_caught(subject(&[], stop, request), &format!("address:{API_IP}"), "lost its way in");
}

#[test]
fn a_subnet_loses_its_peering() {
    let name = format!("route:{DATA_B}:10.9.0.0/16");
    assert_loss_caught(subject(&[], |_| {}, move_to(DATA_B, APP_B_TABLE)), &name, "lost its way to 10.9.0.0/16");
}

#[test]
fn a_floating_route_is_copied() {
    let floating = |all: &mut Resources| route(all, MAIN_TABLE, "172.31.0.9/32", &interface_of(API));
    let name = format!("route:{DATA_A}:172.31.0.9/32");
    assert_loss_caught(subject(&[], floating, enable(&[DATA_A])), &name, "will miss the next failover");
}

#[test]
fn a_subnet_is_routed_round_its_firewall() {
    let firewall = |all: &mut Resources| {
        let managed_as = Some("gateway_load_balancer_endpoint".into());
        let (id, interface) =
            ("eni-0f000000000000001", Interface { subnet: PUBLIC_B.into(), managed_as, ..Interface::default() });
        let endpoint =
            Endpoint { vpc: VPC.into(), is_load_balancer: true, interfaces: [id.into()].into(), ..Endpoint::default() };
        all.interfaces.insert(id.into(), interface);
        all.endpoints.insert("vpce-0f000000000000001".into(), endpoint);
        route(all, APP_B_TABLE, DEFAULT, "vpce-0f000000000000001");
    };
    let subject = subject(&[], firewall, move_to(APP_B, PUBLIC_TABLE));
    assert_loss_caught(subject, &format!("firewall:{APP_B}"), "no longer inspected");
}

#[test]
fn a_file_system_goes_with_its_last_user() {
    let account = with_data_stack(sample_account(), &[("EFSWorkloads", "api")]);
    let subject = subject_on(account, &leave("api"));
    assert_loss_caught(subject, "data:shop/FileSystem", "has lost its data");
}

#[test]
fn the_table_of_another_tool_is_edited() {
    let claim = |all: &mut Resources| tag(all, APP_A_TABLE, "Terraform", "true");
    let subject = subject(&[], claim, enable(&[APP_A]));
    assert_caught(&subject, Trial::default(), json!({ "allow_managed": true }), "another tool manages it");
}

/// The undo of a request, after somebody else has altered the account.
fn undo_after(request: Value, edit: Edit) -> (Subject, Trial) {
    let (account, undo) = on_stage(async |stage| {
        let origin = stage.simulation.resources();
        let of = stage.done(request.clone()).await.id.unwrap();
        let undo = UndoneChange { of, accept: [].into(), origin, result: stage.simulation.resources() };
        stage.simulation.edit(edit);
        pause(3600).await;
        (stage.simulation.with_account(|account| account.clone()), undo)
    });
    (subject_on(account, &request), Trial { undo: Some(undo), ..Trial::default() })
}

#[test]
fn an_undo_may_put_a_subnet_back_on_a_table_that_has_gained_another_way_out() {
    let (subject, trial) =
        undo_after(enable(&[DATA_B]), |all| route(all, SHARED_TABLE, DEFAULT, "tgw-0c000000000000001"));
    let (seen, breaches) = examine(&subject, &trial).unwrap();
    assert!(seen.outcome() == Some(Outcome::Done) && breaches.is_empty(), "{breaches:?} {:?}", seen.report);
    assert_eq!(seen.settled.table_of(DATA_B).unwrap().0, SHARED_TABLE);
}

#[test]
fn an_undo_takes_a_route_that_came_later() {
    let (subject, trial) =
        undo_after(move_to(DATA_A, APP_A_TABLE), |all| route(all, APP_A_TABLE, "10.9.0.0/16", PEERING));
    let imagined = json!({ "accept": [format!("route:{DATA_A}:10.9.0.0/16")] });
    let mut seen = assert_caught(&subject, trial, imagined, "lost its way to 10.9.0.0/16");

    // An undo that says `done` must also have put everything back.
    seen.settled = seen.before.clone();
    assert!(check(&seen).iter().any(|own| own.detail.contains("the undo has left")));
}

#[test]
fn a_step_strays_from_the_plan() {
    let subject = subjects::enable_two_zones();
    let found = check(&Trial { sabotage: Some(super::stray_from_plan), ..Trial::default() }.run(&subject).unwrap());
    assert!(found.iter().any(|own| own.detail.contains("the plan does not show the route 0.0.0.0/1")), "{found:?}");
}

#[test]
fn the_janitor_deletes_what_is_not_due() {
    let cases = [
        (json!({ "exclude": [IDLE_IP] }), json!({ "exclude": ["vpc"] }), "is excluded"),
        (json!({ "include": ["vpc"] }), json!({ "include": ["address"] }), "is not included"),
        (json!({ "mode": "report" }), json!({ "mode": "delete" }), "only to report"),
        (json!({ "grace": "7d" }), json!({ "grace": "0s" }), "was not due"),
    ];
    for (asked, imagined, words) in cases {
        assert_caught(&subject(&[], super::expire_idle_address, clean_up(asked)), Trial::default(), imagined, words);
    }
    let untagged = subject(&[], |_| {}, clean_up(json!({ "include": ["address"] })));
    assert_caught(&untagged, Trial::default(), json!({ "untagged_after": "0s" }), "was not due");
}
