//! `require` and `verify`, in the sandbox. The tests on real servers are in `tests/e2e/test_checks.py`.

use serde_json::{Value, json};
use stepback_core::Settings;
use stepback_engine::Thrown;
use stepback_local::Runner;
use stepback_model::report::Outcome::*;
use stepback_model::report::{Engine, Report};
use stepback_rehearsal::{Series, Tally, differences, is_resource_write, ledger_of, rehearse};
use stepback_sandbox::sample::*;
use stepback_sandbox::{Alarm, AlarmState, Call, HttpAnswer, Script, Target};

use crate::network_subjects::move_to;
use crate::stage::*;
use crate::subjects::subject;
use crate::transactions::transaction;

/// The sandbox answers for it, so nothing connects there.
const URL: &str = "http://127.0.0.1:1/health";

fn failover() -> Value {
    json!({ "workflow": "eip-attach", "address": API_ADDRESS, "from": API, "target": STANDBY })
}

fn release() -> Value {
    let dns = json!({ "hosted_zone": "example.com", "record": "api.example.com" });
    json!({ "workflow": "eip-release", "address": API_ADDRESS, "from": API, "dns": dns })
}

fn route() -> Value {
    move_to(DATA_A, APP_A_TABLE)
}

fn requiring(request: Value, checks: Value) -> Value {
    with(request, json!({ "require": checks }))
}

fn verifying(request: Value, checks: Value) -> Value {
    with(request, json!({ "verify": checks }))
}

fn both(request: Value) -> Value {
    verifying(requiring(request, json!({ "tcp": "127.0.0.1:1" })), json!({ "http": URL }))
}

fn script(stage: &Stage, url: &str, answers: &[(u16, &str)]) {
    let answers = answers.iter().map(|&(status, body)| HttpAnswer { status, body: body.into() }).collect();
    stage.simulation.with_account(|account| account.http_answers.insert(url.into(), answers));
}

/// The same sandbox, under the rules of an installation whose `CallableTargets` is empty.
fn installed(stage: &Stage) -> Stage {
    let settings = Settings::new(Engine::StepFunctions, "stepback");
    let runner = Runner::simulated(distribution().registry(), &stage.simulation, settings);
    Stage { runner, simulation: stage.simulation.clone() }
}

fn is_check(call: &Call) -> bool {
    call.action.starts_with("check:")
}

/// The checks and the writes since this was last asked, without repeats.
fn story(stage: &Stage) -> Vec<String> {
    let calls = stage.take_calls().into_iter().filter(|call| is_check(call) || is_resource_write(call));
    let mut actions: Vec<String> = calls.map(|call| call.action).collect();
    actions.dedup();
    actions
}

/// The message of a change that has to roll back for a check, and leave the account as it was.
async fn rollback_message(stage: &Stage, request: Value) -> String {
    let before = stage.simulation.resources();
    let cause = ending(stage.run(request).await, RolledBack).cause.unwrap();
    assert_eq!(cause.error.code, "CheckFailed", "{cause:?}");
    assert_eq!(differences(&before, &stage.simulation.resources()), []);
    cause.error.message
}

async fn plan(stage: &Stage, request: Value) -> Report {
    ending(stage.run(with(request, json!({ "plan_only": true }))).await, Planned)
}

fn lines(report: &Report) -> Vec<String> {
    report.plan.iter().flat_map(|plan| &plan.steps).map(|step| step.step.to_string()).collect()
}

#[test]
fn require_runs_before_the_first_write_and_verify_before_anything_irreversible() {
    on_stage(async |stage| {
        stage.done(both(release())).await;
        let writes = ["route53:ChangeResourceRecordSets", "ec2:DisassociateAddress"];
        assert_eq!(story(stage), [&["check:Tcp"], &writes[..], &["check:Http", "ec2:ReleaseAddress"]].concat());
    });
}

#[test]
fn a_failed_requirement_refuses_any_request_and_frees_its_locks() {
    let janitor = json!({ "workflow": "janitor", "mode": "delete", "grace": "0s", "include": IDLE_ADDRESS, "untagged_after": "0s" });
    let check = || json!([{ "http": URL, "within": "10s" }]);
    let requests = [failover(), transaction(&[failover()]), janitor].map(|request| requiring(request, check()));
    for request in requests.into_iter().chain([transaction(&[requiring(failover(), check())])]) {
        on_stage(async |stage| {
            script(stage, URL, &[(503, "backup running")]);
            assert_eq!(stage.refusal(request.clone()).await, ["CheckFailed"]);
            script(stage, URL, &[(503, "backup running"), (200, "")]);
            stage.done(request).await;
        });
    }
}

#[test]
fn the_change_is_planned_again_after_its_requirements_have_waited() {
    on_stage(async |stage| {
        let run = stage.start(requiring(failover(), json!({ "http": URL, "for": "10m" })));
        pause(120).await;
        stage.simulation.edit(|all| drop(all.addresses.remove(API_ADDRESS)));
        ending(result(&run).await, Refused);
        assert_eq!(story(stage), ["check:Http"]);
    });
}

#[test]
fn the_cause_says_what_was_seen() {
    on_stage(async |stage| {
        script(stage, URL, &[(503, &format!("no \u{1b}[31mdatabase\u{202e}\n{}", "x".repeat(5000)))]);
        let message = rollback_message(stage, verifying(failover(), json!({ "http": URL }))).await;
        let start =
            format!("The check that `{URL}` answers 2xx did not pass within 2m: it answered 503, with the body");
        assert_eq!(message, format!(r#"{start} "no \u{{1b}}[31mdatabase\u{{202e}}\n{}…""#, "x".repeat(182)));

        script(stage, URL, &[(200, "degraded")]);
        let message = rollback_message(stage, verifying(failover(), json!({ "http": URL, "contains": "ready" }))).await;
        assert!(message.ends_with(r#"it answered 200 without that text, with the body "degraded""#), "{message}");

        stage.set_faults(&["check:Tcp:error"]);
        let message = rollback_message(stage, verifying(failover(), json!({ "tcp": "127.0.0.1:1" }))).await;
        assert!(message.ends_with("the connection was reset"), "{message}");
    });
}

#[test]
fn a_target_group_passes_with_enough_healthy_targets() {
    on_stage(async |stage| {
        let set = |states: &[&str]| {
            let targets = states.iter().enumerate().map(|(index, state)| Target::new(&format!("i-{index}"), state));
            stage.simulation.with_account(|account| account.target_groups.insert("api".into(), targets.collect()));
        };
        let request =
            |more: Value| verifying(failover(), with(json!({ "target_group": "api", "within": "10s" }), more));
        set(&["healthy", "unhealthy", "initial", "draining"]);
        let seen = "1 of 3 targets are healthy; `i-1:80` is unhealthy (Health checks failed); `i-2:80` is initial";
        for more in [json!({}), json!({ "healthy": 2 })] {
            assert!(rollback_message(stage, request(more)).await.ends_with(seen));
        }
        let passed = stage.done(request(json!({ "healthy": 1 }))).await;
        ending(stage.amend("undo", &passed).await, Done);
        set(&[]);
        assert!(rollback_message(stage, request(json!({}))).await.ends_with("it has no targets"));
        set(&["healthy", "draining"]);
        let arn = format!("arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:targetgroup/api/0123456789abcdef");
        stage.done(request(json!({ "target_group": arn }))).await;
    });
}

#[test]
fn an_alarm_may_be_firing_beforehand_and_never_passes_without_data() {
    on_stage(async |stage| {
        let set = |states| {
            stage
                .simulation
                .with_account(|account| account.alarms.insert(API_ALARM.into(), Alarm { is_composite: true, states }));
        };
        let request = || verifying(failover(), json!({ "alarm_ok": API_ALARM, "within": "5m" }));
        set(Vec::new());
        assert!(rollback_message(stage, request()).await.contains("its state is INSUFFICIENT_DATA"));
        let now = stage.simulation.now();
        let recovery = now + std::time::Duration::from_secs(200);
        set(vec![(now, AlarmState::Alarm), (recovery, AlarmState::Ok)]);
        stage.set_faults(&["cloudwatch:DescribeAlarms:throttle@3-4"]);
        assert!(stage.done(request()).await.ended_at >= recovery);
    });
}

#[test]
fn a_function_passes_only_with_ok_true_and_in_time() {
    on_stage(async |stage| {
        let request = || {
            verifying(failover(), json!({ "function": "smoke-test", "input": "${outputs.public_ip}", "within": "30s" }))
        };
        let usual = || Script { timeout_seconds: Some(60), ..Script::default() };
        for (script, seen) in [
            (Script { reply: json!({ "ok": "true" }), ..usual() }, r#"it answered "{"ok":"true"}""#),
            (Script { reply: json!(true), ..usual() }, r#"it answered "true""#),
            (Script { error: Some("no database".into()), ..usual() }, "no database"),
            (Script { takes_seconds: 40, ..usual() }, "it did not answer in 20s"),
        ] {
            stage.simulation.with_account(|account| account.scripts.insert("smoke-test".into(), script));
            let message = rollback_message(stage, request()).await;
            assert!(message.contains(seen), "{message}");
        }
        stage.simulation.with_account(|account| {
            account.scripts.insert("smoke-test".into(), Script { takes_seconds: 15, ..usual() })
        });
        stage.set_faults(&["lambda:InvokeFunction:throttle@1"]);
        let done = stage.done(request()).await;
        let payload = stage.take_calls().into_iter().rev().find_map(|call| call.payload);
        assert_eq!(payload, Some(json!({ "action": "check", "change": done.id, "input": API_IP })));
    });
}

#[test]
fn a_function_that_may_not_be_called_refuses_before_any_write() {
    on_stage(async |stage| {
        let installed = installed(stage);
        let request = |name: &str| transaction(&[route(), verifying(failover(), json!({ "function": name }))]);
        assert_eq!(installed.refusal(request("smoke-test")).await, ["NotCallable"]);
        assert_eq!(stage.refusal(request("stepback-Shared-Close")).await, ["OwnTarget"]);
        assert_eq!(stage.refusal(request("smoke-tets")).await, ["TargetNotFound"]);
    });
}

#[test]
fn a_user_s_step_is_verified_by_its_own_outputs() {
    on_stage(async |stage| {
        let reply = Script { reply: json!({ "port": 8080 }), ..Script::default() };
        stage.simulation.with_account(|account| account.scripts.insert("take-snapshot".into(), reply));
        script(stage, &format!("{URL}?port=8080"), &[(500, "filled")]);
        let call = json!({ "workflow": "call", "function": "take-snapshot", "undo": { "function": "drop-snapshot" } });
        let check = json!({ "http": format!("{URL}?port=${{outputs.port}}"), "within": "1s" });
        assert!(rollback_message(stage, verifying(call, check)).await.contains("filled"));
    });
}

#[test]
fn a_mistyped_name_or_output_refuses_before_any_write() {
    on_stage(async |stage| {
        for check in [json!({ "alarm_ok": "api-helth" }), json!({ "target_group": "apo" })] {
            let late = transaction(&[route(), verifying(failover(), check.clone())]);
            for request in [verifying(failover(), check.clone()), requiring(failover(), check), late] {
                assert_eq!(stage.refusal(request).await, ["CheckTargetNotFound"]);
            }
        }
        let with_output = |name: &str| json!({ "http": format!("{URL}?ip=${{outputs.{name}}}") });
        assert_eq!(stage.refusal(verifying(failover(), with_output("publik_ip"))).await, ["NoSuchOutput"]);
        assert_eq!(stage.refusal(requiring(attach_web(), with_output("public_ip"))).await, ["NoSuchOutput"]);
    });
}

#[test]
fn a_check_that_has_begun_to_pass_must_keep_passing_even_if_a_reply_is_lost() {
    for is_repeated in [false, true] {
        on_stage(async |stage| {
            stage.runner.repeats_functions.set(is_repeated);
            let request = || verifying(failover(), json!({ "http": URL, "for": "1m" }));
            script(stage, URL, &[(503, ""), (200, ""), (200, ""), (200, ""), (500, "once"), (200, "")]);
            assert!(rollback_message(stage, request()).await.contains("passed, and failed"));
            stage.take_calls();
            stage.done(request()).await;
            let times: Vec<_> = stage.take_calls().into_iter().filter(is_check).map(|call| call.at).collect();
            assert!((60..70).contains(&times[times.len() - 1].duration_since(times[0]).as_secs()), "{times:?}");
        });
    }
}

#[test]
fn the_longest_checks_fit_in_an_execution_s_history() {
    on_stage(async |stage| {
        stage.set_faults(&["check:Http:error@1-295", "check:Tcp:error@1-295"]);
        let longest = |check: Value| with(check, json!({ "within": "1h", "for": "3h" }));
        let request = requiring(route(), longest(json!({ "tcp": "127.0.0.1:1" })));
        let run = stage.start(verifying(request, longest(json!({ "http": URL }))));
        ending(result(&run).await, Done);
        assert!(run.history().len() < 12_500, "{}", run.history().len());
    });
}

#[test]
fn outputs_are_filled_in_and_an_escaped_placeholder_stays_text() {
    let check = |path: &str| json!({ "http": format!("{URL}?ip=${{{path}}}&text=$${{a.b}}"), "within": "1s" });
    for request in [
        verifying(failover(), check("outputs.public_ip")),
        verifying(transaction(&[failover()]), check("outputs.s0.public_ip")),
        verifying(transaction(&[failover(), route()]), check("outputs.s0.public_ip")),
    ] {
        on_stage(async |stage| {
            script(stage, &format!("{URL}?ip={API_IP}&text=${{a.b}}"), &[(500, "filled")]);
            assert!(rollback_message(stage, request).await.contains("filled"));
        });
    }
    on_stage(async |stage| {
        let url = format!("{URL}?new=${{outputs.public_ip}}&old=${{s0.public_ip}}");
        stage.set_faults(&["check:Http:error"]);
        let attach = json!({ "workflow": "eip-attach", "name": "old", "target": API });
        let message =
            rollback_message(stage, transaction(&[failover(), verifying(attach, json!({ "http": url }))])).await;
        assert!(message.contains("?new=203.0.113.") && message.contains(&format!("&old={API_IP}`")), "{message}");
    });
}

#[test]
fn the_plan_shows_the_checks_runs_none_and_its_digest_covers_them() {
    on_stage(async |stage| {
        let planned = plan(stage, both(release())).await;
        let shown = lines(&planned);
        assert_eq!(shown[0], "AwaitRequirements");
        assert_eq!(shown[shown.len() - 2..], ["AwaitChecks", "ReleaseAddress"]);
        let summary = &planned.plan.as_ref().unwrap().steps[shown.len() - 2].summary;
        assert_eq!(*summary, format!("Verify that `{URL}` answers 2xx within 2m"));
        assert_eq!(story(stage), [""; 0]);

        for request in [both(route()), both(transaction(&[route(), both(failover())]))] {
            let expecting = json!({ "expect_plan": plan(stage, request.clone()).await.plan_digest });
            for field in ["require", "verify"] {
                let weaker = with(request.clone(), json!({ field: { "http": URL, "status": "5xx" } }));
                assert_eq!(stage.refusal(with(weaker, expecting.clone())).await, ["PlanChanged"]);
            }
            stage.done(with(request, expecting)).await;
        }
    });
}

#[test]
fn no_check_runs_before_approval() {
    for request in [both(route()), both(transaction(&[both(route())]))] {
        on_stage(async |stage| {
            let run = stage.start(with(request, json!({ "id": "asked", "approval": true })));
            pause(600).await;
            assert_eq!(story(stage), [""; 0]);
            let proposal = ledger_of(&stage.simulation).proposal(&"asked".into()).await.unwrap().unwrap();
            assert!(stage.runner.answer_task(proposal.task_token.as_ref().unwrap(), Ok(json!({ "by": "ops" }))));
            ending(result(&run).await, Done);
            assert_eq!(story(stage), ["check:Tcp", "ec2:AssociateRouteTable", "check:Http"]);
        });
    }
}

#[test]
fn neither_an_undo_nor_a_change_with_nothing_to_do_runs_checks() {
    on_stage(async |stage| {
        let done = stage.done(both(failover())).await;
        stage.take_calls();
        assert_warns(&ending(stage.run(both(failover())).await, Unchanged), "checks were not run");
        ending(stage.amend("undo", &done).await, Done);
        assert_eq!(story(stage), ["ec2:AssociateAddress"]);
    });
}

#[test]
fn a_step_with_nothing_to_do_still_runs_its_checks() {
    on_stage(async |stage| {
        stage.done(failover()).await;
        let request = || transaction(&[route(), both(failover())]);
        let planned = plan(stage, request()).await;
        assert_eq!(lines(&planned)[1..], ["s1/AwaitRequirements", "s1/AwaitChecks"]);
        for fault in ["check:Tcp:error", "check:Http:error"] {
            stage.set_faults(&[fault]);
            rollback_message(stage, with(request(), json!({ "expect_plan": planned.plan_digest }))).await;
        }
        stage.set_faults(&[]);
        let done = stage.done(request()).await;
        ending(stage.amend("undo", &done).await, Done);
    });
}

#[test]
fn a_transaction_s_verify_takes_every_step_back_before_the_irreversible_one() {
    on_stage(async |stage| {
        stage.set_faults(&["check:Http:error"]);
        rollback_message(stage, verifying(transaction(&[route(), release()]), json!({ "http": URL }))).await;
    });
}

#[test]
fn a_held_or_interrupted_change_is_verified_afresh_when_it_is_resumed() {
    for is_interrupted in [false, true] {
        on_stage(async |stage| {
            stage.runner.sends_status_events.set(true);
            script(stage, URL, &[(200, ""), (200, ""), (if is_interrupted { 200 } else { 500 }, "")]);
            let request = verifying(release(), json!({ "http": URL, "for": "30m" }));
            let run = stage.start(with(request, json!({ "id": "held", "on_failure": "hold" })));
            pause(1500).await;
            if is_interrupted {
                run.stop(Thrown::default()).await;
            }
            stage.runner.idle().await;
            let held = ending(ledger_of(&stage.simulation).result(&"held".into()).await.unwrap(), Stuck);
            assert_eq!(story(stage).last().unwrap(), "check:Http");

            script(stage, URL, &[(200, "")]);
            let resumed_at = stage.simulation.now();
            let done = ending(stage.amend("resume", &held).await, Done);
            assert!(done.ended_at.duration_since(resumed_at).as_secs() >= 1800);
            assert_eq!(story(stage), ["check:Http", "ec2:ReleaseAddress"]);
        });
    }
}

#[test]
fn the_alarms_are_still_watched_after_the_checks() {
    on_stage(async |stage| {
        let request = with(both(route()), json!({ "rollback_alarms": { "names": [API_ALARM], "for": "10m" } }));
        assert_eq!(lines(&plan(stage, request.clone()).await)[2..], ["AwaitChecks", "AwaitAlarms"]);
        let done = stage.done(request).await;
        assert!(done.ended_at.duration_since(done.started_at).as_secs() >= 600);
    });
}

#[test]
fn a_faulty_check_is_invalid_and_its_password_is_not_repeated() {
    for (checks, words) in [
        (json!(null), "`verify` is empty"),
        (json!([]), "`verify` is empty"),
        (json!([{ "http": null }]), "is needed"),
        (json!([{ "http": "" }]), "cannot be empty"),
        (json!([{ "http": "127.0.0.1/health" }]), "begins with `https://`"),
        (json!([{ "http": "ftp://127.0.0.1/" }]), "begins with `https://`"),
        (json!([{ "http": "http://admin:hunter2@127.0.0.1/" }]), "the user and the password"),
        (json!([{ "http": "http://admin:hunter2@127.0.0.1/${outputs.public_ip}" }]), "the user and the password"),
        (json!([{ "http": "http://127.0.0.1/${output.public_ip}" }]), "is no output of the change"),
        (json!([{ "http": URL, "tcp": "127.0.0.1:1" }]), "are given together"),
        (json!([{ "http": URL, "contains": "" }]), "contains` cannot be empty"),
        (json!([{ "http": URL, "contains": null }]), "contains` is empty"),
        (json!([{ "http": URL, "status": 20 }]), "a status such as"),
        (json!([{ "http": URL, "for": null }]), "for` is empty"),
        (json!([{ "http": URL, "within": "2h" }]), "`1s` to `1h`"),
        (json!([{ "tcp": "127.0.0.1" }]), "a host and a port"),
        (json!([{ "tcp": "127.0.0.1:1", "contains": "ok" }]), "only for a check with `http`"),
        (json!([{ "target_group": "api", "healthy": 0 }]), "from 1 to"),
        (json!([{ "function": "f", "input": "x".repeat(5000) }]), "at most 4096 bytes"),
        (json!(vec![json!({ "http": URL }); 21]), "the limit is 20"),
    ] {
        let request = verifying(route(), checks);
        for request in [verifying(transaction(std::slice::from_ref(&request)), json!({ "http": URL })), request] {
            let problems = format!("{:?}", workflows().request(&request).unwrap_err());
            let is_of_step = request["steps"].is_array() && problems.contains("names no earlier step");
            assert!((problems.contains(words) || is_of_step) && !problems.contains("hunter2"), "{request}: {problems}");
        }
    }
    assert!(workflows().request(&verifying(json!({ "workflow": "janitor" }), json!({ "http": URL }))).is_err());
}

#[test]
fn a_rehearsal_fails_each_check_and_every_trial_keeps_the_promises() {
    let checks =
        json!([{ "http": URL, "within": "10s" }, { "alarm_ok": API_ALARM }, { "target_group": API_TARGET_GROUP }]);
    let request = verifying(requiring(failover(), json!({ "tcp": "127.0.0.1:1", "within": "10s" })), checks);
    let verdicts = rehearse(&subject(&[], |_| {}, request), lagging(5), 2, |_| {}).unwrap().verdicts;
    assert_eq!(Tally::of(&verdicts).failures, [""; 0]);
    let ends = |action: &str| {
        let of_checks = verdicts.iter().filter(|verdict| verdict.case.site.series == Series::Check);
        Vec::from_iter(of_checks.filter(|own| own.case.site.detail.starts_with(action)).filter_map(|own| own.outcome))
    };
    assert_eq!((ends("check:Tcp"), ends("check:Http")), (vec![Refused], vec![RolledBack]));
    assert_eq!(ends("cloudwatch:"), [Refused, RolledBack]);
}
