//! The checker must be able to fail: each test forges an observation that breaks one promise.

mod crowds;
mod jobs;
mod paths;

use std::sync::Arc;

use serde_json::json;
use stepback_model::report::Outcome;
use stepback_rehearsal::Promise::{self, *};
use stepback_rehearsal::{Observation, Subject, Trial, check};
use stepback_sandbox::resources::{Address, GatewayState};
use stepback_sandbox::sample::*;
use stepback_sandbox::{Fault, Trouble};

use crate::subjects;

struct Forgery {
    honest: Observation,
}

impl Forgery {
    fn of(subject: Subject, rolls_back: bool) -> Self {
        let trial = if rolls_back { Trial::default().failing_last(&subject).unwrap() } else { Trial::default() };
        let honest = trial.run(&subject).unwrap();
        assert_eq!(check(&honest), []);
        Self { honest }
    }

    #[track_caller]
    fn breaks(&self, promise: Promise, forge: impl FnOnce(&mut Observation)) {
        let mut seen = self.honest.clone();
        forge(&mut seen);
        let broken = check(&seen);
        assert!(broken.iter().any(|violation| violation.promise == promise), "{broken:?}");
    }
}

fn call<'a>(seen: &'a mut Observation, action: &str) -> &'a mut stepback_sandbox::Call {
    seen.calls.iter_mut().find(|call| call.action == action).unwrap()
}

#[test]
fn a_trial_depends_only_on_its_seed_since_no_sdk_client_retries_by_itself() {
    let faults = [
        "dynamodb:PutItem",
        "dynamodb:TransactWriteItems",
        "ec2:AllocateAddress",
        "route53:ChangeResourceRecordSets",
        "events:PutEvents",
    ];
    let trial =
        Trial { faults: faults.map(|action| Fault::once(action, Trouble::LoseReply, 1)).into(), ..Trial::default() };
    let subject = subjects::attach_new();
    let (first, second) = (trial.run(&subject).unwrap(), trial.run(&subject).unwrap());
    assert!(first.history == second.history);
    assert_eq!(first.history.iter().filter(|event| event.details["error"] == "OutcomeUnknown").count(), faults.len());
}

#[test]
fn a_false_outcome_or_a_twin_is_caught() {
    let done = Forgery::of(subjects::attach_new(), false);
    for outcome in [Outcome::Unchanged, Outcome::Planned, Outcome::Refused, Outcome::RolledBack, Outcome::Stuck] {
        done.breaks(AllOrNothing, |seen| seen.report.as_mut().unwrap().outcome = outcome);
    }
    done.breaks(AllOrNothing, |seen| seen.at_end = seen.before.clone());
    done.breaks(AllOrNothing, |seen| seen.report.as_mut().unwrap().changed.clear());
    done.breaks(NoLeak, |seen| {
        drop(Arc::make_mut(&mut seen.settled).addresses.insert("eipalloc-twin".into(), Address::default()))
    });
    done.breaks(RefuseBeforeWriting, |seen| seen.report.as_mut().unwrap().outcome = Outcome::RolledBack);
    done.breaks(OneWriter, |seen| call(seen, "ec2:AssociateAddress").caller.session = "another".into());
    done.breaks(EveryChangeEnds, |seen| seen.loose_ends.push("a lock".into()));
}

#[test]
fn a_rollback_that_deletes_too_much_or_too_soon_or_hides_its_cause_is_caught() {
    let undone = Forgery::of(subjects::attach_new(), true);
    undone.breaks(UndoOwnWork, |seen| {
        drop(Arc::make_mut(&mut call(seen, "ec2:ReleaseAddress").after).addresses.remove(IDLE_ADDRESS))
    });
    undone.breaks(ServiceStaysUp, |seen| call(seen, "ec2:ReleaseAddress").at = seen.started_at);
    undone.breaks(CauseIsFirstError, |seen| {
        seen.report.as_mut().unwrap().cause.as_mut().unwrap().error.code = "Other".into()
    });
    undone.breaks(CauseIsFirstError, |seen| seen.report.as_mut().unwrap().cause = None);
}

#[test]
fn a_denied_read_of_a_quota_is_the_first_error_unless_another_read_makes_up_for_it() {
    let faults = ["servicequotas:GetServiceQuota:deny", "route53:ChangeResourceRecordSets:deny"];
    let trial = Trial { faults: faults.map(|fault| fault.parse().unwrap()).into(), ..Trial::default() };
    let undone = Forgery { honest: trial.run(&subjects::attach_new()).unwrap() };
    assert_eq!(check(&undone.honest), []);
    undone.breaks(CauseIsFirstError, |seen| seen.calls.retain(|call| call.action != "ec2:DescribeAccountAttributes"));
}

#[test]
fn a_read_is_optional_only_for_the_function_that_can_do_without_it() {
    let faults = ["ec2:DescribeSecurityGroups:deny", "batch:UpdateJobQueue:deny"];
    let trial = Trial { faults: faults.map(|fault| fault.parse().unwrap()).into(), ..Trial::default() };
    let undone = Forgery { honest: trial.run(&crate::batch_subjects::replace_idle()).unwrap() };
    assert_eq!(check(&undone.honest), []);
    undone.breaks(CauseIsFirstError, |seen| {
        call(seen, "ec2:DescribeSecurityGroups").caller.role = "stepback-InspectGroups".to_owned();
    });
}

#[test]
fn a_denied_search_of_dns_is_the_first_error_of_a_failover_unless_it_warns_of_that() {
    let request = json!({ "workflow": "eip-attach", "address": API_ADDRESS, "from": API, "target": WEB });
    let faults = ["route53:ListHostedZones:deny", "ec2:AssociateAddress:deny"];
    let trial = Trial { faults: faults.map(|fault| fault.parse().unwrap()).into(), ..Trial::default() };
    let undone = Forgery { honest: trial.run(&subjects::subject(&[], |_| {}, request)).unwrap() };
    assert_eq!(check(&undone.honest), []);
    undone.breaks(CauseIsFirstError, |seen| seen.report.as_mut().unwrap().warnings.clear());
}

#[test]
fn a_route_to_an_unready_gateway_or_for_an_unnamed_subnet_is_caught() {
    let done = Forgery::of(subjects::enable_two_zones(), false);
    done.breaks(ServiceStaysUp, |seen| {
        Arc::make_mut(&mut call(seen, "ec2:CreateRoute").after)
            .nat_gateways
            .values_mut()
            .for_each(|gateway| gateway.state = GatewayState::Pending);
    });
    done.breaks(AllOrNothing, |seen| {
        Arc::make_mut(&mut seen.at_end).route_tables.get_mut(SHARED_TABLE).unwrap().routes.clear()
    });
}
