//! `rehearse`, on the saved sandbox.

use serde_json::{Value, json};

use crate::Laptop;

const ROUTE: &str =
    "workflow: subnet-route\nsubnet_id: subnet-0a000000000000003\nroute_table_id: rtb-0a000000000000002\n";

/// With reads that lag by more than `settle`, a rollback misses the address that a lost reply left.
const HASTY: &str = "{workflow: eip-attach, name: web, target: i-0123456789abcdef0, settle: 0s}";
const LEAK: &str = "lag=60s,seed=0,fault=ec2:AllocateAddress:lose-reply@1,fault=ec2:AllocateAddress:deny@2";

#[test]
fn a_rehearsal_reports_every_fault_and_leaves_the_sandbox_alone() {
    let laptop = Laptop::new();
    laptop.run("sandbox reset", "");
    let saved = || std::fs::read(laptop.0.path().join("sandbox.json")).unwrap();
    let before = saved();
    let commands = [
        ("rehearse - --seeds 0", &*format!("{ROUTE}id: mine\nplan_only: true\n")),
        ("rehearse - --only lag=3s,fault=ec2:AssociateRouteTable:lose-reply@1,stop=1000ms:event", ROUTE),
        ("rehearse - --only fault=ec2:CreateVpc:deny", ROUTE),
        ("rehearse - --only stop=soon", ROUTE),
        ("rehearse - --fault ec2:CreateRoute:deny", ROUTE),
        ("rehearse - --html --json", ROUTE),
        ("rehearse -", "workflow: subnet-route"),
    ];
    laptop.snapshot("rehearse", &commands);
    assert!(saved() == before);
}

#[test]
fn a_change_that_holds_breaks_no_promise_and_each_trial_replays() {
    // Only a change that has written something is held.
    let attach = "workflow: eip-attach\nname: web\ntarget: i-0123456789abcdef0\n";
    let (laptop, request) = (Laptop::new(), format!("{attach}on_failure: hold\n"));
    let found = laptop.json("rehearse - --seeds 1", &request);
    let trials = found["trials"].as_array().unwrap();
    assert_eq!((&found["schema"], &found["runs"], &found["violations"]), (&json!(1), &json!(trials.len()), &json!([])));
    let held = trials.iter().find(|trial| trial["fault"] == "deny" && trial["outcome"] != "rolled-back").unwrap();
    assert_eq!((&held["outcome"], &held["resumed"]), (&json!("stuck"), &json!("done")));

    let ending = |trial: &Value| ["trial", "outcome", "resumed", "seconds"].map(|field| trial[field].clone());
    for trial in trials.iter().rev().take(2) {
        let line = format!("rehearse - --only {} --at {}", trial["trial"], found["at"]).replace('"', "");
        assert_eq!(ending(&laptop.json(&line, &request)["trials"][0]), ending(trial));
    }
}

#[test]
fn a_broken_promise_fails_the_command_and_comes_with_its_replay() {
    let laptop = Laptop::new();
    let found = laptop.json(&format!("rehearse - --only {LEAK}"), HASTY);
    let leak = found["violations"].as_array().unwrap().iter().find(|own| own["promise"] == "P2").expect("a leak");
    let replayed = laptop.run(leak["replay"].as_str().unwrap().trim_start_matches("stepback "), HASTY);
    assert!(replayed.status == 6 && replayed.stdout.contains(leak["message"].as_str().unwrap()), "{}", replayed.stdout);
}

#[test]
fn what_is_not_promised_or_not_this_changes_doing_is_no_violation() {
    let laptop = Laptop::new();
    let violations =
        |trial: &str, request: &str| laptop.json(&format!("rehearse - --only {trial}"), request)["violations"].take();
    let in_place = "{workflow: batch-replace, compute_environment: etl, set: {max_vcpus: 32}}";
    assert_eq!(violations("fault=batch:UpdateComputeEnvironment:fail-later@1", in_place), json!([]));

    // The sample's jobs go on arriving, and now find no queue.
    laptop.edit(|account| account.resources_mut().batch.queues.clear());
    assert_eq!(violations("lag=0s", ROUTE), json!([]));
}

#[test]
fn the_page_of_a_refused_request_says_why_and_keeps_text_as_text() {
    let laptop = Laptop::new();
    laptop.edit(|account| {
        let tags = account.resources_mut().tags_mut(stepback_sandbox::sample::DATA_A).unwrap();
        tags.insert("aws:cloudformation:stack-name".into(), "<script>\u{202e}".into());
    });
    let ran = laptop.run("rehearse - --seeds 0 --html", ROUTE);
    assert!(ran.status == 0 && ran.stdout.starts_with("<!DOCTYPE html>"), "{}", ran.stderr);
    for text in ["kept every promise", "does not go through", "&lt;script&gt;", r#"title="lag=3s,seed=0">refused<"#] {
        assert!(ran.stdout.contains(text), "{text} is not in {}", ran.stdout);
    }
    assert!(!ran.stdout.contains("<script") && !ran.stdout.contains('\u{202e}'));
}
