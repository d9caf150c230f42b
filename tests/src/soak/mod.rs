//! Seeded runs in which two or three changes, the janitor, faults, stops and outsiders all meet. `scripts/soak` runs many.

mod scene;

use std::time::Duration;

use serde_json::{Value, json};
use stepback_engine::Thrown;
use stepback_rehearsal::{Violation, ledger_of};
use stepback_sandbox::{Account, Conditions};

use self::scene::{Incident, Scene};
use crate::stage::*;

/// As long as the schedule of recovery.
const A_WHILE: u64 = 900;

async fn befall(stage: &Stage, incident: &Incident) {
    let running: Vec<_> = stage.runner.runs().into_iter().filter(|run| run.result().is_none()).collect();
    match incident {
        Incident::Start(request) => drop(stage.start(request.clone())),
        Incident::Stop { workflow, id } => drop(stage.start_on(workflow, json!({ "stop": id }))),
        Incident::Abort { pick } if !running.is_empty() => running[pick % running.len()].stop(Thrown::default()).await,
        Incident::Abort { .. } => {}
        Incident::OutsideWrite(edit) => stage.simulation.edit(edit),
    }
}

/// What was broken, and how each change ended.
fn play(account: &Account, seed: u64) -> (Vec<Violation>, Vec<String>) {
    let scene = Scene::of(seed);
    let mut account = account.clone();
    if !scene.needs_batch {
        account.resources_mut().batch = Default::default();
    }
    on_stage_with(account, Conditions { seed, lag: scene.lag, ..Conditions::default() }, async |stage| {
        stage.runner.sends_status_events.set(scene.sends_status_events);
        stage.simulation.sandbox().set_faults(scene.faults.clone());
        let (before, began, mut elapsed) = (stage.simulation.resources(), stage.simulation.now(), Duration::ZERO);
        for (at, incident) in &scene.incidents {
            tokio::time::sleep(*at - std::mem::replace(&mut elapsed, *at)).await;
            befall(stage, incident).await;
        }
        // A change may wait for the lock of one that only the schedule will recover.
        let mut quiet_rounds = 0;
        while quiet_rounds < 3 {
            pause(A_WHILE).await;
            let is_quiet = stage.runner.runs().iter().all(|run| run.result().is_some());
            quiet_rounds += u32::from(is_quiet);
            stage.runner.start_recovery(Value::Null).unwrap();
        }
        stage.runner.idle().await;
        pause(A_WHILE).await;
        stage.simulation.sandbox().set_faults([]);
        let headers = ledger_of(&stage.simulation).headers().await.unwrap();
        let outcomes =
            headers.iter().filter(|header| header.started_at >= began).map(|header| header.status()).collect();
        let calls = stage.simulation.sandbox().take_log();
        let outside_write_at = scene
            .incidents
            .iter()
            .find(|(_, incident)| matches!(incident, Incident::OutsideWrite(_)))
            .map(|(at, _)| began + *at);
        (stage.broken_promises(&before, calls, outside_write_at).await, outcomes)
    })
}

#[test]
fn no_promise_is_broken_in_a_crowd() {
    let (account, mut failures, mut outcomes) = (scene::account(), Vec::new(), std::collections::BTreeMap::new());
    for seed in seeds(20) {
        let (broken, ended) = play(&account, seed);
        failures.extend(broken.into_iter().map(|broken| format!("seed {seed}: {broken}")));
        ended.into_iter().for_each(|outcome| *outcomes.entry(outcome).or_insert(0) += 1);
    }
    println!("changes: {outcomes:?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
