use serde_json::json;
use stepback_model::report::Outcome;
use stepback_rehearsal::{Subject, Trial, full_sweep};
use stepback_sandbox::sample::{self, API, API_IP};

/// Takes the address off the sample account's API server. The record `api.example.com` points at it.
fn subject() -> Subject {
    let request = json!({ "workflow": "eip-detach", "address": API_IP, "from": API });
    let mut account = sample::account("2031-01-01T00:00:00Z".parse().unwrap());
    account.resources_mut().batch = Default::default();
    Subject { distribution: crate::distribution(), account, request: crate::workflows().request(&request).unwrap() }
}

#[test]
fn a_record_that_points_at_the_address_is_a_loss() {
    let report = Trial::default().run(&subject()).unwrap().report.unwrap();
    let losses: Vec<_> = report.reasons.iter().map(|reason| reason.loss.as_deref()).collect();
    assert_eq!((report.outcome, losses), (Outcome::Refused, vec![Some("dns:api.example.com")]));
}

#[test]
fn every_promise_holds_under_every_fault() {
    let mut subject = subject();
    subject.account.resources_mut().hosted_zones.values_mut().for_each(|zone| zone.records.clear());
    let tally = full_sweep(&subject).unwrap();
    assert!(tally.failures.is_empty(), "{}", tally.failures.join("\n"));
}
