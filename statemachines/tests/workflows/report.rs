//! The result document, and the cause in it.

use serde_json::json;
use stepback_ec2::Resource;
use stepback_model::change::Failure;
use stepback_model::effect::Effect;
use stepback_model::error::{Error, Kind};
use stepback_model::report::{Engine, Outcome, Report};
use stepback_model::time::Timestamp;

use crate::journal::{allocated, moved};

const LONGEST_CAUSE: usize = 32_768;

fn stuck() -> Report {
    Report::new(Outcome::Stuck, Engine::Sandbox, Timestamp::UNIX_EPOCH)
}

#[test]
fn a_small_report_stays_whole_and_reads_back() {
    let mut report = stuck().because("Plan", vec![Error::conflict("A", "a"), Error::conflict("B", "b")]);
    report.list_effects(vec![moved(None, Some("a")), Effect::deleted(Resource::Address, "b", "ip"), allocated()]);
    assert_eq!((&report.created[..], report.changed.len(), report.deleted.len()), (&[allocated()][..], 1, 1));
    assert_eq!(json!(report)["cause"]["code"], "A");
    assert_eq!(serde_json::from_value(json!(report.clone().fitted())).ok(), Some(report));
}

#[test]
fn long_lists_are_cut_to_fit_a_failures_cause_and_counted() {
    let report = Report { left: vec![allocated(); 2000], warnings: vec!["short".into()], ..stuck() }.fitted();
    assert!(json!(report).to_string().len() <= LONGEST_CAUSE);
    assert_eq!((report.left.len(), json!(report.counts)), (64, json!({ "left": 2000 })));
    assert_eq!(report.clone().fitted(), report);
}

#[test]
fn long_messages_fit_as_well_and_the_cause_survives() {
    for letter in ["x", "😀", "\u{1}"] {
        let error = Error::new(Kind::Failed, "Long", letter.repeat(100_000));
        let mut report = stuck().because("Step", vec![error; 100]);
        report.undo_errors = report.cause.iter().cycle().take(100).cloned().collect();
        let fitted = report.clone().fitted();
        assert!(json!(fitted).to_string().len() <= LONGEST_CAUSE, "{letter:?}");
        assert_eq!((fitted.cause, fitted.counts["reasons"]), (report.cause, 100));
    }
}

#[test]
fn a_caught_error_gives_back_the_functions_own_or_says_what_kind_it_is() {
    let cause = |name: &str, cause: String| {
        let failure = json!({ "step": "Step", "caught": { "Error": name, "Cause": cause } });
        serde_json::from_value::<Failure>(failure).expect("a failure").cause().error
    };
    let own = Error::new(Kind::Denied, "UnauthorizedOperation", "no");
    assert_eq!(cause("Denied", json!({ "errorMessage": json!(own).to_string() }).to_string()), own);
    assert_eq!(
        cause("States.Timeout", String::new()),
        Error::new(Kind::OutcomeUnknown, "States.Timeout", "The function did not answer")
    );
    assert_eq!(cause("Lambda.TooManyRequestsException", "slow down".into()).kind, Kind::Throttled);
}
