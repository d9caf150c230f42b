//! Who counts as the same person, and how a trigger names itself.

use serde_json::json;
use stepback_model::audit::self_approval;
use stepback_model::request::without_envelope;

#[test]
fn a_person_is_known_by_the_name_of_the_user_or_the_session() {
    let session = |rest: &str| format!("arn:aws:sts::123456789012:assumed-role/{rest}");
    let user = |rest: &str| format!("arn:aws:iam::123456789012:{rest}");
    let cases = [
        (user("user/ana"), user("user/ana"), true),
        (user("root"), user("root"), true),
        (user("user/staff/ana"), session("approver/Ana"), true),
        ("ana".into(), session("approver/ana"), true),
        (session("operator/ana@example.com"), session("approver/ana@example.com"), true),
        (session("admin/botocore-session-1767225600"), session("admin/botocore-session-1767229999"), true),
        (session("admin/ana"), session("admin/assume-role-from-profile-1767225600123"), true),
        (user("user/ana"), user("user/bo"), false),
        (session("admin/ana"), session("admin/bo"), false),
        (session("AWSReservedSSO_Ops_1a/1000000001"), session("AWSReservedSSO_Ops_1a/1000000002"), false),
        (session("operator/botocore-session-1767225600"), session("approver/botocore-session-1767229999"), false),
        ("schedule:team/ana".into(), user("user/ana"), false),
    ];
    for (starter, approver, is_refused) in cases {
        assert_eq!(self_approval(&starter, &approver).is_some(), is_refused, "{starter} and {approver}");
    }
}

#[test]
fn an_envelope_names_the_starter_unless_the_request_does() {
    let opened = |request| without_envelope(json!({ "trigger": "bus:requests", "request": request }));
    assert_eq!(opened(json!({ "name": "web" })), json!({ "name": "web", "started_by": "bus:requests" }));
    assert_eq!(opened(json!({ "started_by": "ana" })), json!({ "started_by": "ana" }));
    // A field beside the envelope must be refused as unknown, and never be dropped.
    let beside = json!({ "trigger": "bus:requests", "request": {}, "plan_only": true });
    for other in [beside, json!({ "trigger": "a", "request": [] }), json!([]), json!(null)] {
        assert_eq!(without_envelope(other.clone()), other);
    }
}
