//! Changes side by side.

use serde_json::{Value, json};
use stepback_model::report::Outcome::{self, *};
use stepback_rehearsal::{check_one_writer, ledger_of};
use stepback_sandbox::Conditions;
use stepback_sandbox::sample::*;

use crate::network_subjects::move_to;
use crate::stage::*;

/// The outcomes, sorted.
async fn all_at_once(stage: &Stage, requests: Vec<Value>) -> Vec<Outcome> {
    let runs: Vec<_> = requests.into_iter().map(|request| stage.start(request)).collect();
    let mut outcomes = Vec::new();
    for run in runs {
        outcomes.push(result(&run).await.outcome);
    }
    assert_eq!(check_one_writer(&stage.take_calls(), |difference| difference.id.clone()), []);
    assert!(ledger_of(&stage.simulation).open_headers().await.unwrap().is_empty());
    outcomes.sort_by_key(ToString::to_string);
    outcomes
}

fn on_several_seeds(play: impl AsyncFn(&Stage)) {
    (0..4).for_each(|seed| on_stage_with(sample_account(), Conditions { seed, ..lagging(20) }, &play));
}

#[test]
fn a_repeated_trigger_leaves_no_twin() {
    on_several_seeds(async |stage| {
        let requests = [attach_web(), enable(&[APP_A, APP_B])].iter().cycle().take(6).cloned().collect();
        assert_eq!(all_at_once(stage, requests).await, [Done, Done, Unchanged, Unchanged, Unchanged, Unchanged]);
        assert_eq!(stage.simulation.resources().addresses.len(), 5);
    });
}

#[test]
fn two_changes_cannot_both_count_on_the_last_address() {
    on_several_seeds(async |stage| {
        stage.simulation.with_account(|account| account.quotas.insert(ADDRESS_QUOTA.into(), 3));
        let requests = [("a", WEB), ("b", STANDBY)]
            .map(|(name, target)| json!({ "workflow": "eip-attach", "name": name, "target": target }));
        assert_eq!(all_at_once(stage, requests.into()).await, [Done, Refused]);
    });
}

#[test]
fn an_address_is_one_lock_by_its_id_and_by_its_ip() {
    on_several_seeds(async |stage| {
        let requests = [(IDLE_IP, WEB), (IDLE_ADDRESS, STANDBY)]
            .map(|(address, target)| json!({ "workflow": "eip-attach", "address": address, "target": target }));
        assert_eq!(all_at_once(stage, requests.into()).await, [Done, Refused]);
    });
}

#[test]
fn a_gateway_is_not_deleted_under_a_change_that_reuses_it() {
    on_several_seeds(async |stage| {
        stage.done(enable(&[APP_A])).await;
        stage.take_calls();
        assert_eq!(all_at_once(stage, vec![enable(&[DATA_A]), disable(&[APP_A])]).await, [Done, Done]);
        let all = stage.simulation.resources();
        assert!(!all.is_blackhole(&all.table_of(DATA_A).unwrap().1.routes["0.0.0.0/0"]));
    });
}

/// Pages differ in age, so a subnet that has just moved may be listed on neither table, or on both.
#[test]
fn a_change_does_not_plan_on_pages_from_either_side_of_the_last_move() {
    let route_by = |table| move_to(APP_A, table);
    for seed in 0..12 {
        on_stage_with(sample_account(), Conditions { seed, page_size: 1, ..lagging(20) }, async |stage| {
            for (from, to) in [(APP_A_TABLE, APP_B_TABLE), (APP_B_TABLE, APP_A_TABLE), (APP_A_TABLE, APP_B_TABLE)] {
                assert_eq!(stage.done(route_by(to)).await.outputs["previous_route_table_id"], from, "seed {seed}");
            }
        });
    }
}

#[test]
fn the_wait_for_a_lock_has_a_deadline() {
    on_stage(async |stage| {
        let holder = stage.start(enable(&[APP_A]));
        pause(5).await;
        let waiter = ending(stage.run(with(enable(&[APP_B]), json!({ "timeout": "20s" }))).await, Refused);
        assert_eq!(waiter.reasons[0].code, "LockTimeout");
        ending(result(&holder).await, Done);
    });
}
