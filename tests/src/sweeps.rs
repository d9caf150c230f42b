//! Every workflow under every fault at every place. `--nocapture` shows how the trials ended.

use std::io;

use stepback_rehearsal::Aftermath::*;
use stepback_rehearsal::{Aftermath, Subject, Sweep, Tally, Trial, is_resource_write};

use crate::stage::lagging;
use crate::subjects;

/// A few, unless `STEPBACK_MIXES` asks for a longer search.
fn mixes() -> u64 {
    std::env::var("STEPBACK_MIXES").map_or(4, |count| count.parse().unwrap())
}

/// `outcomes` must all occur, so that a sweep cannot pass by finding nothing to try.
fn sweep(subject: &Subject, lags: &[u64], outcomes: &[&str], add: impl Fn(&mut Sweep<'_>, &Trial) -> io::Result<()>) {
    let mut sweep = Sweep::new(subject);
    for lag in lags {
        add(&mut sweep, &Trial { conditions: lagging(*lag), ..Trial::default() }).unwrap();
    }
    let tally = Tally::of(&sweep.finish().unwrap());
    println!("trials: {:?}", tally.outcomes);
    assert!(tally.failures.is_empty(), "{} failures:\n{}", tally.failures.len(), tally.failures.join("\n"));
    assert!(outcomes.iter().all(|outcome| tally.outcomes.contains_key(*outcome)), "{:?}", tally.outcomes);
}

/// How thoroughly a request is swept.
#[derive(Clone, Copy)]
struct Depth {
    lags: &'static [u64],
    undo_lags: &'static [u64],
    /// The aftermaths that follow every stop. The others take turns.
    at_every_stop: &'static [Aftermath],
    outcomes_of_stops: &'static [&'static str],
    /// It gets this fraction of the usual mixes.
    mixes_divisor: u64,
}

/// For the first request of each workflow.
const FULL: Depth = Depth {
    lags: &[0, 5, 20],
    undo_lags: &[0, 5, 20],
    at_every_stop: &[EventLost, RedriveAfterRecovery],
    outcomes_of_stops: &["done", "refused", "rolled-back"],
    mixes_divisor: 1,
};
const LIGHT: Depth = Depth { lags: &[20], undo_lags: &[20], at_every_stop: &[], ..FULL };
const STACK: Depth = Depth { lags: &[5], undo_lags: &[5], ..FULL };
/// The runs of Batch are long, so they get fewer.
const BATCH: Depth =
    Depth { undo_lags: &[20], outcomes_of_stops: &["refused", "rolled-back"], mixes_divisor: 4, ..FULL };
const BATCH_LIGHT: Depth = Depth { lags: &[20], at_every_stop: &[], ..BATCH };

macro_rules! sweeps {
    ($($module:ident::$subject:ident: $depth:expr;)*) => {$(
        mod $subject {
            use super::*;
            use crate::$module::$subject as subject;

            #[test]
            fn each_write_is_denied_throttled_and_loses_its_reply() {
                sweep(&subject(), $depth.lags, &["done", "rolled-back"], |sweep, base| {
                    sweep.each_write(base, is_resource_write)
                });
            }

            #[test]
            fn each_step_runs_twice() {
                sweep(&subject(), $depth.lags, &["done", "rolled-back"], |sweep, base| sweep.each_step_twice(base));
            }

            #[test]
            fn each_undo_fails_once() {
                sweep(&subject(), $depth.undo_lags, &["rolled-back", "stuck"], |sweep, base| sweep.each_undo(base));
            }

            #[test]
            fn several_things_go_wrong_at_once() {
                sweep(&subject(), &[0], &[], |sweep, _| {
                    sweep.mixes(0..mixes() / $depth.mixes_divisor);
                    Ok(())
                });
            }

            #[test]
            fn it_is_stopped_at_every_state() {
                sweep(&subject(), &[5], $depth.outcomes_of_stops, |sweep, base| {
                    sweep.each_stop(base, $depth.at_every_stop)
                });
            }
        }
    )*};
}

sweeps! {
    subjects::attach_new: FULL;
    subjects::release: FULL;
    subjects::enable_two_zones: FULL;
    subjects::disable_releasing: FULL;
    subjects::attach_moving: LIGHT;
    subjects::enable_rerouting: LIGHT;
    subjects::disable_shared: LIGHT;
    subjects::enable_copying: LIGHT;
    network_subjects::create_two_tiers: FULL;
    network_subjects::delete_lived_in: FULL;
    network_subjects::route_from_main: FULL;
    network_subjects::create_more: LIGHT;
    network_subjects::route_from_own: LIGHT;
    stacks::join_adding: STACK;
    stacks::leave_shared: STACK;
    transactions::example: Depth { at_every_stop: &[], ..STACK };
    batch_subjects::replace_one_queue: BATCH;
    batch_subjects::replace_idle: BATCH_LIGHT;
    batch_subjects::replace_three_queues: BATCH_LIGHT;
    batch_subjects::replace_full_queue: BATCH_LIGHT;
    batch_subjects::replace_fargate: BATCH_LIGHT;
    batch_subjects::replace_spot: BATCH_LIGHT;
    batch_subjects::delete_one_queue: BATCH;
    batch_subjects::delete_three_queues: BATCH_LIGHT;
    batch_subjects::delete_full_queue: BATCH_LIGHT;
    batch_subjects::delete_fargate: BATCH_LIGHT;
    batch_subjects::delete_spot: BATCH_LIGHT;
}

/// Its one write is irreversible, so it has no undo to sweep.
#[test]
fn the_last_user_leaves_under_every_fault_and_stop() {
    sweep(&crate::stacks::leave_last(), &[5], &["done", "refused", "rolled-back"], |sweep, base| {
        sweep.each_write(base, |call| call.action.starts_with("cloudformation:"))?;
        sweep.each_step_twice(base)?;
        sweep.each_stop(base, &[])
    });
}

/// What these try is common to all workflows, so three requests stand for the rest.
const STAND_INS: [fn() -> Subject; 3] = [subjects::attach_new, subjects::release, subjects::enable_two_zones];

#[test]
fn a_write_to_the_ledger_or_the_bus_is_denied_throttled_and_loses_its_reply() {
    for subject in STAND_INS.map(|subject| subject()) {
        sweep(&subject, &[5], &["done", "refused", "rolled-back"], |sweep, base| {
            sweep.each_write(base, |call| !is_resource_write(call))
        });
    }
}

#[test]
fn a_rollback_is_stopped_at_every_state() {
    for subject in STAND_INS.map(|subject| subject()) {
        sweep(&subject, &[5], &["rolled-back"], |sweep, base| sweep.each_stop(&base.failing_last(&subject)?, &[]));
    }
}
