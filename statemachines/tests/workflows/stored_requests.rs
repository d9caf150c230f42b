//! Requests as earlier programs stored them. `stored_requests.jsonl` has a line for each, taken from a ledger.

use serde::Deserialize;
use serde_json::{Value, json};
use stepback_model::request::Request;
use stepback_statemachines::network_create::NetworkCreate;
use stepback_statemachines::workflows;

#[derive(Deserialize)]
struct Case {
    /// The request as it was sent. It is absent where today's program reads that request differently.
    written: Option<Value>,
    stored: Value,
    fingerprint: String,
}

fn cases() -> impl Iterator<Item = Case> {
    include_str!("stored_requests.jsonl").lines().map(|line| serde_json::from_str(line).expect("a case"))
}

#[track_caller]
fn assert_stored_as(request: &Request, case: &Case) {
    // The texts are compared, because the order of the keys is a part of the fingerprint.
    assert_eq!(json!(request).to_string(), case.stored.to_string());
    assert_eq!(request.fingerprint(), case.fingerprint, "{}", case.stored);
    // This passes the fields through the workflow's own type.
    assert_eq!(workflows().fingerprint(request).as_ref(), Ok(&case.fingerprint), "{}", case.stored);
}

#[test]
fn a_stored_request_keeps_its_text_and_its_fingerprint() {
    for case in cases() {
        assert_stored_as(&Request::deserialize(&case.stored).expect("a stored request"), &case);
    }
}

#[test]
fn a_request_that_is_sent_again_equals_the_stored_one() {
    for case in cases() {
        let Some(written) = &case.written else { continue };
        let mut request = workflows().request(written).expect("a valid request");
        let stored = Request::deserialize(&case.stored).expect("a stored request");
        request.common.options.id.clone_from(&stored.common.options.id);
        assert_eq!(request, stored);
        assert_stored_as(&request, &case);
    }
}

#[test]
fn a_stored_request_is_not_checked_again() {
    let stored = json!({
        "workflow": "network-create",
        "name": "",
        "cidr": "10.0.0.0/8",
        "subnets": [{ "name": "a.b", "cidr": "192.168.0.0/30", "availability_zone": "Z", "public": false }],
        "account": "1",
        "tags": { "aws:team": "web" },
        "on_failure": "rollback",
        "settle": "1d",
    });
    assert_eq!(workflows().request(&stored).expect_err("an invalid request").len(), 7);
    let request = Request::deserialize(&stored).expect("a stored request");
    assert_eq!(json!(request), stored);
    assert_eq!(json!(request.own_fields::<NetworkCreate>().expect("stored fields")), json!(request.fields));
}

#[test]
fn a_stored_request_of_an_unknown_workflow_is_read() {
    let stored = json!({ "workflow": "of-another-build", "alias": "live", "id": "shift", "on_failure": "hold" });
    let request = Request::deserialize(&stored).expect("a stored request");
    assert_eq!((json!(request), json!(request.fields)), (stored, json!({ "alias": "live" })));
}
