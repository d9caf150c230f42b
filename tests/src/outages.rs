//! An outage that clears leaves no change that needs a person.

use std::time::Duration;

use serde_json::{Value, json};
use stepback_model::report::Outcome::{self, *};
use stepback_rehearsal::{Subject, differences, ledger_of};
use stepback_sandbox::sample::*;

use crate::stacks::{ENVIRONMENT_TEMPLATE, SERVICE_TEMPLATE, SHOP};
use crate::stage::*;
use crate::transactions::{three_steps, transaction};
use crate::{batch_subjects, network_subjects, stacks, subjects, transactions};

const LONGEST_SECONDS: u64 = 15 * 60;
/// What an outage strikes, besides the services that the change itself calls.
const PLATFORM: [&str; 2] = ["lambda:Invoke", "states:*"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Course {
    Forward,
    /// Its last write is denied, so the outage may also meet a rollback.
    RollingBack,
    /// It is done, and the outage meets its undo.
    Undoing,
}

#[derive(Debug)]
struct Outage {
    fault: String,
    after: Duration,
    seconds: u64,
}

impl Outage {
    /// `lasting` are the faults that have nothing to do with the outage.
    async fn strike(&self, stage: &Stage, lasting: &[&str]) {
        tokio::time::sleep(self.after).await;
        stage.set_faults(&[&[self.fault.as_str()], lasting].concat());
        pause(self.seconds).await;
        stage.set_faults(lasting);
    }
}

/// How a run went.
struct Seen {
    outcome: Outcome,
    /// Each call, by when it was made after the start.
    calls: Vec<(Duration, String)>,
    last_write: Option<String>,
}

/// Nothing starts recovery here: the executions must get through by themselves.
fn run(subject: &Subject, course: Course, denied: &[&str], outage: Option<&Outage>) -> Seen {
    on_stage_with(subject.account.clone(), lagging(5), async |stage| {
        let (workflow, before) = (subject.request.workflow.to_string(), stage.simulation.resources());
        let mut input = with(json!(subject.request), json!({ "id": "struck" }));
        if course == Course::Undoing {
            stage.done(input).await;
            pause(120).await;
            input = json!({ "undo": "struck" });
        }
        stage.take_calls();
        stage.set_faults(denied);
        let (began, execution) = (stage.simulation.now(), stage.start_on(&workflow, input));
        if let Some(outage) = outage {
            outage.strike(stage, denied).await;
        }
        let report = result(&execution).await;
        stage.runner.idle().await;
        let calls = stage.take_calls();

        let open = ledger_of(&stage.simulation).open_headers().await.unwrap();
        let story = format!("{workflow} {course:?} {denied:?} {outage:?}: {report:#?}");
        // A denial after an irreversible step needs a person, with or without an outage.
        let is_denied = report.obstacles().iter().all(|cause| cause.error.kind == stepback_model::error::Kind::Denied);
        assert!(open.is_empty() || (course == Course::RollingBack && is_denied), "{story}");
        if course == Course::Undoing && outage.is_some() {
            assert_eq!(report.outcome, Done, "{story}");
        }
        if matches!(report.outcome, RolledBack | Refused) && course != Course::Undoing
            || report.outcome == Done && course == Course::Undoing
        {
            pause(LONGEST_SECONDS).await;
            assert_eq!(differences(&before, &stage.simulation.resources()), [], "{story}");
        }
        Seen {
            outcome: report.outcome,
            last_write: calls
                .iter()
                .rfind(|call| stepback_rehearsal::is_resource_write(call))
                .map(|call| call.action.clone()),
            calls: calls.into_iter().map(|call| (call.at.duration_since(began).unsigned_abs(), call.action)).collect(),
        }
    })
}

/// Each seed strikes one of the services in turn, beginning at one of the calls of an undisturbed run.
fn sweep(subject: &Subject) {
    let healthy = run(subject, Course::Forward, &[], None);
    assert_eq!(healthy.outcome, Done);
    let denial = format!("{}:deny", healthy.last_write.unwrap());
    for (course, denied) in
        [(Course::Forward, &[][..]), (Course::RollingBack, &[denial.as_str()]), (Course::Undoing, &[])]
    {
        let calm = run(subject, course, denied, None);
        if course == Course::Undoing && calm.outcome != Done {
            continue;
        }
        let called = calm.calls.iter().filter_map(|(_, action)| Some(format!("{}:*", action.split_once(':')?.0)));
        let mut services: Vec<String> = called.chain(PLATFORM.map(str::to_owned)).collect();
        services.sort();
        services.dedup();
        for seed in seeds(4) {
            let mut random = fastrand::Rng::with_seed(seed * 3 + course as u64 + calm.calls.len() as u64 * 1000);
            let service = &services[(seed as usize + calm.calls.len()) % services.len()];
            let trouble = random.choice(["error", "error", "throttle", "lose-reply"]).unwrap();
            let outage = Outage {
                fault: format!("{service}:{trouble}"),
                after: random.choice(&calm.calls).unwrap().0.saturating_sub(Duration::from_millis(random.u64(..100))),
                seconds: random.choice([LONGEST_SECONDS, LONGEST_SECONDS, 400, 120]).unwrap(),
            };
            run(subject, course, denied, Some(&outage));
        }
    }
}

fn ending_irreversibly() -> Subject {
    let release = json!({ "workflow": "eip-release", "address": IDLE_IP });
    subjects::subject(&[], |_| {}, transaction(&[attach_web(), release]))
}

macro_rules! swept {
    ($($name:ident: $subject:path,)*) => {$(
        #[test]
        fn $name() {
            sweep(&$subject());
        }
    )*};
}

mod sweeps {
    use super::*;

    swept! {
        eip_attach: subjects::attach_new,
        eip_release: subjects::release,
        egress_enable: subjects::enable_two_zones,
        egress_disable: subjects::disable_releasing,
        network_create: network_subjects::create_two_tiers,
        network_delete: network_subjects::delete_lived_in,
        subnet_route: network_subjects::route_from_main,
        batch_replace: batch_subjects::replace_one_queue,
        batch_delete: batch_subjects::delete_one_queue,
        env_join: stacks::join_adding,
        env_leave: stacks::leave_last,
        transaction_of_three: transactions::example,
        transaction_that_ends_irreversibly: ending_irreversibly,
    }

    #[test]
    fn a_service_is_deleted_through_the_custom_resource() {
        const SERVICES: [&str; 5] = ["cloudformation:*", "lambda:Invoke", "dynamodb:*", "s3:*", "states:*"];
        for seed in seeds(5) {
            on_stage(async |stage| {
                stage.deploy_environment(ENVIRONMENT_TEMPLATE, &[]).await;
                stage.deploy("shop-api", SERVICE_TEMPLATE, &[("EnvironmentStack", SHOP), ("Workload", "api")]).await;
                stage.cloudformation("DeleteStack", &[("StackName", "shop-api")]);
                // Until the request is in the ledger and its execution runs, the function can only answer `FAILED`.
                let earlier = stage.runner.runs().len();
                while stage.runner.runs().len() == earlier {
                    stage.runner.deliver_requests();
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                let mut random = fastrand::Rng::with_seed(seed);
                let longest = random.choice([2_000, 20_000, 90_000]).unwrap();
                let outage = Outage {
                    fault: format!("{}:error", SERVICES[seed as usize % SERVICES.len()]),
                    after: Duration::from_millis(random.u64(..longest)),
                    seconds: LONGEST_SECONDS,
                };
                outage.strike(stage, &[]).await;
                assert_eq!(stage.settled("shop-api").await, "DELETE_COMPLETE", "{outage:?}");
                assert_eq!(stage.listed("ALBWorkloads"), "", "{outage:?}");
                assert!(ledger_of(&stage.simulation).open_headers().await.unwrap().is_empty(), "{outage:?}");
            });
        }
    }
}

#[test]
fn a_rollback_waits_for_ec2_to_answer_again() {
    on_stage(async |stage| {
        let before = stage.simulation.resources();
        stage.set_faults(&["ec2:AssociateAddress:error@1-7", "ec2:ReleaseAddress:error@1-20"]);
        assert_eq!(ending(stage.run(attach_web()).await, RolledBack).cause.unwrap().step, "AssociateAddress");
        assert_eq!(differences(&before, &stage.simulation.resources()), []);
    });
}

/// Runs recovery as its schedule does, and gives the change's status afterwards.
async fn after_recovery(stage: &Stage, id: &str) -> String {
    stage.runner.start_recovery(json!({})).unwrap().ended().await.unwrap();
    stage.runner.idle().await;
    ledger_of(&stage.simulation).header(&id.into()).await.unwrap().unwrap().status()
}

#[test]
fn recovery_resumes_a_change_that_is_stuck_only_on_errors_that_pass() {
    let (hold, release) = (json!({ "on_failure": "hold" }), json!({ "workflow": "eip-release", "name": "web" }));
    let cases: [(Value, &[&str], &str); 7] = [
        (enable(&[APP_A]), &["ec2:CreateRoute:deny", "ec2:ReleaseAddress:error"], "rolled-back"),
        (transaction(&[enable(&[APP_A])]), &["ec2:CreateRoute:deny", "ec2:ReleaseAddress:throttle"], "rolled-back"),
        (release.clone(), &["ec2:ReleaseAddress:error"], "done"),
        (transaction(std::slice::from_ref(&release)), &["ec2:ReleaseAddress:error"], "done"),
        (enable(&[APP_A]), &["ec2:CreateRoute:deny", "ec2:ReleaseAddress:deny"], "stuck"),
        (with(enable(&[APP_A]), hold.clone()), &["ec2:CreateRoute:error"], "stuck"),
        (with(release, hold), &["ec2:ReleaseAddress:error"], "stuck"),
    ];
    for (request, faults, status) in cases {
        on_stage(async |stage| {
            stage.runner.sends_status_events.set(true);
            stage.done(attach_web()).await;
            stage.set_faults(faults);
            ending(stage.run(with(request, json!({ "id": "struck" }))).await, Stuck);
            stage.runner.idle().await;
            stage.set_faults(&[]);
            assert_eq!(after_recovery(stage, "struck").await, status, "{faults:?}");
        });
    }
}

#[test]
fn the_undo_of_a_transaction_is_finished_by_recovery_wherever_the_ledger_failed() {
    let account = on_stage(async |stage| {
        stage.done(with(three_steps(), json!({ "id": "whole" }))).await;
        pause(120).await;
        stage.simulation.with_account(|account| account.clone())
    });
    for call in (70..130).step_by(3) {
        on_stage_with(account.clone(), lagging(3), async |stage| {
            stage.set_faults(&[&format!("dynamodb:*:deny@{call}-")]);
            drop(stage.start_on("transaction", json!({ "undo": "whole", "id": "back" })).ended().await);
            stage.runner.idle().await;
            stage.set_faults(&[]);
            let has_begun =
                ledger_of(&stage.simulation).header(&"back".into()).await.unwrap().unwrap().planned_at.is_some();
            assert_eq!(after_recovery(stage, "back").await, if has_begun { "done" } else { "refused" }, "{call}");
        });
    }
}

#[test]
fn an_outage_just_as_a_step_is_started_does_not_leave_its_transaction_stuck() {
    let faults = ["states:*:error", "lambda:Invoke:error", "dynamodb:*:error"];
    for seed in seeds(12) {
        let (fault, is_held) = (faults[seed as usize % 3], seed % 2 == 0);
        on_stage(async |stage| {
            let before = stage.simulation.resources();
            stage.set_faults(if is_held { &["ec2:AssociateAddress:deny"] } else { &[] });
            let on_failure = if is_held { "hold" } else { "rollback" };
            let request = with(transaction(&[attach_web()]), json!({ "id": "whole", "on_failure": on_failure }));
            ending(stage.run(request).await, if is_held { Stuck } else { Done });

            let undo = stage.start_on("transaction", json!({ "undo": "whole" }));
            while !undo.history().iter().any(|event| event.details["name"] == "EachStartChild") {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            Outage { fault: fault.into(), after: Duration::ZERO, seconds: LONGEST_SECONDS - seed * 7 % 60 }
                .strike(stage, &[])
                .await;
            ending(result(&undo).await, Done);
            stage.runner.idle().await;
            assert_eq!(differences(&before, &stage.simulation.resources()), [], "{fault} {is_held} {seed}");
        });
    }
}
