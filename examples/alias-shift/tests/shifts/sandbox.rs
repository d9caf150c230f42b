//! Shifts in the sandbox, judged by stepback's checker.

use std::time::Duration;

use serde_json::{Value, json};
use stepback_model::report::Outcome;
use stepback_rehearsal::{Observation, OutsideWrite, Subject, Trial, check, full_sweep};
use stepback_sandbox::resources::Resources;
use stepback_sandbox::{Alarm, AlarmState, Fault, shop};

fn subject(more: Value) -> Subject {
    let distribution = alias_shift::distribution();
    let mut request =
        json!({ "workflow": "alias-shift", "function": "checkout", "alias": "live", "version": 2, "bake": "30s" });
    more.as_object().into_iter().flatten().for_each(|(name, value)| request[name] = value.clone());
    let mut account = shop::account("2031-01-01T00:00:00Z".parse().expect("a time")).expect("the sample account");
    distribution.services().add_samples(&mut account);
    Subject { request: distribution.workflows().request(&request).expect("a valid request"), distribution, account }
}

fn run(subject: &Subject, trial: &Trial) -> Observation {
    let seen = trial.run(subject).expect("a trial");
    assert_eq!(check(&seen), []);
    seen
}

fn routing(all: &Resources, alias: &str) -> Value {
    json!(Vec::from_iter(all.added[&format!("checkout:{alias}")].attributes.values()))
}

/// What each successful write has left the alias at.
fn history(seen: &Observation, alias: &str) -> Value {
    let writes = seen.calls.iter().filter(|call| call.action == "lambda:UpdateAlias" && call.error.is_none());
    writes.map(|call| routing(&call.after, alias)).collect()
}

fn denying(subject: &Subject, fault: &str) -> Trial {
    Trial::default().with(Fault::parse(fault, subject.distribution.services()).expect("a fault"))
}

#[test]
fn sweeps_break_no_promise() {
    let tally = full_sweep(&subject(json!({}))).expect("the sweeps");
    assert!(tally.failures.is_empty(), "{}", tally.failures.join("\n"));
    println!("{:?}", tally.outcomes);
}

#[test]
fn traffic_moves_in_the_requested_steps() {
    let seen = run(&subject(json!({ "steps": [50, 5, 25] })), &Trial::default());
    assert_eq!(
        history(&seen, "live"),
        json!([["1", { "2": 0.05 }], ["1", { "2": 0.25 }], ["1", { "2": 0.5 }], ["2", {}]])
    );
    assert_eq!(seen.report.expect("a result").outputs, json!({ "version": "2", "previous_version": "1" }));
}

#[test]
fn a_failure_sends_all_traffic_back_in_one_write() {
    let subject = subject(json!({}));
    let seen = run(&subject, &denying(&subject, "lambda:UpdateAlias:deny@3"));
    assert_eq!(seen.outcome(), Some(Outcome::RolledBack));
    assert_eq!(history(&seen, "live"), json!([["1", { "2": 0.1 }], ["1", { "2": 0.5 }], ["1", {}]]));
}

#[test]
fn a_failed_check_sends_all_traffic_back() {
    let subject = subject(json!({ "verify": { "tcp": "127.0.0.1:1" } }));
    let seen = run(&subject, &denying(&subject, "check:Tcp:error"));
    assert_eq!(history(&seen, "live"), json!([["1", { "2": 0.1 }], ["1", { "2": 0.5 }], ["2", {}], ["1", {}]]));
    assert_eq!(seen.report.and_then(|report| report.cause).expect("a cause").error.code, "CheckFailed");
}

#[test]
fn an_alarm_stops_the_shift_while_a_step_is_held() {
    let mut alone = subject(json!({ "bake": "5m", "rollback_alarms": { "names": ["errors"] } }));
    let at = |seconds| alone.account.clock + Duration::from_secs(seconds);
    let states = vec![(at(0), AlarmState::Ok), (at(100), AlarmState::Alarm), (at(200), AlarmState::Ok)];
    alone.account.alarms.insert("errors".into(), Alarm { is_composite: false, states });
    let mut step = json!({ "step": "shift", "workflow": "alias-shift", "rollback_alarms": { "names": ["errors"] } });
    step.as_object_mut().expect("an object").extend(alone.request.fields.clone());
    let request = alone.distribution.workflows().request(&json!({ "workflow": "transaction", "steps": [step] }));
    let in_transaction = Subject { request: request.expect("a valid request"), ..alone.clone() };
    for subject in [alone, in_transaction] {
        let seen = Trial::default().run(&subject).expect("a trial");
        assert_eq!(history(&seen, "live"), json!([["1", { "2": 0.1 }], ["1", {}]]));
        assert_eq!(seen.report.and_then(|report| report.cause).expect("a cause").error.code, "AlarmFired");
    }
}

#[test]
fn an_alias_has_only_one_name() {
    for (function, alias) in [("arn:aws:lambda:us-east-1:123456789012:function:checkout", "live"), ("checkout", "1")] {
        let request = json!({ "workflow": "alias-shift", "function": function, "alias": alias, "version": 2 });
        let problems = alias_shift::distribution().workflows().request(&request).expect_err("a refusal");
        assert_eq!(problems[0].hint, "Write its name, and no ARN");
    }
}

#[test]
fn somebody_elses_deployment_is_never_overwritten() {
    let deploy = |all: &mut Resources| {
        let alias = all.added.get_mut("checkout:live").expect("the alias");
        (alias.attributes["FunctionVersion"], alias.attributes["AdditionalVersionWeights"]) = (json!("3"), json!({}));
        alias.bookkeeping["RevisionId"] = json!("theirs");
    };
    let outside_write = Some(OutsideWrite { after: Duration::from_secs(20), edit: deploy });
    let seen = run(&subject(json!({})), &Trial { outside_write, ..Trial::default() });
    assert_eq!((seen.outcome(), routing(&seen.settled, "live")), (Some(Outcome::Stuck), json!(["3", {}])));
}

#[test]
fn the_weights_of_provisioned_concurrency_are_waited_out() {
    let seen = run(&subject(json!({ "alias": "warm", "steps": [] })), &Trial::default());
    let report = seen.report.expect("a result");
    assert_eq!(report.outcome, Outcome::Done);
    assert!(report.ended_at.duration_since(report.started_at).as_mins() >= 3);
}

#[test]
fn what_reads_can_reveal_is_refused() {
    let mut split = subject(json!({ "version": 9 }));
    split.account.resources_mut().added.get_mut("checkout:live").expect("the alias").attributes["AdditionalVersionWeights"] =
        json!({ "2": 0.2 });
    let cases = [
        (subject(json!({ "alias": "beta" })), vec!["AliasNotFound"]),
        (subject(json!({ "version": 3 })), vec!["CannotSplit"]),
        (split, vec!["AlreadySplit", "VersionNotFound"]),
    ];
    for (subject, codes) in cases {
        let report = run(&subject, &Trial::default()).report.expect("a result");
        assert_eq!(Vec::from_iter(report.reasons.iter().map(|reason| &reason.code)), codes);
    }
}

#[test]
fn an_alias_that_is_at_the_version_is_left_alone() {
    assert_eq!(run(&subject(json!({ "version": 1 })), &Trial::default()).outcome(), Some(Outcome::Unchanged));
}
